"""The order of a nest's loops, and the loop that each op of its body belongs in."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import limit_of, reads_of
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import ArrayType, array_type
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import Condition, Index
from mpiopt.ir.record_ops import RecordOp


@dataclass(frozen=True)
class Touch:
    array: SSAValue
    at: Point


def touches_of(nest: tile.NestOp) -> list[Touch]:
    writes = (Touch(buffer, output.at) for buffer, output in zip(nest.operands, nest.spec.outputs, strict=True))
    return list(dict.fromkeys([*writes, *(Touch(read.array, read.at) for read in reads_of(nest))]))


def is_contiguous(at: Point, name: str) -> bool:
    """Whether one step of the index is one step in memory."""
    linear = at[-1].linear_in(name) if at else None
    return linear is not None and linear[0] == 1 and name not in notation.symbols_in(at[:-1])


def looked_up_axes(kind: ArrayType) -> int:
    """How many leading indices it takes to find the memory that an element of a halo field lies in."""
    return (
        max((a + 1 for a, split in enumerate(kind.layout) if split), default=0)
        if kind.geometry.fetched == "halo"
        else 0
    )


def innermost_span(nest: tile.NestOp) -> core.Span:
    """The index that walks most arrays contiguously."""
    touches = touches_of(nest)

    long = {span.name for span in nest.domain if cost.nominal_extent(span.extent) >= 4}
    # No number of values for each row outweighs the arrays that have the rows themselves.
    largest = [touch for touch in touches if long <= notation.symbols_in(touch.at)]

    def merit(span: core.Span) -> tuple[bool, bool, int]:
        moved = [touch for touch in touches if span.name in notation.symbols_in(touch.at)]
        suits_largest = bool(largest) and all(is_contiguous(touch.at, span.name) for touch in largest)
        return span.name in long, suits_largest, sum(2 if is_contiguous(t.at, span.name) else -3 for t in moved)

    if nest.box[-1].lo.symbols & {span.name for span in nest.domain}:
        return nest.domain[-1]  # its range depends on an outer index
    return max(reversed([span for span in nest.domain if span.index not in nest.spec.ordered[:-1]]), key=merit)


class Schedule:
    """Level 0 is outside all loops, and level n inside the first n of `loops`."""

    def __init__(self, nest: tile.NestOp, innermost: core.Span | None = None) -> None:
        self.nest = nest
        inner = [innermost or innermost_span(nest)] if nest.domain else []
        self.loops = [*(span for span in nest.domain if span not in inner), *inner]
        self.depth = len(self.loops)
        self.symbols = {span.name: level for level, span in enumerate(self.loops, 1)}
        self.ops: dict[Operation, int] = {}
        for op in nest.body.ops:
            self.ops[op] = max(map(self._own_level, op.walk()))
            for inner_op in op.walk():
                if isinstance(inner_op, core.LetOp):
                    self.symbols[str(inner_op.spec.symbol)] = self.ops[op]

    def _own_level(self, op: Operation) -> int:
        if isinstance(op, core.ReadOp) and op.array in self.nest.operands:
            return self.depth  # an earlier point may have written it
        levels = [self.ops.get(operand.owner, 0) for operand in op.operands if isinstance(operand.owner, Operation)]
        return max([*levels, self.level(notation.indices_in(op.spec)) if isinstance(op, RecordOp) else 0])

    def level(self, indices: Iterable[Index]) -> int:
        return max((self.symbols.get(name, 0) for index in indices for name in index.symbols), default=0)

    def ops_at(self, level: int) -> list[Operation]:
        return [op for op, own in self.ops.items() if own == level and op.next_op]

    def crosses_rows(self) -> bool:
        """Whether the inner loop strides through an array that an outer loop walks contiguously."""
        *outer, inner = self.loops
        crossed = [touch.at for touch in touches_of(self.nest) if inner.name in notation.symbols_in(touch.at[:-1])]
        long = cost.nominal_extent(inner.extent) >= 128 and not self.nest.spec.ordered
        fixed = not self.level(notation.indices_in(inner.part))
        return long and fixed and any(is_contiguous(at, span.name) for at in crossed for span in outer)

    def limit_on_inner(self, condition: Condition) -> Index | None:
        """The value of the inner index at which a guard changes, if the outer loops settle that."""
        limit = limit_of(condition, {self.loops[-1].name: None})
        return limit.at if limit and limit.at.symbols.isdisjoint(self._lets()) else None

    def runs_along(self, touch: Touch) -> Index | None:
        """Where only the inner loop takes a halo access across the tile's edge: what the access adds to its index."""
        axes = looked_up_axes(array_type(touch.array))
        if not axes or not self.loops or self.level(touch.at[:axes]) < self.depth or self.nest.spec.ordered:
            return None
        linear = touch.at[axes - 1].linear_in(self.loops[-1].name)
        steady = linear and linear[0] == 1 and self.level([*touch.at[: axes - 1], linear[1]]) < self.depth
        return linear[1] if linear and steady and linear[1].symbols.isdisjoint(self._lets()) else None

    def _lets(self) -> set[str]:
        return self.symbols.keys() - {span.name for span in self.loops}
