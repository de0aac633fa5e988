"""The ops that say how a tensor is split over a grid, and the exchange of its halos."""

from itertools import chain, pairwise

from xdsl.dialects.builtin import (
    I64,
    DenseArrayBase,
    IndexType,
    MemRefType,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import Pure

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects.shard.attributes import NO_SIZES, AxisArrayAttr, ShardingType, mixed
from mpiopt.ir.dialects.shard.grid import GridUser

_SAME_TENSOR = VarConstraint("T", base(TensorType))
_SAME_ARRAY = VarConstraint("T", base(TensorType) | base(MemRefType))


@irdl_op_definition
class ShardingOp(GridUser):
    name = "shard.sharding"

    split_axes = prop_def(AxisArrayAttr)
    static_sharded_dims_offsets = prop_def(DenseArrayBase[I64], default_value=NO_SIZES)
    dynamic_sharded_dims_offsets = var_operand_def(i64)
    static_halo_sizes = prop_def(DenseArrayBase[I64], default_value=NO_SIZES)
    dynamic_halo_sizes = var_operand_def(i64)
    result = result_def(ShardingType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())
    assembly_format = (
        "$grid `split_axes` `=` $split_axes"
        " (`halo_sizes` `=` custom<DynamicIndexList>($dynamic_halo_sizes, $static_halo_sizes)^)?"
        " (`sharded_dims_offsets` `=`"
        " custom<DynamicIndexList>($dynamic_sharded_dims_offsets, $static_sharded_dims_offsets)^)?"
        " attr-dict `:` type($result)"
    )
    custom_directives = (DynamicIndexList,)

    def __init__(self, grid: str, split_axes: tuple[tuple[int, ...], ...]) -> None:
        properties = {"grid": SymbolRefAttr(grid), "split_axes": AxisArrayAttr(split_axes)}
        super().__init__(operands=[[], []], properties=properties, result_types=[ShardingType()])

    @property
    def halo_sizes(self) -> list[int | SSAValue]:
        """The halo below and above, for each split axis in turn; or nothing."""
        return mixed(self, self.static_halo_sizes, self.dynamic_halo_sizes)

    @property
    def offsets(self) -> list[int | SSAValue]:
        """Where each piece starts and where the last ends, for each split axis in turn; or nothing."""
        return mixed(self, self.static_sharded_dims_offsets, self.dynamic_sharded_dims_offsets)

    def boundaries(self) -> dict[int, list[int | SSAValue]]:
        """`offsets`, by the tensor's axis."""
        rest, by_axis = self.offsets, {}
        for axis, grid_axes in enumerate(self.split_axes.data if rest else ()):
            if (pieces := self.grid_op.group_size(grid_axes)) is None:
                raise CompileError("'sharded_dims_offsets' needs a grid of known size", self)
            if grid_axes and len(rest) <= pieces:
                raise CompileError(f"axis {axis} needs {pieces + 1} offsets, and {len(rest)} are left for it", self)
            if grid_axes:
                by_axis[axis], rest = rest[: pieces + 1], rest[pieces + 1 :]
        return by_axis

    def verify_(self) -> None:
        self.verify_axes(list(chain(*self.split_axes.data)))
        if self.halo_sizes and self.offsets:
            raise CompileError("a sharding has 'halo_sizes' or 'sharded_dims_offsets', never both", self)
        _verify_halo_count(self, self.split_axes, len(self.halo_sizes))
        for axis, offsets in self.boundaries().items():
            if any(a > b for a, b in pairwise(offset for offset in offsets if isinstance(offset, int))):
                raise CompileError(f"the offsets of axis {axis} decrease", self)


def _verify_halo_count(op: IRDLOperation, split_axes: AxisArrayAttr, count: int) -> None:
    if count not in (0, expected := 2 * sum(map(bool, split_axes.data))):
        raise CompileError(f"expected {expected} halo sizes, two for each split axis, not {count}", op)


@irdl_op_definition
class ShardOp(IRDLOperation):
    """Says where a tensor lives: as it is made or, with `annotate_for_users`, as its users want it."""

    name = "shard.shard"

    src = operand_def(_SAME_TENSOR)
    sharding = operand_def(ShardingType)
    annotate_for_users = opt_prop_def(UnitAttr)
    result = result_def(_SAME_TENSOR)

    traits = traits_def(Pure())
    assembly_format = "$src `to` $sharding (`annotate_for_users` $annotate_for_users^)? attr-dict `:` type($result)"

    def __init__(self, src: SSAValue, sharding: SSAValue, *, for_users: bool = False) -> None:
        properties = {"annotate_for_users": UnitAttr() if for_users else None}
        super().__init__(operands=[src, sharding], properties=properties, result_types=[src.type])


@irdl_op_definition
class GetShardingOp(IRDLOperation):
    name = "shard.get_sharding"

    source = operand_def(TensorType)
    result = result_def(ShardingType)

    traits = traits_def(Pure())
    assembly_format = "$source attr-dict `:` type($source) `->` type($result)"


@irdl_op_definition
class ShardShapeOp(IRDLOperation):
    """The shape, halos included, of the piece that `device` holds. The last ranks get the remainder."""

    name = "shard.shard_shape"

    dims = prop_def(DenseArrayBase[I64])
    dims_dynamic = var_operand_def(IndexType)
    sharding = operand_def(ShardingType)
    device = prop_def(DenseArrayBase[I64])
    device_dynamic = var_operand_def(IndexType)
    result = var_result_def(IndexType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())
    assembly_format = (
        "`dims` `=` custom<DynamicIndexList>($dims_dynamic, $dims) `sharding` `=` $sharding"
        " `device` `=` custom<DynamicIndexList>($device_dynamic, $device) attr-dict `:` type(results)"
    )
    custom_directives = (DynamicIndexList,)

    def verify_(self) -> None:
        mixed(self, self.device, self.device_dynamic)
        if len(self.result) != (rank := len(mixed(self, self.dims, self.dims_dynamic))):
            raise CompileError(f"expected {rank} results, one for each extent, not {len(self.result)}", self)


@irdl_op_definition
class UpdateHaloOp(GridUser):
    """Fills the outer layers of a tile from the ranks next to it. A memref is updated in place."""

    name = "shard.update_halo"

    destination = operand_def(_SAME_ARRAY)
    split_axes = prop_def(AxisArrayAttr)
    dynamic_halo_sizes = var_operand_def(i64)
    static_halo_sizes = prop_def(DenseArrayBase[I64], default_value=NO_SIZES)
    result = result_def(_SAME_ARRAY)

    assembly_format = (
        "$destination `on` $grid `split_axes` `=` $split_axes"
        " (`halo_sizes` `=` custom<DynamicIndexList>($dynamic_halo_sizes, $static_halo_sizes)^)?"
        " attr-dict `:` type($result)"
    )
    custom_directives = (DynamicIndexList,)

    @property
    def halo_sizes(self) -> list[int | SSAValue]:
        return mixed(self, self.static_halo_sizes, self.dynamic_halo_sizes)

    def verify_(self) -> None:
        self.verify_axes(list(chain(*self.split_axes.data)))
        _verify_halo_count(self, self.split_axes, len(self.halo_sizes))
        array = self.destination.type
        assert isinstance(array, TensorType | MemRefType)
        if (split := len(self.split_axes.data)) > array.get_num_dims():
            raise CompileError(f"'split_axes' describes {split} axes, and {array} has {array.get_num_dims()}", self)
