"""The loop over the blocks of a ring's ranks, around the nest or the loop that uses or makes them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of
from mpiopt.analysis.hazards import is_clear
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import Index, maximum, minimum, product, total
from mpiopt.ir.layout import Range
from mpiopt.ir.record_ops import Nothing
from mpiopt.transforms.buffer.boxes import restricted
from mpiopt.transforms.control_flow import CarryingLoop, carrying_loop
from mpiopt.transforms.kernel_pass import detached, erase
from mpiopt.transforms.prologue import Prologue

Passenger = tuple[SSAValue, int]
"""This rank's own tile of an array that goes round, and the axis along which the ring splits it."""


def run_in_a_ring(
    nest: tile.NestOp, index: Index, passengers: Mapping[SSAValue, Passenger], prologue: Prologue
) -> None:
    """Runs `nest` on each rank's block of `index` in turn. The keys of `passengers` stand in it for whole arrays."""
    builder, clear, at = Builder.at(prologue.symbols, nest), nest.prev_op, nest.spec.outputs[0].at
    sums, fixed = nest.operands[0] in passengers, _fixed_bytes(nest, index) if len(passengers) == 1 else None
    rings = [_ring(*passenger, sums, fixed, builder, prologue) for passenger in passengers.values()]
    with _steps(rings, passengers, str(index), builder, prologue) as (_, part, blocks):
        if index in at and isinstance(clear, tile.NestOp) and clears_for(clear, nest):
            builder.insert(restricted(clear, clear.domain[at.index(index)].index, part, blocks))
            erase(clear)
        builder.insert(restricted(nest, index, part, blocks))
    erase(nest)


def stripe_in_a_ring(
    loop: scf.ForOp, stripe: core.Stripe, passengers: Mapping[SSAValue, Passenger], prologue: Prologue
) -> None:
    """Runs a loop over the pieces of an index on each rank's block of it in turn."""
    assert loop.next_op is not None
    builder = Builder.at(prologue.symbols, loop.next_op)
    builder.location = loop.location
    rings = [_ring(*passenger, False, None, builder, prologue) for passenger in passengers.values()]
    with _steps(rings, passengers, "key", builder, prologue, loop.iter_args) as (steps, part, blocks):
        bounds = builder.index(part.lo), builder.index(part.hi), loop.step
        builder.insert(detached(loop)).operands = [*bounds, *steps.arguments]
        uses, steps.yields = [list(result.uses) for result in loop.results], list(loop.results)
    for result, users in zip(steps.results, uses, strict=True):
        for use in users:
            use.operation.operands[use.index] = result
    for whole, block in blocks.items():
        whole.replace_all_uses_with(block)
    for op in loop.body.block.ops:
        if isinstance(op, core.LetOp) and op.spec.symbol == stripe.hi:
            op.operands = [Builder.at(prologue.symbols, op).index(minimum(stripe.lo + stripe.size, part.hi))]


@contextmanager
def _steps(
    rings: Sequence[tile.RingOp],
    passengers: Mapping[SSAValue, Passenger],
    name: str,
    builder: Builder,
    prologue: Prologue,
    carried: Sequence[SSAValue] = (),
) -> Iterator[tuple[CarryingLoop, Range, dict[SSAValue, SSAValue]]]:
    """Builds one step's work. Gives the loop, the step's indices, and the block that stands for each passenger."""
    spec = rings[0].spec
    parts = prologue.ownership(spec.split, spec.extent).parts
    with carrying_loop(builder, "step", int(spec.sums), parts + int(spec.sums), 1, carried) as loop:
        step = core.Expression(loop.counter)
        turn = builder.insert(tile.TurnOp(step, [rings[0].result], [IndexType()] * 2))
        names = (prologue.symbols.fresh(f"{name}_{end}") for end in ("from", "to"))
        part = Range(*(builder.let(end, symbol=name) for end, name in zip(turn.results, names, strict=True)))
        blocks: dict[SSAValue, SSAValue] = {}
        for ring, (whole, (own, axis)) in zip(rings, passengers.items(), strict=True):
            kind = array_type(own)
            kind = kind.having(layout=_with(kind.layout, axis, None), held=_with(kind.held, axis, part))
            blocks[whole] = builder.insert(tile.PassOp(step, [ring.result, own], [kind])).result
            blocks[whole].name_hint = f"{own.name_hint}_block"
        yield loop, part, blocks
        for ring in rings:
            builder.insert(tile.FinishOp(Nothing(), [ring.result]))


def clears_for(clear: tile.NestOp, nest: tile.NestOp) -> bool:
    return is_clear(clear) and tuple(clear.operands) == tuple(nest.operands)


def _with(values: Sequence[object], position: int, value: object) -> tuple[object, ...]:
    return (*values[:position], value, *values[position + 1 :])


def _fixed_bytes(nest: tile.NestOp, index: Index) -> Index | None:
    """If the nest is a matrix product, the size of those of its arrays that `index` does not run along."""
    accesses = {nest.operands[0]: nest.spec.outputs[0].at} | {read.array: read.at for read in reads_of(nest)}
    kinds = [array_type(array) for array, at in accesses.items() if index not in at]
    sizes = (product(held.length for held in kind.held) * cost.element_bytes(kind.element) for kind in kinds)
    return total(sizes) if getattr(core.yielded(nest.body)[0].owner, "name", "") == "arith.mulf" else None


def _ring(
    own: SSAValue, axis: int, sums: bool, fixed: Index | None, builder: Builder, prologue: Prologue
) -> tile.RingOp:
    kind, facts = array_type(own), prologue.facts()
    split = kind.layout[axis]
    assert split is not None
    lengths = [facts.simplify(maximum(held.length, 0)) for held in kind.held]
    outer, inner = product(lengths[:axis]), product(lengths[axis + 1 :]) * cost.element_bytes(kind.element)
    spec = tile.Ring(split, kind.shape[axis], outer * inner, sums, fixed, outer)
    ring = builder.insert(tile.RingOp(spec, types=[tile.RingType()]))
    ring.result.name_hint = f"{own.name_hint}_ring"
    return ring
