"""The values that loops and branches carry, seen alike for `scf.for`, `scf.while` and `scf.if`."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from mpiopt.ir.dialects import core, scf
from mpiopt.ir.index import Index
from mpiopt.ir.layout import Range
from mpiopt.ir.record_ops import RecordAttr

Loop = scf.ForOp | scf.WhileOp

STRIPE = "mpiopt.stripe"
"""On an `scf.for` whose trips are the pieces of one index, and may come in any order."""
BLOCKS = "mpiopt.blocks"
"""On the loop that a `core.blocks` became, whose trips do not depend on one another at all."""


@dataclass(frozen=True)
class Operand:
    op: Operation
    position: int

    @property
    def value(self) -> SSAValue:
        return self.op.operands[self.position]

    def set(self, value: SSAValue) -> None:
        self.op.operands[self.position] = value


@dataclass(frozen=True)
class Slot:
    """One carried value. For a loop the senders are its start and its yield; for a branch, the two yields."""

    senders: tuple[Operand, Operand]
    arguments: tuple[SSAValue, ...]
    result: SSAValue

    @property
    def receivers(self) -> tuple[SSAValue, ...]:
        return (*self.arguments, self.result)


def blocks_of(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def forwards_its_arguments(loop: scf.WhileOp) -> bool:
    before = loop.before_region.block
    return core.yielded(before)[1:] == tuple(before.args)


def slots_of(op: Operation) -> list[Slot]:
    """Empty for an op that carries nothing. A `while` must forward its arguments."""
    if not isinstance(op, Loop | scf.IfOp):
        return []
    blocks, count = blocks_of(op), len(op.results)
    slots = []
    for position, result in enumerate(op.results):
        last = Operand(core.terminator(blocks[-1]), position)
        if isinstance(op, scf.IfOp):
            slots.append(Slot((Operand(core.terminator(blocks[0]), position), last), (), result))
        else:
            start = Operand(op, len(op.operands) - count + position)
            slots.append(Slot((start, last), tuple(block.args[position - count] for block in blocks), result))
    return slots


def stripe_of(op: Operation | None, mark: str = STRIPE) -> core.Stripe | None:
    record = op.attributes.get(mark) if isinstance(op, scf.ForOp) else None
    return record.data if isinstance(record, RecordAttr) and isinstance(record.data, core.Stripe) else None


def stripes_around(op: Operation) -> dict[Range, Index]:
    """The pieces of the loops around `op` that have a `STRIPE`, each with the most indices that it has."""
    parent = op.parent_op()
    outer = stripes_around(parent) if parent else {}
    return outer | {Range(stripe.lo, stripe.hi): stripe.size} if (stripe := stripe_of(parent)) else outer


def loop_depth(op: Operation) -> int:
    parent = op.parent_op()
    return 0 if parent is None else loop_depth(parent) + isinstance(parent, Loop)


def is_defined_in(value: SSAValue, op: Operation) -> bool:
    return op.is_ancestor(value.owner)
