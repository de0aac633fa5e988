"""The fixed C helpers for contexts, splits, exchanges and reductions. The C programs here do the checking."""

import shutil
import subprocess
from pathlib import Path

import pytest

from mpiopt.runner.launch import environment, launched
from mpiopt.runner.toolchain import MPICH, find_compiler, find_toolchain, output_of
from mpiopt.targets.helpers import RUNTIME, helpers_for

HERE = Path(__file__).parent
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
IN_PIECES = [
    "-DMPIOPT_MAX_COUNT=48",
    "-DMPIOPT_BLOCKING_COLLECTIVES",
    "-DMPIOPT_STREAMED_COPY=0",
    "-DMPIOPT_STREAMED_RUN=0",
]

STENCIL = """
void stencil(const double *a, double *out, int64_t n, MPI_Fint comm) {
  mpiopt_context *ctx = mpiopt_enter("stencil", comm, 1, NULL, 0);
  const mpiopt_split rows = mpiopt_block(ctx, n, 1, 0);
  mpiopt_plan *plan = mpiopt_plan_begin(ctx, 0, MPIOPT_NEIGHBOURS);
  mpiopt_field *u = mpiopt_add_halo(plan, sizeof(double), 2, rows, mpiopt_whole(n));
  mpiopt_need(u, mpiopt_shifted(rows, 1, n - 1, -1, 1), mpiopt_range(0, n));
  mpiopt_plan_commit(plan);
  mpiopt_attach(u, mpiopt_reserve(ctx, 0, u->bytes));
  mpiopt_source(u, a);
  mpiopt_start(plan);
  mpiopt_poll(plan);
  mpiopt_wait(plan);
  *out = *(const double *)mpiopt_at1(u, rows.end);
}
"""
SOFTMAX = """
void softmax(float *rows, int64_t n, MPI_Fint comm) {
  mpiopt_context *ctx = mpiopt_enter("softmax", comm, 1, NULL, 0);
  mpiopt_allreduce(ctx, 1, rows, n, MPIOPT_F32, MPIOPT_MAXIMUM);
  mpiopt_allreduce(ctx, 1, rows, n, MPIOPT_F32, MPIOPT_ADD);
}
"""


def build(folder: Path, name: str, *flags: str) -> Path:
    program = folder / name
    output_of([*find_compiler().command, *flags, f"-I{RUNTIME}", HERE / f"{name}.c", "-o", program, "-lm"])
    return program


def run(program: Path, ranks: int, *arguments: str) -> tuple[int, str]:
    toolchain = find_toolchain()
    # MPI libraries leak; lifetime.c counts what the helpers allocate.
    variables = environment(toolchain, ranks) | {"ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1"}
    log = program.with_suffix(".log")
    with launched(toolchain, ranks, [str(program), *arguments], variables, log) as job:
        return job.wait(300), log.read_text()


def assert_passes(program: Path, ranks: int, *arguments: str) -> None:
    if find_compiler().family == MPICH:  # it spins, so more ranks than cores take minutes
        ranks = min(ranks, 2)
    status, output = run(program, ranks, *arguments)
    assert status == 0 and "passed" in output, output


@pytest.mark.parametrize(("flags", "cases"), [(SANITIZERS, 120), (IN_PIECES, 60)], ids=["sanitized", "in_pieces"])
def test_exchanges_move_just_what_each_rank_lacks(tmp_path: Path, flags: list[str], cases: int) -> None:
    assert_passes(build(tmp_path, "exchange", *flags), 6, str(cases))


@pytest.mark.parametrize("flags", [SANITIZERS, IN_PIECES], ids=["sanitized", "in_pieces"])
def test_reductions_match_a_sequential_fold(tmp_path: Path, flags: list[str]) -> None:
    assert_passes(build(tmp_path, "reduce", *flags), 6, "228")


@pytest.fixture(scope="module")
def lifetime(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build(tmp_path_factory.mktemp("lifetime"), "lifetime", *SANITIZERS)


def test_warm_calls_make_nothing_and_all_is_freed(lifetime: Path) -> None:
    assert_passes(lifetime, 2)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("topology", "the communicator has no Cartesian topology"),
        ("rank", "needs a 3-D grid, but the communicator's is 2-D"),
        ("size", "N must be at least 4"),
        ("memory", "out of memory"),
        ("mpi", "invalid root"),
    ],
)
def test_a_fault_aborts_with_one_line(lifetime: Path, fault: str, cause: str) -> None:
    status, output = run(lifetime, 1, fault)
    [line] = [line for line in output.splitlines() if line.startswith("faulty_mpi: ")]
    assert status != 0 and cause.lower() in line.lower()


@pytest.mark.large
def test_more_elements_than_an_int_counts(tmp_path: Path) -> None:
    assert_passes(build(tmp_path, "large", "-O3"), 2)


def standalone(kernel: str) -> str:
    includes, helpers = helpers_for(kernel)
    return "".join(f"#include <{name}>\n" for name in includes) + helpers + kernel


@pytest.mark.parametrize(
    ("kernel", "absent"),
    [
        (STENCIL, ["cyclic(", "window", "comb", "MPI_Comm_split", "Allgather", "MPI_Send_init", "MPI_Op"]),
        (SOFTMAX, ["mpiopt_plan", "mpiopt_split", "narrow_sum", "MPI_PROD", "MPI_Iallreduce", "recode_unsigned"]),
    ],
    ids=["stencil", "softmax"],
)
def test_a_kernel_carries_only_what_it_uses(kernel: str, absent: list[str]) -> None:
    source = standalone(kernel)
    assert [name for name in absent if name in source] == []


@pytest.mark.parametrize(
    "command",
    [
        "gcc -std=c11 -O3 -DMPI_Isend=MPI_Issend -DMPI_Send=MPI_Ssend",
        "gcc -std=c2x",
        "g++ -xc++ -std=c++17",
        "clang-22 -std=c11",
        "clang-22 -std=c2x",
        "clang-22 -xc++ -std=c++17",
    ],
)
@pytest.mark.parametrize("mpicc", ["mpicc", "mpicc.mpich"])
def test_builds_without_a_warning(tmp_path: Path, command: str, mpicc: str) -> None:
    """Both as the headers are, and shaken down to what two kernels use."""
    compiler, *flags = command.split()
    if not (shutil.which(compiler) and shutil.which(mpicc)):
        pytest.skip(f"needs {compiler} and {mpicc}")
    folders = [word for word in output_of([mpicc, "-show"]).split() if word.startswith("-I")]
    (tmp_path / "whole.c").write_text('#include "exchange.h"\n#include "reduce.h"\n')
    (tmp_path / "shaken.c").write_text(standalone(STENCIL + SOFTMAX))
    flags += [*WARNINGS, *folders, f"-I{RUNTIME}", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]
    done = subprocess.run([compiler, *flags, "-c", "whole.c", "shaken.c"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
