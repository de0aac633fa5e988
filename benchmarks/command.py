"""What the benchmarks' command lines share."""

from collections.abc import Callable, Iterable

import click

from benchmarks.contest import Contest, Rules, hold, summary
from mpiopt.runner.errors import RunError


def rule_options(seconds: float) -> Callable[[Callable], Callable]:
    """An option for each field of `Rules`."""
    options = [
        click.option("-n", "ranks", default=2, show_default=True, help="How many cores, and so ranks."),
        click.option("--rounds", default=9, show_default=True, help="The most timed calls of each contender."),
        click.option("--seconds", default=seconds, show_default=True, help="Start no round of a case after so long."),
        click.option("--wrap", default="", metavar="CMD", help="Time under this command, such as 'flock FILE'."),
        click.option("--wrap-setup", default="", metavar="CMD", help="Compile and check under this one."),
    ]

    def add(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def decide(contests: Iterable[Contest], rules: Rules) -> list[Contest]:
    """Hold the contests, and print their results as they come."""
    decided = []
    try:
        for contest in hold(contests, rules):
            click.echo(contest)
            decided.append(contest)
    except RunError as error:
        raise click.ClickException("\n".join(filter(None, [str(error), error.hint]))) from None
    click.echo("\n".join(summary(decided)))
    return decided
