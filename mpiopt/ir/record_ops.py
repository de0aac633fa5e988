"""The common form of our own ops: operands, one record, regions and result types.

%r = dialect.op %a, %b (fields of the record) { regions } : result types
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import ClassVar, Generic, Self, TypeVar, cast

from xdsl.ir import Attribute, Block, Data, Operation, Region, SSAValue
from xdsl.irdl import irdl_attr_definition, traits_def
from xdsl.parser import AttrParser, Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import OpTrait
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir import notation
from mpiopt.ir.notation import NotationError, Record
from mpiopt.ir.xdsl_private import resume_parser_at

R = TypeVar("R", bound=Record)

_BRACKET_OR_STRING = re.compile(r'"(?:[^"\\]|\\.)*"|[()\[\]]')


def _parse_bracketed_text(parser: AttrParser) -> str:
    """The raw text up to the end of the first bracketed group. MLIR's lexer would take `//` for a comment."""
    text, start, depth = parser.lexer.input.content, parser.pos, 0
    for token in _BRACKET_OR_STRING.finditer(text, start):
        depth += (token[0] in "([") - (token[0] in ")]")
        if depth <= 0:
            resume_parser_at(parser, token.end())
            break
    if depth or parser.pos == start:
        parser.raise_error("expected a bracketed list", start)
    return text[start : token.end()]


def parse_record(parser: AttrParser, kind: type[R]) -> R:
    """A record's fields in round brackets."""
    start = parser.pos
    try:
        return notation.read(kind.__name__ + _parse_bracketed_text(parser), kind)
    except NotationError as error:
        parser.raise_error(str(error), start)


@irdl_attr_definition
class RecordAttr(Data[Record]):
    name = "core.record"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Record:
        with parser.in_angle_brackets():
            start = parser.pos
            try:
                return notation.read_record(_parse_bracketed_text(parser))
            except NotationError as error:
                parser.raise_error(str(error), start)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data!r}>")


def _defined_earlier(parser: Parser, operand: UnresolvedOperand) -> SSAValue:
    """Our ops do not spell their operands' types, so these come from the definitions."""
    values = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(values):
        parser.raise_error(f"use of undefined value '{operand.span.text}'", operand.span)
    return values[operand.index]


class Nothing(Record):
    pass


class RecordOp(Operation, Generic[R]):
    """An op whose attributes are one record, its `spec`."""

    SPEC: ClassVar[type[Record]] = Nothing
    OPERANDS: ClassVar[int | None] = 0
    """How many it takes; None for any number. Likewise for the results."""
    RESULTS: ClassVar[int | None] = 0
    REGIONS: ClassVar[int] = 0
    TRAITS: ClassVar[tuple[OpTrait, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.traits = traits_def(*cls.TRAITS)

    def __init__(
        self,
        spec: R,
        operands: Sequence[SSAValue] = (),
        types: Sequence[Attribute] = (),
        blocks: Sequence[Block] = (),
    ) -> None:
        regions = [Region(block) for block in blocks]
        super().__init__(operands=operands, result_types=types, properties={"spec": RecordAttr(spec)}, regions=regions)

    @property
    def spec(self) -> R:
        return cast(R, cast(RecordAttr, self.properties["spec"]).data)

    @spec.setter
    def spec(self, spec: R) -> None:
        self.properties["spec"] = RecordAttr(spec)

    @property
    def result(self) -> SSAValue:
        return self.results[0]

    @property
    def body(self) -> Block:
        return self.regions[0].block

    def verify_(self) -> None:
        spec = self.properties.get("spec")
        if not isinstance(spec, RecordAttr) or not isinstance(spec.data, self.SPEC):
            raise VerifyException(f"needs a {self.SPEC.__name__} record as its 'spec'")
        counts = {"operands": self.OPERANDS, "results": self.RESULTS, "regions": self.REGIONS}
        for part, expected in counts.items():
            if expected is not None and len(getattr(self, part)) != expected:
                raise VerifyException(f"has {len(getattr(self, part))} {part}, but takes {expected}")
        if any(len(region.blocks) != 1 for region in self.regions):
            raise VerifyException("needs one block in each region")
        self.check()

    def check(self) -> None:
        """Raise a VerifyException if the op is malformed in a way of its own."""

    def print(self, printer: Printer) -> None:
        if self.operands:
            printer.print_string(" ")
            printer.print_list(self.operands, printer.print_ssa_value)
        if self.SPEC is not Nothing:
            printer.print_string(f" ({notation.show_fields(self.spec)})")
        for number, region in enumerate(self.regions):
            printer.print_string(" else " if number else " ")
            printer.print_region(region)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        if self.results:
            printer.print_string(" : ")
            printer.print_list(self.result_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands: list[SSAValue] = []
        if cls.OPERANDS != 0:
            listed = parser.parse_optional_undelimited_comma_separated_list
            names = listed(parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand) or []
            operands = [_defined_earlier(parser, name) for name in names]
        spec = Nothing() if cls.SPEC is Nothing else parse_record(parser, cls.SPEC)
        regions = []
        for number in range(cls.REGIONS):
            if number:
                parser.parse_keyword("else")
            regions.append(parser.parse_region())
        attributes = parser.parse_optional_attr_dict_with_keyword()
        types = []
        if parser.parse_optional_punctuation(":"):
            types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return cls.create(
            operands=operands,
            result_types=types,
            properties={"spec": RecordAttr(spec)},
            attributes=attributes.data if attributes else {},
            regions=regions,
        )
