"""Starts each exchange early, waits for it late, and computes meanwhile.

    start %plan; wait %plan; nest [first <= i < end] { read %halo[i - 1] + read %halo[i + 1] }

becomes

    start %plan; nest [first + 1 <= i < end - 1]; wait %plan; nest [first <= i < first + 1]; nest [end - 1 <= i < end]

Where what arrives is not read by a stencil, later statements that do not depend on it move in front of the wait.
"""

from dataclasses import dataclass
from itertools import islice, takewhile

from xdsl.ir import Operation

from mpiopt.analysis.accesses import extremes, reads_of, stride_in
from mpiopt.analysis.alignment import is_near
from mpiopt.analysis.facts import Facts
from mpiopt.analysis.hazards import (
    HORIZON,
    Communication,
    Effects,
    effects_of,
    in_flight,
    neighbours,
    plan_of,
    work_after,
)
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import ceil_div, maximum, minimum
from mpiopt.ir.layout import Range
from mpiopt.transforms.buffer.boxes import over, peel, with_box
from mpiopt.transforms.kernel_pass import KernelPass, move_before, statements
from mpiopt.transforms.mpi.workload import FEWEST_POINTS, Workload
from mpiopt.transforms.prologue import Prologue


@dataclass(frozen=True)
class OverlapCommunication(KernelPass):
    """Move independent work, and the interior of a stencil, between the start of an exchange and its wait."""

    name = "overlap-communication"

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        facts, workload = prologue.facts(), Workload(prologue)
        waits = [op for op in statements(kernel.body) if isinstance(op, tile.WaitOp)]
        waits = [wait for wait in waits if isinstance(wait.prev_op, tile.StartOp)]
        for wait in waits:
            _start_early(wait)
        for wait in waits:
            _wait_late(wait, prologue, facts, workload)


def _start_early(wait: tile.WaitOp) -> None:
    launch: list[Operation] = []
    effects = Effects()
    for op, own in neighbours(wait, forwards=False):
        if not isinstance(op, tile.StartOp | tile.ConnectOp) or plan_of(op) is not plan_of(wait):
            break
        launch.insert(0, op)
        effects |= own
    # Exchanges start in their own order, so that the first to be needed is the first on the network.
    passed = takewhile(
        lambda step: not isinstance(step[0], tile.StartOp) and step[1].commutes(effects),
        neighbours(launch[0], forwards=False),
    )
    for earliest, _ in list(passed)[-1:]:
        move_before(launch, earliest)


def _wait_late(wait: tile.WaitOp, prologue: Prologue, facts: Facts, workload: Workload) -> None:
    plan = plan_of(wait)
    flight = in_flight(plan)
    independent = [op for op, _ in takewhile(lambda step: step[1].commutes(flight), neighbours(wait, forwards=True))]
    while independent and isinstance(independent[-1], tile.ConnectOp):
        independent.pop()
    move_before(independent, wait)

    behind, hidden = Effects(), False
    for op, effects in list(islice(neighbours(wait, forwards=True), HORIZON)):
        if isinstance(op, Communication):
            break
        is_worth_it = not hidden or workload.points([op]) >= FEWEST_POINTS
        if isinstance(op, tile.NestOp) and is_worth_it and effects.commutes(behind) and (inner := _interior(op, plan)):
            box, rim = peel(op, inner, "interior", prologue, facts)
            assert op.parent is not None
            op.parent.insert_ops_after([over(op, side) for side in rim], op)
            op.spec, hidden = with_box(op.spec, box), True
            move_before([op], wait)
        behind |= effects
    if not hidden:
        move_before(work_after(wait, flight), wait)


def _interior(nest: tile.NestOp, plan: tile.PlanOp) -> dict[int, Range] | None:
    """The ranges in which the nest reads nothing that is on its way."""
    effects, flight = effects_of(nest), in_flight(plan)
    halos = dict(zip(plan.fields, plan.spec.needs, strict=True))
    assert effects is not None
    if nest.spec.ordered or not Effects(effects.reads - halos.keys(), effects.writes).commutes(flight):
        return None
    ranges: dict[int, Range] = {}
    for read in reads_of(nest):
        if read.array not in halos:
            continue
        kind = array_type(read.array)
        if not all(all(map(is_near, need, kind.layout)) for need in halos[read.array]):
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
