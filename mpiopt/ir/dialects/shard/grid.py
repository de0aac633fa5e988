"""The grid of ranks, and the ops that ask about it. Ranks are numbered in row-major order."""

from abc import ABC
from collections.abc import Sequence
from math import prod

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I16,
    I64,
    DenseArrayBase,
    FlatSymbolRefAttrConstr,
    IndexType,
    StringAttr,
    SymbolNameConstraint,
    i64,
)
from xdsl.dialects.utils import DimensionList
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import Pure, SymbolOpInterface

from mpiopt.ir.diagnostics import CompileError, note
from mpiopt.ir.dialects.shard.attributes import NO_AXES
from mpiopt.ir.symbols import lookup


@irdl_op_definition
class GridOp(IRDLOperation):
    name = "shard.grid"

    sym_name = prop_def(SymbolNameConstraint())
    shape = prop_def(DenseArrayBase[I64])

    traits = traits_def(SymbolOpInterface())
    assembly_format = "$sym_name `(` `shape` `=` custom<DimensionList>($shape) `)` attr-dict"
    custom_directives = (DimensionList,)

    def __init__(self, name: str, sizes: Sequence[int | None]) -> None:
        shape = DenseArrayBase.from_list(i64, [DYNAMIC_INDEX if size is None else size for size in sizes])
        super().__init__(properties={"sym_name": StringAttr(name), "shape": shape})

    @property
    def sizes(self) -> tuple[int | None, ...]:
        """The number of ranks along each axis, or None where it is left to run time."""
        return tuple(None if size == DYNAMIC_INDEX else size for size in self.shape.get_values())

    def group_size(self, axes: Sequence[int]) -> int | None:
        known = [size for axis in axes if (size := self.sizes[axis]) is not None]
        return prod(known) if len(known) == len(axes) else None

    def verify_(self) -> None:
        if not self.sizes:
            raise CompileError("a grid needs at least one axis", self)
        if any(size is not None and size < 0 for size in self.sizes):
            raise CompileError("a grid's size cannot be negative", self)


class GridUser(IRDLOperation, ABC):
    """An op that names a grid."""

    grid = prop_def(FlatSymbolRefAttrConstr)

    @property
    def grid_op(self) -> GridOp:
        name = self.grid.root_reference
        if isinstance(grid := lookup(self, name.data), GridOp):
            return grid
        raise CompileError(
            f"there is no grid @{name.data}", self, hint=f"declare it in the module: shard.grid @{name.data}(shape = ?)"
        )

    def verify_distinct(self, axes: Sequence[int]) -> None:
        for position, axis in enumerate(axes):
            if axis < 0:
                raise CompileError(f"grid axis {axis} is negative", self)
            if axis in axes[:position]:
                raise CompileError(f"grid axis {axis} is named twice", self)

    def verify_axes(self, axes: Sequence[int]) -> None:
        grid = self.grid_op
        self.verify_distinct(axes)
        if axes and max(axes) >= len(grid.sizes):
            raise CompileError(
                f"@{grid.sym_name.data} has no axis {max(axes)}: its last is {len(grid.sizes) - 1}",
                self,
                notes=[note("the grid is declared here", grid)],
            )


class AxisQuery(GridUser, ABC):
    """An op with one result for each of some grid axes."""

    axes = prop_def(DenseArrayBase[I16], default_value=NO_AXES)
    result = var_result_def(IndexType)

    traits = traits_def(Pure())

    @property
    def queried(self) -> Sequence[int]:
        return self.axes.get_values() or range(len(self.grid_op.sizes))

    def verify_(self) -> None:
        self.verify_axes(self.queried)
        if len(self.result) != len(self.queried):
            raise CompileError(f"expected {len(self.queried)} results, one for each axis, not {len(self.result)}", self)


@irdl_op_definition
class GridShapeOp(AxisQuery):
    name = "shard.grid_shape"
    assembly_format = "$grid (`axes` `=` $axes^)? attr-dict `:` type($result)"


@irdl_op_definition
class ProcessMultiIndexOp(AxisQuery):
    name = "shard.process_multi_index"
    assembly_format = "`on` $grid (`axes` `=` $axes^)? attr-dict `:` type($result)"


@irdl_op_definition
class ProcessLinearIndexOp(GridUser):
    name = "shard.process_linear_index"

    result = result_def(IndexType)

    traits = traits_def(Pure())
    assembly_format = "`on` $grid attr-dict `:` type($result)"

    def verify_(self) -> None:
        self.verify_axes(())


@irdl_op_definition
class NeighborsLinearIndicesOp(GridUser):
    """The ranks before and after `device` along `split_axes`, or -1 where there is none."""

    name = "shard.neighbors_linear_indices"

    device = var_operand_def(IndexType)
    split_axes = prop_def(DenseArrayBase[I16])
    neighbor_down = result_def(IndexType)
    neighbor_up = result_def(IndexType)

    traits = traits_def(Pure())
    assembly_format = "`on` $grid `[` $device `]` `split_axes` `=` $split_axes attr-dict `:` type(results)"

    def verify_(self) -> None:
        self.verify_axes(self.split_axes.get_values())
        if len(self.device) != (rank := len(self.grid_op.sizes)):
            raise CompileError(f"expected {rank} coordinates, one for each grid axis, not {len(self.device)}", self)
