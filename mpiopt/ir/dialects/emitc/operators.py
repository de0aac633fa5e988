"""C's operators. Each class knows its `SYMBOL`."""

from __future__ import annotations

from typing import ClassVar, Self

from xdsl.dialects.builtin import IntegerAttr, IntegerType, i1, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from mpiopt.ir.dialects.emitc import base, types
from mpiopt.ir.dialects.emitc.base import CExpression, Effects, ExpressionEffects, Value, print_spaced
from mpiopt.ir.dialects.emitc.types import ArrayType, OpaqueType, PointerType, PtrDiffType

PREDICATES = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "three_way": "<=>"}


class Operator(CExpression):
    SYMBOL: ClassVar[str]
    result = result_def()
    traits = traits_def(ExpressionEffects())

    def effects(self) -> Effects:
        may_be_overloaded = not all(types.is_fundamental(operand.type) for operand in self.operands)
        return None if may_be_overloaded else base.NO_EFFECTS

    def verify_(self) -> None:
        self.require_types((*self.operands, self.result))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.parse_signature(parser, base.parse_operands(parser))

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.operands)
        self.print_signature(printer)


class LogicalOperator(Operator):
    def verify_(self) -> None:
        self.require_types(self.operands)
        self.require(self.result.type == i1, f"gives an i1, not {self.result.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = base.parse_operands(parser)
        attributes = parser.parse_optional_attr_dict()
        return cls.assemble(attributes, base.parse_types_of(parser, operands), [i1])

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.operands)
        self.print_attributes(printer)
        base.print_types(printer, self.operands)


class UnaryOp(Operator):
    operand = operand_def()

    def __init__(self, operand: Value, result_type: Attribute | None = None) -> None:
        default = i1 if isinstance(self, LogicalOperator) else SSAValue.get(operand).type
        super().__init__(operands=[operand], result_types=[result_type or default])


class BinaryOp(Operator):
    lhs = operand_def()
    rhs = operand_def()

    def __init__(self, lhs: Value, rhs: Value, result_type: Attribute | None = None) -> None:
        default = i1 if isinstance(self, LogicalOperator) else SSAValue.get(lhs).type
        super().__init__(operands=[lhs, rhs], result_types=[result_type or default])


def _is_offset(type: Attribute) -> bool:
    return isinstance(type, IntegerType | OpaqueType) or types.is_pointer_wide(type)


@irdl_op_definition
class AddOp(BinaryOp):
    name = "emitc.add"
    SYMBOL: ClassVar[str] = "+"

    def verify_(self) -> None:
        super().verify_()
        for pointer, offset in ((self.lhs, self.rhs), (self.rhs, self.lhs)):
            if isinstance(pointer.type, PointerType):
                self.require_types([offset], _is_offset, "an integer to add to a pointer")


@irdl_op_definition
class SubOp(BinaryOp):
    name = "emitc.sub"
    SYMBOL: ClassVar[str] = "-"

    def verify_(self) -> None:
        super().verify_()
        if isinstance(self.rhs.type, PointerType):
            self.require(isinstance(self.lhs.type, PointerType), "can subtract a pointer only from a pointer")
            is_distance = isinstance(self.result.type, IntegerType | PtrDiffType | OpaqueType)
            self.require(is_distance, f"of two pointers gives an integer, not {self.result.type}")
        elif isinstance(self.lhs.type, PointerType):
            self.require_types([self.rhs], _is_offset, "an integer or a pointer to subtract from a pointer")


class MultiplicativeOp(BinaryOp):
    def verify_(self) -> None:
        self.require_types((*self.operands, self.result), types.is_arithmetic, "a float, an integer or an opaque type")


@irdl_op_definition
class RemOp(BinaryOp):
    name = "emitc.rem"
    SYMBOL: ClassVar[str] = "%"

    def verify_(self) -> None:
        self.require_types((*self.operands, self.result), types.is_integer_like, "an integer or an opaque type")


@irdl_op_definition
class MulOp(MultiplicativeOp):
    name = "emitc.mul"
    SYMBOL: ClassVar[str] = "*"


@irdl_op_definition
class DivOp(MultiplicativeOp):
    name = "emitc.div"
    SYMBOL: ClassVar[str] = "/"


@irdl_op_definition
class BitwiseAndOp(BinaryOp):
    name = "emitc.bitwise_and"
    SYMBOL: ClassVar[str] = "&"


@irdl_op_definition
class BitwiseOrOp(BinaryOp):
    name = "emitc.bitwise_or"
    SYMBOL: ClassVar[str] = "|"


@irdl_op_definition
class BitwiseXorOp(BinaryOp):
    name = "emitc.bitwise_xor"
    SYMBOL: ClassVar[str] = "^"


@irdl_op_definition
class BitwiseLeftShiftOp(BinaryOp):
    name = "emitc.bitwise_left_shift"
    SYMBOL: ClassVar[str] = "<<"


@irdl_op_definition
class BitwiseRightShiftOp(BinaryOp):
    name = "emitc.bitwise_right_shift"
    SYMBOL: ClassVar[str] = ">>"


@irdl_op_definition
class BitwiseNotOp(UnaryOp):
    name = "emitc.bitwise_not"
    SYMBOL: ClassVar[str] = "~"


@irdl_op_definition
class UnaryMinusOp(UnaryOp):
    name = "emitc.unary_minus"
    SYMBOL: ClassVar[str] = "-"


@irdl_op_definition
class UnaryPlusOp(UnaryOp):
    name = "emitc.unary_plus"
    SYMBOL: ClassVar[str] = "+"


@irdl_op_definition
class LogicalAndOp(BinaryOp, LogicalOperator):
    name = "emitc.logical_and"
    SYMBOL: ClassVar[str] = "&&"


@irdl_op_definition
class LogicalOrOp(BinaryOp, LogicalOperator):
    name = "emitc.logical_or"
    SYMBOL: ClassVar[str] = "||"


@irdl_op_definition
class LogicalNotOp(UnaryOp, LogicalOperator):
    name = "emitc.logical_not"
    SYMBOL: ClassVar[str] = "!"


@irdl_op_definition
class CmpOp(Operator):
    name = "emitc.cmp"
    lhs = operand_def()
    rhs = operand_def()
    predicate = prop_def(IntegerAttr)

    def __init__(self, predicate: str, lhs: Value, rhs: Value, result_type: Attribute = i1) -> None:
        """`predicate` is a key of `PREDICATES`."""
        properties = {"predicate": _predicate_attr(predicate)}
        super().__init__(operands=[lhs, rhs], result_types=[result_type], properties=properties)

    @property
    def predicate_name(self) -> str:
        return list(PREDICATES)[self.predicate.value.data]

    def verify_(self) -> None:
        super().verify_()
        self.require(0 <= self.predicate.value.data < len(PREDICATES), "has an unknown predicate")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        predicate = parser.parse_optional_identifier_or_str_literal() or ""
        if predicate not in PREDICATES:
            parser.raise_error(f"expected one of the predicates {', '.join(PREDICATES)}", position)
        parser.parse_punctuation(",")
        return cls.parse_signature(parser, base.parse_operands(parser), predicate=_predicate_attr(predicate))

    def print(self, printer: Printer) -> None:
        print_spaced(printer, f"{self.predicate_name},", self.operands)
        self.print_signature(printer, "predicate")


def _predicate_attr(name: str) -> Attribute:
    return IntegerAttr(list(PREDICATES).index(name), i64)


@irdl_op_definition
class ConditionalOp(CExpression):
    name = "emitc.conditional"
    condition = operand_def(i1)
    true_value = operand_def()
    false_value = operand_def()
    result = result_def()
    traits = traits_def(ExpressionEffects())

    def __init__(self, condition: Value, true_value: Value, false_value: Value) -> None:
        super().__init__(operands=[condition, true_value, false_value], result_types=[SSAValue.get(true_value).type])

    def verify_(self) -> None:
        self.require_types([self.result])
        self.require(self.true_value.type == self.false_value.type == self.result.type, "needs arms of its own type")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = base.parse_operands(parser)
        attributes = parser.parse_optional_attr_dict()
        position = parser.pos
        type = base.parse_colon_type(parser)
        return cls.assemble(attributes, parser.resolve_operands(operands, [i1, type, type], position), [type])

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.operands)
        self.print_attributes(printer)
        base.print_types(printer, self.results)


@irdl_op_definition
class CastOp(CExpression):
    name = "emitc.cast"
    source = operand_def()
    result = result_def()
    traits = traits_def(ExpressionEffects())

    def __init__(self, source: Value, result_type: Attribute) -> None:
        super().__init__(operands=[source], result_types=[result_type])

    def verify_(self) -> None:
        source, target = self.source.type, self.result.type
        if isinstance(source, ArrayType):
            is_vector = len(source.shape) == 1 and source.shape[0] > 0
            fits = (
                is_vector and isinstance(target, PointerType) and types.is_read_as(target.pointee, source.element_type)
            )
        else:
            fits = all(types.is_arithmetic(type) or isinstance(type, PointerType) for type in (source, target))
        self.require(fits, f"cannot convert {source} to {target}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        attributes = parser.parse_optional_attr_dict()
        operands = base.parse_types_of(parser, [source])
        parser.parse_keyword("to")
        return cls.assemble(attributes, operands, [parser.parse_type()])

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.source)
        self.print_attributes(printer)
        print_spaced(printer, ":", self.source.type, "to", self.result.type)
