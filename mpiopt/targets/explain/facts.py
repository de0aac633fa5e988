"""What `describe-kernel` finds out. It stays on the kernel, and then on its entry function, as one record.

Every formula is about one rank. It may name the kernel's scalars, its GLOBAL sizes, the grid's sizes, the rank's
coordinates, the variables of the loops around it, and the explanation's definitions.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import Operation

from mpiopt.ir.index import ONE, ZERO, Index, ceil_div, maximum
from mpiopt.ir.layout import Layout
from mpiopt.ir.notation import Record
from mpiopt.ir.record_ops import RecordAttr
from mpiopt.targets.contract import Contract

ATTRIBUTE = "mpiopt.explanation"


class SourceLine(Record):
    file: str
    line: int


class Definition(Record):
    symbol: Index
    value: Index | None
    """None where the data decides."""
    meaning: str = ""
    agreed: bool = False
    """The symbol stands for the least of the ranks' values."""


class GridAxis(Record):
    ranks: Index
    coordinate: Index


class Repetition(Record):
    """A loop. A branch is one that runs once or not at all."""

    variable: Index
    stop: Index
    start: Index = ZERO
    step: Index = ONE

    @property
    def count(self) -> Index:
        return maximum(ceil_div(self.stop - self.start, self.step), 0)


class IndexRuns(Record):
    """The indices from `lo` up to `hi`. With a `width`, only the first so many of every `period`."""

    lo: Index
    hi: Index
    width: int = 0
    period: Index = ZERO


Box = tuple[IndexRuns, ...]


class Cargo(Record):
    """One array in an exchange. The rank receives the union of `needs`, less its `tile`."""

    array: str
    element_bytes: int
    shape: tuple[Index, ...]
    tile: Box
    needs: tuple[Box, ...]


class Communication(Record):
    cause: str
    call: str
    grid: tuple[int, ...]
    """The grid dimensions along which ranks take part."""
    arrays: tuple[str, ...]
    bytes: Index
    """What the rank receives each time. An allreduce, a scan or a broadcast counts its buffer once."""
    exact: bool = True
    """Otherwise `bytes` is an upper bound, and `cargo` has the exact amount."""
    cargo: tuple[Cargo, ...] = ()
    combine: str = ""
    loops: tuple[Repetition, ...] = ()
    times: Index | None = ONE
    """None where an inner loop's length changes with an outer one."""
    source: SourceLine | None = None
    phase: int = 0


class Phase(Record):
    """A stretch of the kernel over which the same buffers are in use: a loop, a sweep or a communication."""

    title: str
    source: SourceLine | None = None


class ArrayFacts(Record):
    name: str
    role: str
    dtype: str
    shape: tuple[Index, ...]
    layout: Layout
    tile: Box = ()


class Tenancy(Record):
    array: str
    first: int
    last: int


class MemoryBlock(Record):
    place: str
    """In the caller's "workspace", or "cached" on the communicator."""
    bytes: Index
    tenants: tuple[Tenancy, ...]
    loops: tuple[Repetition, ...] = ()


class Explanation(Record):
    grid: tuple[GridAxis, ...]
    sizes: tuple[Index, ...]
    """The name of the GLOBAL value of each size, in the contract's order."""
    arrays: tuple[ArrayFacts, ...]
    communications: tuple[Communication, ...]
    phases: tuple[Phase, ...]
    memory: tuple[MemoryBlock, ...]
    definitions: tuple[Definition, ...]


def explanation_of(op: Operation) -> Explanation | None:
    attribute = op.attributes.get(ATTRIBUTE)
    return attribute.data if isinstance(attribute, RecordAttr) and isinstance(attribute.data, Explanation) else None


def set_explanation(op: Operation, explanation: Explanation) -> None:
    op.attributes[ATTRIBUTE] = RecordAttr(explanation)


@dataclass(frozen=True)
class Explained:
    contract: Contract
    found: Explanation | None
    """None for per-rank code, whose communication is its author's."""

    @property
    def facts(self) -> Explanation:
        sizes = tuple(Index.symbol(value.name) for value in self.contract.values if value.kind == "size")
        return self.found or Explanation((), sizes, arguments_of(self.contract), (), (), (), ())


def arguments_of(contract: Contract) -> tuple[ArrayFacts, ...]:
    roles = {(True, True): "updated", (True, False): "read", (False, True): "written"}
    arrays = (argument for argument in contract.arguments if argument.kind == "array")
    return tuple(ArrayFacts(a.name, roles[a.read, a.written], a.dtype, a.shape, a.layout) for a in arrays)
