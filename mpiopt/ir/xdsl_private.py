"""Every use of a private xDSL name, so that an upgrade has one file to mend."""

from xdsl.ir import SSAValue
from xdsl.parser import AttrParser
from xdsl.printer import Printer


def print_under_name_of(printer: Printer, value: SSAValue, namesake: SSAValue) -> None:
    """From now on, print `value` with the name that `namesake` was printed with."""
    printer._ssa_values[value] = printer._ssa_values[namesake]


def resume_parser_at(parser: AttrParser, position: int) -> None:
    """Go on parsing at this offset in the input."""
    parser._resume_from(position)
