"""Cuts the body of a stencil into stages, each of which reads a few rows and hands a value or two to the next."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import core

FEWEST_ROWS, BEST_ROWS, MOST_ROWS = 4, 5, 7
"""How many rows a stage reads that no earlier one has."""
MOST_CARRIED = 2
"""Each takes a register for every vector abreast."""


@dataclass(frozen=True)
class Stage:
    ops: list[Operation]
    """With every read that they use, though an earlier stage may have it too."""
    carried: list[SSAValue]
    """What it works out for later stages, or for the stores."""
    rows: int
    """How many it reads that no earlier stage has."""

    @property
    def inputs(self) -> list[SSAValue]:
        own = set(self.ops)
        return [value for op in self.ops for value in op.operands if value.owner not in own]


@dataclass(frozen=True)
class _Cut:
    """A place in the order of the ops."""

    end: int
    rows: int
    """How many have been read before it."""
    live: list[SSAValue]
    unfinished: int


def in_stages(outputs: Sequence[SSAValue], varying: Collection[SSAValue]) -> list[Stage]:
    order = _in_order_of_need(outputs, varying)
    cuts, start, stages = list(_cuts(order, outputs)), _Cut(0, 0, [], 0), []
    while cuts:
        ahead = [cut for cut in cuts if cut.rows - start.rows >= FEWEST_ROWS and cut.rows < cuts[-1].rows] or cuts[-1:]
        near = [cut for cut in ahead if cut.rows - start.rows <= MOST_ROWS] or ahead[:1]
        end = min(near, key=lambda cut: (cut.unfinished, abs(cut.rows - start.rows - BEST_ROWS), -cut.end))
        computed = [op for op in order[start.end : end.end] if not isinstance(op, core.ReadOp)]
        ops = dict.fromkeys(used for op in computed for used in (*_reads_of(op, varying), op))
        stages.append(Stage(list(ops), [value for value in end.live if value.owner in ops], end.rows - start.rows))
        cuts, start = [cut for cut in cuts if cut.end > end.end], end
    return stages


def is_wide(stages: Sequence[Stage]) -> bool:
    """Whether the stencil has too many rows for one stage, and could be cut so that no stage has."""
    return sum(stage.rows for stage in stages) > MOST_ROWS >= max(stage.rows for stage in stages)


def _reads_of(op: Operation, varying: Collection[SSAValue]) -> list[core.ReadOp]:
    return [value.owner for value in op.operands if value in varying and isinstance(value.owner, core.ReadOp)]


def _cuts(order: Sequence[Operation], outputs: Sequence[SSAValue]) -> Iterator[_Cut]:
    last_use = {value: position for position, op in enumerate(order) for value in op.operands}
    last_use |= dict.fromkeys(outputs, len(order))
    rows, live = set(), list[SSAValue]()
    for position, op in enumerate(order):
        if isinstance(op, core.ReadOp):
            rows.add((op.array, op.spec.at[:-1]))
            continue
        live = [value for value in (*live, *op.results) if last_use.get(value, 0) > position]
        unfinished = [value for value in live if value not in outputs]
        if len(unfinished) <= MOST_CARRIED and all(map(_can_be_carried, unfinished)):
            yield _Cut(position + 1, len(rows), live, len(unfinished))


def _can_be_carried(value: SSAValue) -> bool:
    """A product stays with the sum that it may be fused into."""
    return value.type in (f32, f64) and isinstance(value.owner, Operation) and value.owner.name != "arith.mulf"


def _in_order_of_need(outputs: Sequence[SSAValue], varying: Collection[SSAValue]) -> list[Operation]:
    """Each op just before its first user, and the deeper operand first, so that few values are live at once."""
    depths: dict[Operation, int] = {}

    def makers(values: Sequence[SSAValue]) -> list[Operation]:
        return [value.owner for value in values if value in varying and isinstance(value.owner, Operation)]

    def depth(op: Operation) -> int:
        if op not in depths:
            depths[op] = 1 + max(map(depth, makers(op.operands)), default=0)
        return depths[op]

    order: dict[Operation, None] = {}

    def visit(op: Operation) -> None:
        if op not in order:
            for maker in sorted(makers(op.operands), key=depth, reverse=True):
                visit(maker)
            order[op] = None

    for op in makers(outputs):
        visit(op)
    return list(order)
