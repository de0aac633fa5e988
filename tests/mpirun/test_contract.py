"""Generated files as a C or C++ program meets them: one header, either language, and 10,000 calls."""

import json
import platform
import shutil

import pytest
from click.testing import CliRunner
from support.per_rank import PROGRAMS, launch, toolchain_named

from mpiopt.cli import opt
from mpiopt.runner.manifest import evaluate_formula
from mpiopt.runner.toolchain import output_of

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's mallinfo2")

RANKS, ROWS, COLUMNS, CALLS = 2, 3, 5, 10_000
STRICT = ("-O1", "-Wall", "-Wextra", "-Werror", "-DOMPI_SKIP_MPICXX")
STANDARDS = {"c": "-std=c11", "c++": "-std=c++17"}


@pytest.fixture(scope="module", params=[("c", "c++"), ("c++", "c")], ids=" called from ".join)
def called(request, tmp_path_factory):
    """The first kernel's manifest, and what each rank of the caller printed."""
    if not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    (language, callers), folder, toolchain = request.param, tmp_path_factory.mktemp("caller"), toolchain_named("mpicc")
    source, header, manifest = (folder / f"kernels.{suffix}" for suffix in ("c", "h", "json"))
    arguments = [PROGRAMS / "owned_names.mlir", f"--emit={language}", "-o", source, "--header", header]
    done = CliRunner().invoke(opt, [*map(str, arguments), f"--manifest={manifest}"])
    assert done.exit_code == 0, done.stderr
    mpicc, objects = toolchain.compiler.command, [folder / "kernels.o", folder / "caller.o"]
    for file, dialect, compiled in zip((source, PROGRAMS / "caller.c"), (language, callers), objects, strict=True):
        output_of([*mpicc, *STRICT, STANDARDS[dialect], "-I", folder, "-x", dialect, "-c", file, "-o", compiled])
    output_of([*mpicc, *objects, "-lm", "-lstdc++", "-o", folder / "caller"])
    status, printed = launch(folder / "caller", toolchain, RANKS)
    ranks = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    assert (status, len(ranks)) == (0, RANKS), printed
    return json.loads(manifest.read_text())["kernels"][0], ranks


def test_names_that_c_owns_keep_their_place(called):
    manifest, _ = called
    assert [argument["name"] for argument in manifest["arguments"]] == ["int", "y1", "I", "NULL", "gamma", "new"]


def test_every_rank_has_the_results_of_both_kernels(called):
    last = RANKS * ROWS - 1
    expected = COLUMNS * (0.5 * sum(range(1, last + 1)) + last), 100 * RANKS * ROWS % 256
    assert [(rank["sum"], rank["wrapped"]) for rank in called[1]] == [expected] * RANKS


def test_the_header_and_the_manifest_agree_on_the_workspace(called):
    manifest, ranks = called
    size = evaluate_formula(manifest["workspace_bytes"], {"I": ROWS, "NULL": COLUMNS, "new": 1})
    assert size >= 8 * ROWS * COLUMNS
    assert [rank["workspace"] for rank in ranks] == [size] * RANKS


def test_leaks(called):
    """MPI's own pools may grow a little. One lost request or block in each call would be 32 bytes or more a call."""
    for rank in called[1]:
        assert (rank["new_handles"], rank["left"]) == (0, 0)
        assert rank["new_bytes"] < 8 * CALLS
