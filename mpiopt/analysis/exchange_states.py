"""Which plans, requests and rings of a kernel are in flight at each op, and the ops that go against that.

Where two paths disagree on an exchange, it is no longer taken to be idle. So each finding holds on every path, given
that loops run twice.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis.accesses import arrays_read, reads_of
from mpiopt.analysis.control import Loop, blocks_of, slots_of
from mpiopt.analysis.findings import Finding
from mpiopt.analysis.sample_rank import SampleRank
from mpiopt.ir.diagnostics import note
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core import array_type

_HANDLES = tile.PlanType | tile.RequestType | tile.RingType


@dataclass(frozen=True)
class Flight:
    start: Operation
    sent: tuple[SSAValue, ...] = ()
    filled: tuple[SSAValue, ...] = ()
    halos: tuple[SSAValue, ...] = ()


State = dict[SSAValue, Flight]
"""The handles that are known to be in flight."""


class _Walk:
    def __init__(self, kernel: core.KernelOp) -> None:
        self.sample = SampleRank(kernel)
        self.state: State = {}
        self.doubted: set[SSAValue] = set()
        """The handles that may be in flight although the state lacks them."""
        self.same_as: dict[SSAValue, SSAValue] = {}
        """What a loop's arguments are in this trip."""
        self.connected: dict[SSAValue, Sequence[SSAValue]] = {}

    def resolve(self, value: SSAValue) -> SSAValue:
        return self.same_as.get(value, value)

    def block(self, block: Block) -> Iterator[Finding]:
        for op in block.ops:
            if isinstance(op, Loop):
                yield from self._loop(op)
            elif isinstance(op, scf.IfOp):
                yield from self._branch(op)
            else:
                yield from self._touches(op) if self.state else ()
                yield from self._transition(op)

    def _join(self, a: State, b: State) -> State:
        self.doubted |= a.keys() ^ b.keys()
        return {handle: flight for handle, flight in a.items() if handle in b}

    def _forget(self, value: SSAValue) -> None:
        if isinstance(value.type, _HANDLES):
            self.state.pop(value, None)
            self.doubted.add(value)

    def _forget_carried(self, op: Operation) -> None:
        for result in op.results:
            self._forget(result)
        for sender in (sender for slot in slots_of(op) for sender in slot.senders):
            self._forget(self.resolve(sender.value))

    def _branch(self, op: scf.IfOp) -> Iterator[Finding]:
        before, outcomes = self.state, []
        for region in op.regions:
            self.state = dict(before)
            for block in region.blocks:
                yield from self.block(block)
            outcomes.append(self.state)
        # A request that is made in an arm, and not passed on, stays as that arm leaves it.
        born = {h: flight for state in outcomes for h, flight in state.items() if op.is_ancestor(h.owner)}
        self.state = self._join(*outcomes) | born
        self._forget_carried(op)

    def _loop(self, op: Loop) -> Iterator[Finding]:
        before, slots = dict(self.state), slots_of(op)
        for side in (0, 1):
            self.same_as |= {a: self.resolve(slot.senders[side].value) for slot in slots for a in slot.arguments}
            for slot in slots:
                if isinstance(slot.result.type, _HANDLES):
                    self._forget(self.same_as.pop(slot.arguments[0]))
                    self._forget(slot.arguments[0])
            for block in blocks_of(op):
                yield from self.block(block)
            if not self.state and not before:
                break
        self.state = self._join(before, self.state)
        self._forget_carried(op)

    def _transition(self, op: Operation) -> Iterator[Finding]:
        if isinstance(op, tile.ConnectOp):
            self.connected[op.operands[0]] = list(map(self.resolve, op.operands[1:]))
        elif isinstance(op, tile.WaitOp | tile.FinishOp):
            handle = self.resolve(op.operands[0])
            if handle not in self.state and handle not in self.doubted:
                yield Finding(op, f"'{op.name}' waits for what was already waited for, or never started")
            self.state.pop(handle, None)
        elif started := self._started_by(op):
            handle, flight = started
            if earlier := self.state.get(handle):
                notes = (note("it was started here", earlier.start),)
                yield Finding(op, f"'{op.name}' starts again what was never waited for", notes)
            self.state[handle] = flight

    def _started_by(self, op: Operation) -> tuple[SSAValue, Flight] | None:
        operands = tuple(map(self.resolve, op.operands))
        if isinstance(op, tile.StartOp) and isinstance(plan := operands[0].owner, tile.PlanOp):
            ends = [self.connected.get(field, ()) for field in plan.fields]
            sent = () if plan.spec.buffered else tuple(buffer for end in ends for buffer in end[:1])
            return operands[0], Flight(op, sent, tuple(buffer for end in ends for buffer in end[1:]), plan.fields)
        if isinstance(op, tile.PassOp) and isinstance(ring := operands[0].owner, tile.RingOp):
            return operands[0], Flight(op, () if ring.spec.sums else operands[1:])
        if isinstance(op, tile.AllreduceOp) and op.results:
            return op.result, Flight(op, filled=operands)
        if isinstance(op, tile.ReduceOp) and op.results:
            return op.result, Flight(op, operands[:1], operands[-1:])
        return None

    def _touches(self, op: Operation) -> Iterator[Finding]:
        if isinstance(op, tile.NestOp):
            written, read = list(op.operands), arrays_read(op)
        elif isinstance(op, tile.GemmOp):
            written, read = [op.operands[0]], list(op.operands[1:3])
        elif isinstance(op, core.ReadOp):
            written, read = [], [op.array]
        elif isinstance(op, tile.ReduceOp | tile.AllreduceOp | tile.SettleOp | tile.LookupOp):
            into_the_last = isinstance(op, tile.ReduceOp | tile.LookupOp)
            written, read = list(op.operands[-1:] if into_the_last else op.operands), list(op.operands)
        else:
            return
        for flight in self.state.values():
            if fault := self._conflict(op, written, read, flight):
                notes = (note("the messages start here", flight.start),)
                yield Finding(op, f"'{op.name}' {fault}", notes, "wait for them first")

    def _conflict(self, op: Operation, written: list[SSAValue], read: list[SSAValue], flight: Flight) -> str:
        for position, buffer in enumerate(written):
            behind = self.connected.get(buffer, [self.resolve(buffer)])[0]
            is_whole = not isinstance(op, tile.NestOp) or self.sample.writes_all_along_splits(op, position)
            if behind in flight.filled or (behind in flight.sent and is_whole):
                return "writes to a buffer that messages are still using"
        if any(self.resolve(buffer) in flight.filled for buffer in read):
            return "reads a buffer that messages are still filling"
        if isinstance(op, tile.NestOp) and not set(flight.halos).isdisjoint(read):
            for access in reads_of(op):
                if access.array in flight.halos and self.sample.leaves(op, access, array_type(access.array).held):
                    return "reads a halo that messages are still filling"
        return ""


def misused_exchanges(kernel: core.KernelOp) -> Iterator[Finding]:
    walk = _Walk(kernel)
    yield from walk.block(kernel.body)
    for flight in walk.state.values():
        yield Finding(
            flight.start, f"what this '{flight.start.name}' starts is still outstanding when the kernel returns"
        )
