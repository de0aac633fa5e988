"""Comparisons and selection."""

from __future__ import annotations

from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    IntegerAttr,
    i1,
)
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from mpiopt.ir.dialects._common import (
    Value,
    print_values,
    require,
    with_attributes,
    with_element,
)
from mpiopt.ir.dialects.arith.base import (
    STRICT,
    FastMathFlagsAttr,
    parse_fastmath,
    print_flags_and_type,
    require_kind,
)

CMPI_COMPARISON_OPERATIONS = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
CMPF_COMPARISON_OPERATIONS = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)


class ComparisonOperation(IRDLOperation):
    T: ClassVar = VarConstraint("T", AnyAttr())
    KIND: ClassVar[str]
    PREDICATES: ClassVar[tuple[str, ...]]
    predicate = prop_def(IntegerAttr)
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def()
    traits = traits_def(Pure())

    def __init__(self, operand1: Value, operand2: Value, arg: int | str) -> None:
        super().__init__(
            operands=[operand1, operand2],
            result_types=[with_element(SSAValue.get(operand1).type, i1)],
            properties={"predicate": IntegerAttr(self.PREDICATES.index(arg) if isinstance(arg, str) else arg, 64)},
        )

    @property
    def mnemonic(self) -> str:
        return self.PREDICATES[self.predicate.value.data]

    def verify_(self) -> None:
        require_kind(self.lhs.type, self.KIND)
        require(0 <= self.predicate.value.data < len(self.PREDICATES), "there is no such predicate")
        require(self.result.type == with_element(self.lhs.type, i1), "the result must be i1, shaped as the operands")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        if (predicate := parser.parse_identifier_or_str_literal()) not in cls.PREDICATES:
            parser.raise_error(f"unknown predicate '{predicate}': expected one of {', '.join(cls.PREDICATES)}", start)
        parser.parse_punctuation(",")
        lhs = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        rhs = parser.parse_unresolved_operand()
        attributes = (parse_fastmath(parser) if cls.KIND == "floats" else {}) | parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_type()
        op = cls(parser.resolve_operand(lhs, type), parser.resolve_operand(rhs, type), predicate)
        return with_attributes(op, attributes)

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands, f" {self.mnemonic}, ", "")
        print_flags_and_type(printer, self, STRICT)


@irdl_op_definition
class CmpiOp(ComparisonOperation):
    name = "arith.cmpi"
    KIND: ClassVar[str] = "signless integers or indices"
    PREDICATES: ClassVar[tuple[str, ...]] = CMPI_COMPARISON_OPERATIONS


@irdl_op_definition
class CmpfOp(ComparisonOperation):
    name = "arith.cmpf"
    KIND: ClassVar[str] = "floats"
    PREDICATES: ClassVar[tuple[str, ...]] = CMPF_COMPARISON_OPERATIONS
    fastmath = prop_def(FastMathFlagsAttr, default_value=STRICT)


@irdl_op_definition
class SelectOp(IRDLOperation):
    name = "arith.select"
    T: ClassVar = VarConstraint("T", AnyAttr())
    cond = operand_def()
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(T)
    traits = traits_def(Pure())

    def __init__(self, operand1: Value, operand2: Value, operand3: Value) -> None:
        super().__init__(operands=[operand1, operand2, operand3], result_types=[SSAValue.get(operand2).type])

    def verify_(self) -> None:
        allowed = (i1, with_element(self.result.type, i1))
        require(self.cond.type in allowed, "the condition must be i1, alone or shaped as the result")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        first = parser.parse_type()
        condition, type = (first, parser.parse_type()) if parser.parse_optional_punctuation(",") else (i1, first)
        return with_attributes(cls(*parser.resolve_operands(operands, (condition, type, type), start)), attributes)

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands, " ", "")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_list((self.cond.type, self.result.type)[self.cond.type == i1 :], printer.print_attribute)
