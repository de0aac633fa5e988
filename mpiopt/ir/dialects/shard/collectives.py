"""Communication within each group of ranks that differ only along `grid_axes`.

Members of a group are ordered by their coordinates along `grid_axes`, the first named being major. Every op takes
tensors or memrefs, and its result is a new array. None but `all_slice` is pure: the other ranks count on it.
"""

from abc import ABC
from collections.abc import Mapping, Set
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I16,
    I64,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    MemRefType,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.dialects.utils import DynamicIndexList
from xdsl.dialects.utils.dynamic_index_list import parse_dynamic_index_list_without_types, print_dynamic_index_list
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    VariadicOperandVariable,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects.shard.attributes import NO_AXES, Reduction, ReductionAttr, mixed
from mpiopt.ir.dialects.shard.grid import GridUser

_ARRAY = base(TensorType) | base(MemRefType)
_SUM = ReductionAttr(Reduction.SUM)

_GROUP = "$input `on` $grid (`grid_axes` `=` $grid_axes^)? "
_REDUCTION = "(`reduction` `=` $reduction^)? "
_TYPES = "attr-dict `:` type($input) `->` type($result)"
_ALL_TYPES = "attr-dict `:` functional-type(operands, results)"
_ROOT = "`root` `=` custom<DynamicIndexList>($root_dynamic, $root) " + _ALL_TYPES


@irdl_custom_directive
class ScatterAxis(CustomDirective):
    """`scatter_axis = 0`, which later LLVM spells `scatter_dim = 0`."""

    axis: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        if not parser.parse_optional_keyword("scatter_dim"):
            parser.parse_keyword("scatter_axis")
        parser.parse_punctuation("=")
        self.axis.parse(parser, state)

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        printer.print_string(" scatter_axis =")
        self.axis.print(printer, state, op)


@irdl_custom_directive
class OptionalSource(CustomDirective):
    """`source = [1, %x]` or nothing, which is not the same as an empty list."""

    dynamic: VariadicOperandVariable
    static: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        self.dynamic.set(state, [])
        if parser.parse_optional_keyword("source"):
            parser.parse_punctuation("=")
            operands, values = parse_dynamic_index_list_without_types(parser, DYNAMIC_INDEX)
            self.dynamic.set(state, operands)
            self.static.set(state, DenseArrayBase.from_list(i64, values))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        assert isinstance(op, RecvOp)
        if op.source is not None:
            printer.print_string(" source = ")
            print_dynamic_index_list(printer, DYNAMIC_INDEX, op.source_dynamic, op.source.get_values())


def _extents(array: Attribute) -> list[int | None]:
    assert isinstance(array, TensorType | MemRefType)
    return [None if extent == DYNAMIC_INDEX else extent for extent in array.get_shape()]


class CollectiveOp(GridUser, ABC):
    input = operand_def(_ARRAY)
    grid_axes = prop_def(DenseArrayBase[I16], default_value=NO_AXES)
    result = result_def(_ARRAY)

    SPLITS: ClassVar[str | None] = None
    """The property that names the axis along which the input is cut into one piece for each member."""
    JOINS: ClassVar[str | None] = None
    """The property that names the axis along which the members' pieces are concatenated."""

    @classmethod
    def create(cls, *, properties: Mapping[str, Attribute] = {}, **parts: Any) -> Self:
        renamed = {"scatter_axis" if key == "scatter_dim" else key: value for key, value in properties.items()}
        return super().create(properties=renamed, **parts)

    @property
    def axes(self) -> tuple[int, ...]:
        return self.grid_axes.get_values()

    @property
    def split_along(self) -> int | None:
        return self._array_axis(self.SPLITS)

    @property
    def joined_along(self) -> int | None:
        return self._array_axis(self.JOINS)

    @property
    def peer(self) -> list[int | SSAValue] | None:
        """The root, source or destination: its coordinates along `grid_axes`."""
        return None

    def _array_axis(self, key: str | None) -> int | None:
        if key is None:
            return None
        attribute = self.properties[key]
        assert isinstance(attribute, IntegerAttr)
        axis: int = attribute.value.data
        if not 0 <= axis < len(_extents(self.input.type)):
            raise CompileError(f"{key} = {axis} is not an axis of {self.input.type}", self)
        return axis

    def verify_(self) -> None:
        self.verify_axes(self.axes)
        given, made = self.input.type, self.result.type
        assert isinstance(given, TensorType | MemRefType) and isinstance(made, TensorType | MemRefType)
        if given.element_type != made.element_type and "reduction" not in self.properties:
            raise CompileError(f"'{self.name}' cannot turn {given.element_type} into {made.element_type}", self)
        if given.get_num_dims() != made.get_num_dims():
            raise CompileError(f"'{self.name}' keeps the number of axes, so {given} cannot give {made}", self)
        self._verify_extents()
        self._verify_peer()

    def _verify_extents(self) -> None:
        members, expected = self.grid_op.group_size(self.axes), _extents(self.input.type)
        split, joined = self.split_along, self.joined_along
        if split is not None and split != joined:
            extent, expected[split] = expected[split], None
            if extent is not None and members and extent % members == 0:
                expected[split] = extent // members
            elif extent is not None and members and joined is None:
                raise CompileError(f"{members} ranks cannot share the {extent} elements of axis {split} evenly", self)
        if joined is not None and split != joined:
            expected[joined] = extent * members if (extent := expected[joined]) is not None and members else None
        for axis, (want, got) in enumerate(zip(expected, _extents(self.result.type), strict=True)):
            if got is not None and got != want and (want is not None or (split, joined) != (None, None)):
                spelt = "?" if want is None else want
                raise CompileError(f"axis {axis} of the result should be {spelt}, not {got}", self)

    def _verify_peer(self) -> None:
        if (peer := self.peer) is None:
            return
        if len(peer) != len(self.axes):
            raise CompileError(f"'grid_axes' calls for {len(self.axes)} coordinates, not {len(peer)}", self)
        for axis, coordinate in zip(self.axes, peer, strict=True):
            size = self.grid_op.sizes[axis]
            if isinstance(coordinate, int) and (coordinate < 0 or (size is not None and coordinate >= size)):
                raise CompileError(f"no rank has coordinate {coordinate} along grid axis {axis}", self)


class RootedOp(CollectiveOp, ABC):
    input = operand_def(_ARRAY)  # Again, because a subclass's operands come before its base's.
    root = prop_def(DenseArrayBase[I64])
    root_dynamic = var_operand_def(IndexType)

    custom_directives = (DynamicIndexList, ScatterAxis)

    @property
    def peer(self) -> list[int | SSAValue]:
        return mixed(self, self.root, self.root_dynamic)


class PureOnTensors(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance] | None:
        return frozenset() if all(isinstance(value.type, TensorType) for value in (*op.operands, *op.results)) else None


@irdl_op_definition
class AllGatherOp(CollectiveOp):
    name = "shard.all_gather"
    gather_axis = prop_def(IntegerAttr[IndexType])
    JOINS: ClassVar = "gather_axis"
    assembly_format = _GROUP + "`gather_axis` `=` $gather_axis " + _TYPES


@irdl_op_definition
class AllReduceOp(CollectiveOp):
    """Elements are converted to the result's type first, as in `reduce` and `reduce_scatter`."""

    name = "shard.all_reduce"
    reduction = prop_def(ReductionAttr, default_value=_SUM)
    assembly_format = _GROUP + _REDUCTION + _TYPES


@irdl_op_definition
class AllSliceOp(CollectiveOp):
    """Each member keeps its own piece of its own input. Nothing is sent."""

    name = "shard.all_slice"
    slice_axis = prop_def(IntegerAttr[IndexType])
    SPLITS: ClassVar = "slice_axis"
    traits = traits_def(PureOnTensors())
    assembly_format = _GROUP + "`slice_axis` `=` $slice_axis " + _TYPES


@irdl_op_definition
class AllToAllOp(CollectiveOp):
    name = "shard.all_to_all"
    split_axis = prop_def(IntegerAttr[IndexType])
    concat_axis = prop_def(IntegerAttr[IndexType])
    SPLITS: ClassVar = "split_axis"
    JOINS: ClassVar = "concat_axis"
    assembly_format = _GROUP + "`split_axis` `=` $split_axis `concat_axis` `=` $concat_axis " + _TYPES


@irdl_op_definition
class ReduceScatterOp(CollectiveOp):
    name = "shard.reduce_scatter"
    reduction = prop_def(ReductionAttr, default_value=_SUM)
    scatter_axis = prop_def(IntegerAttr[IndexType])
    SPLITS: ClassVar = "scatter_axis"
    assembly_format = _GROUP + _REDUCTION + "custom<ScatterAxis>($scatter_axis) " + _TYPES
    custom_directives = (ScatterAxis,)


@irdl_op_definition
class BroadcastOp(RootedOp):
    name = "shard.broadcast"
    assembly_format = _GROUP + _ROOT


@irdl_op_definition
class GatherOp(RootedOp):
    name = "shard.gather"
    gather_axis = prop_def(IntegerAttr[IndexType])
    JOINS: ClassVar = "gather_axis"
    assembly_format = _GROUP + "`gather_axis` `=` $gather_axis " + _ROOT


@irdl_op_definition
class ReduceOp(RootedOp):
    name = "shard.reduce"
    reduction = prop_def(ReductionAttr, default_value=_SUM)
    assembly_format = _GROUP + _REDUCTION + _ROOT


@irdl_op_definition
class ScatterOp(RootedOp):
    name = "shard.scatter"
    scatter_axis = prop_def(IntegerAttr[IndexType])
    SPLITS: ClassVar = "scatter_axis"
    assembly_format = _GROUP + "custom<ScatterAxis>($scatter_axis) " + _ROOT


@irdl_op_definition
class SendOp(CollectiveOp):
    name = "shard.send"

    input = operand_def(_ARRAY)
    destination = prop_def(DenseArrayBase[I64])
    destination_dynamic = var_operand_def(IndexType)

    assembly_format = (
        _GROUP + "`destination` `=` custom<DynamicIndexList>($destination_dynamic, $destination) " + _ALL_TYPES
    )
    custom_directives = (DynamicIndexList,)

    @property
    def peer(self) -> list[int | SSAValue]:
        return mixed(self, self.destination, self.destination_dynamic)


@irdl_op_definition
class RecvOp(CollectiveOp):
    """Receives an array shaped like the input from `source`, or without one from any member."""

    name = "shard.recv"

    input = operand_def(_ARRAY)
    source = opt_prop_def(DenseArrayBase[I64])
    source_dynamic = var_operand_def(IndexType)

    assembly_format = _GROUP + "custom<OptionalSource>($source_dynamic, $source) " + _ALL_TYPES
    custom_directives = (OptionalSource,)

    @property
    def peer(self) -> list[int | SSAValue] | None:
        return None if self.source is None else mixed(self, self.source, self.source_dynamic)


@irdl_op_definition
class ShiftOp(CollectiveOp):
    """Moves each rank's array to the rank `offset` further along the grid axis `shift_axis`."""

    name = "shard.shift"

    shift_axis = prop_def(IntegerAttr[IndexType])
    offset = prop_def(IntegerAttr[I64])
    rotate = opt_prop_def(UnitAttr)

    assembly_format = _GROUP + "`shift_axis` `=` $shift_axis `offset` `=` $offset (`rotate` $rotate^)? " + _TYPES

    def verify_(self) -> None:
        super().verify_()
        if self.shift_axis.value.data not in self.axes:
            raise CompileError(f"shift_axis = {self.shift_axis.value.data} is not among 'grid_axes'", self)
