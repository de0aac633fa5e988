"""The `memref` ops that give a buffer another layout or size, which xDSL lacks."""

from __future__ import annotations

from typing import Self

from xdsl.dialects.builtin import AffineMapAttr, IndexType, IntegerAttr, MemRefType, NoneAttr
from xdsl.ir.affine import AffineDimExpr
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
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
from xdsl.traits import MemoryReadEffect, Pure

from mpiopt.ir.dialects._common import (
    element_of,
    print_attributes,
    print_values,
    require,
    require_dynamic_sizes,
    shape_of,
    with_attributes,
)


def _require_plain_pair(op: IRDLOperation) -> None:
    source, result = op.operands[0].type, op.results[0].type
    is_plain = all(isinstance(type, MemRefType) and isinstance(type.layout, NoneAttr) for type in (source, result))
    require(is_plain, f"'{op.name}' takes and gives memrefs with the default layout")
    require(element_of(source) == element_of(result), f"'{op.name}' cannot change the element type")


@irdl_op_definition
class TransposeOp(IRDLOperation):
    name = "memref.transpose"
    source = operand_def(MemRefType)
    permutation = prop_def(AffineMapAttr)
    result = result_def(MemRefType)
    traits = traits_def(Pure())

    @property
    def axes(self) -> list[int]:
        """For each axis of the result, the source's."""
        return [axis.position if isinstance(axis, AffineDimExpr) else -1 for axis in self.permutation.data.results]

    def verify_(self) -> None:
        source, result = self.source.type, self.result.type
        assert isinstance(source, MemRefType)
        shape, strides = source.get_shape(), source.get_strides()
        require(sorted(self.axes) == list(range(len(shape))), f"the map does not permute the axes of {source}")
        require(
            strides is not None
            and (result.element_type, result.get_offset()) == (source.element_type, source.get_offset())
            and list(result.get_shape()) == [shape[axis] for axis in self.axes]
            and list(result.get_strides() or ()) == [strides[axis] for axis in self.axes],
            f"{result} is not that transpose of {source}",
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        properties = {"permutation": AffineMapAttr(parser.parse_affine_map())}
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operand = parser.resolve_operand(source, parser.parse_type())
        parser.parse_keyword("to")
        op = cls.create(operands=[operand], result_types=[parser.parse_type()], properties=properties)
        return with_attributes(op, attributes)

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands, " ", f" {self.permutation.data}")
        print_attributes(printer, self, "permutation")
        printer.print_string(" : ")
        printer.print_list((self.source.type, self.result.type), printer.print_attribute, " to ")


@irdl_op_definition
class ReshapeOp(IRDLOperation):
    name = "memref.reshape"
    source = operand_def(MemRefType)
    shape = operand_def(MemRefType)
    result = result_def(MemRefType)
    traits = traits_def(MemoryReadEffect())
    assembly_format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        _require_plain_pair(self)
        rank = len(shape_of(self.result.type))
        require(shape_of(self.shape.type) == (rank,), f"the shape must list {rank} sizes")


@irdl_op_definition
class ReallocOp(IRDLOperation):
    name = "memref.realloc"
    source = operand_def(MemRefType)
    size = opt_operand_def(IndexType)
    alignment = opt_prop_def(IntegerAttr)
    result = result_def(MemRefType)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$source (`(` $size^ `)`)? attr-dict `:` type($source) `to` type($result)"

    def verify_(self) -> None:
        _require_plain_pair(self)
        require(len(shape_of(self.source.type)) == len(shape_of(self.result.type)) == 1, "only a vector can be resized")
        require_dynamic_sizes(self.result.type, self.operands[1:])
