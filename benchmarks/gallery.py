"""Time the gallery's programs against JAX on the same cores, and check that they agree.

    python -m benchmarks.gallery [NAME...]

A line has our time, that of JAX in the better of its modes, and JAX's over ours.
"""

import json
from collections.abc import Mapping
from pathlib import Path

import click
from gallery import GALLERY

from benchmarks.command import decide, refusing, rule_options
from benchmarks.contest import GENERATED, Contest, Rules, c_entrant, jax_entrants
from mpiopt.ir.parser import parse_module
from mpiopt.runner.problem import pose
from mpiopt.runner.program import compile_program
from mpiopt.transforms.pipeline import KernelPipeline


def gallery_contest(name: str, ranks: int, pipeline: KernelPipeline, sizes: Mapping[str, int]) -> Contest:
    entry = GALLERY[name]
    program = compile_program(parse_module(entry.text(), name), name, pipeline)
    values = entry.values(large=True)
    problem = pose(program, {key: sizes.get(key, value) for key, value in values.items()}, check=False)
    rivals = jax_entrants(entry.function, entry.arguments, program, ranks)
    return Contest(name, problem, [c_entrant(GENERATED, program, ranks), *rivals])


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(GALLERY)), metavar="[NAME...]")
@click.option("--size", type=(str, int), multiple=True, metavar="NAME VALUE", help="Change a size.")
@click.option("--tune", multiple=True, metavar="OPTION=VALUE", help="Set one of the compiler's tunable options.")
@click.option("--disable", multiple=True, metavar="PASS", help="Leave out an optional pass.")
@click.option("--alone", is_flag=True, help="Time only the generated kernels, with nothing to check them against.")
@click.option("--json", "record", type=click.Path(dir_okay=False, path_type=Path), help="Write every time here.")
@rule_options(seconds=1.5)
@refusing()
def main(names, size, tune, disable, alone, record, **options) -> None:
    rules, pipeline = Rules(**options), KernelPipeline(tuning=tune, disable=disable)

    def contest(name: str) -> Contest:
        made = gallery_contest(name, rules.ranks, pipeline, dict(size))
        if alone:
            del made.entrants[1:]
        return made

    decided, failed = decide(names or GALLERY, contest, rules)
    if record:
        record.write_text(json.dumps({contest.name: contest.to_json() for contest in decided}, indent=1) + "\n")
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
