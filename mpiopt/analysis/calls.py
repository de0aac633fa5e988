"""Which functions an op calls."""

from collections.abc import Iterator

from xdsl.ir import Operation

from mpiopt.ir.dialects import func
from mpiopt.ir.symbols import lookup


def callee_of(op: Operation) -> func.FuncOp | None:
    callee = lookup(op, op.callee.root_reference.data) if isinstance(op, func.CallOp) else None
    return callee if isinstance(callee, func.FuncOp) else None


def reached_from(start: Operation) -> Iterator[Operation]:
    """The ops in `start` and in the functions that it calls, however indirectly."""
    pending, seen = [start], {start}
    while pending:
        for op in pending.pop().walk():
            yield op
            if (callee := callee_of(op)) and callee not in seen:
                seen.add(callee)
                pending.append(callee)
