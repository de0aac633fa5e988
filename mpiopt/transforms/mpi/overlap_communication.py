"""Starts each exchange early, waits for it late, and computes meanwhile.

    start %plan; wait %plan; nest [first <= i < end] { read %halo[i - 1] + read %halo[i + 1] }

becomes

    start %plan; nest [first + 1 <= i < end - 1]; wait %plan; nest [first <= i < first + 1]; nest [end - 1 <= i < end]
"""

from dataclasses import dataclass

from xdsl.ir import Operation

from mpiopt.analysis.accesses import extremes, reads_of, stride_in
from mpiopt.analysis.alignment import is_near
from mpiopt.analysis.facts import Facts
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import ceil_div, maximum, minimum
from mpiopt.ir.layout import Range
from mpiopt.transforms.buffer.boxes import over, peel, with_box
from mpiopt.transforms.kernel_pass import KernelPass, statements
from mpiopt.transforms.prologue import Prologue


@dataclass(frozen=True)
class OverlapCommunication(KernelPass):
    """Move independent work, and the interior of a stencil, between the start of an exchange and its wait."""

    name = "overlap-communication"

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        facts = prologue.facts()
        for op in statements(kernel.body):
            if isinstance(op, tile.StartOp) and isinstance(wait := op.next_op, tile.WaitOp):
                exchange = _Exchange(op)
                exchange.start_early()
                exchange.wait_late(wait, prologue, facts)


class _Exchange:
    def __init__(self, start: tile.StartOp) -> None:
        plan = start.operands[0].owner
        assert isinstance(plan, tile.PlanOp)
        self.plan, self.launch = plan, list[Operation]([start])
        while isinstance(connect := self.launch[0].prev_op, tile.ConnectOp) and connect.operands[0] in plan.fields:
            self.launch.insert(0, connect)
        self.sent = {connect.operands[1] for connect in self.launch[:-1]}
        self.filled = {*plan.fields, *(buffer for connect in self.launch[:-1] for buffer in connect.operands[2:])}

    def _is_independent(self, op: Operation | None) -> bool:
        if isinstance(op, tile.NestOp | tile.ReduceOp):
            if any(array_type(buffer).geometry.fetched == "halo" for buffer in op.operands):
                return False  # it writes through a halo, and so to a tile that is not in sight
            touched = {operand for inner in op.walk() for operand in inner.operands}
            return self.sent.isdisjoint(op.operands) and self.filled.isdisjoint(touched)
        return op is not None and op.name.startswith(("arith.", "math."))

    def start_early(self) -> None:
        while (previous := self.launch[0].prev_op) and (block := previous.parent) and self._is_independent(previous):
            previous.detach()
            block.insert_op_after(previous, self.launch[-1])

    def wait_late(self, wait: tile.WaitOp, prologue: Prologue, facts: Facts) -> None:
        block, user = wait.parent, wait.next_op
        assert block is not None
        while user and (self._is_independent(user) or self._is_another_launch(user)):
            user = user.next_op
        assert user is not None
        wait.detach()
        interior = self._interior(user, facts) if isinstance(user, tile.NestOp) else None
        if not interior or not isinstance(user, tile.NestOp):
            block.insert_op_before(wait, user)
            return
        inner, rim = peel(user, interior, "interior", prologue, facts)
        block.insert_ops_after([wait, *(over(user, box) for box in rim)], user)
        user.spec = with_box(user.spec, inner)

    def _is_another_launch(self, op: Operation) -> bool:
        if isinstance(op, tile.ConnectOp):
            return self.filled.isdisjoint(op.operands) and self.sent.isdisjoint(op.operands[2:])
        return isinstance(op, tile.StartOp) and op.operands[0] is not self.plan.results[0]

    def _interior(self, nest: tile.NestOp, facts: Facts) -> dict[int, Range] | None:
        """The ranges in which the nest reads nothing that is on its way."""
        touched = {operand for inner in nest.walk() for operand in inner.operands}
        halos = dict(zip(self.plan.fields, self.plan.spec.needs, strict=True))
        if nest.spec.ordered or not self.sent.isdisjoint(nest.operands) or not (touched & self.filled) <= halos.keys():
            return None
        ranges: dict[int, Range] = {}
        for read in reads_of(nest):
            if read.array not in halos:
                continue
            kind = array_type(read.array)
            if read.array in nest.operands or not all(all(map(is_near, n, kind.layout)) for n in halos[read.array]):
                return None
            for index, split, held in zip(read.at, kind.layout, kind.held, strict=True):
                for axis, span in enumerate(nest.domain):
                    if split and span.split and span.name in index.symbols:
                        stride = stride_in(index, span.name, read.variables)
                        rest = stride and extremes(stride.rest, read.bounds)
                        if not stride or not rest:
                            return None
                        lo, hi = ceil_div(held.lo - rest[0], stride.scale), ceil_div(held.hi - rest[1], stride.scale)
                        known = ranges.get(axis, Range(lo, hi))
                        ranges[axis] = Range(maximum(known.lo, lo), minimum(known.hi, hi))
        return dict(sorted(ranges.items()))
