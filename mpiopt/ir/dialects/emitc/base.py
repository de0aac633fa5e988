"""What EmitC's ops share: pieces of syntax, checks and effects."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from collections.abc import Set as AbstractSet
from typing import Self

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir.dialects.emitc.types import LValueType, is_supported

Value = SSAValue | Operation
"""A value, or an op that stands for its one result."""

Effects = AbstractSet[EffectInstance] | None
"""None means unknown: the op may do anything."""

NO_EFFECTS: Effects = frozenset()
READS: Effects = frozenset({EffectInstance(MemoryEffectKind.READ)})


class EmitCOp(IRDLOperation):
    """In custom syntax, properties that have no place of their own go into the attribute dictionary."""

    @classmethod
    def assemble(
        cls,
        attributes: dict[str, Attribute],
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        regions: Sequence[Region] = (),
        /,
        **properties: Attribute | None,
    ) -> Self:
        inherent = cls.get_irdl_definition().properties
        return cls.create(
            operands=operands,
            result_types=result_types,
            regions=regions,
            attributes={name: value for name, value in attributes.items() if name not in inherent},
            properties={name: value for name, value in attributes.items() if name in inherent}
            | {name: value for name, value in properties.items() if value is not None},
        )

    def print_attributes(self, printer: Printer, *elided: str, keyword: bool = False) -> None:
        attributes = self.properties | self.attributes
        printer.print_op_attributes(attributes, reserved_attr_names=elided, print_keyword=keyword)

    def print_signature(self, printer: Printer, *elided: str) -> None:
        """`attr-dict : (operand types) -> result types`"""
        self.print_attributes(printer, *elided)
        printer.print_string(" : ")
        printer.print_operation_type(self)

    @classmethod
    def parse_signature(cls, parser: Parser, operands: Sequence[UnresolvedOperand], **properties: Attribute) -> Self:
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        position = parser.pos
        signature = parser.parse_function_type()
        values = parser.resolve_operands(operands, signature.inputs.data, position)
        return cls.assemble(attributes, values, signature.outputs.data, **properties)

    def require(self, holds: object, complaint: str) -> None:
        if not holds:
            raise VerifyException(f"'{self.name}' {complaint}")

    def require_types(
        self,
        values: Iterable[SSAValue],
        accepts: Callable[[Attribute], bool] = is_supported,
        expected: str = "a type that C can spell",
    ) -> None:
        for value in values:
            if not accepts(value.type):
                raise VerifyException(f"'{self.name}' needs {expected}, not {value.type}")


class CExpression(EmitCOp):
    """An op that prints as a C expression, and so may be part of an `emitc.expression`."""

    def effects(self) -> Effects:
        return NO_EFFECTS


class ExpressionEffects(MemoryEffect):
    """Asks the op, as its effects depend on its types or attributes."""

    @classmethod
    def get_effects(cls, op: Operation) -> Effects:
        assert isinstance(op, CExpression)
        return op.effects()


def unit_if(flag: object) -> UnitAttr | None:
    return UnitAttr() if flag else None


def is_supported_or_lvalue(type: Attribute) -> bool:
    return isinstance(type, LValueType) or is_supported(type)


def print_spaced(printer: Printer, *items: str | Attribute | Sequence[SSAValue] | SSAValue) -> None:
    """Print each item after a space; a sequence of values is separated by commas."""
    for item in items:
        if isinstance(item, Sequence) and not item:
            continue
        printer.print_string(" ")
        match item:
            case str():
                printer.print_string(item)
            case Attribute():
                printer.print_attribute(item)
            case SSAValue():
                printer.print_operand(item)
            case _:
                printer.print_list(item, printer.print_operand)


def print_types(printer: Printer, values: Sequence[SSAValue]) -> None:
    printer.print_string(" : ")
    printer.print_list((value.type for value in values), printer.print_attribute)


def parse_operands(parser: Parser) -> list[UnresolvedOperand]:
    operands = parser.parse_optional_undelimited_comma_separated_list(
        parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
    )
    return operands or []


def parse_types_of(parser: Parser, operands: Sequence[UnresolvedOperand]) -> Sequence[SSAValue]:
    """`: type, type, ...`, which resolves the operands."""
    parser.parse_punctuation(":")
    position = parser.pos
    types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return parser.resolve_operands(operands, types, position)


def parse_colon_type(parser: Parser) -> Attribute:
    parser.parse_punctuation(":")
    return parser.parse_type()


def parse_colon_lvalue(parser: Parser) -> LValueType:
    """`: !emitc.lvalue<T>`, or `: <T>` for short."""
    parser.parse_punctuation(":")
    if parser.parse_optional_punctuation("<"):
        held = parser.parse_type()
        parser.parse_punctuation(">")
        return LValueType(held)
    position = parser.pos
    type = parser.parse_type()
    if not isinstance(type, LValueType):
        parser.raise_error(f"expected an !emitc.lvalue, not {type}", position)
    return type


def parse_string(parser: Parser) -> StringAttr:
    return StringAttr(parser.parse_str_literal())


def parse_symbol(parser: Parser) -> SymbolRefAttr:
    return SymbolRefAttr(parser.parse_symbol_name())


def parse_keyword_attributes(parser: Parser) -> dict[str, Attribute]:
    attributes = parser.parse_optional_attr_dict_with_keyword()
    return dict(attributes.data) if attributes else {}
