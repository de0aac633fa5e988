"""Folds of `affine`."""

import operator
from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import AffineMapAttr, IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineConstantExpr, AffineDimExpr, AffineExpr, AffineSymExpr
from xdsl.ir.affine import AffineBinaryOpKind as Kind

from mpiopt.ir.integers import signed
from mpiopt.transforms.general.folder import Folder, FoldTable, Outcome, integer_of

_OPERATORS: dict[Kind, Callable[[int, int], int]] = {
    Kind.Add: operator.add,
    Kind.Mul: operator.mul,
    Kind.Mod: operator.mod,
    Kind.FloorDiv: operator.floordiv,
    Kind.CeilDiv: lambda a, b: -(-a // b),
}
_NEUTRAL = {Kind.Add: 0, Kind.Mul: 1, Kind.FloorDiv: 1, Kind.CeilDiv: 1}


def _evaluate(expression: AffineExpr, operands: Sequence[SSAValue], dims: int) -> int | SSAValue | None:
    """The expression's value, if that is a number or simply one of the operands."""
    match expression:
        case AffineConstantExpr():
            return expression.value
        case AffineDimExpr() | AffineSymExpr():
            operand = operands[expression.position + dims * isinstance(expression, AffineSymExpr)]
            return operand if (known := integer_of(operand)) is None else known
    assert isinstance(expression, AffineBinaryOpExpr)
    kind, a, b = expression.kind, _evaluate(expression.lhs, operands, dims), _evaluate(expression.rhs, operands, dims)
    commutes = kind in (Kind.Add, Kind.Mul)
    if isinstance(a, int) and isinstance(b, int):
        return signed(_OPERATORS[kind](a, b), 64) if commutes or b > 0 else None
    if commutes and isinstance(a, int):
        a, b = b, a
    if (kind, b) in ((Kind.Mul, 0), (Kind.Mod, 1)):
        return 0
    return a if b is not None and b == _NEUTRAL.get(kind) else None


def _known_result(op: Operation, _: Folder) -> Outcome:
    map = op.properties["map"]
    assert isinstance(map, AffineMapAttr)
    values = [_evaluate(result, op.operands, map.data.num_dims) for result in map.data.results]
    numbers = [value for value in values if isinstance(value, int)]
    if numbers and len(numbers) == len(values):
        return [IntegerAttr(max(numbers) if op.name == "affine.max" else min(numbers), IndexType())]
    return [values[0]] if len(set(values)) == 1 and isinstance(values[0], SSAValue) else None


FOLDS: FoldTable = dict.fromkeys(("affine.apply", "affine.min", "affine.max"), (_known_result,))
