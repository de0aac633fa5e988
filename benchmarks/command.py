"""What the benchmarks' command lines share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import click

from benchmarks.contest import Contest, Rules, hold, summary
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.pass_manager import InternalError
from mpiopt.runner.errors import RunError


def rule_options(seconds: float) -> Callable[[Callable], Callable]:
    """An option for each field of `Rules`."""
    options = [
        click.option(
            "-n", "ranks", type=click.IntRange(1), default=2, show_default=True, help="How many cores, and so ranks."
        ),
        click.option(
            "--rounds",
            type=click.IntRange(1),
            default=9,
            show_default=True,
            help="The most timed calls of each contender.",
        ),
        click.option(
            "--seconds", default=float(seconds), show_default=True, help="Start no round of a case after so long."
        ),
        click.option("--wrap", default="", metavar="CMD", help="Time under this command, such as 'flock FILE'."),
        click.option("--wrap-setup", default="", metavar="CMD", help="Compile and check under this one."),
    ]

    def add(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return add


@contextmanager
def refusing() -> Iterator[None]:
    """A missing tool or a bad option gets a message, and no traceback."""
    try:
        yield
    except RunError as error:
        raise click.ClickException(str(error)) from None


def decide(names: Iterable[str], make: Callable[[str], Contest], rules: Rules) -> tuple[list[Contest], bool]:
    """Hold a contest for each name, and print the results as they come. Also says whether any failed."""
    decided, unbuilt = [], []

    def contests() -> Iterator[Contest]:
        for name in names:
            try:
                yield make(name)
            except (RunError, CompileError, InternalError) as error:
                click.echo(f"{name}: FAILED\n  {error}")
                unbuilt.append(name)

    for contest in hold(contests(), rules):
        click.echo(contest)
        decided.append(contest)
    for line in summary(decided):
        click.echo(line)
    if failed := [*unbuilt, *(contest.name for contest in decided if contest.faults)]:
        click.echo(f"FAILED, and left out: {', '.join(failed)}")
    return decided, bool(failed)
