"""Splits a reduction across ranks into a start and a finish, where there is other work to put between them.

    nest %sum; reduce %sum; %s = read %sum; nest %a { ... %s ... }; nest %b

becomes

    nest %sum; %request = allreduce %sum; nest %b; finish %request; %s = read %sum; nest %a { ... %s ... }

A non-blocking collective costs more than a blocking one, so a reduction with little to hide behind stays as it is.
"""

from dataclasses import dataclass

from mpiopt.analysis.hazards import Effects, work_after, work_before
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.record_ops import Nothing
from mpiopt.transforms.kernel_pass import KernelPass, erase, move_before, statements
from mpiopt.transforms.mpi.workload import FEWEST_POINTS, Workload
from mpiopt.transforms.prologue import Prologue

POINTS_FOR_EACH_ELEMENT = 16
"""How much work it takes to hide a reduction."""


@dataclass(frozen=True)
class OverlapReductions(KernelPass):
    """Run independent work between the start and the finish of an allreduce or a reduce-scatter."""

    name = "overlap-reductions"

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        workload = Workload(prologue)
        # Backwards, so that of two in a row the first finds the second started, and the same work hides both.
        for op in reversed(list(statements(kernel.body))):
            if not isinstance(op, tile.ReduceOp | tile.AllreduceOp) or op.spec.exclusive or op.results:
                continue
            flight = Effects(writes=frozenset(op.operands))
            work = work_before(op, flight) + work_after(op, flight)
            elements = sum(workload.elements(array_type(buffer)) for buffer in op.operands)
            if workload.points(work) >= max(FEWEST_POINTS, POINTS_FOR_EACH_ELEMENT * elements):
                builder = Builder.at(prologue.symbols, op)
                kind = type(op) if len(op.operands) > 1 else tile.AllreduceOp
                start = builder.insert(kind(op.spec, op.operands, [tile.RequestType()]))
                move_before(work, builder.insert(tile.FinishOp(Nothing(), [start.result, *op.operands])))
                erase(op)
