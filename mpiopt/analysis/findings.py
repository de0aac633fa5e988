"""The faults that the checks of per-rank code find."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from xdsl.ir import Operation

from mpiopt.ir.diagnostics import Diagnostic


class Doubt(IntEnum):
    """How far a value, or a fault that rests on it, can be trusted."""

    NONE = 0
    CHOSEN = 1
    """It follows from an argument that the rehearsal chose, and that real callers may never pass."""
    GUESSED = 2


class Kind(Enum):
    COLLECTIVE = auto()
    """Ranks that do not enter the same collectives."""
    LONE_MESSAGE = auto()
    """A message with one end, as any program has on more ranks than it was written for."""
    OTHER = auto()


@dataclass(frozen=True)
class Finding:
    op: Operation
    message: str
    notes: tuple[Diagnostic, ...] = ()
    hint: str = ""
    doubt: Doubt = Doubt.NONE
    """With none it is an error, and otherwise a warning."""
    kind: Kind = Kind.OTHER
