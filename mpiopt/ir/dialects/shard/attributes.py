"""The attributes and the type of the `shard` dialect."""

from collections.abc import Sequence
from enum import auto

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IntegerType, i16, i64
from xdsl.dialects.utils import EnumAttribute, get_dynamic_index_list
from xdsl.ir import (
    Data,
    OpaqueSyntaxAttribute,
    Operation,
    ParametrizedAttribute,
    SpacedOpaqueSyntaxAttribute,
    SSAValue,
    TypeAttribute,
)
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from mpiopt.ir.diagnostics import CompileError

NO_AXES = DenseArrayBase.from_list(i16, [])
NO_SIZES = DenseArrayBase.from_list(i64, [])


class Reduction(StrEnum):
    SUM = auto()
    MAX = auto()
    MIN = auto()
    PRODUCT = auto()
    AVERAGE = auto()
    BITWISE_AND = auto()
    BITWISE_OR = auto()
    BITWISE_XOR = auto()
    GENERIC = auto()


@irdl_attr_definition
class ReductionAttr(EnumAttribute[Reduction], SpacedOpaqueSyntaxAttribute):
    name = "shard.partial"


@irdl_attr_definition
class AxisArrayAttr(Data[tuple[tuple[int, ...], ...]], OpaqueSyntaxAttribute):
    """For each leading axis of a tensor, the grid axes that split it, major first."""

    name = "shard.axisarray"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[tuple[int, ...], ...]:
        def axes() -> tuple[int, ...]:
            return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer))

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, axes))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(str([list(axes) for axes in self.data] or [[]]))


@irdl_attr_definition
class ShardingType(ParametrizedAttribute, TypeAttribute):
    name = "shard.sharding"


def mixed(op: Operation, static: DenseArrayBase[IntegerType], dynamic: Sequence[SSAValue]) -> list[int | SSAValue]:
    """The list `[1, %x]` of `op`, which holds it as an attribute with gaps and the operands that fill them."""
    values = static.get_values()
    if (gaps := values.count(DYNAMIC_INDEX)) != len(dynamic):
        raise CompileError(f"a list of '{op.name}' has {gaps} dynamic entries and {len(dynamic)} operands", op)
    return get_dynamic_index_list(values, dynamic, DYNAMIC_INDEX)
