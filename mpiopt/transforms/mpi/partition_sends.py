"""Lets each piece of a halo's message leave as soon as it is packed.

    %plan = tile.plan ("halo", needs); scf.for { start %plan; wait %plan }

becomes

    %plan = tile.plan ("halo", needs, partitioned=True); scf.for { start %plan; wait %plan }

The helpers then use `MPI_Psend_init` and `MPI_Pready`, or ordinary messages if the library is older than MPI 4.
"""

from dataclasses import dataclass

from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.notation import replace
from mpiopt.transforms.kernel_pass import KernelPass
from mpiopt.transforms.mpi.persist_requests import repeated_plans


@dataclass(frozen=True)
class PartitionSends(KernelPass):
    """Use MPI 4's partitioned messages for the halos that repeat in a loop."""

    name = "partition-sends"

    def rewrite(self, kernel: core.KernelOp) -> None:
        for plan in repeated_plans(kernel):
            # A partitioned request is bound to one address, and a window's may change from trip to trip.
            if all(array_type(field).geometry.fetched == "halo" for field in plan.fields):
                plan.spec = replace(plan.spec, partitioned=True, persistent=False)
