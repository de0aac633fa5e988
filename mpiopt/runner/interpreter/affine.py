"""The ops of the `affine` dialect that compute indices."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import Operation
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.arith import Function
from mpiopt.runner.interpreter.core import Interpreter, Rule, attribute, integers, mixed

_OPERATORS: dict[AffineBinaryOpKind, Function] = {
    AffineBinaryOpKind.Add: operator.add,
    AffineBinaryOpKind.Mul: operator.mul,
    AffineBinaryOpKind.Mod: operator.mod,
    AffineBinaryOpKind.FloorDiv: operator.floordiv,
    AffineBinaryOpKind.CeilDiv: lambda a, b: -(-a // b),
}


def value_of(expression: AffineExpr, dims: Sequence[Array], symbols: Sequence[Array] = ()) -> Array:
    match expression:
        case AffineDimExpr():
            return dims[expression.position]
        case AffineSymExpr():
            return symbols[expression.position]
        case AffineBinaryOpExpr():
            sides = (value_of(side, dims, symbols) for side in (expression.lhs, expression.rhs))
            return np.asarray(_OPERATORS[expression.kind](*sides))
    assert isinstance(expression, AffineConstantExpr)
    return np.asarray(expression.value, np.int64)


def _over_results(pick: np.ufunc) -> Rule:
    def rule(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
        map = attribute(op, "map")
        assert isinstance(map, AffineMapAttr)
        dims, symbols = operands[: map.data.num_dims], operands[map.data.num_dims :]
        return [reduce(pick, (value_of(result, dims, symbols) for result in map.data.results))]

    return rule


def _delinearize(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    rest, inner = operands[0], []
    for extent in mixed(op, "static_basis", iter(operands[1:]))[::-1][: len(op.results) - 1]:
        rest, index = np.divmod(rest, extent)
        inner.append(index)
    return [rest, *reversed(inner)]


def _linearize(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    rank = integers(attribute(op, "operandSegmentSizes"))[0]
    strides = np.cumprod([1, *reversed(mixed(op, "static_basis", iter(operands[rank:])))])
    return [reduce(operator.add, map(operator.mul, reversed(operands[:rank]), strides))]


RULES: dict[str, Rule] = {
    "affine.apply": _over_results(np.minimum),
    "affine.min": _over_results(np.minimum),
    "affine.max": _over_results(np.maximum),
    "affine.delinearize_index": _delinearize,
    "affine.linearize_index": _linearize,
}
