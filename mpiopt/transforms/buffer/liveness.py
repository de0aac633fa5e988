"""When each array of a block is last needed, and which buffer it would best be written to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from xdsl.ir import Block, Operation, OpResult, SSAValue

from mpiopt.analysis.accesses import reads_of
from mpiopt.analysis.control import Loop, slots_of
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type, is_array


def tile_behind(array: SSAValue) -> SSAValue:
    """A halo lies around its operand's tile, and keeps that alive."""
    op = array.owner
    return op.operands[0] if isinstance(op, core.FetchOp) and array_type(array).geometry.fetched == "halo" else array


def _alike(a: SSAValue, b: SSAValue) -> bool:
    return is_array(a) and array_type(a).having(held=None) == array_type(b).having(held=None)


def arrays_used(op: Operation | Block) -> list[SSAValue]:
    return list(dict.fromkeys(tile_behind(v) for inner in op.walk() for v in inner.operands if is_array(v)))


def deaths_in(block: Block, owned: Iterable[SSAValue]) -> dict[Operation | None, list[SSAValue]]:
    """The arrays, of those made in the block or `owned`, that each op is the last to need; under None the unused."""
    last: dict[SSAValue, Operation | None] = dict.fromkeys(owned)
    for op in block.ops:
        last.update((array, op) for array in arrays_used(op) if array in last)
        last.update((result, op) for result in op.results if is_array(result) and tile_behind(result) is result)
    deaths: dict[Operation | None, list[SSAValue]] = defaultdict(list)
    for array, op_or_none in last.items():
        deaths[op_or_none].append(array)
    return deaths


def overwritable(result: OpResult, dying: Iterable[SSAValue]) -> list[SSAValue]:
    """The dying arrays that a map reads only where it writes, with those that it merely passes on in front."""
    op = result.op
    assert isinstance(op, core.ComputeOp)
    output, reads = op.spec.outputs[result.index], reads_of(op)
    if output.combine:
        return []
    found = []
    for array in dying:
        own = [read for read in reads if tile_behind(read.array) is array]
        if own and _alike(array, result) and all(read.at == output.at and read.array is array for read in own):
            passed_on = any(isinstance(use.operation, core.YieldOp) for read in own for use in read.op.result.uses)
            found.append((not passed_on, array))
    return [array for _, array in sorted(found, key=lambda entry: entry[0])]


def computed_as(array: SSAValue) -> SSAValue:
    """The piece, in the innermost `blocks`, that an array is made of."""
    while isinstance(array, OpResult) and isinstance(array.op, core.BlocksOp):
        array = core.yielded(array.op.body)[array.index]
    return array


def overwritable_by_pieces(whole: OpResult, dying: Iterable[SSAValue]) -> list[SSAValue]:
    """For a result of a `blocks`, the dying arrays that only its own map reads there, and only where it writes."""
    piece = computed_as(whole)
    if not isinstance(piece, OpResult) or not isinstance(piece.op, core.ComputeOp):
        return []
    output = piece.op.spec.outputs[piece.index]

    def is_read_in_place(array: SSAValue) -> bool:
        users = [op for op in whole.op.walk() if array in map(tile_behind, filter(is_array, op.operands))]
        in_place = [read.op for read in reads_of(piece.op) if read.array is array and read.at == output.at]
        return bool(users) and users == in_place

    return [array for array in dying if not output.combine and _alike(array, whole) and is_read_in_place(array)]


def wishes_in(
    block: Block, deaths: Mapping[Operation | None, list[SSAValue]], wanted: Mapping[SSAValue, SSAValue]
) -> dict[SSAValue, SSAValue]:
    """Extends the buffers `wanted` for a block's last values backwards along what can be done in place."""
    wishes = dict(wanted)
    for op in reversed(block.ops):
        sources: list[tuple[SSAValue, SSAValue]] = []
        if isinstance(op, Loop):
            sources = [(slot.result, slot.senders[0].value) for slot in slots_of(op)]
        elif isinstance(op, core.CombineOp | core.FoldOp):
            sources = list(zip(op.results, op.operands, strict=True))
        elif isinstance(op, core.ComputeOp):
            wished = (result for result in op.results if result in wishes)
            sources = [(result, array) for result in wished for array in overwritable(result, deaths[op])[:1]]
        for result, source in sources:
            if result in wishes and _alike(source, result) and source in deaths[op]:
                wishes.setdefault(source, wishes[result])
    return wishes
