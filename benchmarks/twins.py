"""Time the three programs that exist both in JAX and as hand-written MLIR against each other.

PYTHONPATH=examples python -m benchmarks.twins [NAME...]
"""

import statistics
from pathlib import Path

import click
from gallery import GALLERY

from mpiopt.ir.parser import parse_module
from mpiopt.runner.batch import Case, run_cases
from mpiopt.runner.job import Settings
from mpiopt.runner.problem import pose
from mpiopt.runner.program import compile_program
from mpiopt.transforms.pipeline import KernelPipeline

EXAMPLES = Path(__file__).parents[1] / "examples"
TWINS = ("jacobi_2d", "softmax_f32", "mlp")


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(TWINS))
@click.option("-n", "ranks", default=2, show_default=True, help="How many ranks.")
@click.option("--rounds", default=15, show_default=True, help="Timed calls of each, taking turns.")
def main(names: tuple[str, ...], ranks: int, rounds: int) -> None:
    for name in names or TWINS:
        texts = GALLERY[name].text(), (EXAMPLES / f"{name}.mlir").read_text()
        programs = [compile_program(parse_module(text, name), name, KernelPipeline()) for text in texts]
        cases = [Case(pose(each, GALLERY[name].values(large=True), check=False), (ranks,)) for each in programs]
        jax, mlir = outcomes = run_cases(cases, Settings(repeat=rounds, interleave=True, timeout=300))
        if failed := [str(outcome) for outcome in outcomes if not outcome.ok]:
            raise SystemExit("\n".join(failed))
        ratio = statistics.median(a / b for a, b in zip(jax.seconds, mlir.seconds, strict=True))
        times = (f"{1e3 * statistics.median(outcome.seconds):7.1f} ms" for outcome in outcomes)
        print("{:12} from JAX {}   from MLIR {}   {:.2f}x".format(name, *times, ratio), flush=True)


if __name__ == "__main__":
    main()
