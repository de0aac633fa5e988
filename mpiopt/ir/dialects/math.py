"""The `math` dialect, on scalars, vectors and tensors."""

from __future__ import annotations

from typing import ClassVar, Self

from xdsl.dialects.builtin import i1
from xdsl.ir import Dialect, SSAValue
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
    ops_named,
    print_attributes,
    print_values,
    require,
    shape_of,
    with_attributes,
    with_element,
)
from mpiopt.ir.dialects.arith import (
    STRICT,
    FastMathFlagsAttr,
    FloatingPointLikeBinaryOperation,
    FloatUnaryOperation,
    SignlessIntegerBinaryOperation,
    require_kind,
)


class AbsFOp(FloatUnaryOperation):
    name = "math.absf"


class AcosOp(FloatUnaryOperation):
    name = "math.acos"


class AcoshOp(FloatUnaryOperation):
    name = "math.acosh"


class AsinOp(FloatUnaryOperation):
    name = "math.asin"


class AsinhOp(FloatUnaryOperation):
    name = "math.asinh"


class AtanOp(FloatUnaryOperation):
    name = "math.atan"


class AtanhOp(FloatUnaryOperation):
    name = "math.atanh"


class CbrtOp(FloatUnaryOperation):
    name = "math.cbrt"


class CeilOp(FloatUnaryOperation):
    name = "math.ceil"


class CosOp(FloatUnaryOperation):
    name = "math.cos"


class CoshOp(FloatUnaryOperation):
    name = "math.cosh"


class ErfOp(FloatUnaryOperation):
    name = "math.erf"


class ErfcOp(FloatUnaryOperation):
    name = "math.erfc"


class ExpOp(FloatUnaryOperation):
    name = "math.exp"


class Exp2Op(FloatUnaryOperation):
    name = "math.exp2"


class ExpM1Op(FloatUnaryOperation):
    name = "math.expm1"


class FloorOp(FloatUnaryOperation):
    name = "math.floor"


class LogOp(FloatUnaryOperation):
    name = "math.log"


class Log10Op(FloatUnaryOperation):
    name = "math.log10"


class Log1pOp(FloatUnaryOperation):
    name = "math.log1p"


class Log2Op(FloatUnaryOperation):
    name = "math.log2"


class RoundOp(FloatUnaryOperation):
    name = "math.round"


class RoundEvenOp(FloatUnaryOperation):
    name = "math.roundeven"


class RsqrtOp(FloatUnaryOperation):
    name = "math.rsqrt"


class SinOp(FloatUnaryOperation):
    name = "math.sin"


class SinhOp(FloatUnaryOperation):
    name = "math.sinh"


class SqrtOp(FloatUnaryOperation):
    name = "math.sqrt"


class TanOp(FloatUnaryOperation):
    name = "math.tan"


class TanhOp(FloatUnaryOperation):
    name = "math.tanh"


class TruncOp(FloatUnaryOperation):
    name = "math.trunc"


class Atan2Op(FloatingPointLikeBinaryOperation):
    name = "math.atan2"


class CopySignOp(FloatingPointLikeBinaryOperation):
    name = "math.copysign"


class PowFOp(FloatingPointLikeBinaryOperation):
    name = "math.powf"


class IPowIOp(SignlessIntegerBinaryOperation):
    name = "math.ipowi"


@irdl_op_definition
class IntegerUnaryOperation(IRDLOperation):
    name = "integer function"
    T: ClassVar = VarConstraint("T", AnyAttr())
    operand = operand_def(T)
    result = result_def(T)
    traits = traits_def(Pure())
    assembly_format = "$operand attr-dict `:` type($result)"

    def __init__(self, operand: Value) -> None:
        super().__init__(operands=[operand], result_types=[SSAValue.get(operand).type])

    def verify_(self) -> None:
        require_kind(self.result.type, "signless integers or indices")


class AbsIOp(IntegerUnaryOperation):
    name = "math.absi"


class CountLeadingZerosOp(IntegerUnaryOperation):
    name = "math.ctlz"


class CountTrailingZerosOp(IntegerUnaryOperation):
    name = "math.cttz"


class CtPopOp(IntegerUnaryOperation):
    name = "math.ctpop"


@irdl_op_definition
class ClassificationOperation(IRDLOperation):
    name = "float classification"
    operand = operand_def()
    result = result_def()
    fastmath = prop_def(FastMathFlagsAttr, default_value=STRICT)
    traits = traits_def(Pure())

    def __init__(self, operand: Value) -> None:
        super().__init__(operands=[operand], result_types=[with_element(SSAValue.get(operand).type, i1)])

    def verify_(self) -> None:
        require_kind(self.operand.type, "floats")
        require(self.result.type == with_element(self.operand.type, i1), "the result must be i1, shaped as the operand")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand, attributes = parser.parse_unresolved_operand(), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return with_attributes(cls(parser.resolve_operand(operand, parser.parse_type())), attributes)

    def print(self, printer: Printer) -> None:
        print_values(printer, self.operands, " ", "")
        print_attributes(printer, self, *["fastmath"] * (self.fastmath == STRICT))
        printer.print_string(" : ")
        printer.print_attribute(self.operand.type)


class IsFiniteOp(ClassificationOperation):
    name = "math.isfinite"


class IsInfOp(ClassificationOperation):
    name = "math.isinf"


class IsNaNOp(ClassificationOperation):
    name = "math.isnan"


class IsNormalOp(ClassificationOperation):
    name = "math.isnormal"


class FloatOperation(IRDLOperation):
    """A function of several operands whose results have the type of the first."""

    T: ClassVar = VarConstraint("T", AnyAttr())
    fastmath = prop_def(FastMathFlagsAttr, default_value=STRICT)
    traits = traits_def(Pure())

    def __init__(self, *operands: Value) -> None:
        results = self.get_irdl_definition().results
        super().__init__(operands=operands, result_types=[SSAValue.get(operands[0]).type] * len(results))

    def verify_(self) -> None:
        require_kind(self.operands[0].type, "floats")


@irdl_op_definition
class FmaOp(FloatOperation):
    name = "math.fma"
    a = operand_def(FloatOperation.T)
    b = operand_def(FloatOperation.T)
    c = operand_def(FloatOperation.T)
    result = result_def(FloatOperation.T)
    assembly_format = "$a `,` $b `,` $c (`fastmath` `` $fastmath^)? attr-dict `:` type($result)"


@irdl_op_definition
class ClampFOp(FloatOperation):
    name = "math.clampf"
    value = operand_def(FloatOperation.T)
    min = operand_def(FloatOperation.T)
    max = operand_def(FloatOperation.T)
    result = result_def(FloatOperation.T)
    assembly_format = "$value `to` ` ` `[` $min `,` $max `]` (`fastmath` `` $fastmath^)? attr-dict `:` type($result)"


@irdl_op_definition
class SincosOp(FloatOperation):
    name = "math.sincos"
    operand = operand_def(FloatOperation.T)
    sin = result_def(FloatOperation.T)
    cos = result_def(FloatOperation.T)
    assembly_format = "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($operand)"


@irdl_op_definition
class FPowIOp(FloatOperation):
    name = "math.fpowi"
    lhs = operand_def(FloatOperation.T)
    rhs = operand_def()
    result = result_def(FloatOperation.T)
    assembly_format = "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($lhs) `,` type($rhs)"

    def verify_(self) -> None:
        super().verify_()
        require_kind(self.rhs.type, "signless integers or indices")
        require(shape_of(self.lhs.type) == shape_of(self.rhs.type), "the base and the power must have one shape")


DIALECT = Dialect("math", ops_named("math", globals()))
