"""Which decisions could differ between ranks.

MPI does not promise every rank the same bits from a floating-point sum. A branch, a trip count or an index that depends
on one must be agreed on, or ranks could wait for messages that are never sent.
"""

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.accesses import statement_of
from mpiopt.analysis.control import Operand, slots_of
from mpiopt.ir.dialects import core, scf


def decisions_to_agree_on(kernel: core.KernelOp) -> list[Operand]:
    ops = list(kernel.walk())
    receivers = {sender: slot.receivers for op in ops for slot in slots_of(op) for sender in slot.senders}
    pending: list[SSAValue] = [
        op.result for op in ops if isinstance(op, core.CombineOp) and op.spec.combine in ("addf", "mulf")
    ]
    unsure, decisions = set(pending), []
    while pending:
        for use in pending.pop().uses:
            operand, user = Operand(use.operation, use.index), statement_of(use.operation)
            if operand not in receivers and _decides(user, use.index):
                decisions.append(operand)
                continue
            reached = [value for value in receivers.get(operand, user.results) if value not in unsure]
            unsure.update(reached)
            pending += reached
    order = {op: number for number, op in enumerate(ops)}
    return sorted(decisions, key=lambda operand: (order[operand.op], operand.position))


def _decides(op: Operation, position: int) -> bool:
    return isinstance(op, scf.ForOp | scf.IfOp | core.LetOp) or (isinstance(op, scf.ConditionOp) and position == 0)
