"""Handlers for `arith`, `math`, `index` and the arithmetic of `affine`. On tensors they act element by element."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import add, mul

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseIntOrFPElementsAttr, DenseResourceAttr, TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import affine, arith, index, math, ub
from mpiopt.ir.dialects._common import shape_of
from mpiopt.ir.dialects.core import array_type, is_array
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ONE, Index, ceil_div, delinearize, linearize, maximum, minimum
from mpiopt.transforms.frontend import arrays
from mpiopt.transforms.frontend.importer import Handlers, Importer, Results, element_type

HANDLERS = Handlers()

_AFFINE: dict[AffineBinaryOpKind, Callable[[Index, Index], Index]] = {
    AffineBinaryOpKind.Add: add,
    AffineBinaryOpKind.Mul: mul,
    AffineBinaryOpKind.Mod: Index.__mod__,
    AffineBinaryOpKind.FloorDiv: Index.__floordiv__,
    AffineBinaryOpKind.CeilDiv: ceil_div,
}


def apply_map(map: AffineMap, operands: Sequence[Index]) -> Point:
    """`operands` are the map's dimensions and then its symbols."""

    def evaluate(expression: AffineExpr) -> Index:
        if isinstance(expression, AffineBinaryOpExpr):
            return _AFFINE[expression.kind](evaluate(expression.lhs), evaluate(expression.rhs))
        if isinstance(expression, AffineConstantExpr):
            return Index.of(expression.value)
        assert isinstance(expression, AffineDimExpr | AffineSymExpr)
        return operands[expression.position + map.num_dims * isinstance(expression, AffineSymExpr)]

    return tuple(evaluate(result) for result in map.results)


@HANDLERS.of(*arith.DIALECT.operations, *math.DIALECT.operations)
def _elementwise(importer: Importer, op: Operation) -> Results:
    builder, operands = importer.builder, importer.all(op.operands)
    types = [element_type(type, op) for type in op.result_types]
    if isinstance(op, arith.TruncFOp) and op.rounding != "to_nearest_even":
        raise CompileError(f"rounding '{op.rounding}' is not supported", op, hint="leave the rounding mode out")

    def on_scalars(scalars: Sequence[SSAValue]) -> Sequence[SSAValue]:
        return builder.insert(
            type(op).create(operands=scalars, result_types=types, properties=dict(op.properties))
        ).results

    if not (shapes := [array_type(operand).shape for operand in operands if is_array(operand)]):
        return on_scalars(operands)
    for shape in shapes[1:]:
        importer.agree(shapes[0], shape, f"the operands of {op.name}", op)
    return builder.maps(shapes[0], lambda at: on_scalars([builder.read(x, at) if is_array(x) else x for x in operands]))


@HANDLERS.of(arith.ConstantOp)
def _constant(importer: Importer, op: arith.ConstantOp) -> Results:
    if isinstance(op.value, DenseResourceAttr):
        raise CompileError(
            "a constant cannot come from a resource", op, hint="write dense<...>, or make it an argument"
        )
    if not isinstance(op.value, DenseIntOrFPElementsAttr):
        return _elementwise(importer, op)
    element = element_type(op.result.type, op)
    return arrays.constant(
        importer.builder, DenseIntOrFPElementsAttr(TensorType(element, op.value.get_shape()), op.value.data)
    )


@HANDLERS.of(index.IndexOperation)
def _index(importer: Importer, op: index.IndexOperation) -> Results:
    element_type(op.results[0].type, op)
    return importer.builder.insert(op.as_arith(importer.all(op.operands))).results


@HANDLERS.of(affine.MapOperation)
def _affine_map(importer: Importer, op: affine.MapOperation) -> Results:
    values = apply_map(op.map.data, importer.indices(op.operands))
    return importer.builder.index(maximum(*values) if isinstance(op, affine.MaxOp) else minimum(*values))


@HANDLERS.of(affine.LinearizeIndexOp)
def _linearize(importer: Importer, op: affine.LinearizeIndexOp) -> Results:
    point, basis = importer.indices(op.multi_index), importer.indices(op.basis)
    return importer.builder.index(linearize(point, (ONE, *basis)[-len(point) :]))


@HANDLERS.of(affine.DelinearizeIndexOp)
def _delinearize(importer: Importer, op: affine.DelinearizeIndexOp) -> Results:
    basis = (ONE, *importer.indices(op.basis))[-len(op.results) :]
    return [importer.builder.index(index) for index in delinearize(importer.index(op.linear_index), basis)]


@HANDLERS.of(ub.PoisonOp)
def _poison(importer: Importer, op: ub.PoisonOp) -> Results:
    builder, element, shape = importer.builder, element_type(op.result.type, op), shape_of(op.result.type)
    if DYNAMIC_INDEX in shape:
        raise CompileError("a poison tensor needs a static shape", op, hint="use tensor.empty")
    if isinstance(op.result.type, TensorType):
        return builder.map(shape, lambda _: builder.constant(0, element))
    return builder.constant(0, element)
