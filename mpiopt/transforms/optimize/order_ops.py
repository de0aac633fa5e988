"""Orders the ops so that few arrays are alive at once.

    %a = big; %b = big; %c = big; %x = sum %a; %y = sum %b; %z = sum %c

becomes

    %a = big; %x = sum %a; %b = big; %y = sum %b; %c = big; %z = sum %c

Of the ops that are ready, the one that adds least to the memory in use goes next. The source's order stays unless this
lowers the peak.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.accesses import sibling_in
from mpiopt.analysis.cost import nominal_bytes
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core.builder import bound_by
from mpiopt.transforms.kernel_pass import Form, KernelPass, blocks


@dataclass(frozen=True)
class OrderOps(KernelPass):
    """Schedule each block for the least peak memory."""

    name = "order-ops"
    latest = Form.WHOLE

    def rewrite(self, kernel: core.KernelOp) -> None:
        for block in blocks(kernel.body):
            for fixed, group in groupby(list(block.ops), _is_fixed):
                ops = list(group)
                if not fixed and len(ops) > 2:
                    stretch, end = _Stretch(ops), ops[-1].next_op
                    order = stretch.greedy_order()
                    if end and stretch.peak(order) < 0.9 * stretch.peak(ops):
                        block.insert_ops_before([block.detach_op(op) for op in order], end)


def _is_fixed(op: Operation) -> bool:
    """Ops depend on symbols and requirements without using a value of theirs."""
    return bool(bound_by(op)) or isinstance(op, core.RequireOp) or op.next_op is None


class _Stretch:
    """Consecutive ops that may run in any order that their values allow."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self.position = {op: number for number, op in enumerate(ops)}
        self.inputs = {op: self._inputs_of(op) for op in ops}
        self.users: dict[SSAValue, list[Operation]] = defaultdict(list)
        for op, values in self.inputs.items():
            for value in values:
                self.users[value].append(op)
        block = ops[0].parent
        assert block is not None
        uses = ((value, use.operation) for op in ops for value in op.results for use in value.uses)
        self.outliving = {value for value, user in uses if sibling_in(block, user) not in self.position}

    def _inputs_of(self, op: Operation) -> list[SSAValue]:
        operands = dict.fromkeys(value for inner in op.walk() for value in inner.operands)
        return [value for value in operands if value.owner in self.position and value.owner is not op]

    def _freed(self, op: Operation, served: Counter[SSAValue]) -> int:
        last = (value for value in self.inputs[op] if served[value] + 1 == len(self.users[value]))
        return sum(nominal_bytes(value) for value in last if value not in self.outliving)

    def peak(self, order: Sequence[Operation]) -> int:
        served, alive, peak = Counter[SSAValue](), 0, 0
        for op in order:
            alive += sum(map(nominal_bytes, op.results))
            peak, alive = max(peak, alive), alive - self._freed(op, served)
            served.update(self.inputs[op])
        return peak

    def greedy_order(self) -> list[Operation]:
        ops, served = list(self.position), Counter[SSAValue]()
        missing = {op: len(values) for op, values in self.inputs.items()}
        order: dict[Operation, None] = {}
        ready: list[tuple[int, int]] = []

        def offer(op: Operation) -> None:
            if not missing[op] and op not in order:
                growth = sum(map(nominal_bytes, op.results)) - self._freed(op, served)
                heapq.heappush(ready, (min(growth, 1), self.position[op]))

        for op in ops:
            offer(op)
        while ready:
            op = ops[heapq.heappop(ready)[1]]
            if op in order:
                continue
            order[op] = None
            served.update(self.inputs[op])
            for result in op.results:
                for user in self.users[result]:
                    missing[user] -= 1
                    offer(user)
            for value in self.inputs[op]:
                for user in self.users[value] if served[value] + 1 == len(self.users[value]) else ():
                    offer(user)  # it has become the last, so it now frees the value
        return list(order)
