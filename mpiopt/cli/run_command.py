"""`mpiopt-run`: its options. `run_job` does the work."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from mpiopt.cli.opt_command import KernelOptions, opt
from mpiopt.cli.options import LlvmCommand

Ranks = int | tuple[int, ...]

_SHARED_WITH_OPT = ("version", "help", *(field.name for field in fields(KernelOptions)))


@dataclass(frozen=True)
class RunOptions(KernelOptions):
    input: str
    ranks: int | None
    grid: tuple[int, ...] | None
    scaling: list[Ranks] | None
    plot: str | None
    sizes: tuple[dict[str, int], ...]
    scalars: tuple[dict[str, int | float], ...]
    ranges: tuple[dict[str, tuple[int | float, int | float]], ...]
    inputs: tuple[dict[str, Path], ...]
    outputs: tuple[dict[str, Path], ...]
    seed: int
    repeat: int | None
    timeout: float
    tolerance: float | None
    no_check: bool
    paranoid: bool
    traffic: bool
    profile: bool
    tune: str | None
    json: bool
    kernel: str
    source: Path | None
    workspace: str | None
    launcher: str
    simulate: bool
    latency: float | None
    bandwidth: float | None
    point_cost: float | None


def _spelled(form: str, read: Callable[[str], object]) -> dict[str, Any]:
    """The settings of an option whose value `read` understands, raising `ValueError` unless it has this form."""

    def convert(text: str) -> object:
        try:
            return read(text)
        except ValueError:
            raise click.BadParameter(f"'{text}' is not of the form {form}") from None

    return {"type": convert, "metavar": form}


def _named(form: str, read: Callable[[str], object]) -> dict[str, Any]:
    """Those of an option that gives values by name, and may be repeated. Commas separate all but files."""

    def read_all(text: str) -> dict[str, object]:
        pairs = (pair.split("=", 1) for pair in ([text] if read is Path else text.split(",")))
        return {name.strip(): read(value) for name, value in pairs}

    return _spelled(f"NAME={form}", read_all) | {"multiple": True}


def _number(text: str) -> int | float:
    try:
        return int({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return float(text)


def _range(text: str) -> tuple[int | float, int | float]:
    low, high = map(_number, text.split(":"))
    if not low < high:
        raise ValueError
    return low, high


def _grid(text: str) -> tuple[int, ...]:
    grid = tuple(map(int, text.lower().split("x")))
    if min(grid) < 1:
        raise ValueError
    return grid


def _series(text: str) -> list[Ranks]:
    return [grid if len(grid) > 1 else grid[0] for grid in map(_grid, text.split(","))]


@click.command("mpiopt-run", cls=LlvmCommand)
@click.argument("input")
@click.option("-n", "--np", "ranks", type=click.IntRange(1), metavar="RANKS", help="How many ranks.  [default: 2]")
@click.option("--grid", **_spelled("2x3", _grid), help="The grid's shape.  [default: the squarest]")
@click.option("--size", "sizes", **_named("INTEGER", int), help="A global size.")
@click.option("--set", "scalars", **_named("NUMBER", _number), help="A scalar argument.")
@click.option("--range", "ranges", **_named("LOW:HIGH", _range), help="An array's random values.")
@click.option("--input", "inputs", **_named("FILE", Path), help="Read an array from .npy.")
@click.option("--output", "outputs", **_named("FILE", Path), help="Write a result as .npy.")
@click.option("--seed", type=int, default=0, help="For the random inputs.  [default: 0]")
@click.option("--repeat", type=click.IntRange(0), metavar="K", help="Timed calls, after a first.  [default: 5]")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=120,
    metavar="SECONDS",
    help="End a job whose calls take longer, and show where each rank is.  [default: 120]",
)
@click.option("--tolerance", type=click.FloatRange(0), metavar="NUMBER", help="The error allowed; 0 for the same bits.")
@click.option("--no-check", is_flag=True, help="Skip the reference, so that no process holds a whole array.")
@click.option("--paranoid", is_flag=True, help="Synchronous sends, sanitizers, a new communicator, no workspace.")
@click.option("--traffic", is_flag=True, help="Count each rank's MPI calls, messages and bytes.")
@click.option("--profile", is_flag=True, help="Time each phase, computing and waiting apart.")
@click.option(
    "--tune",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Search for the fastest options at these sizes, for --tuning.  [default: NAME_mpi_tuning.json]",
)
@click.option("--scaling", **_spelled("1,2,4", _series), help="Time each of these rank counts or grids.")
@click.option("--plot", metavar="FILE", help="Where --scaling draws its SVG.  [default: NAME_mpi_scaling.svg]")
@click.option("--json", is_flag=True, help="Report in JSON.")
@click.option("--kernel", default="", metavar="NAME", help="Which kernel, if INPUT has several.")
@click.option(
    "--source",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Run this C, which has the kernel's signature, instead of the generated C.",
)
@click.option("--workspace", metavar="FORMULA", help="The workspace's bytes, such as '16 * N', for --source.")
@click.option("--launcher", default="", metavar="COMMAND", help="What starts the ranks.  [default: $MPIRUN, or mpirun]")
@click.option("--simulate", is_flag=True, help="Run on a cluster that SimGrid simulates.")
@click.option("--latency", type=click.FloatRange(0, 1e4), metavar="US", help="Of the simulated network.  [default: 2]")
@click.option("--bandwidth", type=click.FloatRange(1e-3, 1e6), metavar="GBIT/S", help="Of each link.  [default: 100]")
@click.option("--point-cost", type=click.FloatRange(0, 1e9), metavar="NS", help="Of a loop's body.  [default: 1]")
def run(**options: Any) -> None:
    """Compile the kernel in INPUT, run it under MPI, check it against the sequential program, and time it.

    \b
      mpiopt-run k.mlir -n 4 --size N=1000 --set TSTEPS=20

    MPICC, MPIRUN and CFLAGS choose the compiler, the launcher and more flags. The exit status is 1 if a check fails.
    """
    from mpiopt.cli.run_job import run_kernel

    raise SystemExit(run_kernel(RunOptions(**options)))


run.params += [parameter for parameter in opt.params if parameter.name in _SHARED_WITH_OPT]
