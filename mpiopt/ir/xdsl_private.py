"""Every use of a private xDSL name, so that an upgrade has one file to mend."""

from xdsl.ir import SSAValue
from xdsl.printer import Printer


def print_under_name_of(printer: Printer, value: SSAValue, namesake: SSAValue) -> None:
    """From now on, print `value` with the name that `namesake` was printed with."""
    printer._ssa_values[value] = printer._ssa_values[namesake]
