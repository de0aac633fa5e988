"""What the statements of a kernel in memory read and write, and so which of them may change places."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import core, tile

HORIZON = 32
"""How many statements away a search for independent work goes."""

Sweep = tile.NestOp | tile.GemmOp
Communication = (
    tile.ConnectOp | tile.StartOp | tile.WaitOp | tile.ReduceOp | tile.AllreduceOp | tile.FinishOp | tile.PollOp
)


@dataclass(frozen=True)
class Effects:
    """A scalar counts as written where it is defined."""

    reads: frozenset[SSAValue] = frozenset()
    writes: frozenset[SSAValue] = frozenset()

    def __or__(self, other: Effects) -> Effects:
        return Effects(self.reads | other.reads, self.writes | other.writes)

    def commutes(self, other: Effects) -> bool:
        return self.writes.isdisjoint(other.reads | other.writes) and other.writes.isdisjoint(self.reads)


def plan_of(op: Operation) -> tile.PlanOp:
    """The plan that `op` connects, starts or waits for."""
    plan = op.operands[0].owner
    assert isinstance(plan, tile.PlanOp)
    return plan


def _connected(fields: Iterable[SSAValue], position: slice) -> frozenset[SSAValue]:
    users = (use.operation for field in fields for use in field.uses)
    return frozenset(buffer for op in users if isinstance(op, tile.ConnectOp) for buffer in op.operands[position])


def _with_tiles(values: Iterable[SSAValue]) -> frozenset[SSAValue]:
    """An access through a halo also reaches the tile in its middle."""
    values = frozenset(values)
    return values | _connected((value for value in values if isinstance(value.owner, tile.PlanOp)), slice(1, 2))


def in_flight(plan: tile.PlanOp) -> Effects:
    """What an exchange does between its start and its wait."""
    sent = frozenset() if plan.spec.buffered else _connected(plan.fields, slice(1, 2))
    return Effects(sent, frozenset(plan.results) | _connected(plan.fields, slice(2, 3)))


def effects_of(op: Operation) -> Effects | None:
    """None for a statement that nothing may cross: a loop, a branch, or one that binds a symbol."""
    operands, results = tuple(op.operands), frozenset(op.results)
    match op:
        case tile.NestOp() | tile.GemmOp():
            written = operands if isinstance(op, tile.NestOp) else (operands[0], operands[-1])
            read = (operand for inner in op.walk() for operand in inner.operands)
            return Effects(_with_tiles(read), _with_tiles(written))
        case tile.ConnectOp():
            return Effects(writes=frozenset(operands[:1]))
        case tile.StartOp():
            return in_flight(plan_of(op)) | Effects(_with_tiles(plan_of(op).fields))
        case tile.WaitOp():
            return in_flight(plan_of(op))
        case tile.ReduceOp() | tile.AllreduceOp() | tile.FinishOp():
            return Effects(writes=results.union(operands))
    is_scalar = isinstance(op, core.ReadOp | core.IndexOp) or op.name.startswith(("arith.", "math."))
    return Effects(frozenset(operands), results) if is_scalar else None


def neighbours(op: Operation, forwards: bool) -> Iterator[tuple[Operation, Effects]]:
    """The statements after or before `op`, nearest first, up to one that nothing may cross."""
    while (other := op.next_op if forwards else op.prev_op) and (effects := effects_of(other)):
        yield (op := other), effects


def work_after(op: Operation, flight: Effects) -> list[Operation]:
    """The later statements that could run, in their order, between `op` and the wait for `flight`.

    Only those that come first may communicate, so that no other message loses the work that hides it.
    """
    found: list[Operation] = []
    behind: Effects | None = None
    for other, effects in islice(neighbours(op, forwards=True), HORIZON):
        if behind and isinstance(other, Communication):
            break
        # A clear stays with the nest that it prepares, since a matrix product then needs none.
        prepared = effects_of(other.next_op) if is_clear(other) and other.next_op else None
        if (effects | (prepared or effects)).commutes(behind or flight):
            found.append(other)
        else:
            behind = (behind or flight) | effects
    while found and isinstance(found[-1], tile.ConnectOp):  # it stays with its start
        found.pop()
    return found


def work_before(op: Operation, flight: Effects) -> list[Operation]:
    """The earlier nests, since the last communication, that could wait until `op` has started `flight`."""
    found: list[Operation] = []
    for other, effects in islice(neighbours(op, forwards=False), HORIZON):
        if isinstance(other, Communication):
            break
        if isinstance(other, Sweep) and effects.commutes(flight):
            found.insert(0, other)
        else:
            flight |= effects
    return found


def is_clear(op: Operation) -> bool:
    return isinstance(op, tile.NestOp) and op.spec.label == "clear"
