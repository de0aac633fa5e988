"""Every private name of xDSL that we depend on, under a public one. An upgrade of xDSL starts here."""

import copy
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, LocationAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import AttrParser, Parser, ParserState
from xdsl.printer import Printer
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken


def set_exact_name(value: SSAValue, name: str | None) -> None:
    """Name a value. The `name_hint` setter would turn `A_1` into `A`."""
    value._name = name


class ParserHooks(Parser):
    """xDSL's parser on a lexer of our choice, with public names for the steps that a subclass calls or replaces."""

    def __init__(self, context: Context, lexer: MLIRLexer) -> None:
        super().__init__(context, "")
        self._parser_state = ParserState(lexer)

    @property
    def token(self) -> MLIRToken:
        return self._current_token

    def take(self) -> MLIRToken:
        return self._consume_token()

    def resume_at(self, offset: int) -> None:
        self._resume_from(offset)

    def parse_file_metadata(self) -> None:
        self._parse_file_metadata_dictionary()

    def parse_bare_location(self) -> LocationAttr:
        return super()._parse_location()

    def op_named(self, name: str) -> type[Operation]:
        return super()._get_op_by_name(name)

    def define(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)

    def _parse_location(self) -> LocationAttr:
        return self.parse_bare_location()

    def _get_op_by_name(self, name: str) -> type[Operation]:
        return self.op_named(name)

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        self.define(name, values, span)


def value_names(printer: Printer) -> dict[SSAValue, str]:
    """The names that a printer has given out so far."""
    return printer._ssa_values


def print_under_name_of(printer: Printer, value: SSAValue, namesake: SSAValue) -> None:
    """From now on, print `value` with the name that `namesake` was printed with."""
    printer._ssa_values[value] = printer._ssa_values[namesake]


def resume_parser_at(parser: AttrParser, position: int) -> None:
    """Go on parsing at this offset in the input."""
    parser._resume_from(position)


def with_shaped_type(constant: DenseIntOrFPElementsAttr, type: Attribute) -> DenseIntOrFPElementsAttr:
    """The same elements under a dialect's own shaped type, which xDSL's constructor would refuse."""
    retyped = copy.copy(constant)
    object.__setattr__(retyped, "type", type)
    return retyped


def set_type(value: SSAValue, kind: Attribute) -> None:
    """Change a value's type in place, so that tables keyed by the value stay right."""
    value._type = kind
