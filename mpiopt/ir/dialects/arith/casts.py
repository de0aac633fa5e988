"""Conversions between number types."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

from xdsl.dialects.builtin import (
    FixedBitwidthType,
    IntegerAttr,
    i32,
)
from xdsl.ir import Attribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir.dialects._common import (
    Value,
    element_of,
    is_signless,
    print_values,
    require,
    with_attributes,
    with_element,
)
from mpiopt.ir.dialects.arith.base import (
    KINDS,
    WRAPPING,
    FastMathFlagsAttr,
    IntegerOverflowAttr,
    parse_fastmath,
    print_flags_and_type,
)

ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")


def _width(type: Attribute) -> int:
    return type.bitwidth if isinstance(type, FixedBitwidthType) else 0


# For each cast: what it converts from, what to, and how the two element types must relate.
_Relation = tuple[str, Callable[[Attribute, Attribute], bool]]
_ANY: _Relation = ("", lambda source, target: True)
_WIDER: _Relation = ("the result must be wider", lambda source, target: _width(target) > _width(source))
_NARROWER: _Relation = ("the result must be narrower", lambda source, target: _width(target) < _width(source))
_AS_WIDE: _Relation = ("the widths must be equal", lambda source, target: _width(target) == _width(source))
_ONE_INDEX: _Relation = (
    "exactly one side must be index",
    lambda source, target: is_signless(source) != is_signless(target),
)
_CASTS: dict[str, tuple[str, str, _Relation]] = {
    "arith.extsi": ("signless integers", "signless integers", _WIDER),
    "arith.extui": ("signless integers", "signless integers", _WIDER),
    "arith.trunci": ("signless integers", "signless integers", _NARROWER),
    "arith.extf": ("floats", "floats", _WIDER),
    "arith.truncf": ("floats", "floats", _NARROWER),
    "arith.sitofp": ("signless integers", "floats", _ANY),
    "arith.uitofp": ("signless integers", "floats", _ANY),
    "arith.fptosi": ("floats", "signless integers", _ANY),
    "arith.fptoui": ("floats", "signless integers", _ANY),
    "arith.index_cast": ("signless integers or indices", "signless integers or indices", _ONE_INDEX),
    "arith.index_castui": ("signless integers or indices", "signless integers or indices", _ONE_INDEX),
    "arith.bitcast": ("signless integers or floats", "signless integers or floats", _AS_WIDE),
}


class CastOperation(IRDLOperation):
    input = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def __init__(self, op: Value, target_type: Attribute) -> None:
        super().__init__(operands=[op], result_types=[target_type])

    def verify_(self) -> None:
        source_kind, target_kind, (rule, holds) = _CASTS[self.name]
        source, target = element_of(self.input.type), element_of(self.result.type)
        if not (KINDS[source_kind](source) and KINDS[target_kind](target)):
            rule = f"it converts {source_kind} to {target_kind}"
        elif with_element(self.input.type, target) != self.result.type:
            rule = "the shape must stay"
        elif holds(source, target):
            return
        raise VerifyException(f"cannot cast {self.input.type} to {self.result.type}: {rule}")


@irdl_op_definition
class PlainCast(CastOperation):
    name = "cast"
    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"


class ExtSIOp(PlainCast):
    name = "arith.extsi"


class ExtUIOp(PlainCast):
    name = "arith.extui"


class SIToFPOp(PlainCast):
    name = "arith.sitofp"


class UIToFPOp(PlainCast):
    name = "arith.uitofp"


class FPToSIOp(PlainCast):
    name = "arith.fptosi"


class FPToUIOp(PlainCast):
    name = "arith.fptoui"


class IndexCastOp(PlainCast):
    name = "arith.index_cast"


class IndexCastUIOp(PlainCast):
    name = "arith.index_castui"


class BitcastOp(PlainCast):
    name = "arith.bitcast"


@irdl_op_definition
class TruncIOp(CastOperation):
    name = "arith.trunci"
    overflow_flags = prop_def(IntegerOverflowAttr, default_value=WRAPPING, prop_name="overflowFlags")
    assembly_format = "$input (`overflow` `` $overflowFlags^)? attr-dict `:` type($input) `to` type($result)"


@irdl_op_definition
class ExtFOp(CastOperation):
    name = "arith.extf"
    fastmath = opt_prop_def(FastMathFlagsAttr)
    assembly_format = "$input (`fastmath` `` $fastmath^)? attr-dict `:` type($input) `to` type($result)"


@irdl_op_definition
class TruncFOp(CastOperation):
    name = "arith.truncf"
    roundingmode = opt_prop_def(IntegerAttr)
    fastmath = opt_prop_def(FastMathFlagsAttr)

    @property
    def rounding(self) -> str:
        return ROUNDING_MODES[self.roundingmode.value.data if self.roundingmode is not None else 0]

    def verify_(self) -> None:
        super().verify_()
        mode = self.roundingmode
        require(mode is None or 0 <= mode.value.data < len(ROUNDING_MODES), "there is no such rounding mode")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        attributes: dict[str, Attribute] = {}
        if mode := parser.parse_optional_keyword_in(ROUNDING_MODES):
            attributes["roundingmode"] = IntegerAttr(ROUNDING_MODES.index(mode), i32)
        attributes |= parse_fastmath(parser) | parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source = parser.resolve_operand(operand, parser.parse_type())
        parser.parse_keyword("to")
        return with_attributes(cls(source, parser.parse_type()), attributes)

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands, " ", "" if self.roundingmode is None else f" {self.rounding}")
        print_flags_and_type(printer, self, None)
        printer.print_string(" to ")
        printer.print_attribute(self.result.type)
