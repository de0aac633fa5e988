"""Tells a profiler where each phase begins.

    start %plan; nest %b; wait %plan

becomes

    mark 0 "post"; start %plan; mark 1 "compute"; nest %b; mark 2 "wait"; wait %plan; mark -1

A phase lasts until the next mark, so each costs one reading of the clock. Only `mpiopt-run --profile` asks for this.
"""

from dataclasses import dataclass

from mpiopt.analysis.phases import Phase, phase_of
from mpiopt.ir.dialects import core, tile
from mpiopt.transforms.kernel_pass import KernelPass, statements

_NO_PHASE = -1


@dataclass(frozen=True)
class MarkPhases(KernelPass):
    """Before each nest, message and wait, tell a profiler that it begins."""

    name = "mark-phases"

    def rewrite(self, kernel: core.KernelOp) -> None:
        numbers: dict[Phase, int] = {}
        for op in statements(kernel.body):
            if (phase := phase_of(op)) and op.parent:
                mark = tile.Mark(numbers.setdefault(phase, len(numbers)), phase.kind, phase.title, phase.source)
                op.parent.insert_op_before(tile.MarkOp(mark), op)
        if numbers and (end := kernel.body.last_op):
            kernel.body.insert_op_before(tile.MarkOp(tile.Mark(_NO_PHASE)), end)
