"""The ops of the `affine` dialect that touch no memory."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter import scf
from mpiopt.runner.interpreter.arith import Function
from mpiopt.runner.interpreter.core import Interpreter, Rule, constant, integers, mixed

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


def _over_results(pick: np.ufunc, map: Attribute | None, operands: Sequence[Array]) -> Array:
    assert isinstance(map, AffineMapAttr)
    dims, symbols = operands[: map.data.num_dims], operands[map.data.num_dims :]
    return np.asarray(reduce(pick, (value_of(result, dims, symbols) for result in map.data.results)))


def _extreme(pick: np.ufunc) -> Rule:
    return lambda interpreter, op, operands: [_over_results(pick, op.get_attr_or_prop("map"), operands)]


def _for(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> Sequence[ArrayLike]:
    lower, upper, _ = integers(op.get_attr_or_prop("operandSegmentSizes"))
    start = _over_results(np.maximum, op.get_attr_or_prop("lowerBoundMap"), operands[:lower])
    end = _over_results(np.minimum, op.get_attr_or_prop("upperBoundMap"), operands[lower : lower + upper])
    step = constant(op.get_attr_or_prop("step"))
    return scf.RULES["scf.for"](interpreter, op, [start, end, step, *operands[lower + upper :]])


def _if(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> Sequence[ArrayLike]:
    condition = op.get_attr_or_prop("condition")
    assert isinstance(condition, AffineSetAttr)
    dims, symbols = operands[: condition.data.num_dims], operands[condition.data.num_dims :]
    holds = np.asarray(True)
    for constraint in condition.data.constraints:
        sides = (value_of(side, dims, symbols) for side in (constraint.lhs, constraint.rhs))
        holds = holds & getattr(operator, constraint.kind.name)(*sides)
    return scf.RULES["scf.if"](interpreter, op, [holds])


def _delinearize(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    rest, inner = operands[0], []
    for extent in mixed(op, "static_basis", iter(operands[1:]))[::-1][: len(op.results) - 1]:
        rest, index = np.divmod(rest, extent)
        inner.append(index)
    return [rest, *reversed(inner)]


def _linearize(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    rank = integers(op.get_attr_or_prop("operandSegmentSizes"))[0]
    strides = np.cumprod([1, *reversed(mixed(op, "static_basis", iter(operands[rank:])))])
    return [reduce(operator.add, map(operator.mul, reversed(operands[:rank]), strides))]


RULES: dict[str, Rule] = {
    "affine.apply": _extreme(np.minimum),
    "affine.min": _extreme(np.minimum),
    "affine.max": _extreme(np.maximum),
    "affine.for": _for,
    "affine.if": _if,
    "affine.delinearize_index": _delinearize,
    "affine.linearize_index": _linearize,
}
