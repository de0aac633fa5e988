"""The forms of `--explain`. Its formulas are checked on real ranks, in `tests/mpirun/test_traffic.py`."""

import json
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner
from support.kernels import EXAMPLES

from mpiopt.cli import opt

MARKUP = "<script>alert(1)</script>&"
SUM = """func.func @total(%x: tensor<?xf32>) -> tensor<f32> {{
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce {{ arith.addf }} ins(%x : tensor<?xf32>) outs(%zero : tensor<f32>) dimensions = [0] {end}
  return %sum : tensor<f32>
}}
"""
PER_RANK = """shard.grid @grid(shape = ?)
func.func @nothing(%x: memref<1xf32>) attributes {mpiopt.local} {
  return
}
"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.open, self.text = [], [], []
        self.feed(text)
        assert not self.open

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self.open += [] if tag in ("meta", "br") else [tag]

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text.append(data)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def explain(path, form, *flags):
    done = CliRunner().invoke(opt, [str(path), "--emit=c", "-o", "k.c", f"--explain={form}", *flags])
    assert done.exit_code == 0, done.stderr
    return done.stdout


def saved(folder, text, name="k.mlir"):
    (folder / name).write_text(text)
    return name


def test_explaining_leaves_the_c_as_it_is(tmp_path):
    plain = CliRunner().invoke(opt, [str(EXAMPLES / "covariance.mlir"), "--emit=c"]).stdout
    explain(EXAMPLES / "covariance.mlir", "text")
    assert (tmp_path / "k.c").read_text() == plain


def test_the_page_draws_tiles_and_halos_beside_the_source():
    page = Page(explain(EXAMPLES / "nine_point.mlir", "html", "--disable=tile-time"))
    classes = [attributes.get("class") for _, attributes in page.tags]
    assert classes.count("tile") == 2 * 9, "u and its spare, on 3 x 3 ranks"
    assert classes.count("owned") == 1
    assert "received" in classes
    assert "life workspace" in classes
    assert any(text.startswith("func.func @nine_point(") for text in page.text)
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.tags)


def test_paths_and_lines_stay_text(tmp_path):
    page = Page(explain(saved(tmp_path, SUM.format(end=f"// {MARKUP}"), "<b>.mlir"), "html"))
    assert "script" not in dict(page.tags)
    assert "<b>.mlir:3" in page.text
    assert any(text.endswith(f"// {MARKUP}") for text in page.text)
    assert "\\x1b[2J.py:1" in explain(saved(tmp_path, SUM.format(end='loc("\\1B[2J.py":1:1)')), "text")


@pytest.mark.parametrize(("file", "quoted"), [("model.py", True), ("notes.txt", False)])
def test_a_location_is_followed_into_python_only(tmp_path, file, quoted):
    saved(tmp_path, "first\nreturn x.sum()\n", file)
    page = Page(explain(saved(tmp_path, SUM.format(end=f'loc("{file}":2:1)')), "html"))
    assert f"{file}:2" in page.text
    assert ("return x.sum()" in page.text) == quoted


def test_per_rank_code_is_not_said_to_be_silent(tmp_path):
    path = saved(tmp_path, PER_RANK)
    assert "as it is written" in explain(path, "text")
    assert "as it is written" in "".join(Page(explain(path, "html")).text)
    assert json.loads(explain(path, "json"))["kernels"][0]["per_rank"]
