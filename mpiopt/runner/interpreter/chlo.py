"""The `chlo` dialect."""

import numpy as np

from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.runner.interpreter.core import Interpreter, dtype_of
from mpiopt.runner.interpreter.stablehlo.elementwise import FUNCTIONS, function
from mpiopt.runner.interpreter.stablehlo.movement import top_k
from mpiopt.runner.interpreter.stablehlo.rules import Operands, Results, Rules

RULES = Rules("chlo")
RULES.of(*FUNCTIONS)(function)


@RULES.of("top_k")
def _top_k(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return top_k(operands[0], op.integer("k"))


@RULES.of("next_after")
def _next_after(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    stepped = np.asarray(np.nextafter(*operands))
    if dtype_of(op.results[0].type, op).name != "bf16":
        return stepped
    # The step was one of f32: finish it, away from where it started.
    bits, grew = stepped.view(np.uint32), abs(stepped) > abs(operands[0])
    return np.asarray(bits + grew * np.uint32(0xFFFF) >> 16 << 16).view(np.float32)
