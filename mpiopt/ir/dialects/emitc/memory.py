"""Constants, variables, and the ops that name, read and write places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import builtin
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, IntegerType, StringAttr
from xdsl.ir import Attribute, BlockArgument, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryAllocEffect, MemoryWriteEffect

from mpiopt.ir.dense import print_dense
from mpiopt.ir.dialects.emitc import base, types
from mpiopt.ir.dialects.emitc.base import CExpression, Effects, EmitCOp, ExpressionEffects, Value, print_spaced
from mpiopt.ir.dialects.emitc.types import ArrayType, LValueType, OpaqueAttr, OpaqueType, PointerType
from mpiopt.ir.floats import float_attr_from_bits

Initializer = Attribute | str | int | float
"""An attribute, C text, or a number of the op's own type."""


def initializer_attr(value: Initializer, type: Attribute) -> Attribute:
    match value:
        case Attribute():
            return value
        case str():
            return OpaqueAttr(value)
        case _ if isinstance(type, builtin.AnyFloat):
            return FloatAttr(float(value), type)
        case int() if isinstance(type, IntegerType):
            return IntegerAttr(int(value), type, truncate_bits=True)
        case int() if types.is_pointer_wide(type):
            return IntegerAttr(int(value), IndexType())
    return OpaqueAttr(repr(value))


def _literal_type(type: Attribute) -> Attribute:
    """Numbers of EmitC's size types are written as `index`."""
    return IndexType() if types.is_pointer_wide(type) else type


def parse_initializer(parser: Parser, type: Attribute) -> Attribute:
    """A value whose own type is left out, as `type` implies it."""
    position = parser.pos
    if isinstance(type, ArrayType) and parser.parse_optional_keyword("dense"):
        element = _literal_type(type.element_type)
        if not isinstance(element, builtin.AnyFloat | IntegerType | IndexType):
            parser.raise_error(f"an array of {element} needs #emitc.opaque as its value", position)
        return parser.parse_dense_int_or_fp_elements_attr(builtin.TensorType(element, type.shape))
    number = parser.parse_optional_number(allow_boolean=True)
    if number is None:
        return parser.parse_attribute()
    if isinstance(type, builtin.AnyFloat):
        if isinstance(number, int) and parser.lexer.input.content.startswith("0x", position):
            if number >> type.bitwidth:
                parser.raise_error(f"this bit pattern is too wide for {type}", position)
            return float_attr_from_bits(number, type)
        return FloatAttr(float(number), type)
    if not isinstance(number, int) or not (isinstance(type, IntegerType) or types.is_pointer_wide(type)):
        parser.raise_error(f"this is not a value of {type}", position)
    return IntegerAttr(int(number), type if isinstance(type, IntegerType) else IndexType())


def print_initializer(printer: Printer, value: Attribute) -> None:
    match value:
        case builtin.DenseIntOrFPElementsAttr():
            print_dense(printer, value)
        case IntegerAttr() | FloatAttr():
            value.print_without_type(printer)
        case _:
            printer.print_attribute(value)


def type_of_attr(attribute: Attribute) -> Attribute | None:
    """The type of a number or of dense elements."""
    return attribute.type if isinstance(attribute, IntegerAttr | FloatAttr | builtin.DenseIntOrFPElementsAttr) else None


def verify_initializer(op: EmitCOp, value: Attribute, type: Attribute) -> None:
    if isinstance(value, OpaqueAttr):
        return
    op.require(not isinstance(value, StringAttr), "takes C text as #emitc.opaque, not as a string")
    given = type_of_attr(value)
    op.require(given is not None, "needs a number, dense elements or #emitc.opaque as its value")
    if isinstance(type, ArrayType) and given != type:
        type = builtin.TensorType(_literal_type(type.element_type), type.shape)
    op.require(given == _literal_type(type), f"has a value of type {given} where {type} is needed")


@irdl_op_definition
class ConstantOp(CExpression):
    name = "emitc.constant"
    value = prop_def()
    result = result_def()
    traits = traits_def(ExpressionEffects())

    def __init__(self, value: Initializer, type: Attribute | None = None) -> None:
        """`ConstantOp(1, i32)`, `ConstantOp("NULL", pointer_type)` or `ConstantOp(typed_attribute)`."""
        type = type or (type_of_attr(value) if isinstance(value, Attribute) else None)
        assert type is not None, "an untyped value needs a type"
        super().__init__(result_types=[type], properties={"value": initializer_attr(value, type)})

    def effects(self) -> Effects:
        may_run_constructor = not types.is_fundamental(self.result.type)
        return None if may_run_constructor else base.NO_EFFECTS

    def verify_(self) -> None:
        self.require_types(self.results)
        verify_initializer(self, self.value, self.result.type)
        self.require(self.value != OpaqueAttr(""), "needs a value")


@irdl_op_definition
class LiteralOp(CExpression):
    """C text that is repeated at each use."""

    name = "emitc.literal"
    value = prop_def(StringAttr)
    result = result_def()
    traits = traits_def(ExpressionEffects())

    def __init__(self, text: str, type: Attribute) -> None:
        super().__init__(result_types=[type], properties={"value": StringAttr(text)})

    def verify_(self) -> None:
        self.require_types(self.results)
        self.require(self.value.data, "needs some text")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        text = base.parse_string(parser)
        return cls.assemble(parser.parse_optional_attr_dict(), (), [base.parse_colon_type(parser)], value=text)

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.value)
        self.print_attributes(printer, "value")
        base.print_types(printer, self.results)


def is_place(type: Attribute) -> bool:
    return isinstance(type, LValueType | ArrayType)


@irdl_op_definition
class VariableOp(EmitCOp):
    name = "emitc.variable"
    value = prop_def()
    result = result_def()
    traits = traits_def(MemoryAllocEffect())

    def __init__(self, type: Attribute, value: Initializer = "") -> None:
        """A variable that holds `type`, uninitialised by default. The result is an lvalue, or the array."""
        properties = {"value": initializer_attr(value, types.held_type(type))}
        super().__init__(result_types=[types.place_type(type)], properties=properties)

    @property
    def is_initialized(self) -> bool:
        return not isinstance(self.value, OpaqueAttr) or bool(self.value.value.data)

    def verify_(self) -> None:
        self.require_types(self.results, is_place, "an lvalue or an array as its result")
        verify_initializer(self, self.value, types.held_type(self.result.type))


@irdl_op_definition
class LoadOp(CExpression):
    name = "emitc.load"
    operand = operand_def(LValueType)
    result = result_def()
    traits = traits_def(ExpressionEffects())

    def __init__(self, place: Value) -> None:
        super().__init__(operands=[place], result_types=[types.held_type(SSAValue.get(place).type)])

    def effects(self) -> Effects:
        return base.READS

    def verify_(self) -> None:
        self.require(self.result.type == types.held_type(self.operand.type), "must give the type that its place holds")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        place = parser.parse_unresolved_operand()
        attributes = parser.parse_optional_attr_dict()
        type = base.parse_colon_lvalue(parser)
        return cls.assemble(attributes, [parser.resolve_operand(place, type)], [type.value_type])

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.operand)
        self.print_attributes(printer)
        printer.print_string(" : ")
        _print_short_lvalue(printer, self.operand)


def _print_short_lvalue(printer: Printer, place: SSAValue) -> None:
    with printer.in_angle_brackets():
        printer.print_attribute(types.held_type(place.type))


@irdl_op_definition
class AssignOp(EmitCOp):
    name = "emitc.assign"
    var = operand_def(LValueType)
    value = operand_def()
    traits = traits_def(MemoryWriteEffect())

    def __init__(self, var: Value, value: Value) -> None:
        """`var = value;`"""
        super().__init__(operands=[var, value])

    def verify_(self) -> None:
        self.require(not isinstance(self.var, BlockArgument), "cannot assign to a block argument")
        held = types.held_type(self.var.type)
        self.require(self.value.type == held, f"cannot store {self.value.type} in a place that holds {held}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        (value,) = base.parse_types_of(parser, [parser.parse_unresolved_operand()])
        parser.parse_keyword("to")
        var = parser.resolve_operand(parser.parse_unresolved_operand(), base.parse_colon_lvalue(parser))
        return cls.assemble(parser.parse_optional_attr_dict(), [var, value])

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.value, ":", self.value.type, "to", self.var, ": ")
        _print_short_lvalue(printer, self.var)
        self.print_attributes(printer)


@irdl_op_definition
class SubscriptOp(CExpression):
    name = "emitc.subscript"
    value = operand_def()
    indices = var_operand_def()
    result = result_def(LValueType)
    traits = traits_def(ExpressionEffects())

    def __init__(self, value: Value, indices: Sequence[Value]) -> None:
        """A `const T *` gives an lvalue of `T`."""
        container = SSAValue.get(value).type
        element_type = container.element_type if isinstance(container, ArrayType) else _read_type(container)
        super().__init__(operands=[value, indices], result_types=[LValueType(element_type)])

    def effects(self) -> Effects:
        return None if isinstance(self.value.type, OpaqueType) else base.NO_EFFECTS

    def verify_(self) -> None:
        container, given = self.value.type, types.held_type(self.result.type)
        self.require_types(self.indices)
        if isinstance(container, ArrayType):
            rank, element = len(container.shape), container.element_type
        elif isinstance(container, PointerType):
            rank, element = 1, container.pointee
        else:
            self.require(isinstance(container, OpaqueType), f"cannot index into {container}")
            return
        self.require(len(self.indices) == rank, f"has {len(self.indices)} indices, but {container} takes {rank}")
        self.require_types(self.indices, types.is_integer_like, "an integer as an index")
        self.require(types.is_read_as(element, given), f"gives an lvalue of {element} here, not of {given}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        value = parser.parse_unresolved_operand()
        indices = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_unresolved_operand)
        return cls.parse_signature(parser, [value, *indices])

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.value)
        with printer.in_square_brackets():
            printer.print_list(self.indices, printer.print_operand)
        self.print_signature(printer)


def _read_type(pointer: Attribute) -> Attribute:
    assert isinstance(pointer, PointerType), f"{pointer} does not say what it holds"
    return types.without_const(pointer.pointee)


class MemberAccess(CExpression):
    member = prop_def(StringAttr)
    operand = operand_def(LValueType)
    result = result_def()
    traits = traits_def(ExpressionEffects())

    def __init__(self, place: Value, member: str, member_type: Attribute) -> None:
        properties = {"member": StringAttr(member)}
        super().__init__(operands=[place], result_types=[types.place_type(member_type)], properties=properties)

    def verify_(self) -> None:
        self.require_types(self.results, is_place, "an lvalue or an array as its result")
        kinds = (OpaqueType, PointerType) if isinstance(self, MemberOfPtrOp) else OpaqueType
        held = types.held_type(self.operand.type)
        self.require(isinstance(held, kinds), f"cannot take a member of {held}")


@irdl_op_definition
class MemberOp(MemberAccess):
    """`place.member`"""

    name = "emitc.member"


@irdl_op_definition
class MemberOfPtrOp(MemberAccess):
    """`place->member`, where `place` is an lvalue that holds the pointer."""

    name = "emitc.member_of_ptr"

    def effects(self) -> Effects:
        return base.READS


class Indirection(CExpression):
    """The step from a place to a pointer, or back."""

    operand = operand_def()
    result = result_def()
    traits = traits_def(ExpressionEffects())

    def require_same_target(self, pointer: Attribute, place: Attribute) -> None:
        agree = (
            isinstance(pointer, PointerType)
            and isinstance(place, LValueType)
            and types.is_read_as(pointer.pointee, place.value_type)
        )
        self.require(agree, f"needs a pointer and an lvalue of one type, not {pointer} and {place}")

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.operand, ":", self.operand.type)
        self.print_attributes(printer)


@irdl_op_definition
class AddressOfOp(Indirection):
    name = "emitc.address_of"

    def __init__(self, place: Value) -> None:
        super().__init__(operands=[place], result_types=[PointerType(types.held_type(SSAValue.get(place).type))])

    def verify_(self) -> None:
        self.require_same_target(self.result.type, self.operand.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        place = parser.resolve_operand(parser.parse_unresolved_operand(), base.parse_colon_lvalue(parser))
        return cls.assemble(parser.parse_optional_attr_dict(), [place], [PointerType(types.held_type(place.type))])


@irdl_op_definition
class DereferenceOp(Indirection):
    name = "emitc.dereference"

    def __init__(self, pointer: Value) -> None:
        super().__init__(operands=[pointer], result_types=[LValueType(_read_type(SSAValue.get(pointer).type))])

    def verify_(self) -> None:
        self.require_same_target(self.operand.type, self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        (pointer,) = base.parse_types_of(parser, [parser.parse_unresolved_operand()])
        if not isinstance(pointer.type, PointerType):
            parser.raise_error(f"expected an !emitc.ptr, not {pointer.type}", position)
        attributes = parser.parse_optional_attr_dict()
        held = parser.parse_type() if parser.parse_optional_punctuation("->") else LValueType(pointer.type.pointee)
        return cls.assemble(attributes, [pointer], [held])

    def print(self, printer: Printer) -> None:
        super().print(printer)
        if PointerType(types.held_type(self.result.type)) != self.operand.type:
            print_spaced(printer, "->", self.result.type)


@irdl_op_definition
class ApplyOp(CExpression):
    """`&place` or `*pointer`: the older spelling of `address_of`, and of a load through `dereference`."""

    name = "emitc.apply"
    operator = prop_def(StringAttr, prop_name="applicableOperator")
    operand = operand_def()
    result = result_def()
    traits = traits_def(ExpressionEffects())

    def __init__(self, operator: str, operand: Value, result_type: Attribute) -> None:
        properties = {"applicableOperator": StringAttr(operator)}
        super().__init__(operands=[operand], result_types=[result_type], properties=properties)

    def effects(self) -> Effects:
        return base.READS if self.operator.data == "*" else base.NO_EFFECTS

    def verify_(self) -> None:
        self.require(self.operator.data in ("&", "*"), 'applies either "&" or "*"')
        self.require_types(self.results)
        if self.operator.data == "&":
            self.require(isinstance(self.operand.type, LValueType), "can take the address only of an lvalue")
            self.require(isinstance(self.result.type, PointerType), 'with "&" gives a pointer')
        else:
            self.require(isinstance(self.operand.type, PointerType), "can dereference only a pointer")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operator = base.parse_string(parser)
        return cls.parse_signature(parser, parser.parse_op_args_list(), applicableOperator=operator)

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.operator)
        printer.print_operands(self.operands)
        self.print_signature(printer, "applicableOperator")
