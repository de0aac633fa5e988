"""The habits of LLVM's tools, for click: one dash or two, and flags that name passes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., object])

_BARE_VALUES = {"--explain": "text"}
"""Options that take a value only after `=`, and what each means without one."""


class LlvmCommand(click.Command):
    """A command whose long options take one dash or two, and whose switches take `=true` and `=false`.

    If it has an option `--pass`, then each flag `--X` that it does not know stands for `--pass=X`.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: p for p in self.get_params(ctx) if isinstance(p, click.Option) for name in p.opts}
        return super().parse_args(ctx, list(_normalise(iter(args), options)))


def _normalise(words: Iterator[str], options: dict[str, click.Option]) -> Iterator[str]:
    for word in words:
        if word == "--":
            yield from (word, *words)
        elif word == "-" or not word.startswith("-") or (word[:2] == "-O" and word[2:].isdigit()):
            yield word
        else:
            flag, equals, value = word.lstrip("-").partition("=")
            name = next((name for name in (f"--{flag}", f"-{flag}") if name in options), None)
            if name is None:
                yield f"--pass={word.lstrip('-')}" if "--pass" in options else f"--{word.lstrip('-')}"
            elif options[name].is_flag and value.lower() in ("", "true", "1", "false", "0"):
                yield from [name] * (value.lower() not in ("false", "0"))
            elif options[name].is_flag:
                yield f"{name}={value}"
            elif name in _BARE_VALUES and not equals:
                yield f"{name}={_BARE_VALUES[name]}"
            else:
                yield name
                yield from [value] if equals else islice(words, 1)


@dataclass(frozen=True)
class SharedOptions:
    input: str
    output: str
    warnings_are_errors: bool
    split_input_file: bool
    verify_diagnostics: bool
    allow_unregistered_dialect: bool


def input_and_output(function: Function) -> Function:
    """Declare the `SharedOptions`, which `mpiopt` and `mpiopt-translate` both take."""
    decorators = (
        click.argument("input", default="-"),
        click.option("-o", "output", default="-", metavar="FILE", help="Where the output goes.  [default: stdout]"),
        click.option("-Werror", "warnings_are_errors", is_flag=True, help="Refuse an input that draws a warning."),
        click.option("--split-input-file", is_flag=True, help="Treat the parts between '// -----' lines apart."),
        click.option("--verify-diagnostics", is_flag=True, help="Check diagnostics against 'expected-error' comments."),
        click.option("--allow-unregistered-dialect", is_flag=True, help="Accept unknown ops in the generic form."),
        click.version_option(package_name="mpiopt", message="%(prog)s %(version)s"),
        click.help_option("-h", "--help"),
    )
    for decorator in reversed(decorators):
        function = decorator(function)
    return function
