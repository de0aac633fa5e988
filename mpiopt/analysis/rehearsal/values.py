"""What a rehearsal computes with."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod

from xdsl.dialects.builtin import IndexType, IntegerType
from xdsl.ir import Attribute, Operation

from mpiopt.analysis.findings import Doubt
from mpiopt.ir.diagnostics import Diagnostic, Where, note


@dataclass(frozen=True)
class Origin:
    """Why a value may differ between ranks."""

    text: str
    where: Where

    def note(self) -> Diagnostic:
        return note(self.text, self.where)


@dataclass(frozen=True, slots=True)
class Number:
    """An integer. For a float or a tensor, a hash that stands for it."""

    value: int
    doubt: Doubt = Doubt.NONE
    origin: Origin | None = None


def derived(value: int, sources: Iterable[Number], doubt: Doubt = Doubt.NONE) -> Number:
    origin = None
    for source in sources:
        doubt, origin = max(doubt, source.doubt), origin or source.origin
    return Number(value, doubt, origin)


def digest(salt: int, sources: Iterable[Number]) -> Number:
    """Stands for some function of the sources."""
    known = list(sources)
    return derived(hash((salt, *(2 * source.value for source in known))) >> 9, known, Doubt.GUESSED)


_LIKELY_INTEGERS = (0, 1, 2, 3, 100)


def is_integer(kind: Attribute) -> bool:
    return isinstance(kind, IntegerType | IndexType)


def bits_of(kind: Attribute) -> int:
    return kind.bitwidth if isinstance(kind, IntegerType) else 64


def guess(kind: Attribute, source: Number, salt: int) -> Number:
    """A value of type `kind` that depends on nothing but `source` and `salt`."""
    value = hash((source.value, salt)) >> 9
    if is_integer(kind):
        value = -(value % 2) if bits_of(kind) == 1 else _LIKELY_INTEGERS[value % len(_LIKELY_INTEGERS)]
    return Number(value, Doubt.GUESSED, source.origin)


@dataclass(eq=False)
class Storage:
    """One allocation, addressed in elements."""

    rest: Number
    """Stands for the contents of every cell that is not in `cells`."""
    size: int
    cells: dict[int, Value] = field(default_factory=dict)
    blurred: bool = False
    """It has a view whose addresses are unknown, so no cell can be trusted."""


@dataclass(frozen=True)
class View:
    """A memref."""

    storage: Storage
    element: Attribute
    offset: int
    sizes: tuple[Number, ...]
    strides: tuple[int, ...]
    doubt: Doubt = Doubt.NONE
    """About which cells these are."""

    @property
    def count(self) -> Number:
        return derived(prod(size.value for size in self.sizes), self.sizes)


@dataclass(frozen=True)
class Comm:
    members: tuple[int, ...]
    """Their ranks in the world."""
    identity: int = 0


@dataclass(eq=False)
class Transfer:
    """One end of a message, and the request for it."""

    op: Operation
    rank: int
    comm: Comm
    peer: int | None
    """A rank in the world, or None for any. Likewise for the tag."""
    tag: int | None
    buffer: View
    sends: bool
    matched: bool = False
    polled: bool = False
    completed_by: Operation | None = None


Value = Number | View | Comm | Transfer
"""A request that the rehearsal does not follow is a `Number`."""
