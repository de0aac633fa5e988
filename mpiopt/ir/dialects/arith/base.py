"""The flags of `arith` ops, and the kinds of number that they work on."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from xdsl.dialects.builtin import (
    AnyFloat,
    TensorType,
    UnrankedTensorType,
    VectorType,
)
from xdsl.dialects.utils import BitEnumAttribute, FastMathAttrBase, FastMathFlag
from xdsl.ir import Attribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from mpiopt.ir.dialects._common import (
    element_of,
    is_signless,
    is_signless_or_index,
)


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


KINDS: dict[str, Callable[[Attribute], bool]] = {
    "floats": is_float,
    "signless integers": is_signless,
    "signless integers or indices": is_signless_or_index,
    "signless integers or floats": lambda type: is_signless(type) or is_float(type),
}


def require_kind(type: Attribute, kind: str) -> None:
    """Check that `type` is a scalar of a kind in `KINDS`, or a vector or tensor of such."""
    element = element_of(type) if isinstance(type, VectorType | TensorType | UnrankedTensorType) else type
    if not KINDS[kind](element):
        raise VerifyException(f"works on {kind}, not on {type}")


def parse_fastmath(parser: Parser) -> dict[str, Attribute]:
    if not parser.parse_optional_keyword("fastmath"):
        return {}
    return {"fastmath": FastMathFlagsAttr(FastMathFlagsAttr.parse_parameter(parser))}


def print_flags_and_type(printer: Printer, op: IRDLOperation, default: FastMathFlagsAttr | None) -> None:
    if isinstance(flags := op.properties.get("fastmath"), FastMathFlagsAttr) and flags != default:
        printer.print_string(" fastmath")
        flags.print_parameter(printer)
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    printer.print_attribute(op.operands[0].type)
