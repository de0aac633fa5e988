"""Ops that carry C text which the compiler does not understand: includes, opaque calls and verbatim lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import ArrayAttr, FloatAttr, FunctionType, IndexType, IntegerAttr, StringAttr, UnitAttr
from xdsl.ir import Attribute, TypeAttribute
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, traits_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir.dialects.emitc import base
from mpiopt.ir.dialects.emitc.base import CExpression, Effects, EmitCOp, ExpressionEffects, Value, print_spaced
from mpiopt.ir.dialects.emitc.types import ArrayType, OpaqueAttr

PURE = "mpiopt.pure"
"""A unit attribute on a call: the callee may read memory, but writes none."""


@irdl_op_definition
class IncludeOp(EmitCOp):
    name = "emitc.include"
    include = prop_def(StringAttr)
    is_standard_include = opt_prop_def(UnitAttr)

    def __init__(self, header: str, standard: bool = True) -> None:
        super().__init__(properties={"include": StringAttr(header), "is_standard_include": base.unit_if(standard)})

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        standard = parser.parse_optional_punctuation("<")
        header = base.parse_string(parser)
        if standard:
            parser.parse_punctuation(">")
        attributes = parser.parse_optional_attr_dict()
        return cls.assemble(attributes, include=header, is_standard_include=base.unit_if(standard))

    def print(self, printer: Printer) -> None:
        print_spaced(printer, f"<{self.include}>" if self.is_standard_include else self.include)
        self.print_attributes(printer, "include", "is_standard_include")


def operand_index(argument: Attribute) -> int | None:
    """The operand that an entry of a call's `args` stands for, if any."""
    if isinstance(argument, IntegerAttr) and isinstance(argument.type, IndexType):
        return argument.value.data
    return None


class Call(CExpression):
    inputs = var_operand_def()
    outputs = var_result_def()
    traits = traits_def(ExpressionEffects())

    def effects(self) -> Effects:
        return base.READS if PURE in self.attributes else None

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        callee = parser.parse_attribute()
        return cls.parse_signature(parser, parser.parse_op_args_list(), callee=callee)

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.properties["callee"])
        printer.print_operands(self.operands)
        self.print_signature(printer, "callee")


class OpaqueCall(Call):
    callee = prop_def(StringAttr)
    args = opt_prop_def(ArrayAttr)
    template_args = opt_prop_def(ArrayAttr)

    def __init__(
        self,
        callee: str,
        operands: Sequence[Value] = (),
        result_types: Sequence[Attribute] = (),
        *,
        args: Sequence[Attribute | str | int] | None = None,
        template_args: Sequence[Attribute] | None = None,
        pure: bool = False,
    ) -> None:
        """In `args`, which reorders the arguments, an int is an operand's position and a str is C text."""
        super().__init__(
            operands=[operands],
            result_types=[result_types],
            attributes={PURE: base.unit_if(pure)},
            properties={
                "callee": StringAttr(callee),
                "args": None if args is None else ArrayAttr(map(_argument_attr, args)),
                "template_args": None if template_args is None else ArrayAttr(template_args),
            },
        )

    @property
    def argument_count(self) -> int:
        """How many of the operands, counted from the last, are arguments."""
        return len(self.operands)

    def verify_(self) -> None:
        self.require(self.callee.data, "needs a callee")
        self.require_types((*self.operands, *self.results))
        self.require(not any(isinstance(type, ArrayType) for type in self.result_types), "cannot return an array")
        for argument in self.args or ():
            self.require(not isinstance(argument, ArrayAttr), "cannot pass a list, which has no type")
            if (index := operand_index(argument)) is not None:
                self.require(0 <= index < self.argument_count, f"has no operand {index} to pass")
        for argument in self.template_args or ():
            is_valid = isinstance(argument, TypeAttribute | IntegerAttr | FloatAttr | OpaqueAttr)
            self.require(is_valid, "takes types, numbers and #emitc.opaque as template arguments")


def _argument_attr(argument: Attribute | str | int) -> Attribute:
    if isinstance(argument, int):
        return IntegerAttr(argument, IndexType())
    return OpaqueAttr(argument) if isinstance(argument, str) else argument


@irdl_op_definition
class CallOpaqueOp(OpaqueCall):
    name = "emitc.call_opaque"


@irdl_op_definition
class MemberCallOpaqueOp(OpaqueCall):
    """A method call. The first operand is the object, or a pointer to it."""

    name = "emitc.member_call_opaque"

    @property
    def argument_count(self) -> int:
        return len(self.operands) - 1

    def verify_(self) -> None:
        self.require(self.operands, "needs an object to call the method on")
        super().verify_()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        receiver = parser.parse_unresolved_operand()
        callee = base.parse_string(parser)
        operands = [receiver, *parser.parse_op_args_list()]
        attributes = parser.parse_optional_attr_dict()
        position = parser.pos
        # The object's type comes either before the function type or as its first input.
        signature = base.parse_colon_type(parser)
        inputs = []
        if not isinstance(signature, FunctionType):
            inputs.append(signature)
            parser.parse_punctuation(",")
            signature = parser.parse_function_type()
        values = parser.resolve_operands(operands, [*inputs, *signature.inputs], position)
        return cls.assemble(attributes, values, signature.outputs.data, callee=callee)

    def print(self, printer: Printer) -> None:
        receiver, *arguments = self.operands
        print_spaced(printer, receiver, self.callee)
        printer.print_operands(arguments)
        self.print_attributes(printer, "callee")
        print_spaced(printer, ":", receiver.type)
        printer.print_string(", ")
        printer.print_function_type([argument.type for argument in arguments], self.result_types)


@irdl_op_definition
class VerbatimOp(EmitCOp):
    """A line of C. With operands, each `{}` stands for the next one and `{{` for a brace."""

    name = "emitc.verbatim"
    value = prop_def(StringAttr)
    arguments = var_operand_def()

    def __init__(self, text: str, operands: Sequence[Value] = ()) -> None:
        super().__init__(operands=[operands], properties={"value": StringAttr(text)})

    def pieces(self) -> list[str]:
        """The text before, between and after the operands."""
        if not self.arguments:
            return [self.value.data]
        pieces = [""]
        for token in re.findall(r"\{[{}]?|[^{]+", self.value.data):
            if token == "{":
                raise VerifyException(
                    f"'{self.name}' has a lone '{{': write '{{}}' for an operand or '{{{{' for a brace"
                )
            if token == "{}":
                pieces.append("")
            else:
                pieces[-1] += "{" if token == "{{" else token
        return pieces

    def verify_(self) -> None:
        self.require_types(self.arguments, base.is_supported_or_lvalue)
        holes = len(self.pieces()) - 1
        self.require(holes == len(self.arguments), f"has {holes} placeholders for {len(self.arguments)} operands")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        text = base.parse_string(parser)
        has_operands = parser.parse_optional_keyword("args")
        operands = base.parse_types_of(parser, base.parse_operands(parser)) if has_operands else ()
        return cls.assemble(parser.parse_optional_attr_dict(), operands, value=text)

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.value)
        if self.arguments:
            print_spaced(printer, "args", self.arguments)
            base.print_types(printer, self.arguments)
        self.print_attributes(printer, "value")
