"""Statements as a tree, and the tree as indented lines."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mpiopt.targets.cpp.code import BINARY_PRECEDENCE, Code
from mpiopt.targets.cpp.literals import QUOTED, comment_text

INDENT = "  "
_CONTINUATION = 4


@dataclass(frozen=True)
class Verbatim:
    """Text that is never wrapped. A label or an access specifier stands `outdent` columns to the left."""

    text: str
    outdent: int = 0


@dataclass(frozen=True)
class Comment:
    text: str


class Clause(NamedTuple):
    header: str
    body: Sequence[Statement]


@dataclass(frozen=True)
class Compound:
    """`header { body } header { body } footer`"""

    clauses: Sequence[Clause]
    footer: str = ""
    condition: Code | None = None
    """What an `if` tests."""
    indents: bool = True


Statement = str | Verbatim | Comment | Compound
BLANK = Verbatim("")


def compound(header: str, body: Sequence[Statement], footer: str = "") -> Compound:
    return Compound([Clause(header, body)], footer)


def render(statements: Sequence[Statement], width: int | None) -> str:
    """The text of a file, with lines wrapped at `width` if one is given."""
    lines: list[str] = []
    for line in _lines(statements, "", width):
        if line or (lines and lines[-1]):
            lines.append(line)
    text = "\n".join(lines).rstrip("\n")
    return f"{text}\n" if text else ""


def _lines(statements: Sequence[Statement], indent: str, width: int | None) -> Iterator[str]:
    previous: Statement | None = None
    for statement in statements:
        match statement:
            case str():
                yield from wrap(indent + statement, width)
            case Verbatim(text, outdent):
                yield indent[outdent:] + text if text else ""
            case Comment(text):
                if previous is not None and not isinstance(previous, Comment):
                    yield ""
                yield from _comment_lines(text, indent, width)
            case Compound():
                opening = indent
                for header, body in statement.clauses:
                    yield from wrap(f"{opening}{header} {{" if header else f"{opening}{{", width)
                    yield from _lines(body, indent + INDENT * statement.indents, width)
                    opening = f"{indent}}} "
                yield from wrap(f"{indent}}}{statement.footer}", width)
        previous = statement


def _comment_lines(text: str, indent: str, width: int | None) -> list[str]:
    text = comment_text(text)
    room = max((width or len(text) * 2) - len(indent) - len("/*  */"), 40)
    lines = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
    return (f"{indent}/* " + f"\n{indent}   ".join(lines) + " */").split("\n")


class _Break(NamedTuple):
    """A space at which a line may be broken."""

    position: int
    strength: tuple[int, int]
    """The depth in brackets and the operator's precedence: the weakest joint breaks first."""
    bracket: int | None
    """Where the innermost open bracket is."""


_JOINT = re.compile(rf"{QUOTED.pattern}|[][(){{}}]|[,;](?= )|(?<= )[-+*/%&|^<>=!?:]+(?= )")


def _breaks(line: str) -> Iterator[_Break]:
    brackets: list[int] = []
    for joint in _JOINT.finditer(line):
        token = joint.group()
        if token in "([{":
            brackets.append(joint.start())
        elif token in ")]}":
            del brackets[-1:]
        elif token[0] not in "\"'":
            weight = BINARY_PRECEDENCE.get(token, 0 if token in ",;" else 1 if token in "?:" else 99)
            yield _Break(joint.end(), (len(brackets), weight), brackets[-1] if brackets else None)


def wrap(line: str, width: int | None) -> list[str]:
    """Break a line after commas and operators, and align what follows with the bracket that it is in."""
    if width is None or len(line) <= width:
        return [line]
    hanging = len(line) - len(line.lstrip()) + _CONTINUATION
    breaks = list(_breaks(line))
    lines: list[str] = []
    shifts = [(0, 0)]  # For each line so far: where it starts in `line`, and how far its text has moved.
    start = margin = first = 0
    while margin + len(line) - start > width and first < len(breaks):
        end = first + 1
        while end < len(breaks) and margin + breaks[end].position - start <= width:
            end += 1
        is_well_filled = [margin + joint.position - start > width * 0.4 for joint in breaks[first:end]]
        candidates = range(first + is_well_filled.index(True) if any(is_well_filled) else end - 1, end)
        first = min(reversed(candidates), key=lambda index: breaks[index].strength) + 1
        position, _, bracket = breaks[first - 1]
        lines.append(" " * margin + line[start:position])
        start, margin = position + 1, hanging
        if bracket is not None and line[bracket] != "{":
            column = bracket + 1 + next(shift for begin, shift in reversed(shifts) if begin <= bracket)
            margin = column if column <= width // 2 else hanging + _CONTINUATION
        shifts.append((start, margin - start))
    return [*lines, " " * margin + line[start:]]
