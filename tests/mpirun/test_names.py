"""A user's names, paths and locations stay text, in the C, the header, the Fortran, the manifest and the page."""

import json
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner
from support.kernels import cases, check

from mpiopt.cli import opt

AWKWARD = ("int", "int_", "MPI_Send", "A", "a", "_x", "new", "c_double", "ctx", "I", "k_mpi", "q" * 70)
PLACE = "*/ #error <blink> ??/\\\n#error"


def quoted(text: str) -> str:
    return '"' + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\' else f"\\{b:02X}" for b in text.encode()) + '"'


def weighted_sum(names, function="k", size="N", element="f64") -> str:
    """The first array is weighted by 1, the next by 2, and so on."""
    array = f"tensor<?x{element}>"
    arguments = (
        f"%x{n}: {array} {{mpiopt.name = {quoted(name)}, mpiopt.shape = [{quoted(size)}]}}"
        for n, name in enumerate(names)
    )
    steps = "".join(
        f"%w{n} = arith.constant {n + 1}.0 : {element}\n%p{n} = arith.mulf %w{n}, %v{n} : {element}\n"
        f"%s{n + 1} = arith.addf %s{n}, %p{n} : {element}\n"
        for n in range(len(names))
    )
    inputs, values = (", ".join(form.format(n) for n in range(len(names))) for form in ("%x{}", f"%v{{}}: {element}"))
    return f"""func.func @{quoted(function)}({", ".join(arguments)}, %s0: {element}) -> {array}
        attributes {{mpiopt.kernel}} {{
      %sum = linalg.map ins({inputs} : {", ".join([array] * len(names))}) outs(%x0 : {array})
          ({values}, %old: {element}) {{
        {steps}linalg.yield %s{len(names)} : {element}
      }} loc({quoted(PLACE)}:1:1)
      return %sum : {array}
    }} loc({quoted(PLACE)}:2:1)"""


def compile_in(folder, text, *flags):
    source = folder / "*" / "<blink> $(k) é.mlir"
    source.parent.mkdir(exist_ok=True)
    source.write_text(text)
    files = {"-o": "k.c", "--header": "k.h", "--manifest": "k.json", "--fortran": "k.f90"}
    named = [word for flag, name in files.items() for word in (flag, str(folder / name))]
    return CliRunner().invoke(opt, [str(source), "--emit=c", *named, *flags])


def run(folder, *command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    subprocess.run(command, cwd=folder, check=True)


def assert_compiles(folder):
    (folder / "both.c").write_text('#include "k.h"\n#include "k.c"\n')
    run(folder, "mpicc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "both.c")
    run(folder, "mpicxx", "-DOMPI_SKIP_MPICXX", "-Wall", "-Werror", "-fsyntax-only", "-x", "c++", "k.h")
    run(folder, "gfortran", "-std=f2008", "-Wall", "-Werror", "-fsyntax-only", "k.f90")


class Tags(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.seen = set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.seen.add(tag)


@pytest.mark.parametrize("size", ["N", "gamma"])
def test_awkward_names_stay_text(tmp_path, size):
    result = compile_in(tmp_path, weighted_sum(AWKWARD, size=size), "--explain=html")
    assert result.exit_code == 0, result.stderr
    tags = Tags(result.stdout).seen
    assert "html" in tags and "blink" not in tags
    assert json.loads((tmp_path / "k.json").read_text())["inputs"] == [*AWKWARD, "s0"]
    assert_compiles(tmp_path)


def test_renamed_arguments_keep_their_places():
    check(cases(weighted_sum(AWKWARD, size="gamma"), [{"gamma": 5}], [2]))


@pytest.mark.parametrize("function", ["a*/b", "int", "two__bars", "k" * 130, "vf32", "mpiopt"])
def test_the_manifest_names_the_symbol_that_is_defined(tmp_path, function):
    if compile_in(tmp_path, weighted_sum(["x"], function)).exit_code != 1:
        assert_compiles(tmp_path)
        symbol = json.loads((tmp_path / "k.json").read_text())["symbol"]
        assert f"void {symbol}(" in (tmp_path / "k.c").read_text()


def test_kernels_whose_names_differ_only_in_case(tmp_path):
    both = weighted_sum(["x"], "step") + weighted_sum(["x"], "Step", element="bf16")
    assert compile_in(tmp_path, both).exit_code == 0
    assert_compiles(tmp_path)
    assert "subroutine Step_mpi_2(" in (tmp_path / "k.f90").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (weighted_sum(["x"], "MPI_Send"), "cannot begin a C symbol"),
        (weighted_sum(["a*/b"]), "holds a C identifier"),
        (weighted_sum(["comm"]), "the name 'comm'"),
        (weighted_sum(["x"], element="f16"), "Fortran cannot pass the f16 scalar"),
    ],
    ids=["symbol", "comment", "reserved", "f16"],
)
def test_refusals_write_nothing(tmp_path, text, message):
    result = compile_in(tmp_path, text)
    assert result.exit_code == 1 and message in result.stderr
    assert not list(tmp_path.glob("k.*"))
