"""Compile programs, run them on real ranks, and compare them with the reference interpreter.

    outcomes = check(
        cases(EXAMPLES / "jacobi_2d.mlir", [{"N": 7, "TSTEPS": 2}, {"N": 2}], ranks=[1, 2, 5]),
        cases(TEXT, [{"M": 5, "x": Uniform(-128, 128)}], ranks=[(2, 3)], opt_level=0, tolerance=0),
    )
    assert outcomes[1].traffic[0].messages_to == {1: 4}

One `check` is one launch, so give it many cases. For a test of each program, `run` them all in a fixture of the
module and `assert_right` on each program's outcomes.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mpiopt.runner.batch import Case, Outcome, run_cases
from mpiopt.runner.inputs import Uniform
from mpiopt.runner.job import Settings
from mpiopt.runner.problem import Reference, Value, pose
from mpiopt.runner.program import Program, compile_program

__all__ = ["EXAMPLES", "Uniform", "assert_right", "cases", "check", "compiled", "run"]

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK_FLAGS = ("-O1", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off")


def compiled(source: str | Path, name: str = "", *, kernel: str = "", cflags=QUICK_FLAGS, **options) -> Program:
    """A program from its text or its file. `options` are those of `KernelPipeline`."""
    from mpiopt.ir.parser import parse_module
    from mpiopt.transforms.pipeline import KernelPipeline

    text, filename = (source.read_text(), source.name) if isinstance(source, Path) else (source, "<test>")
    program = compile_program(parse_module(text, name or filename), name or filename, KernelPipeline(**options), kernel)
    label = " ".join([name or program.manifest.function, *(f"{key}={value}" for key, value in options.items())])
    return replace(program, name=label, flags=tuple(cflags))


def cases(
    source: str | Path | Program,
    sizes: Iterable[Mapping[str, Value]] = ({},),
    ranks: Sequence[int | tuple[int, ...]] = (1, 2, 3),
    *,
    seed: int = 0,
    tolerance: float | None = None,
    reference: Reference | None = None,
    **options,
) -> list[Case]:
    """Each entry of `sizes` on each rank count or grid.

    An entry gives, by name, any of the sizes, scalars and input arrays (as NumPy arrays, or `Uniform` ranges).
    A tolerance of 0 asks for the same bits. `options` are those of `compiled`.
    """
    program = source if isinstance(source, Program) else compiled(source, **options)
    problems = [pose(program, values, seed=seed, tolerance=tolerance, reference=reference) for values in sizes]
    return [Case(problem, program.manifest.choose_grid(grid)) for problem in problems for grid in ranks]


def run(*groups: Sequence[Case], toolchain=None, **settings) -> list[Outcome]:
    """An outcome for each case, in order, from one paranoid launch. `settings` are those of `Settings`."""
    every = [case for group in groups for case in group]
    return run_cases(every, Settings(**{"paranoid": True, "gather": True, "timeout": 30} | settings), toolchain)


def assert_right(outcomes: Sequence[Outcome]) -> None:
    failed = [str(outcome) for outcome in outcomes if not outcome.ok]
    assert outcomes, "no case ran"
    assert not failed, "\n".join([f"{len(failed)} of {len(outcomes)} cases failed", *failed[:6]])


def check(*groups: Sequence[Case], **settings) -> list[Outcome]:
    """`run`, asserting that every case is right."""
    outcomes = run(*groups, **settings)
    assert_right(outcomes)
    return outcomes
