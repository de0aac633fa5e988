"""Recognises what JAX's library spells with several ops, by the expression that a region or a function computes."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from xdsl.ir import Block, OpResult, SSAValue

from mpiopt.ir.dialects import func
from mpiopt.ir.dialects._common import element_of
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core import yielded
from mpiopt.ir.index import Index
from mpiopt.transforms.frontend.stablehlo.tensors import is_integer_scalar

_DEEPEST = 8
_DIVISOR = "select(EQ(b,0),1,b)"
_REST = f"remainder(a,{_DIVISOR})"
_FLOORED = {
    "select(and(NE(sign(a),sign(b)),NE(remainder(a,b),0)),subtract(divide(a,b),1),divide(a,b))": Index.__floordiv__,
    f"select(and(NE(LT({_REST},0),LT({_DIVISOR},0)),NE({_REST},0)),add({_REST},{_DIVISOR}),{_REST})": Index.__mod__,
}

Callees = Callable[[str], Block]


def _spelling(value: SSAValue, names: Mapping[SSAValue, str], callees: Callees | None, depth: int = _DEEPEST) -> str:
    if value in names or not isinstance(value, OpResult) or not depth:
        return names.get(value, "?")
    op = value.op
    if len(op.operands) > 5 or op.regions or (isinstance(op, TableOp) and len(op.operands) > 3):
        return "?"
    operands = [_spelling(operand, names, callees, depth - 1) for operand in op.operands]
    if isinstance(op, func.CallOp) and callees:
        body = callees(op.callee.root_reference.data)
        return _spelling(yielded(body)[value.index], dict(zip(body.args, operands, strict=True)), None, depth - 1)
    if not isinstance(op, TableOp):
        return "?"
    if op.mnemonic == "constant" and is_integer_scalar(value.type):
        return str(op.integer("value"))
    if op.mnemonic == "convert" and element_of(op.operands[0].type) == element_of(value.type):
        return operands[0]
    name = op.word("comparison_direction") + "!" * (op.word("compare_type") == "TOTALORDER") or op.mnemonic
    return f"{name}({','.join(operands)})"


def searched_extreme(region: Block) -> str | None:
    """Whether a region is that of argmax or argmin: a NaN wins, and among equals the lowest position."""
    found = [_spelling(result, dict(zip(region.args, "aibj", strict=False)), None) for result in yielded(region)]
    for name, order in (("maximum", "GT"), ("minimum", "LT")):
        wins = f"or({order}(a,b),NE(a,a))"
        if found == [f"select({wins},a,b)", f"select(or({wins},and(EQ(a,b),LT(i,j))),i,j)"]:
            return name
    return None


def floored_division(body: Block, callees: Callees) -> Callable[[Index, Index], Index] | None:
    """Whether a function is Python's `//` or `%` of its last two arguments. Shapes are divided by such functions."""
    results = yielded(body)
    if len(results) != 1 or len(body.args) < 2 or not is_integer_scalar(results[0].type):
        return None
    return _FLOORED.get(_spelling(results[0], dict(zip(body.args[-2:], "ab", strict=True)), callees))
