"""Folds of the `shard` dialect."""

from xdsl.dialects.builtin import IndexType, IntegerAttr, TensorType
from xdsl.ir import SSAValue

from mpiopt.ir.dialects import shard
from mpiopt.ir.dialects._common import unmixed
from mpiopt.transforms.general.folder import IN_PLACE, Folder, FoldTable, Outcome, integer_of, producer


def _group_of_one(op: shard.CollectiveOp, folder: Folder) -> Outcome:
    """Along no grid axis, a collective gives its input. Not so for a memref, whose result is a copy."""
    same = isinstance(op.input.type, TensorType) and op.input.type == op.result.type
    return [op.input] if same and not op.axes else None


def _static_sizes(op: shard.GridShapeOp, folder: Folder) -> Outcome:
    """The sizes that the grid declares are constants. The op stays for the others."""
    sizes = op.grid_op.sizes
    known = [(result, size) for result, axis in zip(op.result, op.queried, strict=True) if (size := sizes[axis])]
    used = [(result, size) for result, size in known if result.first_use]
    for result, size in used:
        folder.replace(result, folder.constant(IntegerAttr(size, IndexType())))
    return IN_PLACE if used else None


def _with_constants(values: list[int | SSAValue]) -> list[int | SSAValue]:
    return [value if isinstance(value, int) or (n := integer_of(value)) is None else n for value in values]


def _static_lists(op: shard.ShardingOp, folder: Folder) -> Outcome:
    """Constant halo sizes and offsets move into the attributes, and halos of 0 go."""
    halos, offsets = _with_constants(op.halo_sizes), _with_constants(op.offsets)
    if all(size == 0 for size in halos):
        halos = []
    if (halos, offsets) == (op.halo_sizes, op.offsets):
        return None
    (static_offsets, dynamic_offsets), (static_halos, dynamic_halos) = unmixed(offsets), unmixed(halos)
    properties = {"grid": op.grid, "split_axes": op.split_axes}
    lists = {"static_sharded_dims_offsets": static_offsets, "static_halo_sizes": static_halos}
    operands = [dynamic_offsets, dynamic_halos]
    new = op.build(operands=operands, result_types=op.result_types, properties={**properties, **lists})
    new.attributes.update(op.attributes)
    return folder.insert(new).results


def _same_sharding(first: SSAValue, second: SSAValue) -> bool:
    a, b = producer(first, "shard.sharding"), producer(second, "shard.sharding")
    return first is second or bool(a and b and a.properties == b.properties and a.operands == b.operands)


def _repeated_annotation(op: shard.ShardOp, folder: Folder) -> Outcome:
    """An annotation that an earlier op of the block has made already."""
    for use in op.src.uses:
        other = use.operation
        if not isinstance(other, shard.ShardOp) or other is op or other.parent is not op.parent:
            continue
        alike = (other.properties, other.attributes) == (op.properties, op.attributes)
        if alike and _same_sharding(other.sharding, op.sharding) and other.is_before_in_block(op):
            return other.results
    return None


FOLDS: FoldTable = {
    **{op.name: (_group_of_one,) for op in shard.DIALECT.operations if issubclass(op, shard.CollectiveOp)},
    "shard.grid_shape": (_static_sizes,),
    "shard.shard": (_repeated_annotation,),
    "shard.sharding": (_static_lists,),
}
