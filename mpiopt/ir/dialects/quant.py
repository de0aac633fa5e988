"""Quantised types. They are only read, so that the op which makes one can be refused where it stands."""

import re

from xdsl.ir import Data, Dialect, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from mpiopt.ir.xdsl_private import resume_parser_at

_PARAMETERS = re.compile(r"<(?:[^<>]|<[^<>]*>)*>")


@irdl_attr_definition
class UniformType(Data[str], TypeAttribute):
    name = "quant.uniform"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        if not (parameters := _PARAMETERS.match(parser.lexer.input.content, parser.pos)):
            parser.raise_error("expected the parameters of a quantised type")
        resume_parser_at(parser, parameters.end())
        return parameters[0]

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


DIALECT = Dialect("quant", [], [UniformType])
