"""The loop over the blocks of a ring's ranks, around the nest that uses or makes them."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of
from mpiopt.analysis.hazards import is_clear
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import Index, maximum, product, total
from mpiopt.ir.layout import Range
from mpiopt.ir.record_ops import Nothing
from mpiopt.transforms.buffer.boxes import restricted
from mpiopt.transforms.control_flow import counted_loop
from mpiopt.transforms.kernel_pass import erase
from mpiopt.transforms.prologue import Prologue

Passenger = tuple[SSAValue, int]
"""This rank's own tile of an array that goes round, and the axis along which the ring splits it."""


def run_in_a_ring(
    nest: tile.NestOp, index: Index, passengers: Mapping[SSAValue, Passenger], prologue: Prologue
) -> None:
    """Runs `nest` on each rank's block of `index` in turn. The keys of `passengers` stand in it for whole arrays."""
    builder, sums = Builder.at(prologue.symbols, nest), nest.operands[0] in passengers
    clear = nest.prev_op
    fixed = _fixed_bytes(nest, index) if len(passengers) == 1 else None
    rings = [_ring(*passenger, sums, fixed, builder, prologue) for passenger in passengers.values()]
    parts = prologue.ownership(rings[0].spec.split, rings[0].spec.extent).parts
    with counted_loop(builder, "step", int(sums), parts + int(sums)) as step:
        turn = builder.insert(tile.TurnOp(core.Expression(step), [rings[0].result], [IndexType()] * 2))
        names = (prologue.symbols.fresh(f"{index}_{end}") for end in ("from", "to"))
        part = Range(*(builder.let(end, symbol=name) for end, name in zip(turn.results, names, strict=True)))
        blocks = {}
        for ring, (whole, (own, axis)) in zip(rings, passengers.items(), strict=True):
            kind = array_type(own)
            kind = kind.having(layout=_with(kind.layout, axis, None), held=_with(kind.held, axis, part))
            blocks[whole] = builder.insert(tile.PassOp(core.Expression(step), [ring.result, own], [kind])).result
            blocks[whole].name_hint = f"{own.name_hint}_block"
        at = nest.spec.outputs[0].at
        if index in at and isinstance(clear, tile.NestOp) and clears_for(clear, nest):
            builder.insert(restricted(clear, clear.domain[at.index(index)].index, part, blocks))
            erase(clear)
        builder.insert(restricted(nest, index, part, blocks))
        for ring in rings:
            builder.insert(tile.FinishOp(Nothing(), [ring.result]))
    erase(nest)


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
