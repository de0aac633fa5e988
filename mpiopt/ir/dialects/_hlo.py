"""What `stablehlo`, `chlo` and `sdy` share: ops made from a table, and the syntax that most of them have.

    %r = dialect.op %a, %b, key = value, key = value {attributes} : types

These ops are read in their custom and generic forms, and printed in the generic one.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self, TypeVar

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FunctionType,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
    i64,
)
from xdsl.ir import Attribute, Block, Data, Operation, Region, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition, traits_def
from xdsl.parser import AttrParser, Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, NoMemoryEffect, OpTrait, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir.xdsl_private import resume_parser_at

A = TypeVar("A", bound=Attribute)
Field = int | tuple[int, ...] | str

_IN_ANGLES = re.compile(r"<(?:->|[^<>]|<[^<>]*+>)*+>")


def parse_integers(parser: AttrParser) -> tuple[int, ...]:
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer))


class KeywordAttr(Data[str], SpacedOpaqueSyntaxAttribute):
    """`#stablehlo<precision DEFAULT>`"""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        return parser.parse_identifier()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


class FieldsAttr(Data[tuple[tuple[str, Field], ...]]):
    """`#stablehlo.gather<offset_dims = [1], index_vector_dim = 1>`"""

    def axes(self, name: str) -> tuple[int, ...]:
        """A field as a list. Those that are empty are not written."""
        value = dict(self.data).get(name, ())
        if isinstance(value, str):
            raise ValueError(f"'{name}' must hold integers")
        return (value,) if isinstance(value, int) else value

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[tuple[str, Field], ...]:
        def entry() -> tuple[str, Field]:
            name = parser.parse_identifier()
            parser.parse_punctuation("=")
            if (word := parser.parse_optional_identifier()) is not None:
                return name, word
            if (number := parser.parse_optional_integer()) is not None:
                return name, number
            return name, parse_integers(parser)

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry))

    def print_parameter(self, printer: Printer) -> None:
        entries = (f"{name} = {list(value) if isinstance(value, tuple) else value}" for name, value in self.data)
        printer.print_string(f"<{', '.join(entries)}>")


class TextAttr(Data[str]):
    """Parameters that only have to be read past, and printed again."""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        if not (parameters := _IN_ANGLES.match(parser.lexer.input.content, parser.pos)):
            parser.raise_error("expected parameters between '<' and '>'")
        resume_parser_at(parser, parameters.end())
        return parameters[0]

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


def attribute_named(name: str, base: type[A]) -> type[A]:
    kind: type[A] = type(name, (base,), {"name": name})
    return irdl_attr_definition(kind)


@dataclass
class Draft:
    """An op that is being read."""

    parser: Parser
    operands: list[UnresolvedOperand] = field(default_factory=list)
    properties: dict[str, Attribute] = field(default_factory=dict)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    operand_types: Sequence[Attribute] = ()
    result_types: Sequence[Attribute] = ()

    def read_operands(self) -> None:
        """Operands, with the comma after the last if there is one."""
        while (operand := self.parser.parse_optional_unresolved_operand()) is not None:
            self.operands.append(operand)
            if not self.parser.parse_optional_punctuation(","):
                break

    def read_clauses(self, clauses: Mapping[str, Clause]) -> None:
        parser = self.parser
        while key := next((key for key in clauses if parser.parse_optional_keyword(key)), None):
            parser.parse_punctuation("=")
            clauses[key](self)
            parser.parse_optional_punctuation(",")

    def read_types(self, results: int | None = 1) -> None:
        """The attributes, then a function type or a list whose last type stands for all that it leaves out."""
        parser = self.parser
        self.attributes |= parser.parse_optional_attr_dict()
        if results == 0 and not self.operands:
            return
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        if isinstance(types[0], FunctionType):
            self.operand_types, self.result_types = types[0].inputs.data, types[0].outputs.data
        elif parser.parse_optional_punctuation("->"):
            listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
            self.operand_types, self.result_types = types, listed or [parser.parse_type()]
        else:
            self.operand_types = (types + types[-1:] * len(self.operands))[: len(self.operands)]
            self.result_types = types if results is None else types[-1:] * results

    def read_arguments(self) -> list[Parser.Argument]:
        """`(%a: type loc(...), ...)`, or nothing."""

        def argument() -> Parser.Argument:
            named = self.parser.parse_argument()
            named.location = self.parser.parse_optional_location()
            return named

        return self.parser.parse_optional_comma_separated_list(self.parser.Delimiter.PAREN, argument) or []


Clause = Callable[[Draft], None]
"""Reads what follows `key =`."""


def clause(name: str, read: Callable[[Parser], Attribute]) -> Clause:
    return lambda draft: draft.properties.update({name: read(draft.parser)})


def number(name: str) -> Clause:
    return clause(name, lambda parser: IntegerAttr(parser.parse_integer(), i64))


def numbers(name: str) -> Clause:
    return clause(name, lambda parser: DenseArrayBase.from_list(i64, parse_integers(parser)))


@dataclass(frozen=True)
class Form:
    """A row of a dialect's table. A count of None allows any."""

    operands: int | None
    clauses: Mapping[str, Clause] = field(default_factory=dict)
    results: int | None = 1
    regions: int | None = 0
    syntax: Callable[[Draft], None] | None = None
    """Reads the custom form, where that is not the common one."""
    effects: bool = False


RETURN = Form(None, results=0)


class TableOp(Operation):
    """An op of these dialects. Its accessors raise `ValueError` if an attribute is missing or of another kind."""

    FORM: ClassVar[Form]

    @property
    def mnemonic(self) -> str:
        return self.name.partition(".")[2]

    @property
    def blocks(self) -> list[Block]:
        return [region.block for region in self.regions]

    def get(self, name: str, kind: type[A]) -> A:
        if not isinstance(found := self.get_attr_or_prop(name), kind):
            raise ValueError(f"it needs a valid '{name}'")
        return found

    def integers(self, name: str, default: Sequence[int] | None = None) -> tuple[int, ...]:
        """The elements of an array attribute of any kind, in row-major order."""
        found = self.get_attr_or_prop(name)
        if isinstance(found, DenseArrayBase | DenseIntOrFPElementsAttr):
            return tuple(map(int, found.get_values()))
        if found is None and default is not None:
            return tuple(default)
        return (self.get(name, IntegerAttr).value.data,)

    def integer(self, name: str, default: int | None = None) -> int:
        (value,) = self.integers(name, None if default is None else [default])
        return value

    def word(self, name: str) -> str:
        """A keyword, a string, or the name of a symbol or of the first in a list. Empty if there is none."""
        found = self.get_attr_or_prop(name)
        found = next(iter(found.data), None) if isinstance(found, ArrayAttr) else found
        if isinstance(found, SymbolRefAttr):
            return found.root_reference.data
        return found.data if isinstance(found, KeywordAttr | StringAttr) else ""

    def verify_(self) -> None:
        for part in ("operands", "results", "regions"):
            if (expected := getattr(self.FORM, part)) not in (None, len(getattr(self, part))):
                raise VerifyException(f"has {len(getattr(self, part))} {part}, but takes {expected}")
        if any(len(region.blocks) != 1 for region in self.regions):
            raise VerifyException("needs one block in each region")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        draft, start = Draft(parser), parser.pos
        if cls.FORM.syntax:
            cls.FORM.syntax(draft)
        else:
            draft.read_operands()
            draft.read_clauses(cls.FORM.clauses)
            draft.read_types(cls.FORM.results)
        return cls.create(
            operands=parser.resolve_operands(draft.operands, draft.operand_types, start),
            result_types=draft.result_types,
            properties=draft.properties,
            attributes=draft.attributes,
            regions=draft.regions,
        )


def ops_from(dialect: str, forms: Mapping[str, Form]) -> dict[str, type[TableOp]]:
    def op(mnemonic: str, form: Form) -> type[TableOp]:
        traits: list[OpTrait] = [IsTerminator()] if form is RETURN else []
        if not form.effects:
            traits.append(NoMemoryEffect() if form.regions == 0 else RecursiveMemoryEffect())
        members = {"name": f"{dialect}.{mnemonic}", "FORM": form, "traits": traits_def(*traits)}
        return type(f"{dialect}.{mnemonic}", (TableOp,), members)

    return {mnemonic: op(mnemonic, form) for mnemonic, form in forms.items()}
