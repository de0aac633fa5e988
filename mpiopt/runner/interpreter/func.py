"""The `func` dialect."""

from mpiopt.runner.interpreter.core import Rule, attribute

RULES: dict[str, Rule] = {
    "func.call": lambda interpreter, op, operands: interpreter.call(attribute(op, "callee"), operands),
}
