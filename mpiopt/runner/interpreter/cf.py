"""Assertions, which are all of the `cf` dialect that a kernel may use."""

from collections.abc import Sequence

from xdsl.ir import Operation

from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.core import Interpreter, Rule


def _assert(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    interpreter.require(operands[0], op, f"fails: {op.get_attr_or_prop('msg')}")
    return []


RULES: dict[str, Rule] = {"cf.assert": _assert}
