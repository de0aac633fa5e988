"""Time the generated kernels against hand-written C, JAX and Devito on the same cores, and check that all agree.

    python -m benchmarks.compare [CASE...]

A line has our time and, for each rival in its best mode, its time and that over ours.
"""

import importlib.util
import platform
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import click

from benchmarks import EXAMPLES
from benchmarks.arena import Server
from benchmarks.cases import BENCHMARKS, Benchmark
from benchmarks.command import decide, refusing, rule_options
from benchmarks.contest import GENERATED, Contest, Entrant, Rules, c_entrant, jax_entrants
from benchmarks.limits import Limit, measure_rates
from benchmarks.report import Report
from mpiopt.ir.parser import parse_module
from mpiopt.runner.problem import pose
from mpiopt.runner.program import Program, compile_program
from mpiopt.runner.toolchain import capture, find_compiler
from mpiopt.transforms.pipeline import KernelPipeline

_DEVITO_MPI_MODES = ("basic", "diag2", "overlap2")
_BASELINE_WORKSPACE = 96 << 20


@dataclass(frozen=True)
class Installed:
    blas: bool
    jax: bool
    devito: str
    """A Python that has it, or nothing."""

    @staticmethod
    def find(devito: str) -> "Installed":
        probe = [
            devito,
            "-c",
            "from importlib.util import find_spec; assert find_spec('devito') and find_spec('mpi4py')",
        ]
        has_devito = Path(devito).exists() and capture(probe).returncode == 0
        found = Installed(
            *(bool(importlib.util.find_spec(n)) for n in ("scipy_openblas32", "jax")), devito * has_devito
        )
        skipped = {
            "the hand-written mlp: pip install scipy-openblas32": found.blas,
            "JAX, and the kernels that are written in it: pip install jax": found.jax,
            "Devito: give --devito a Python that has devito and mpi4py": found.devito,
        }
        for what in (what for what, present in skipped.items() if not present):
            click.echo(f"skipping {what}", err=True)
        return found


def hand_written(program: Program, installed: Installed, ranks: int) -> list[Entrant]:
    source = Path(__file__).parent / "baselines" / f"{program.manifest.symbol}.c"
    manifest, flags = replace(program.manifest, workspace_bytes=str(_BASELINE_WORKSPACE)), ()
    if "cblas.h" in source.read_text():
        if not installed.blas:
            return []
        import scipy_openblas32 as blas

        manifest = replace(manifest, libraries=("scipy_openblas",))
        flags = f"-I{blas.get_include_dir()}", f"-L{blas.get_lib_dir()}", f"-Wl,-rpath,{blas.get_lib_dir()}"
    return [c_entrant("hand-written", replace(program, source=source, manifest=manifest, flags=flags), ranks)]


def devito_entrants(kernel: str, python: str, ranks: int) -> list[Entrant]:
    def server(processes: int, **variables: str) -> Server:
        common = {"DEVITO_LOGGING": "ERROR", "MPI4PY_LIBMPI": str(find_compiler().library)}
        return Server("devito_operator", processes, variables=tuple((common | variables).items()), python=python)

    threads = server(0, DEVITO_LANGUAGE="openmp", OMP_NUM_THREADS=str(ranks), OMP_PROC_BIND="true")
    processes = server(ranks, DEVITO_LANGUAGE="C", DEVITO_MPI="1")
    under_mpi = [Entrant("Devito", f"MPI {mode}", processes, (kernel, mode)) for mode in _DEVITO_MPI_MODES]
    return [*under_mpi, Entrant("Devito", "OpenMP", threads, (kernel, False))]


def example_contest(name: str, benchmark: Benchmark, installed: Installed, ranks: int) -> Contest:
    path = EXAMPLES / f"{benchmark.kernel}.mlir"
    program = compile_program(parse_module(path.read_text(), str(path)), name, KernelPipeline())
    entrants = [c_entrant(GENERATED, program, ranks), *hand_written(program, installed, ranks)]
    if installed.jax:
        from benchmarks import jax_kernels

        entrants += jax_entrants(getattr(jax_kernels, benchmark.kernel), program.manifest.inputs, program, ranks)
    return Contest(name, pose(program, benchmark.values, check=False), entrants)


def contest_of(name: str, installed: Installed, ranks: int) -> Contest:
    benchmark = BENCHMARKS[name]
    if benchmark.values:
        contest = example_contest(name, benchmark, installed, ranks)
    else:
        from benchmarks.gallery import gallery_contest

        contest = gallery_contest(benchmark.kernel, ranks, KernelPipeline(), {})
    if benchmark.in_devito and installed.devito:
        contest.entrants += devito_entrants(benchmark.kernel, installed.devito, ranks)
    return contest


def describe_machine(cores: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{cores} cores of {model[1] if model else platform.machine()}, {find_compiler().version}"


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(BENCHMARKS)), metavar="[CASE...]")
@click.option("--devito", default=sys.executable, metavar="PYTHON", help="One that has Devito.  [default: this one]")
@click.option(
    "--to",
    "folder",
    default="build/bench",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where bench.md, bench.json and bench.svg go.",
)
@rule_options(seconds=10)
@refusing()
def main(cases: tuple[str, ...], devito: str, folder: Path, **options) -> None:
    rules, installed = Rules(**options), Installed.find(devito)
    rates = measure_rates(rules)
    names = [name for name in cases or BENCHMARKS if BENCHMARKS[name].values or installed.jax]
    decided, failed = decide(names, lambda name: contest_of(name, installed, rules.ranks), rules)
    limits = {contest.name: Limit.of(BENCHMARKS[contest.name], contest.problem, rates) for contest in decided}
    report = Report(describe_machine(rules.ranks), rates, decided, limits)
    report.write(folder)
    click.echo(f"limits: {report.peaks}\nwrote bench.md, bench.json and bench.svg in {folder}")
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
