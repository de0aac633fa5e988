"""The `memref` dialect: xDSL's ops, with the rest of upstream's syntax and checks."""

from __future__ import annotations

from typing import Self

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    AffineMapAttr,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    StringAttr,
    SymbolNameConstraint,
    TensorType,
    UnitAttr,
    UnrankedMemRefType,
)
from xdsl.dialects.memref import (
    AllocaOp,
    AllocaScopeOp,
    AllocaScopeReturnOp,
    AssumeAlignmentOp,
    DeallocOp,
    ExtractStridedMetaDataOp,
    ReinterpretCastOp,
    ViewOp,
)
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    MemoryAllocEffect,
    MemoryFreeEffect,
    MemoryReadEffect,
    MemoryWriteEffect,
    NoMemoryEffect,
    Pure,
    SymbolOpInterface,
)

from mpiopt.ir.dense import print_dense
from mpiopt.ir.dialects._affine_syntax import parse_map
from mpiopt.ir.dialects._common import (
    Value,
    element_of,
    groups_of,
    kept_axes,
    mixed,
    ops_named,
    print_attributes,
    print_values,
    require,
    require_dynamic_sizes,
    require_index_for_each_axis,
    shape_of,
    shapes_agree,
    verify_output_shape,
    verify_reassociation,
    verify_reshape,
    verify_slice,
    with_attributes,
)
from mpiopt.ir.symbols import lookup

__all__ = [
    "DIALECT",
    "AllocaOp",
    "AllocaScopeOp",
    "AllocaScopeReturnOp",
    "AssumeAlignmentOp",
    "DeallocOp",
    "ExtractStridedMetaDataOp",
    "ReinterpretCastOp",
    "ViewOp",
]

_ANY_MEMREF = base(MemRefType) | base(UnrankedMemRefType)


class AllocOp(memref.AllocOp):
    def print(self, printer: Printer) -> None:
        print_values(printer, self.dynamic_sizes)
        if self.symbol_operands:
            print_values(printer, self.symbol_operands, "[", "]")
        print_attributes(printer, self)
        printer.print_string(" : ")
        printer.print_attribute(self.memref.type)


class LoadOp(memref.LoadOp):
    def verify_(self) -> None:
        require_index_for_each_axis(self.memref.type, self.indices)
        self.get_irdl_definition().verify(self)


class StoreOp(memref.StoreOp):
    def verify_(self) -> None:
        require_index_for_each_axis(self.memref.type, self.indices)
        self.get_irdl_definition().verify(self)


def _strides_and_offset(type: Attribute) -> list[int | None]:
    strides = type.get_strides() if isinstance(type, MemRefType) else None
    return [*strides, type.get_offset()] if isinstance(type, MemRefType) and strides is not None else []


class SubviewOp(memref.SubviewOp):
    def verify_(self) -> None:
        super().verify_()
        offsets, sizes = mixed(self.static_offsets, self.offsets), mixed(self.static_sizes, self.sizes)
        verify_slice(
            self.source.type, self.result.type, offsets, sizes, strides := mixed(self.static_strides, self.strides)
        )
        *source, start = _strides_and_offset(self.source.type) or [None] * (len(sizes) + 1)
        for offset, stride in zip(offsets, source, strict=True):
            if offset != 0:
                start = (
                    None if start is None or stride is None or not isinstance(offset, int) else start + offset * stride
                )
        steps = [a * b if a is not None and isinstance(b, int) else None for a, b in zip(source, strides, strict=True)]
        *declared, declared_start = _strides_and_offset(self.result.type) or [None]
        require(
            declared_start in (None, start),
            f"the view starts at {'?' if start is None else start}, not as its type says",
        )
        for axis, stride in zip(kept_axes(sizes, shape_of(self.result.type)), declared, strict=False):
            fits = stride in (None, steps[axis]) or sizes[axis] == 1
            require(fits, f"the view's stride on axis {axis} is not the {stride} that its type says")


class CollapseShapeOp(memref.CollapseShapeOp):
    def verify_(self) -> None:
        super().verify_()
        verify_reassociation(self.result.type, self.src.type, groups_of(self.reassociation))


class ExpandShapeOp(memref.ExpandShapeOp):
    def verify_(self) -> None:
        super().verify_()
        verify_output_shape(self.result.type, mixed(self.static_output_shape, self.output_shape))
        verify_reassociation(self.src.type, self.result.type, groups_of(self.reassociation))


class _Cast(IRDLOperation):
    source = operand_def(_ANY_MEMREF)
    dest = result_def(_ANY_MEMREF)
    traits = traits_def(Pure())
    assembly_format = "$source attr-dict `:` type($source) `to` type($dest)"

    @classmethod
    def get(cls, source: Value, type: Attribute) -> Self:
        return cls(operands=[source], result_types=[type])

    def verify_(self) -> None:
        source, dest = self.source.type, self.dest.type
        steps = zip(_strides_and_offset(source), _strides_and_offset(dest), strict=False)
        alike = element_of(source) == element_of(dest) and shapes_agree(source, dest)
        require(alike and all(a == b or None in (a, b) for a, b in steps), f"cannot cast {source} to {dest}")


@irdl_op_definition
class CastOp(_Cast):
    name = "memref.cast"


@irdl_op_definition
class MemorySpaceCastOp(_Cast):
    name = "memref.memory_space_cast"


@irdl_op_definition
class CopyOp(IRDLOperation):
    name = "memref.copy"
    source = operand_def(_ANY_MEMREF)
    destination = operand_def(_ANY_MEMREF)
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = "$source `,` $destination attr-dict `:` type($source) `to` type($destination)"

    def __init__(self, source: Value, destination: Value) -> None:
        super().__init__(operands=[source, destination])

    def verify_(self) -> None:
        source, dest = self.operand_types
        require(
            element_of(source) == element_of(dest) and shapes_agree(source, dest), f"cannot copy {source} to {dest}"
        )


@irdl_op_definition
class DimOp(IRDLOperation):
    name = "memref.dim"
    source = operand_def(_ANY_MEMREF)
    index = operand_def(IndexType)
    result = result_def(IndexType)
    traits = traits_def(NoMemoryEffect())
    assembly_format = "attr-dict $source `,` $index `:` type($source)"

    def __init__(self, source: Value, index: Value) -> None:
        super().__init__(operands=[source, index], result_types=[IndexType()])

    def verify_(self) -> None:
        type = self.source.type
        require(shape_of(type) or isinstance(type, UnrankedMemRefType), f"{type} has no axes")


@irdl_op_definition
class RankOp(IRDLOperation):
    name = "memref.rank"
    source = operand_def(_ANY_MEMREF)
    rank = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "$source attr-dict `:` type($source)"


@irdl_op_definition
class ExtractAlignedPointerAsIndexOp(IRDLOperation):
    name = "memref.extract_aligned_pointer_as_index"
    source = operand_def(_ANY_MEMREF)
    aligned_pointer = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "$source `:` type($source) `->` type($aligned_pointer) attr-dict"


@irdl_op_definition
class ReallocOp(IRDLOperation):
    name = "memref.realloc"
    source = operand_def(MemRefType)
    size = opt_operand_def(IndexType)
    alignment = opt_prop_def(IntegerAttr[I64])
    result = result_def(MemRefType)
    traits = traits_def(MemoryAllocEffect(), MemoryFreeEffect(), MemoryReadEffect(), MemoryWriteEffect())
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$source (`` `(` $size^ `)`)? attr-dict `:` type($source) `to` type($result)"

    def verify_(self) -> None:
        types = self.source.type, self.result.type
        require(all(_strides_and_offset(type) == [1, 0] for type in types), "resizes dense memrefs of one axis")
        require(element_of(types[0]) == element_of(types[1]), "cannot change the element type")
        require_dynamic_sizes(self.result.type, self.operands[1:])


@irdl_op_definition
class ReshapeOp(IRDLOperation):
    name = "memref.reshape"
    source = operand_def(_ANY_MEMREF)
    shape = operand_def(MemRefType)
    result = result_def(_ANY_MEMREF)
    traits = traits_def(MemoryReadEffect())
    assembly_format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        types = self.source.type, self.result.type
        require(all(isinstance(t.layout, NoneAttr) for t in types if isinstance(t, MemRefType)), "takes no layouts")
        verify_reshape(self.source.type, self.shape.type, self.result.type)


@irdl_op_definition
class TransposeOp(IRDLOperation):
    name = "memref.transpose"
    source = operand_def(MemRefType)
    permutation = prop_def(AffineMapAttr)
    result = result_def(MemRefType)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        map, source, result = self.permutation.data, self.source.type, self.result.type
        permutes = map.is_projected_permutation() and len(map.results) == map.num_dims == len(shape_of(source))
        require(permutes, f"the map does not permute the axes of {source}")
        *strides, offset = _strides_and_offset(source)
        moved = map.apply_permutation(shape_of(source)), [*map.apply_permutation(strides), offset]
        fits = moved == (shape_of(result), _strides_and_offset(result)) and element_of(source) == element_of(result)
        require(fits, f"permuting {source} does not give {result}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand, map = parser.parse_unresolved_operand(), AffineMapAttr(parse_map(parser))
        attributes = parser.parse_optional_attr_dict() | {"permutation": map}
        parser.parse_punctuation(":")
        source = parser.resolve_operand(operand, parser.parse_type())
        parser.parse_keyword("to")
        return with_attributes(cls(operands=[source], result_types=[parser.parse_type()]), attributes)

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands, " ", f" {self.permutation.data}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.source.type} to {self.result.type}")


@irdl_op_definition
class GlobalOp(IRDLOperation):
    name = "memref.global"
    sym_name = prop_def(SymbolNameConstraint())
    sym_visibility = opt_prop_def(StringAttr)
    type = prop_def(MemRefType)
    initial_value = opt_prop_def(base(UnitAttr) | base(DenseIntOrFPElementsAttr))
    constant = opt_prop_def(UnitAttr)
    alignment = opt_prop_def(IntegerAttr[I64])
    traits = traits_def(SymbolOpInterface())

    @staticmethod
    def private_constant(name: str, type: Attribute, value: Attribute) -> GlobalOp:
        properties = {"sym_name": StringAttr(name), "type": type, "initial_value": value}
        return GlobalOp(properties=properties | {"sym_visibility": StringAttr("private"), "constant": UnitAttr()})

    def verify_(self) -> None:
        require(DYNAMIC_INDEX not in self.type.get_shape(), "a global needs a static shape")
        if isinstance(value := self.initial_value, DenseIntOrFPElementsAttr):
            require(value.type == TensorType(self.type.element_type, self.type.shape), f"the value is no {self.type}")
        require(self.alignment is None or self.alignment.value.data.bit_count() == 1, "an alignment is a power of 2")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        if (visibility := parser.parse_optional_str_literal()) is not None:
            properties["sym_visibility"] = StringAttr(visibility)
        if parser.parse_optional_keyword("constant"):
            properties["constant"] = UnitAttr()
        properties["sym_name"] = parser.parse_symbol_name()
        parser.parse_punctuation(":")
        start, type = parser.pos, parser.parse_type()
        if not isinstance(type, MemRefType):
            parser.raise_error("expected a memref type", start)
        if parser.parse_optional_punctuation("="):
            if parser.parse_optional_keyword("uninitialized"):
                properties["initial_value"] = UnitAttr()
            else:
                parser.parse_keyword("dense")
                properties["initial_value"] = parser.parse_dense_int_or_fp_elements_attr(
                    TensorType(type.element_type, type.shape)
                )
        return with_attributes(cls(properties=properties | {"type": type}), parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string("" if self.sym_visibility is None else f" {self.sym_visibility}")
        printer.print_string(" " if self.constant is None else " constant ")
        printer.print_symbol_name(self.sym_name)
        printer.print_string(" : ")
        printer.print_attribute(self.type)
        if isinstance(value := self.initial_value, DenseIntOrFPElementsAttr):
            printer.print_string(" = ")
            print_dense(printer, value)
        elif value is not None:
            printer.print_string(" = uninitialized")
        print_attributes(printer, self, "sym_name", "sym_visibility", "type", "initial_value", "constant")


class GetGlobalOp(memref.GetGlobalOp):
    def verify_(self) -> None:
        super().verify_()
        target = lookup(self, self.name_.root_reference.data)
        require(isinstance(target, GlobalOp), f"there is no memref.global {self.name_}")
        require(isinstance(target, GlobalOp) and target.type == self.memref.type, f"{self.name_} has another type")


DIALECT = Dialect("memref", ops_named("memref", globals()))
