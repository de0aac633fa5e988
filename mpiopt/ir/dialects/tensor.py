"""The `tensor` dialect."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    ArrayAttr,
    DenseArrayBase,
    FixedBitwidthType,
    IndexType,
    IntegerAttr,
    TensorType,
    UnitAttr,
    UnrankedTensorType,
    i64,
)
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import Attribute, Dialect, Region, SSAValue
from xdsl.irdl import (
    AnyAttr,
    AttrSizedOperandSegments,
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, NoMemoryEffect, Pure, RecursiveMemoryEffect

from mpiopt.ir.dialects._common import (
    Mixed,
    Value,
    element_of,
    extents_agree,
    groups_of,
    i64_array,
    integers,
    is_signless_or_index,
    mixed,
    ops_named,
    print_values,
    require,
    require_dynamic_sizes,
    require_index_for_each_axis,
    require_types,
    require_yield,
    shape_of,
    shapes_agree,
    unmixed,
    verify_output_shape,
    verify_reassociation,
    verify_reshape,
    verify_slice,
    with_attributes,
)

_ANY_TENSOR = base(TensorType) | base(UnrankedTensorType)
_ELEMENT = VarConstraint("element", AnyAttr())
_OF_ELEMENT = TensorType.constr(_ELEMENT)
_DEST = VarConstraint("dest", _OF_ELEMENT)
_INTEGERS = DenseArrayBase.constr(i64)
_SLICE = "".join(f"custom<DynamicIndexList>(${name}, $static_{name}) " for name in ("offsets", "sizes", "strides"))


class _PureOp(IRDLOperation):
    traits = traits_def(Pure())


class _ReadingOp(IRDLOperation):
    """Has no effect, but is undefined out of bounds, so it must not be hoisted past its guard."""

    traits = traits_def(NoMemoryEffect())


class _Cast(_PureOp):
    source = operand_def(_ANY_TENSOR)
    dest = result_def(_ANY_TENSOR)
    assembly_format = "$source attr-dict `:` type($source) `to` type($dest)"

    def __init__(self, source: Value, dest: Attribute) -> None:
        super().__init__(operands=[source], result_types=[dest])

    def keeps(self, source: Attribute, dest: Attribute) -> bool:
        return source == dest

    def verify_(self) -> None:
        source, dest = self.source.type, self.dest.type
        valid = shapes_agree(source, dest) and self.keeps(element_of(source), element_of(dest))
        require(valid, f"cannot cast {source} to {dest}")


@irdl_op_definition
class CastOp(_Cast):
    name = "tensor.cast"


@irdl_op_definition
class BitcastOp(_Cast):
    name = "tensor.bitcast"

    def keeps(self, source: Attribute, dest: Attribute) -> bool:
        return (
            isinstance(source, FixedBitwidthType)
            and isinstance(dest, FixedBitwidthType)
            and source.bitwidth == dest.bitwidth
        )


@irdl_op_definition
class DimOp(_ReadingOp):
    name = "tensor.dim"
    source = operand_def(_ANY_TENSOR)
    index = operand_def(IndexType)
    result = result_def(IndexType)
    assembly_format = "attr-dict $source `,` $index `:` type($source)"

    def __init__(self, source: Value, index: Value) -> None:
        super().__init__(operands=[source, index], result_types=[IndexType()])

    def verify_(self) -> None:
        type = self.source.type
        require(shape_of(type) or isinstance(type, UnrankedTensorType), f"{type} has no axes")


@irdl_op_definition
class RankOp(_PureOp):
    name = "tensor.rank"
    tensor = operand_def(_ANY_TENSOR)
    result = result_def(IndexType)
    assembly_format = "$tensor attr-dict `:` type($tensor)"


@irdl_op_definition
class EmptyOp(_PureOp):
    name = "tensor.empty"
    dynamic_sizes = var_operand_def(IndexType)
    tensor = result_def(TensorType)
    assembly_format = "`(` $dynamic_sizes `)` attr-dict `:` type($tensor)"

    def __init__(self, dynamic_sizes: Sequence[SSAValue], tensor_type: Attribute) -> None:
        super().__init__(operands=[dynamic_sizes], result_types=[tensor_type])

    def verify_(self) -> None:
        require_dynamic_sizes(self.tensor.type, self.dynamic_sizes)


@irdl_op_definition
class SplatOp(_PureOp):
    name = "tensor.splat"
    input = operand_def(_ELEMENT)
    dynamicSizes = var_operand_def(IndexType)
    result = result_def(_OF_ELEMENT)
    assembly_format = "$input (`` `[` $dynamicSizes^ `]`)? attr-dict `:` type($result)"

    def __init__(self, input: Value, dynamic_sizes: Sequence[Value], result_type: Attribute) -> None:
        super().__init__(operands=[input, dynamic_sizes], result_types=[result_type])

    def verify_(self) -> None:
        require_dynamic_sizes(self.result.type, self.dynamicSizes)


@irdl_op_definition
class FromElementsOp(_PureOp):
    name = "tensor.from_elements"
    elements = var_operand_def(_ELEMENT)
    result = result_def(_OF_ELEMENT)
    assembly_format = "$elements attr-dict `:` type($result)"

    def __init__(self, *elements: SSAValue, result_type: Attribute | None = None) -> None:
        super().__init__(
            operands=[elements], result_types=[result_type or TensorType(elements[0].type, [len(elements)])]
        )

    def verify_(self) -> None:
        shape = shape_of(self.result.type)
        fits = DYNAMIC_INDEX not in shape and prod(shape) == len(self.elements)
        require(fits, f"{len(self.elements)} elements do not make a {self.result.type}")


@irdl_op_definition
class YieldOp(IRDLOperation):
    name = "tensor.yield"
    arguments = var_operand_def()
    traits = traits_def(IsTerminator(), Pure())
    assembly_format = "$arguments attr-dict `:` type($arguments)"

    def __init__(self, value: Value) -> None:
        super().__init__(operands=[[value]])


def _verify_generator(body: Region, type: Attribute) -> None:
    require_types("the body's arguments", body.block.arg_types, [IndexType()] * len(shape_of(type)))
    require_yield("the body", body.block, YieldOp, [element_of(type)])


@irdl_op_definition
class GenerateOp(IRDLOperation):
    name = "tensor.generate"
    dynamic_extents = var_operand_def(IndexType)
    body = region_def("single_block")
    result = result_def(TensorType)
    traits = traits_def(RecursiveMemoryEffect())
    assembly_format = "$dynamic_extents $body attr-dict `:` type($result)"

    def verify_(self) -> None:
        require_dynamic_sizes(self.result.type, self.dynamic_extents)
        _verify_generator(self.body, self.result.type)


@irdl_op_definition
class ExtractOp(_ReadingOp):
    name = "tensor.extract"
    tensor = operand_def(_OF_ELEMENT)
    indices = var_operand_def(IndexType)
    result = result_def(_ELEMENT)
    assembly_format = "$tensor `[` $indices `]` attr-dict `:` type($tensor)"

    def __init__(self, tensor: SSAValue, indices: Sequence[SSAValue] | SSAValue, result_type: Attribute) -> None:
        super().__init__(operands=[tensor, indices], result_types=[result_type])

    def verify_(self) -> None:
        require_index_for_each_axis(self.tensor.type, self.indices)


@irdl_op_definition
class InsertOp(_ReadingOp):
    name = "tensor.insert"
    scalar = operand_def(_ELEMENT)
    dest = operand_def(_DEST)
    indices = var_operand_def(IndexType)
    result = result_def(_DEST)
    assembly_format = "$scalar `into` $dest `[` $indices `]` attr-dict `:` type($dest)"

    def __init__(self, scalar: SSAValue, dest: SSAValue, indices: Sequence[SSAValue] | SSAValue) -> None:
        super().__init__(operands=[scalar, dest, indices], result_types=[dest.type])

    def verify_(self) -> None:
        require_index_for_each_axis(self.dest.type, self.indices)


class SliceOp(_ReadingOp):
    static_offsets = prop_def(_INTEGERS)
    static_sizes = prop_def(_INTEGERS)
    static_strides = prop_def(_INTEGERS)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    custom_directives = (DynamicIndexList,)

    def __init__(self, tensors: Sequence[Value], lists: Sequence[Sequence[Mixed]], result_type: Attribute) -> None:
        static, dynamic = zip(*map(unmixed, lists), strict=True)
        properties = dict(zip(("static_offsets", "static_sizes", "static_strides"), static, strict=True))
        super().__init__(operands=[*tensors, *dynamic], result_types=[result_type], properties=properties)


@irdl_op_definition
class ExtractSliceOp(SliceOp):
    name = "tensor.extract_slice"
    source = operand_def(TensorType)
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    result = result_def(TensorType)
    assembly_format = f"$source `` {_SLICE} attr-dict `:` type($source) `to` type($result)"

    def __init__(
        self,
        source: Value,
        offsets: Sequence[Mixed],
        sizes: Sequence[Mixed],
        strides: Sequence[Mixed],
        result_type: Attribute,
    ) -> None:
        super().__init__([source], [offsets, sizes, strides], result_type)

    def verify_(self) -> None:
        verify_slice(self.source.type, self.result.type, *slice_of(self))


@irdl_op_definition
class InsertSliceOp(SliceOp):
    name = "tensor.insert_slice"
    source = operand_def(TensorType)
    dest = operand_def(_DEST)
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    result = result_def(_DEST)
    assembly_format = f"$source `into` $dest `` {_SLICE} attr-dict `:` type($source) `into` type($dest)"

    def __init__(
        self, source: Value, dest: Value, offsets: Sequence[Mixed], sizes: Sequence[Mixed], strides: Sequence[Mixed]
    ) -> None:
        super().__init__([source, dest], [offsets, sizes, strides], SSAValue.get(dest).type)

    def verify_(self) -> None:
        verify_slice(self.dest.type, self.source.type, *slice_of(self))


def slice_of(op: ExtractSliceOp | InsertSliceOp) -> tuple[list[Mixed], list[Mixed], list[Mixed]]:
    """The offsets, sizes and strides."""
    return mixed(op.static_offsets, op.offsets), mixed(op.static_sizes, op.sizes), mixed(op.static_strides, op.strides)


@irdl_op_definition
class PadOp(IRDLOperation):
    name = "tensor.pad"
    source = operand_def(_OF_ELEMENT)
    low = var_operand_def(IndexType)
    high = var_operand_def(IndexType)
    static_low = prop_def(_INTEGERS)
    static_high = prop_def(_INTEGERS)
    nofold = opt_prop_def(UnitAttr)
    region = region_def("single_block")
    result = result_def(_OF_ELEMENT)
    traits = traits_def(RecursiveMemoryEffect())
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    custom_directives = (DynamicIndexList,)
    assembly_format = (
        "$source (`nofold` $nofold^)? `low` `` custom<DynamicIndexList>($low, $static_low)"
        " `high` `` custom<DynamicIndexList>($high, $static_high) $region"
        " attr-dict `:` type($source) `to` type($result)"
    )

    def verify_(self) -> None:
        shape, low, high = (
            shape_of(self.source.type),
            mixed(self.static_low, self.low),
            mixed(self.static_high, self.high),
        )
        require(len(low) == len(high) == len(shape), f"{self.source.type} takes {len(shape)} low and high widths")
        padded = [
            before + extent + after
            if isinstance(before, int) and isinstance(after, int) and extent != DYNAMIC_INDEX
            else DYNAMIC_INDEX
            for before, extent, after in zip(low, shape, high, strict=True)
        ]
        require(extents_agree(padded, shape_of(self.result.type)), f"the padding does not give a {self.result.type}")
        _verify_generator(self.region, self.result.type)


@irdl_op_definition
class ConcatOp(_PureOp):
    name = "tensor.concat"
    inputs = var_operand_def(_OF_ELEMENT)
    dim = prop_def(IntegerAttr[I64])
    result = result_def(_OF_ELEMENT)
    assembly_format = "`dim` `(` $dim `)` $inputs attr-dict `:` functional-type(operands, results)"

    def __init__(self, inputs: Sequence[Value], dim: int, result_type: Attribute) -> None:
        super().__init__(operands=[inputs], result_types=[result_type], properties={"dim": IntegerAttr(dim, i64)})

    def verify_(self) -> None:
        whole, parts = shape_of(self.result.type), [shape_of(type) for type in self.operand_types]
        require(parts, "needs an input")
        require(0 <= self.dim.value.data < len(whole), f"{self.result.type} has no axis {self.dim.value.data}")
        require(all(len(part) == len(whole) for part in parts), "the inputs and the result must have one rank")
        for axis, (total, *extents) in enumerate(zip(whole, *parts, strict=True)):
            if axis == self.dim.value.data:
                extents = [] if DYNAMIC_INDEX in extents else [sum(extents)]
            require(len({total, *extents} - {DYNAMIC_INDEX}) < 2, f"the extents of axis {axis} do not fit together")


@irdl_op_definition
class CollapseShapeOp(_PureOp):
    name = "tensor.collapse_shape"
    src = operand_def(TensorType)
    reassociation = prop_def(ArrayAttr[ArrayAttr[IntegerAttr]])
    result = result_def(TensorType)
    assembly_format = "$src $reassociation attr-dict `:` type($src) `into` type($result)"

    def verify_(self) -> None:
        verify_reassociation(self.result.type, self.src.type, groups_of(self.reassociation))


@irdl_op_definition
class ExpandShapeOp(_PureOp):
    name = "tensor.expand_shape"
    src = operand_def(TensorType)
    dynamic_output_shape = var_operand_def(IndexType)
    reassociation = prop_def(ArrayAttr[ArrayAttr[IntegerAttr]])
    static_output_shape = prop_def(_INTEGERS)
    result = result_def(TensorType)
    custom_directives = (DynamicIndexList,)
    assembly_format = (
        "$src $reassociation `output_shape` custom<DynamicIndexList>($dynamic_output_shape, $static_output_shape)"
        " attr-dict `:` type($src) `into` type($result)"
    )

    def verify_(self) -> None:
        verify_output_shape(self.result.type, mixed(self.static_output_shape, self.dynamic_output_shape))
        verify_reassociation(self.src.type, self.result.type, groups_of(self.reassociation))


@irdl_op_definition
class ReshapeOp(_PureOp):
    name = "tensor.reshape"
    source = operand_def(_ANY_TENSOR)
    shape = operand_def(TensorType)
    result = result_def(_ANY_TENSOR)
    assembly_format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def __init__(self, source: Value, shape: Value, result_type: Attribute) -> None:
        super().__init__(operands=[source, shape], result_types=[result_type])

    def verify_(self) -> None:
        verify_reshape(self.source.type, self.shape.type, self.result.type)


class IndexedOp(_ReadingOp):
    """The last axis of `indices` holds coordinates along `axes`. Each picks one slice of the whole tensor."""

    AXES: ClassVar[str]
    unique = opt_prop_def(UnitAttr)

    @property
    def axes(self) -> tuple[int, ...]:
        array = self.properties[self.AXES]
        assert isinstance(array, DenseArrayBase)
        return integers(array)

    def verify_slices(self, whole: Attribute, indices: Attribute, slices: Attribute) -> None:
        shape, axes = shape_of(whole), self.axes
        valid = axes and list(axes) == sorted(set(axes)) and 0 <= axes[0] <= axes[-1] < len(shape)
        require(valid, f"'{self.AXES}' must list axes of {whole} in increasing order")
        require(is_signless_or_index(element_of(indices)), "the indices must be integers")
        require(
            shape_of(indices)[-1:] == (len(axes),), f"the last axis of the indices must have the extent {len(axes)}"
        )
        ones = tuple(1 if axis in axes else extent for axis, extent in enumerate(shape))
        dropped = tuple(extent for axis, extent in enumerate(shape) if axis not in axes)
        batch = shape_of(indices)[:-1]
        require(shape_of(slices) in (batch + ones, batch + dropped), f"{slices} is not the shape of the indexed slices")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, operands = parser.pos, [parser.parse_unresolved_operand()]
        if cls.AXES == "scatter_dims":
            parser.parse_keyword("into")
            operands.append(parser.parse_unresolved_operand())
        with parser.in_square_brackets():
            operands.append(parser.parse_unresolved_operand())
        parser.parse_keyword(cls.AXES)
        with parser.in_parens():
            axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        attributes: dict[str, Attribute] = {cls.AXES: i64_array(axes)}
        if parser.parse_optional_keyword("unique"):
            attributes["unique"] = UnitAttr()
        attributes |= parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_function_type()
        op = cls.create(
            operands=parser.resolve_operands(operands, type.inputs.data, start), result_types=type.outputs.data
        )
        return with_attributes(op, attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands[:-1], printer.print_operand, " into ")
        print_values(printer, self.operands[-1:], "[", f"] {self.AXES}({list(self.axes)})")
        printer.print_string("" if self.unique is None else " unique")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_function_type(self.operand_types, self.result_types)


@irdl_op_definition
class GatherOp(IndexedOp):
    name = "tensor.gather"
    AXES: ClassVar[str] = "gather_dims"
    source = operand_def(_OF_ELEMENT)
    indices = operand_def(TensorType)
    gather_dims = prop_def(_INTEGERS)
    result = result_def(_OF_ELEMENT)

    def verify_(self) -> None:
        self.verify_slices(self.source.type, self.indices.type, self.result.type)


@irdl_op_definition
class ScatterOp(IndexedOp):
    name = "tensor.scatter"
    AXES: ClassVar[str] = "scatter_dims"
    source = operand_def(_OF_ELEMENT)
    dest = operand_def(_DEST)
    indices = operand_def(TensorType)
    scatter_dims = prop_def(_INTEGERS)
    result = result_def(_DEST)

    def verify_(self) -> None:
        require(self.unique is not None, "is only defined for 'unique' indices")
        self.verify_slices(self.dest.type, self.indices.type, self.source.type)


DIALECT = Dialect("tensor", ops_named("tensor", globals()))
