"""Scaling and overlap on clusters that SimGrid simulates. Every run is also checked.

    python -m benchmarks.simulated [weak-scaling] [overlap]

The figures follow from the model alone, so they are the same on every machine.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import click

from mpiopt.ir.parser import parse_module
from mpiopt.runner.batch import Case, Modelled
from mpiopt.runner.job import Settings
from mpiopt.runner.problem import Problem, pose
from mpiopt.runner.program import Program, compile_program
from mpiopt.runner.report import duration, table
from mpiopt.runner.simulator import Cluster, simulate
from mpiopt.transforms.pipeline import KernelPipeline

ROOT = Path(__file__).parents[1]
JACOBI = "benchmarks/kernels/jacobi_blocks"

NO_OVERLAP = ("overlap-communication", "overlap-reductions", "ring-gathers", "ring-scatters")
VARIANTS = {
    "default": {},
    "no overlap": {"disable": ("tile-time", *NO_OVERLAP)},
    "no tile-time": {"disable": ("tile-time",)},
    "pipelined": {"enable": ("pipeline-blocks",)},
}
OF_STENCILS = ["no overlap", "no tile-time", "default"]

TILE, STEPS = 128, 16
RANKS, BALANCED_RANKS = (4, 16, 1024), 16


@cache
def program(kernel: str, variant: str) -> Program:
    path = ROOT / f"{kernel}.mlir"
    pipeline = KernelPipeline(**VARIANTS[variant], simulated=True)
    return compile_program(parse_module(path.read_text(), str(path)), f"{kernel}, {variant}", pipeline)


def measure(problem: Problem, ranks: int, cluster: Cluster) -> tuple[float, Modelled]:
    case = Case(problem, problem.program.manifest.choose_grid(ranks))
    outcome = simulate(case, cluster, Settings(repeat=1, timeout=1800))
    if not outcome.ok or not outcome.modelled:
        raise click.ClickException(str(outcome))
    return outcome.seconds[0], outcome.modelled


def variants_of(kernel: str, values: Mapping[str, int], names: list[str]) -> dict[str, Problem]:
    """The reference is evaluated once."""
    problem = pose(program(kernel, names[0]), values)
    return {name: replace(problem, program=program(kernel, name)) for name in names}


def weak_scaling() -> None:
    cluster, first = Cluster(), dict[str, float]()
    print(f"Jacobi, {STEPS} sweeps of {TILE} x {TILE} points a rank; simulated: {cluster}")
    rows: list[list[object]] = [
        ["ranks", *(word for name in OF_STENCILS for word in (name, "efficiency", "allocated"))]
    ]
    for ranks in RANKS:
        rows.append([ranks])
        values = {"N": TILE * math.isqrt(ranks), "STEPS": STEPS // 2}
        for name, problem in variants_of(JACOBI, values, OF_STENCILS).items():
            seconds, modelled = measure(problem, ranks, cluster)
            rows[-1] += [
                duration(seconds),
                f"{first.setdefault(name, seconds) / seconds:.1%}",
                modelled.allocated_bytes,
            ]
    print(*table(rows), "", sep="\n", flush=True)


def balanced(
    kernel: str, values: Mapping[str, int], names: list[str], network: Cluster
) -> tuple[float, float, dict[str, float]]:
    """With the cost of a point chosen so that C = T: those two, and each variant's time.

    T is the time without overlap when points cost nothing, and C what the busiest rank is charged.
    """
    problems = variants_of(kernel, values, names)
    communicating, _ = measure(problems["no overlap"], BALANCED_RANKS, replace(network, point_ns=0))
    _, at_1_ns = measure(problems["no overlap"], BALANCED_RANKS, replace(network, point_ns=1))
    cluster = replace(network, point_ns=communicating / at_1_ns.computing_seconds)
    runs = {name: measure(problem, BALANCED_RANKS, cluster) for name, problem in problems.items()}
    return runs["no overlap"][1].computing_seconds, communicating, {name: run[0] for name, run in runs.items()}


_GATHER, _SCATTER = "benchmarks/kernels/gather_product", "benchmarks/kernels/product_scatter"
_ON_AND_OFF = ["no overlap", "default"]
BALANCED = {
    "halo stencil, 16 sweeps": (JACOBI, {"N": 512, "STEPS": 8}, OF_STENCILS, 100),
    "halo stencil, 128 sweeps": (JACOBI, {"N": 512, "STEPS": 64}, OF_STENCILS, 100),
    "halo stencil, 128 sweeps, 1 Gbit/s": (JACOBI, {"N": 512, "STEPS": 64}, OF_STENCILS, 1),
    "allgather, product; 1 MiB blocks": (_GATHER, {"M": 2048, "K": 2048, "N": 64}, _ON_AND_OFF, 100),
    "allgather, product; 128 KiB blocks": (_GATHER, {"M": 1024, "K": 512, "N": 64}, _ON_AND_OFF, 100),
    "product, reduce-scatter; 1 MiB blocks": (_SCATTER, {"M": 2048, "K": 64, "N": 2048}, _ON_AND_OFF, 100),
    "attention": ("benchmarks/kernels/attention", {"N": 64, "M": 16384, "E": 128}, _ON_AND_OFF, 100),
    "softmax": ("examples/softmax_f32", {"M": 256, "N": 65536}, [*_ON_AND_OFF, "pipelined"], 100),
}
"""The kernel, its sizes, its variants, and the links' Gbit/s."""


def overlap() -> None:
    print("C = T on 16 ranks; simulated: 2 us, 100 Gbit/s. Times are in units of max(C, T)")
    rows: list[list[object]] = [["", "C", "T", *VARIANTS]]
    for name, (kernel, values, variants, gigabits) in BALANCED.items():
        computing, communicating, times = balanced(kernel, values, variants, Cluster(gigabits=gigabits))
        ratios = (f"{times[v] / max(computing, communicating):.2f}" if v in times else "" for v in VARIANTS)
        rows.append([name, duration(computing), duration(communicating), *ratios])
    print(*table(rows, left=1), "", sep="\n", flush=True)


STUDIES: dict[str, Callable[[], None]] = {"weak-scaling": weak_scaling, "overlap": overlap}


@click.command(help=__doc__)
@click.argument("studies", nargs=-1, type=click.Choice(list(STUDIES)))
def main(studies: tuple[str, ...]) -> None:
    for study in studies or STUDIES:
        STUDIES[study]()


if __name__ == "__main__":
    main()
