"""Loops, branches, calls and tuples."""

from __future__ import annotations

import re

import numpy as np

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.runner.interpreter.core import Interpreter
from mpiopt.runner.interpreter.stablehlo.movement import top_k
from mpiopt.runner.interpreter.stablehlo.reductions import reduce_window
from mpiopt.runner.interpreter.stablehlo.rules import Operands, Results, Rules, TableRule

RULES = Rules()

_LENIENT = r"Expected value >= 1|constraint (?:mod\(\w+, \d+\) == 0|(\d+)\*floordiv\((\w+), \1\) == \2)\."


@RULES.of("while")
def _while(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    while interpreter.run(op.blocks[0], operands)[0]:
        operands = interpreter.run(op.blocks[1], operands)
    return operands


@RULES.of("if", "case")
def _branch(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    chosen = int(not operands[0] if op.mnemonic == "if" else operands[0])
    return interpreter.run(op.blocks[chosen if 0 <= chosen < len(op.regions) else -1])


@RULES.of("composite")
def _composite(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return interpreter.call(op.word("decomposition"), operands)


@RULES.of("optimization_barrier")
def _optimization_barrier(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return operands


@RULES.of("tuple")
def _tuple(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return np.fromiter(operands, object)


@RULES.of("get_tuple_element")
def _get_tuple_element(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return [operands[0][op.integer("index")]]


def _shape_assertion(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    """Kernels allow tiles that are uneven or empty, which JAX's assertions do not."""
    message = op.word("error_message").partition(" Using the following")[0].strip()
    if not re.search(_LENIENT, message):
        filled = re.sub(r"\{(\d+)\}", lambda hole: str(operands[int(hole[1]) + 1]), message)
        interpreter.require(operands[0], op, f"fails: {filled}")
    return []


_TARGETS: dict[str, TableRule] = {
    "shape_assertion": _shape_assertion,
    "stablehlo.dynamic_reduce_window": reduce_window,
    "stablehlo.dynamic_top_k": lambda interpreter, op, operands: top_k(operands[0], int(operands[1])),
}


@RULES.of("custom_call")
def _custom_call(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    if (target := op.word("call_target_name")) not in _TARGETS:
        raise CompileError(f"the reference interpreter has no rule for the custom call @{target}", op)
    return _TARGETS[target](interpreter, op, operands)
