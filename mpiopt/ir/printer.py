"""From IR to text that reads back as the same IR, here and upstream."""

import math
from dataclasses import dataclass, field
from io import StringIO

from xdsl.dialects.builtin import AnyFloat, Builtin, DenseIntOrFPElementsAttr, ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.printer import Printer

from mpiopt.ir.dense import print_dense
from mpiopt.ir.floats import float_to_bits
from mpiopt.ir.xdsl_private import value_names


def print_module(module: Operation, generic: bool = False, debuginfo: bool = False) -> str:
    """The text of a module, or of any other op, with a final newline."""
    text = StringIO()
    printer = _Printer(text, generic, debuginfo)
    printer.print_op(module)
    printer.print_metadata([Builtin])
    return text.getvalue().rstrip("\n") + "\n"


@dataclass
class _Names:
    """The names given out in one op that is isolated from above."""

    taken: set[str] = field(default_factory=set)
    repeats: dict[str, int] = field(default_factory=dict)
    numbered: int = 0


class _Printer(Printer):
    def __init__(self, stream: StringIO, generic: bool, debuginfo: bool) -> None:
        super().__init__(stream, print_generic_format=generic, print_debuginfo=debuginfo)
        self._scopes = [_Names()]

    def enter_scope(self) -> None:
        super().enter_scope()
        self._scopes.append(_Names(numbered=self._scopes[-1].numbered))

    def exit_scope(self) -> None:
        super().exit_scope()
        self._scopes.pop()

    def print_ssa_value(self, value: SSAValue) -> str:
        names = value_names(self)
        if value not in names:
            names[value] = self._fresh_name(value.name_hint)
        return super().print_ssa_value(value)

    def _fresh_name(self, hint: str | None) -> str:
        """Unlike xDSL's, this copes with hints that end in `_1`, which we keep."""
        scope = self._scopes[-1]
        if not hint:
            scope.numbered += 1
            return str(scope.numbered - 1)
        name = hint
        while any(name in outer.taken for outer in self._scopes):
            scope.repeats[hint] = scope.repeats.get(hint, 0) + 1
            name = f"{hint}_{scope.repeats[hint]}"
        scope.taken.add(name)
        return name

    def print_op(self, op: Operation) -> None:
        """Print `module`, `return` and `call` without their dialect where upstream does."""
        parent = op.parent_op()
        if self.print_generic_format or not _has_short_name(op, parent):
            super().print_op(op)
            return
        if op.results:
            self.print_list(op.results, self.print_ssa_value)
            self.print_string(" = ")
        self.print_string(op.name.partition(".")[2])
        if isinstance(op, ModuleOp):
            self.enter_scope()
        op.print(self)
        if isinstance(op, ModuleOp):
            self.exit_scope()
        self._print_location(op)

    def print_op_with_default_format(self, op: Operation) -> None:
        super().print_op_with_default_format(op)
        self._print_location(op)

    def print_operation_type(self, op: Operation) -> None:
        """xDSL's adds the location, which a custom form that prints its type this way would then have twice."""
        self.print_function_type(op.operand_types, op.result_types)

    def _print_location(self, op: Operation) -> None:
        if self.print_debuginfo:
            self.print_string(" ")
            self.print_attribute(op.location)

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, DenseIntOrFPElementsAttr):
            print_dense(self, attribute)
            self.print_string(" : ")
            self.print_attribute(attribute.type)
        else:
            super().print_attribute(attribute)

    def print_float(self, value: float, type: AnyFloat) -> None:
        if math.isfinite(value):
            super().print_float(value, type)
        else:
            self.print_string(f"0x{float_to_bits(value, type):X}")


def _has_short_name(op: Operation, parent: Operation | None) -> bool:
    if isinstance(op, ModuleOp):
        return parent is None or isinstance(parent, ModuleOp)
    return op.name in ("func.return", "func.call") and parent is not None and parent.name == "func.func"
