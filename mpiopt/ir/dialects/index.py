"""The `index` dialect. Each op means what an `arith` op means on a 64-bit `index`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import BoolAttr, IndexType, IntegerAttr, IntegerType, i1
from xdsl.interfaces import HasFolderInterface
from xdsl.ir import Attribute, Data, Dialect, Operation, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import ConstantLike, NoMemoryEffect, Pure

from mpiopt.ir.dialects import arith
from mpiopt.ir.dialects._common import Value, ops_named, parse_indices, print_values, require, with_attributes


class IndexOperation(IRDLOperation):
    def as_arith(self, operands: Sequence[SSAValue]) -> Operation:
        """The same computation on `operands`, as a new `arith` op."""
        raise NotImplementedError


@irdl_op_definition
class BinaryOperation(IndexOperation):
    name = "index arithmetic"
    TWIN: ClassVar[type[arith.BinaryOperation]]
    lhs = operand_def(IndexType)
    rhs = operand_def(IndexType)
    result = result_def(IndexType)
    traits = traits_def(NoMemoryEffect())
    assembly_format = "$lhs `,` $rhs attr-dict"

    def __init__(self, lhs: Value, rhs: Value) -> None:
        super().__init__(operands=[lhs, rhs], result_types=[IndexType()])

    def as_arith(self, operands: Sequence[SSAValue]) -> Operation:
        return self.TWIN(operands[0], operands[1])


class AddOp(BinaryOperation):
    name = "index.add"
    TWIN = arith.AddiOp


class SubOp(BinaryOperation):
    name = "index.sub"
    TWIN = arith.SubiOp


class MulOp(BinaryOperation):
    name = "index.mul"
    TWIN = arith.MuliOp


class DivSOp(BinaryOperation):
    name = "index.divs"
    TWIN = arith.DivSIOp


class DivUOp(BinaryOperation):
    name = "index.divu"
    TWIN = arith.DivUIOp


class CeilDivSOp(BinaryOperation):
    name = "index.ceildivs"
    TWIN = arith.CeilDivSIOp


class CeilDivUOp(BinaryOperation):
    name = "index.ceildivu"
    TWIN = arith.CeilDivUIOp


class FloorDivSOp(BinaryOperation):
    name = "index.floordivs"
    TWIN = arith.FloorDivSIOp


class RemSOp(BinaryOperation):
    name = "index.rems"
    TWIN = arith.RemSIOp


class RemUOp(BinaryOperation):
    name = "index.remu"
    TWIN = arith.RemUIOp


class MaxSOp(BinaryOperation):
    name = "index.maxs"
    TWIN = arith.MaxSIOp


class MaxUOp(BinaryOperation):
    name = "index.maxu"
    TWIN = arith.MaxUIOp


class MinSOp(BinaryOperation):
    name = "index.mins"
    TWIN = arith.MinSIOp


class MinUOp(BinaryOperation):
    name = "index.minu"
    TWIN = arith.MinUIOp


class ShlOp(BinaryOperation):
    name = "index.shl"
    TWIN = arith.ShLIOp


class ShrSOp(BinaryOperation):
    name = "index.shrs"
    TWIN = arith.ShRSIOp


class ShrUOp(BinaryOperation):
    name = "index.shru"
    TWIN = arith.ShRUIOp


class AndOp(BinaryOperation):
    name = "index.and"
    TWIN = arith.AndIOp


class OrOp(BinaryOperation):
    name = "index.or"
    TWIN = arith.OrIOp


class XOrOp(BinaryOperation):
    name = "index.xor"
    TWIN = arith.XOrIOp


@irdl_op_definition
class CastSOp(IndexOperation):
    name = "index.casts"
    TWIN: ClassVar[type[arith.CastOperation]] = arith.IndexCastOp
    input = operand_def(base(IntegerType) | base(IndexType))
    output = result_def(base(IntegerType) | base(IndexType))
    traits = traits_def(Pure())
    assembly_format = "$input attr-dict `:` type($input) `to` type($output)"

    def verify_(self) -> None:
        require((self.input.type == IndexType()) != (self.output.type == IndexType()), "exactly one side must be index")

    def as_arith(self, operands: Sequence[SSAValue]) -> Operation:
        return self.TWIN(operands[0], self.output.type)


class CastUOp(CastSOp):
    name = "index.castu"
    TWIN = arith.IndexCastUIOp


@irdl_attr_definition
class PredicateAttr(Data[str], SpacedOpaqueSyntaxAttribute):
    name = "index.cmp_predicate"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        return parser.parse_keyword_in(arith.CMPI_COMPARISON_OPERATIONS)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


@irdl_op_definition
class CmpOp(IndexOperation):
    name = "index.cmp"
    pred = prop_def(PredicateAttr)
    lhs = operand_def(IndexType)
    rhs = operand_def(IndexType)
    result = result_def(i1)
    traits = traits_def(Pure())

    def as_arith(self, operands: Sequence[SSAValue]) -> Operation:
        return arith.CmpiOp(operands[0], operands[1], self.pred.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        predicate = PredicateAttr(PredicateAttr.parse_parameter(parser))
        op = cls.create(operands=parse_indices(parser), result_types=[i1], properties={"pred": predicate})
        return with_attributes(op, parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands, f" {self.pred.data}(")
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class SizeOfOp(IndexOperation):
    name = "index.sizeof"
    result = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"

    def as_arith(self, operands: Sequence[SSAValue]) -> Operation:
        return arith.ConstantOp(IntegerAttr(64, IndexType()))


class _Constant(IndexOperation, HasFolderInterface):
    traits = traits_def(Pure(), ConstantLike())
    assembly_format = "attr-dict $value"

    def fold(self) -> Sequence[Attribute]:
        return (self.properties["value"],)

    def as_arith(self, operands: Sequence[SSAValue]) -> Operation:
        return arith.ConstantOp.create(properties=self.properties, result_types=self.result_types)


@irdl_op_definition
class ConstantOp(_Constant):
    name = "index.constant"
    value = prop_def(IntegerAttr[IndexType])
    result = result_def(IndexType)


@irdl_op_definition
class BoolConstantOp(_Constant):
    name = "index.bool.constant"
    value = prop_def(BoolAttr)
    result = result_def(i1)


DIALECT = Dialect("index", ops_named("index", globals()), [PredicateAttr])
