"""Turns each fetch into a plan, worked out once outside all loops, and a start and a wait.

    scf.for { %halo = core.fetch %a (needs); tile.nest { read %halo ... } }

becomes

    %plan, %halo = tile.plan %storage (needs)
    scf.for { tile.connect %halo, %a; tile.start %plan; tile.wait %plan; tile.nest { read %halo ... } }

Halos that are fetched side by side share a plan, and so one message for each neighbour. A "ring"
becomes a loop over the ranks' blocks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.accesses import arrays_read, reads_of
from mpiopt.analysis.alignment import overhang
from mpiopt.analysis.control import stripe_of
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core import ArrayType, array_type
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import ZERO, Index, maximum, product
from mpiopt.ir.layout import Need, Range
from mpiopt.ir.record_ops import Nothing
from mpiopt.transforms.buffer.assign_buffers import AssignBuffers
from mpiopt.transforms.kernel_pass import KernelPass, blocks, erase, statements
from mpiopt.transforms.mpi.rings import run_in_a_ring, stripe_in_a_ring
from mpiopt.transforms.partition.bind_contract import BindContract
from mpiopt.transforms.partition.shard_partition import ShardPartition
from mpiopt.transforms.prologue import Prologue


@dataclass(frozen=True)
class PlanMessages(KernelPass):
    """Turn the fetches of a kernel into message plans. This is the part of convert-shard-to-mpi for whole arrays."""

    name = "plan-messages"

    def rewrite(self, kernel: core.KernelOp) -> None:
        if core.yielded(kernel.body):
            for stage in (ShardPartition(), BindContract(), AssignBuffers()):
                stage.run(kernel)
        prologue = Prologue(kernel)
        for op in statements(kernel.body):
            if isinstance(op, tile.NestOp) or stripe_of(op):
                _pass_round(op, prologue)
        for block in blocks(kernel.body):
            runs = [list(run) for _, run in groupby(block.ops, lambda op: isinstance(op, core.FetchOp) or op)]
            for run in runs:
                if isinstance(run[0], core.FetchOp):
                    _exchange_halos([op for op in run if isinstance(op, core.FetchOp)], prologue)
                elif isinstance(run[0], tile.TransferOp):
                    _transfer(run[0], prologue)


def halo_plan(arrays: Sequence[SSAValue], spec: tile.Plan, user: Operation, prologue: Prologue) -> tile.PlanOp:
    """A plan for halos around these buffers, with storage for them if they lie near their tiles."""
    kinds = [array_type(array).having(fetched="halo") for array in arrays]
    storage = []
    for array, kind, needs in zip(arrays, kinds, spec.needs, strict=True) if spec.cause == "halo" else ():
        size = _halo_elements(kind, needs)
        flat = ArrayType.of(kind.element, [size]).having(held=(Range(ZERO, size),))
        storage.append(prologue.hoist(tile.AllocOp(Nothing(), types=[flat])).result)
        storage[-1].name_hint = f"{array.name_hint}_halo_data"
    plan = tile.PlanOp(spec, storage, [tile.PlanType(), *kinds])
    plan.location, plan.results[0].name_hint = user.location, "exchange"
    for array, field in zip(arrays, plan.fields, strict=True):
        field.name_hint = f"{array.name_hint}_halo"
    return prologue.hoist(plan)


def _pass_round(user: Operation, prologue: Prologue) -> None:
    owners = (array.owner for array in arrays_read(user))
    fetches = [op for op in owners if isinstance(op, core.FetchOp) and op.spec.cause == "ring"]
    passengers = {}
    for fetch in (fetch for fetch in fetches if fetch.parent is user.parent):
        axes = enumerate(zip(fetch.spec.needs[0], array_type(fetch.result).layout, strict=True))
        passengers[fetch.result] = fetch.operands[0], next(a for a, (reach, split) in axes if split and not reach.split)
    if passengers and isinstance(user, tile.NestOp):
        index = next(read.at[passengers[read.array][1]] for read in reads_of(user) if read.array in passengers)
        run_in_a_ring(user, index, passengers, prologue)
    elif passengers and isinstance(user, scf.ForOp) and (stripe := stripe_of(user)):
        stripe_in_a_ring(user, stripe, passengers, prologue)
    for fetch in (fetch for fetch in fetches if fetch.result in passengers):
        erase(fetch)


def _halo_elements(kind: ArrayType, needs: Sequence[Need]) -> Index:
    grown = []
    for axis, (split, held) in enumerate(zip(kind.layout, kind.held, strict=True)):
        margins = [overhang(need[axis], split) for need in needs] if split else []
        below, above = (maximum(0, *(margin[side] for margin in margins if margin)) for side in (0, 1))
        grown.append(held.length + below + above)
    return product(grown) - product(held.length for held in kind.held)


def _run(plan: tile.PlanOp, connections: Sequence[Sequence[SSAValue]], builder: Builder) -> None:
    for field, buffers in zip(plan.fields, connections, strict=True):
        builder.insert(tile.ConnectOp(Nothing(), [field, *buffers]))
    builder.insert(tile.StartOp(Nothing(), [plan.results[0]]))
    builder.insert(tile.WaitOp(Nothing(), [plan.results[0]]))


def _exchange_halos(fetches: list[core.FetchOp], prologue: Prologue) -> None:
    first, tiles = fetches[0], [fetch.operands[0] for fetch in fetches]
    cause = "halo" if all(fetch.spec.cause == "halo" for fetch in fetches) else "shift"
    plan = halo_plan(tiles, tile.Plan(cause, tuple(fetch.spec.needs for fetch in fetches)), first, prologue)
    _run(plan, [[buffer] for buffer in tiles], Builder.at(prologue.symbols, first))
    for fetch, field in zip(fetches, plan.fields, strict=True):
        fetch.result.replace_all_uses_with(field)
        erase(fetch)


def _transfer(op: tile.TransferOp, prologue: Prologue) -> None:
    source = op.operands[0]
    kinds = [tile.PlanType(), array_type(source).having(fetched="window")]
    plan = tile.PlanOp(tile.Plan(op.spec.cause, (op.spec.needs,)), types=kinds)
    plan.location = op.location
    plan.results[0].name_hint, plan.fields[0].name_hint = op.spec.cause.replace("-", "_"), f"{source.name_hint}_field"
    _run(prologue.hoist(plan), [op.operands], Builder.at(prologue.symbols, op))
    erase(op)
