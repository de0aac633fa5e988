"""Sends from a second buffer, where the first is wanted for other work before the exchange is done.

    start %plan (sends %a); wait %plan; nest %b { read %window }; nest %a

becomes

    start %plan (sends a copy of %a); wait %plan; nest %b { read %window }; nest %a

so that overlap-communication can move the last nest in front of the wait.
"""

from dataclasses import dataclass

from mpiopt.analysis.hazards import Effects, in_flight, plan_of, work_after
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.notation import replace
from mpiopt.transforms.kernel_pass import KernelPass, statements
from mpiopt.transforms.mpi.workload import FEWEST_POINTS, Workload
from mpiopt.transforms.prologue import Prologue


@dataclass(frozen=True)
class BufferSends(KernelPass):
    """Copy what an exchange sends, where the only work that could hide it overwrites the tile."""

    name = "buffer-sends"

    def rewrite(self, kernel: core.KernelOp) -> None:
        workload = Workload(Prologue(kernel))
        for wait in statements(kernel.body):
            if isinstance(wait, tile.WaitOp):
                plan = plan_of(wait)
                flight = in_flight(plan)
                in_place, copied = (work_after(wait, how) for how in (flight, Effects(writes=flight.writes)))
                if workload.points(in_place) < FEWEST_POINTS <= workload.points(copied):
                    plan.spec = replace(plan.spec, buffered=True)
