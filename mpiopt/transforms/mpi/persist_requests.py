"""Builds the requests of an exchange once, where it repeats.

    %plan = tile.plan (needs); scf.for { start %plan; wait %plan }

becomes

    %plan = tile.plan (needs, persistent=True); scf.for { start %plan; wait %plan }

The helpers then use `MPI_Send_init`, `MPI_Recv_init` and `MPI_Start` for each message whose address stays the same.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from mpiopt.analysis.control import Loop
from mpiopt.analysis.hazards import plan_of
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.notation import replace
from mpiopt.transforms.kernel_pass import KernelPass, statements


@dataclass(frozen=True)
class PersistRequests(KernelPass):
    """Use persistent requests for the point-to-point exchanges that repeat in a loop."""

    name = "persist-requests"

    def rewrite(self, kernel: core.KernelOp) -> None:
        for plan in repeated_plans(kernel):
            if plan.spec.cause not in ("allgather", "all-to-all"):
                plan.spec = replace(plan.spec, persistent=True)


def repeated_plans(kernel: core.KernelOp) -> Iterator[tile.PlanOp]:
    """The plans that are started in a loop, and made outside it."""
    for op in statements(kernel.body):
        if isinstance(op, tile.StartOp):
            loop = op.parent_op()
            while loop and not isinstance(loop, Loop):
                loop = loop.parent_op()
            if loop and not loop.is_ancestor(plan_of(op)):
                yield plan_of(op)
