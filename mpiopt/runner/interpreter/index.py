"""The `index` dialect: `arith` on 64-bit integers, under other names."""

import re
from collections.abc import Sequence

from xdsl.ir import Operation

from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter import arith
from mpiopt.runner.interpreter.core import Interpreter, Rule, elementwise

_TOTAL = ["add", "sub", "mul", "and", "or", "xor", "shl", "shrs", "shru", "maxs", "maxu", "mins", "minu"]
_DIVISIONS = ["divs", "divu", "rems", "remu", "ceildivs", "ceildivu", "floordivs"]
_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def _compare(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    predicate = re.findall(r"\w+", str(op.get_attr_or_prop("pred")))[-1]
    return [arith.compare_integers(_PREDICATES.index(predicate), *operands)]


RULES: dict[str, Rule] = {
    **elementwise({f"index.{name}": arith.FUNCTIONS[f"arith.{name}i"] for name in _TOTAL}),
    **{f"index.{name}": arith.division(arith.FUNCTIONS[f"arith.{name}i"]) for name in _DIVISIONS},
    "index.constant": arith.RULES["arith.constant"],
    "index.bool.constant": arith.RULES["arith.constant"],
    "index.casts": arith.cast(arith.signed),
    "index.castu": arith.cast(arith.unsigned),
    "index.cmp": _compare,
    "index.sizeof": lambda interpreter, op, operands: [64],
}
