"""The contract's rules that show at compile time, and the options that change them."""

import json

import pytest
from click.testing import CliRunner

from mpiopt.cli import opt

VECTOR, MATRIX = "tensor<?xf32>", "tensor<?x?xf32>"


def kernel(*arrays: tuple[str, str, str], grid: str = "?", name: str = "f") -> str:
    """A kernel that updates each array, given by its name, its shape and its split axes."""
    arguments, results, body = [], [], []
    for number, (label, shape, axes) in enumerate(arrays):
        kind = MATRIX if "," in shape else VECTOR
        arguments.append(
            f'%a{number}: {kind} {{mpiopt.name = "{label}", mpiopt.shape = {json.dumps(shape.split(","))}}}'
        )
        results.append((f"%e{number}", kind, label))
        body += [
            f"%s{number} = shard.sharding @grid split_axes = {axes} : !shard.sharding",
            f"%p{number} = shard.shard %a{number} to %s{number} : {kind}",
            f"%e{number} = arith.addf %p{number}, %p{number} : {kind}",
        ]
    returned = ", ".join(f'{kind} {{mpiopt.name = "{label}"}}' for _, kind, label in results)
    values, kinds, _ = map(", ".join, zip(*results, strict=True))
    function = [
        f"func.func @{name}({', '.join(arguments)}) -> ({returned}) {{",
        *body,
        f"return {values} : {kinds}",
        "}",
    ]
    return "\n".join([f"shard.grid @grid(shape = {grid})"] * bool(grid) + function) + "\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mpiopt(text, *flags):
    return CliRunner().invoke(opt, ["-", "--emit=c", "-o", "k.c", *flags], input=text, catch_exceptions=False)


def manifest(text, *flags):
    done = mpiopt(text, "--manifest", "-", *flags)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("arrays", "scope"),
    [
        ([("x", "N", "[[0]]"), ("y", "M,N", "[[], [0]]")], "LOCAL"),
        ([("x", "N", "[[0, 1]]")], "LOCAL"),
        ([("x", "N", "[[0]]"), ("y", "N - 1", "[[1]]")], "LOCAL"),
        ([("x", "N,N", "[[0]]")], "GLOBAL"),
        ([("x", "N", "[[0]]"), ("y", "N", "[[1]]")], "GLOBAL"),
        ([("x", "N", "[[0, 1]]"), ("y", "N", "[[1, 0]]")], "GLOBAL"),
        ([("x", "N + 1", "[[0]]")], "GLOBAL"),
    ],
)
def test_a_size_is_local_where_all_its_axes_are_split_alike(arrays, scope):
    (size,) = (each for each in manifest(kernel(*arrays, grid="?x?"))["arguments"] if each["name"] == "N")
    assert size["scope"] == scope


def test_a_size_is_global_under_two_block_widths():
    text = kernel(("x", "N", "[[0]]"), ("y", "N", "[[0]]")).replace('"y", ', '"y", mpiopt.cyclic = [4], ')
    found = manifest(text)
    assert found["arguments"][-1]["scope"] == "GLOBAL"
    assert found["distribution"]["arrays"]["y"] == {
        "axes": [{"grid_dim": 0, "scheme": "block_cyclic", "block_size": 4}]
    }


def test_arrays_come_first_and_each_group_is_sorted_bytewise():
    found = manifest(kernel(("b", "n", "[[0]]"), ("_c", "Z", "[[0]]"), ("C", "a", "[[0]]")))
    assert [each["name"] for each in found["arguments"]] == ["C", "_c", "b", "Z", "a", "n"]


@pytest.mark.parametrize("name", ["comm", "workspace", "workspace_size"])
def test_a_reserved_name_is_refused(name):
    for array in ((name, "N", "[[0]]"), ("x", name, "[[0]]")):
        done = mpiopt(kernel(array))
        assert done.exit_code == 1
        assert done.stderr.startswith("<stdin>:2:")
        assert f"the name '{name}' is" in done.stderr


def test_a_whole_array_needs_the_allowlist():
    text = kernel(("x", "N", "[[]]"))
    refused = mpiopt(text)
    assert refused.exit_code == 1
    assert refused.stderr.startswith("<stdin>:2:")
    assert "--replicatable x" in refused.stderr
    for allowed in (
        manifest(text, "--replicatable", "x"),
        manifest(text.replace('"x", ', '"x", mpiopt.replicatable, ')),
    ):
        assert allowed["distribution"]["arrays"]["x"] == {"replicated": True}


SQUARES = """func.func @f(%x: tensor<?xf32> {mpiopt.shape = ["N"]}) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %y = tensor.generate %n {
  ^bb0(%i: index):
    %square = arith.muli %i, %i : index
    %at = arith.remui %square, %n : index
    %value = tensor.extract %x[%at] : tensor<?xf32>
    tensor.yield %value : f32
  } : tensor<?xf32>
  return %y : tensor<?xf32>
}
"""


def test_a_gather_is_a_located_warning_with_its_bytes(tmp_path):
    refused = mpiopt(SQUARES, "-Werror")
    assert (refused.exit_code, list(tmp_path.iterdir())) == (1, [])
    warned = mpiopt(SQUARES)
    assert warned.exit_code == 0
    for done, severity in ((refused, "error"), (warned, "warning")):
        place, _, message = done.stderr.splitlines()[0].partition(f": {severity}: ")
        assert place.startswith(("<stdin>:4:", "<stdin>:8:"))
        assert "gathers 4 * N bytes of 'x'" in message


COLUMN_SUMS = """func.func @f(%x: tensor<?x?xf32> {mpiopt.shape = ["M", "N"]}) -> tensor<?xf32> {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c1 : tensor<?x?xf32>
  %zeros = tensor.empty(%n) : tensor<?xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<?x?xf32>) outs(%zeros : tensor<?xf32>) dimensions = [0]
  return %sums : tensor<?xf32>
}
"""


def test_auto_shard_finds_the_layout_that_sends_nothing():
    def explained(*flags):
        (report,) = json.loads(mpiopt(COLUMN_SUMS, "--explain=json", *flags).stdout)["kernels"]
        (x,) = (array for array in report["arrays"] if array["name"] == "x")
        return list(map(bool, x["axes"])), [each["cause"] for each in report["communications"]]

    splits, causes = explained()
    assert splits == [True, False]
    assert "reduce-scatter" in causes
    assert explained("--auto-shard") == ([False, True], [])


def test_several_kernels_share_one_file(tmp_path):
    text = kernel(("x", "N", "[[0]]"), name="one") + kernel(("y", "M,N", "[[0]]"), grid="", name="two")
    assert [each["symbol"] for each in manifest(text, "--header", "k.h")["kernels"]] == ["one_mpi", "two_mpi"]
    for file in ("k.c", "k.h"):
        assert all(f"void {name}_mpi(" in (tmp_path / file).read_text() for name in ("one", "two"))
    assert "the module has several" in mpiopt(text, "--name", "three").stderr


@pytest.mark.parametrize("flag", ["--disable", "--enable"])
def test_switching_a_pass_that_is_not_optional_is_a_wrong_call(flag):
    done = mpiopt(COLUMN_SUMS, flag, "cse")
    assert done.exit_code == 2
    assert f"{flag} takes" in done.stderr
