"""The `arith` dialect, on scalars, vectors and tensors.

Ops of one form share one IRDL definition and differ by name only, which keeps the import cheap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    AnyFloat,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FixedBitwidthType,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    TensorType,
    UnitAttr,
    UnrankedTensorType,
    VectorType,
    i1,
    i32,
)
from xdsl.dialects.utils import BitEnumAttribute, FastMathAttrBase, FastMathFlag
from xdsl.interfaces import HasFolderInterface
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Commutative, ConstantLike, NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from mpiopt.ir.dialects._common import (
    Value,
    element_of,
    is_signless,
    is_signless_or_index,
    ops_named,
    print_values,
    require,
    with_attributes,
    with_element,
)

CMPI_COMPARISON_OPERATIONS = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
CMPF_COMPARISON_OPERATIONS = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)
ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")

_COMMUTATIVE = traits_def(Pure(), Commutative())
_MAY_TRAP = traits_def(NoMemoryEffect())


@irdl_attr_definition
class FastMathFlagsAttr(FastMathAttrBase):
    name = "arith.fastmath"

    def __init__(self, flags: Iterable[FastMathFlag] | str | None) -> None:
        BitEnumAttribute.__init__(self, flags)


class IntegerOverflowFlag(StrEnum):
    NSW = "nsw"
    NUW = "nuw"


@irdl_attr_definition
class IntegerOverflowAttr(BitEnumAttribute[IntegerOverflowFlag]):
    name = "arith.overflow"
    none_value = "none"


STRICT = FastMathFlagsAttr("none")
WRAPPING = IntegerOverflowAttr(frozenset())


def is_float(type: Attribute) -> bool:
    return isinstance(type, AnyFloat)


_KINDS: dict[str, Callable[[Attribute], bool]] = {
    "floats": is_float,
    "signless integers": is_signless,
    "signless integers or indices": is_signless_or_index,
    "signless integers or floats": lambda type: is_signless(type) or is_float(type),
}


def require_kind(type: Attribute, kind: str) -> None:
    """Check that `type` is a scalar of a kind in `_KINDS`, or a vector or tensor of such."""
    element = element_of(type) if isinstance(type, VectorType | TensorType | UnrankedTensorType) else type
    if not _KINDS[kind](element):
        raise VerifyException(f"works on {kind}, not on {type}")


@irdl_op_definition
class ConstantOp(IRDLOperation, HasFolderInterface):
    name = "arith.constant"
    result = result_def()
    value = prop_def()
    traits = traits_def(Pure(), ConstantLike())

    def __init__(self, value: Literal, value_type: Attribute | None = None) -> None:
        super().__init__(result_types=[value_type or value.get_type()], properties={"value": value})

    @staticmethod
    def from_int_and_width(
        value: int, value_type: int | IntegerType | IndexType, *, truncate_bits: bool = False
    ) -> ConstantOp:
        type = IntegerType(value_type) if isinstance(value_type, int) else value_type
        return ConstantOp(IntegerAttr(value, type, truncate_bits=truncate_bits))

    def fold(self) -> Sequence[Attribute]:
        return (self.value,)

    def verify_(self) -> None:
        type = self.result.type
        if not isinstance(self.value, Literal) or self.value.get_type() != type:
            raise VerifyException(f"the value is not a constant of the type {type}")
        require(not isinstance(type, IntegerType) or is_signless(type), "an integer constant must be signless")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes, start = parser.parse_optional_attr_dict(), parser.pos
        value = parser.parse_attribute()
        if not isinstance(value, Literal):
            parser.raise_error("expected a number or dense elements", start)
        return with_attributes(cls(value), attributes)

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        printer.print_attribute(self.value)


Literal = IntegerAttr | FloatAttr | DenseIntOrFPElementsAttr | DenseResourceAttr


class BinaryOperation(IRDLOperation):
    T: ClassVar = VarConstraint("T", AnyAttr())
    KIND: ClassVar[str] = "signless integers or indices"
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(T)
    traits = traits_def(Pure())

    def __init__(self, operand1: Value, operand2: Value, result_type: Attribute | None = None) -> None:
        super().__init__(operands=[operand1, operand2], result_types=[result_type or SSAValue.get(operand1).type])

    def verify_(self) -> None:
        require_kind(self.result.type, self.KIND)


@irdl_op_definition
class SignlessIntegerBinaryOperation(BinaryOperation):
    name = "integer arithmetic"
    assembly_format = "$lhs `,` $rhs attr-dict `:` type($result)"


@irdl_op_definition
class OverflowingOperation(BinaryOperation):
    name = "integer arithmetic"
    overflow_flags = prop_def(IntegerOverflowAttr, default_value=WRAPPING, prop_name="overflowFlags")
    assembly_format = "$lhs `,` $rhs (`overflow` `` $overflowFlags^)? attr-dict `:` type($result)"

    def __init__(
        self,
        operand1: Value,
        operand2: Value,
        result_type: Attribute | None = None,
        overflow: IntegerOverflowAttr = WRAPPING,
    ) -> None:
        super().__init__(operand1, operand2, result_type)
        self.overflow_flags = overflow


@irdl_op_definition
class InexactOperation(BinaryOperation):
    name = "integer arithmetic"
    exact = opt_prop_def(UnitAttr, prop_name="isExact")
    assembly_format = "$lhs `,` $rhs (`exact` $isExact^)? attr-dict `:` type($result)"


@irdl_op_definition
class FloatingPointLikeBinaryOperation(BinaryOperation):
    name = "float arithmetic"
    KIND: ClassVar[str] = "floats"
    fastmath = prop_def(FastMathFlagsAttr, default_value=STRICT)
    assembly_format = "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result)"

    def __init__(
        self,
        operand1: Value,
        operand2: Value,
        flags: FastMathFlagsAttr | None = None,
        result_type: Attribute | None = None,
    ) -> None:
        super().__init__(operand1, operand2, result_type)
        self.fastmath = flags or STRICT


@irdl_op_definition
class FloatUnaryOperation(IRDLOperation):
    name = "float arithmetic"
    T: ClassVar = VarConstraint("T", AnyAttr())
    operand = operand_def(T)
    result = result_def(T)
    fastmath = prop_def(FastMathFlagsAttr, default_value=STRICT)
    traits = traits_def(Pure())
    assembly_format = "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($result)"

    def __init__(self, operand: Value, fastmath: FastMathFlagsAttr | None = None) -> None:
        super().__init__(
            operands=[operand], result_types=[SSAValue.get(operand).type], properties={"fastmath": fastmath}
        )

    def verify_(self) -> None:
        require_kind(self.result.type, "floats")


class AddiOp(OverflowingOperation):
    name = "arith.addi"
    traits = _COMMUTATIVE


class SubiOp(OverflowingOperation):
    name = "arith.subi"


class MuliOp(OverflowingOperation):
    name = "arith.muli"
    traits = _COMMUTATIVE


class ShLIOp(OverflowingOperation):
    name = "arith.shli"


class DivSIOp(InexactOperation):
    name = "arith.divsi"
    traits = _MAY_TRAP


class DivUIOp(InexactOperation):
    name = "arith.divui"
    traits = _MAY_TRAP


class ShRSIOp(InexactOperation):
    name = "arith.shrsi"


class ShRUIOp(InexactOperation):
    name = "arith.shrui"


class FloorDivSIOp(SignlessIntegerBinaryOperation):
    name = "arith.floordivsi"
    traits = _MAY_TRAP


class CeilDivSIOp(SignlessIntegerBinaryOperation):
    name = "arith.ceildivsi"
    traits = _MAY_TRAP


class CeilDivUIOp(SignlessIntegerBinaryOperation):
    name = "arith.ceildivui"
    traits = _MAY_TRAP


class RemSIOp(SignlessIntegerBinaryOperation):
    name = "arith.remsi"
    traits = _MAY_TRAP


class RemUIOp(SignlessIntegerBinaryOperation):
    name = "arith.remui"
    traits = _MAY_TRAP


class MinSIOp(SignlessIntegerBinaryOperation):
    name = "arith.minsi"
    traits = _COMMUTATIVE


class MaxSIOp(SignlessIntegerBinaryOperation):
    name = "arith.maxsi"
    traits = _COMMUTATIVE


class MinUIOp(SignlessIntegerBinaryOperation):
    name = "arith.minui"
    traits = _COMMUTATIVE


class MaxUIOp(SignlessIntegerBinaryOperation):
    name = "arith.maxui"
    traits = _COMMUTATIVE


class AndIOp(SignlessIntegerBinaryOperation):
    name = "arith.andi"
    traits = _COMMUTATIVE


class OrIOp(SignlessIntegerBinaryOperation):
    name = "arith.ori"
    traits = _COMMUTATIVE


class XOrIOp(SignlessIntegerBinaryOperation):
    name = "arith.xori"
    traits = _COMMUTATIVE


class AddfOp(FloatingPointLikeBinaryOperation):
    name = "arith.addf"
    traits = _COMMUTATIVE


class SubfOp(FloatingPointLikeBinaryOperation):
    name = "arith.subf"


class MulfOp(FloatingPointLikeBinaryOperation):
    name = "arith.mulf"
    traits = _COMMUTATIVE


class DivfOp(FloatingPointLikeBinaryOperation):
    name = "arith.divf"


class RemFOp(FloatingPointLikeBinaryOperation):
    name = "arith.remf"


class MinimumfOp(FloatingPointLikeBinaryOperation):
    name = "arith.minimumf"
    traits = _COMMUTATIVE


class MaximumfOp(FloatingPointLikeBinaryOperation):
    name = "arith.maximumf"
    traits = _COMMUTATIVE


class MinnumfOp(FloatingPointLikeBinaryOperation):
    name = "arith.minnumf"
    traits = _COMMUTATIVE


class MaxnumfOp(FloatingPointLikeBinaryOperation):
    name = "arith.maxnumf"
    traits = _COMMUTATIVE


class NegfOp(FloatUnaryOperation):
    name = "arith.negf"


@irdl_op_definition
class AddUIExtendedOp(IRDLOperation):
    name = "arith.addui_extended"
    T: ClassVar = VarConstraint("T", AnyAttr())
    lhs = operand_def(T)
    rhs = operand_def(T)
    sum = result_def(T)
    overflow = result_def()
    traits = _COMMUTATIVE
    assembly_format = "$lhs `,` $rhs attr-dict `:` type($sum) `,` type($overflow)"

    def __init__(self, operand1: Value, operand2: Value) -> None:
        type = SSAValue.get(operand1).type
        super().__init__(operands=[operand1, operand2], result_types=[type, with_element(type, i1)])

    def verify_(self) -> None:
        require_kind(self.sum.type, "signless integers or indices")
        require(self.overflow.type == with_element(self.sum.type, i1), "the overflow must be i1, shaped as the sum")


@irdl_op_definition
class MulExtendedBase(IRDLOperation):
    name = "extended multiplication"
    T: ClassVar = VarConstraint("T", AnyAttr())
    lhs = operand_def(T)
    rhs = operand_def(T)
    low = result_def(T)
    high = result_def(T)
    traits = _COMMUTATIVE
    assembly_format = "$lhs `,` $rhs attr-dict `:` type($lhs)"

    def __init__(self, operand1: Value, operand2: Value) -> None:
        super().__init__(operands=[operand1, operand2], result_types=[SSAValue.get(operand1).type] * 2)

    def verify_(self) -> None:
        require_kind(self.low.type, "signless integers or indices")


class MulSIExtendedOp(MulExtendedBase):
    name = "arith.mulsi_extended"


class MulUIExtendedOp(MulExtendedBase):
    name = "arith.mului_extended"


def _parse_fastmath(parser: Parser) -> dict[str, Attribute]:
    if not parser.parse_optional_keyword("fastmath"):
        return {}
    return {"fastmath": FastMathFlagsAttr(FastMathFlagsAttr.parse_parameter(parser))}


def _print_flags_and_type(printer: Printer, op: IRDLOperation, default: FastMathFlagsAttr | None) -> None:
    if isinstance(flags := op.properties.get("fastmath"), FastMathFlagsAttr) and flags != default:
        printer.print_string(" fastmath")
        flags.print_parameter(printer)
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    printer.print_attribute(op.operands[0].type)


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
        attributes = (_parse_fastmath(parser) if cls.KIND == "floats" else {}) | parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_type()
        op = cls(parser.resolve_operand(lhs, type), parser.resolve_operand(rhs, type), predicate)
        return with_attributes(op, attributes)

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands, f" {self.mnemonic}, ", "")
        _print_flags_and_type(printer, self, STRICT)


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
        if not (_KINDS[source_kind](source) and _KINDS[target_kind](target)):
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
        attributes |= _parse_fastmath(parser) | parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source = parser.resolve_operand(operand, parser.parse_type())
        parser.parse_keyword("to")
        return with_attributes(cls(source, parser.parse_type()), attributes)

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands, " ", "" if self.roundingmode is None else f" {self.rounding}")
        _print_flags_and_type(printer, self, None)
        printer.print_string(" to ")
        printer.print_attribute(self.result.type)


DIALECT = Dialect("arith", ops_named("arith", globals()), [FastMathFlagsAttr, IntegerOverflowAttr])
