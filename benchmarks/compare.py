"""Time the generated kernels against the hand-written ones in baselines/, and check both.

    python -m benchmarks.compare [CASE...]

Times drift, so the contenders take turns in one launch, and a ratio is the median over the rounds.
"""

import os
import statistics
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click
import scipy_openblas32 as blas
from mpiopt.transforms.pipeline import KernelPipeline

from mpiopt.ir.parser import parse_module
from mpiopt.runner.batch import Case, Outcome, run_cases
from mpiopt.runner.inputs import Uniform
from mpiopt.runner.job import Settings
from mpiopt.runner.problem import Value, pose
from mpiopt.runner.program import Program, compile_program

HERE = Path(__file__).parent
UNIT, LOGITS, WEIGHTS = Uniform(0, 1), Uniform(-8, 8), Uniform(-0.05, 0.05)

CASES: dict[str, tuple[str, dict[str, Value]]] = {
    "jacobi_2d": ("jacobi_2d", {"N": 4096, "TSTEPS": 20, "A": UNIT, "B": UNIT}),
    "jacobi_2d_small": ("jacobi_2d", {"N": 256, "TSTEPS": 1000, "A": UNIT, "B": UNIT}),
    "heat_3d": ("heat_3d", {"N": 256, "TSTEPS": 10, "alpha": 0.11, "A": UNIT, "B": UNIT}),
    "softmax_f32": ("softmax_f32", {"M": 2048, "N": 16384, "x": LOGITS}),
    "softmax_bf16": ("softmax_bf16", {"M": 2048, "N": 16384, "x": LOGITS}),
    "layer_norm": (
        "layer_norm",
        {"M": 2048, "N": 16384, "eps": 1e-5, "x": Uniform(3, 4), "weight": UNIT, "bias": UNIT},
    ),
    "mlp": ("mlp", {"M": 1024, "D": 1024, "H": 4096, "w1": WEIGHTS, "w2": WEIGHTS}),
    "cg": ("cg", {"M": 2048, "N": 2048, "ITERS": 30}),
}


def hand_written(program: Program) -> Program:
    folder = blas.get_lib_dir()
    return replace(
        program,
        name=f"hand-written {program.name}",
        source=HERE / "baselines" / f"{program.manifest.symbol}.c",
        manifest=replace(program.manifest, workspace_bytes=str(96 << 20), libraries=("scipy_openblas",)),
        flags=(f"-I{blas.get_include_dir()}", f"-L{folder}", f"-Wl,-rpath,{folder}"),
    )


# What the generated kernel is measured against: each entry makes a rival program from it.
RIVALS: dict[str, Callable[[Program], Program]] = {"hand-written": hand_written}


def measure(case: str, ranks: int, rounds: int) -> list[Outcome]:
    """The outcome of the generated kernel, and then that of each rival."""
    kernel, values = CASES[case]
    path = HERE.parent / "examples" / f"{kernel}.mlir"
    program = compile_program(parse_module(path.read_text(), str(path)), case, KernelPipeline())
    problem = pose(program, values)
    programs = [program, *(rival(program) for rival in RIVALS.values())]
    cases = [Case(replace(problem, program=each), (ranks,)) for each in programs]
    return run_cases(cases, Settings(repeat=rounds, interleave=True, timeout=300))


def milliseconds(outcome: Outcome) -> str:
    return f"{1e3 * statistics.median(outcome.seconds):7.1f} ms"


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("-n", "ranks", default=2, show_default=True, help="How many ranks.")
@click.option("--rounds", default=9, show_default=True, help="Timed calls of each contender.")
def main(cases: tuple[str, ...], ranks: int, rounds: int) -> None:
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS"):
        os.environ.pop(name, None)  # a preset can halve the rate of the baseline's GEMM
    ratios: dict[str, list[float]] = {rival: [] for rival in RIVALS}
    wrong = False
    for case in cases or CASES:
        ours, *theirs = outcomes = measure(case, ranks, rounds)
        if failed := [outcome for outcome in outcomes if not outcome.ok]:
            print(*failed, sep="\n", flush=True)
            wrong = True
            continue
        line = f"{case:16} generated {milliseconds(ours)}"
        for rival, outcome in zip(RIVALS, theirs, strict=True):
            ratios[rival].append(statistics.median(a / b for a, b in zip(outcome.seconds, ours.seconds, strict=True)))
            line += f"   {rival} {milliseconds(outcome)} {ratios[rival][-1]:5.2f}x"
        print(line, flush=True)
    for rival, found in ratios.items():
        if found:
            print(f"{rival} / generated, geometric mean of {len(found)}: {statistics.geometric_mean(found):.2f}x")
    raise SystemExit(wrong)


if __name__ == "__main__":
    main()
