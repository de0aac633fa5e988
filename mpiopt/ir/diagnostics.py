"""Errors and warnings that point at the user's source."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

from xdsl.dialects.builtin import ArrayAttr, CallSiteLoc, FileLineColLoc, FusedLoc, NameLoc
from xdsl.ir import Attribute, Operation


@dataclass(frozen=True)
class Position:
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


Where = Operation | Attribute | Position | None


def position_of(where: Where) -> Position | None:
    """The source position of an op or a location. An op with none takes that of the op around it."""
    match where:
        case Position():
            return where
        case Operation():
            return position_of(where.location) or position_of(where.parent_op())
        case FileLineColLoc():
            return Position(where.filename.data, where.line.data, where.column.data)
        case CallSiteLoc():
            return position_of(where.callee) or position_of(where.caller)
        case NameLoc():
            return position_of(where.location)
        case FusedLoc(locations=ArrayAttr() as parts):
            return next(filter(None, map(position_of, parts)), None)
    return None


@dataclass(frozen=True)
class Diagnostic:
    severity: Literal["error", "warning", "note", "remark"]
    message: str
    position: Position | None = None
    notes: tuple[Diagnostic, ...] = ()


def note(message: str, where: Where = None) -> Diagnostic:
    return Diagnostic("note", message, position_of(where))


class CompileError(Exception):
    """The input is refused. `hint` says what to do about it."""

    def __init__(self, message: str, where: Where = None, *, hint: str = "", notes: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        advice = (note(hint),) if hint else ()
        self.diagnostic = Diagnostic("error", message, position_of(where), (*notes, *advice))

    def locate(self, where: Where) -> None:
        """Give the error a position, unless it has one."""
        if self.diagnostic.position is None:
            self.diagnostic = replace(self.diagnostic, position=position_of(where))


def suggestion(word: str, known: Iterable[str] | Mapping[str, str]) -> str:
    """The end of a message about a misspelt word, or nothing. A mapping gives what to suggest for each spelling."""
    for match in get_close_matches(word, list(known), n=1, cutoff=0.7):
        return f"; did you mean '{known[match] if isinstance(known, Mapping) else match}'?"
    return ""


_warnings: ContextVar[list[Diagnostic] | None] = ContextVar("warnings", default=None)


def warn(message: str, where: Where = None, *, hint: str = "", notes: Sequence[Diagnostic] = ()) -> None:
    """Report something that compiles but that the user should know of."""
    warning = Diagnostic("warning", message, position_of(where), (*notes, *[note(hint)] * bool(hint)))
    if (collected := _warnings.get()) is not None and warning not in collected:
        collected.append(warning)


@contextmanager
def collect_warnings() -> Iterator[list[Diagnostic]]:
    collected: list[Diagnostic] = []
    token = _warnings.set(collected)
    try:
        yield collected
    finally:
        _warnings.reset(token)
