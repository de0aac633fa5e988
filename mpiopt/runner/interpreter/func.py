"""The `func` dialect."""

from mpiopt.runner.interpreter.core import Rule

RULES: dict[str, Rule] = {
    "func.call": lambda interpreter, op, operands: interpreter.call(op.get_attr_or_prop("callee"), operands),
}
