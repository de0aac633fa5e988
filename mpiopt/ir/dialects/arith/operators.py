"""Constants and arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    UnitAttr,
    i1,
)
from xdsl.interfaces import HasFolderInterface
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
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

from mpiopt.ir.dialects._common import (
    Value,
    is_signless,
    require,
    with_attributes,
    with_element,
)
from mpiopt.ir.dialects.arith.base import (
    STRICT,
    WRAPPING,
    FastMathFlagsAttr,
    IntegerOverflowAttr,
    require_kind,
)

_COMMUTATIVE = traits_def(Pure(), Commutative())
_MAY_TRAP = traits_def(NoMemoryEffect())


@irdl_op_definition
class ConstantOp(IRDLOperation, HasFolderInterface):
    name = "arith.constant"
    result = result_def()
    value = prop_def()
    traits = traits_def(Pure(), ConstantLike())

    def __init__(self, value: Literal, value_type: Attribute | None = None) -> None:
        super().__init__(result_types=[value_type or value.get_type()], properties={"value": value})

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
