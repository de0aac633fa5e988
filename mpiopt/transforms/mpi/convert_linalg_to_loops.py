"""Turn each linalg op on memrefs into a nest of loops.

    linalg.fill ins(%zero : f32) outs(%a : memref<?xf32>)

becomes

    scf.for %i = %c0 to %n step %c1 {
      memref.store %zero, %a[%i] : memref<?xf32>
    }

As upstream, ops on tensors are left for after `one-shot-bufferize`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.builtin import AffineMapAttr, AnyFloat, FloatAttr, MemRefType, TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap

from mpiopt.ir.dialects import affine, arith, linalg, math, memref
from mpiopt.ir.dialects._common import element_of
from mpiopt.ir.passes import Pass
from mpiopt.transforms.mpi.explicit.code import Code, Index, erase, inline, replace


@dataclass(frozen=True)
class ConvertLinalgToLoops(Pass):
    """Turn each linalg op on memrefs into a nest of scf loops."""

    name: ClassVar[str] = "convert-linalg-to-loops"

    def run(self, root: Operation) -> None:
        for op in list(root.walk()):
            if any(isinstance(operand.type, TensorType) for operand in op.operands):
                continue
            if isinstance(op, linalg.StructuredOp):
                _lower_nest(Code(op), op)
            elif isinstance(op, linalg.SoftmaxOp):
                _lower_softmax(Code(op), op)


def _evaluate(code: Code, expression: AffineExpr, point: Sequence[Index]) -> Index:
    if isinstance(expression, AffineDimExpr):
        return point[expression.position]
    return code.make(affine.ApplyOp(code.values(point), AffineMapAttr(AffineMap(len(point), 0, (expression,)))))


def _lower_nest(code: Code, op: linalg.StructuredOp) -> None:
    operands, body = tuple(op.operands), op.body.block
    counts = [code.extent(operands[operand], axis) for (operand, axis), *_ in op.loop_sources()]
    with code.loops(counts) as point:
        places = [[_evaluate(code, index, point) for index in access.results] for access in op.maps()]
        for inner in list(body.walk()):
            if isinstance(inner, linalg.IndexOp) and inner.parent is body:
                replace(inner, [code.value(point[inner.dim.value.data])])
        for argument, operand, place in zip(body.args, operands, places, strict=True):
            if argument.first_use:
                is_array = isinstance(operand.type, MemRefType)
                argument.replace_all_uses_with(code.load(operand, place) if is_array else operand)
        for value, output, place in zip(inline(code, body), op.outs, places[len(op.ins) :], strict=True):
            code.store(value, output, place)
    erase(op)


def _lower_softmax(code: Code, op: linalg.SoftmaxOp) -> None:
    axis, extents, element = op.dimension.value.data, code.extents(op.input), element_of(op.input.type)
    assert isinstance(element, AnyFloat)
    highest, total = (code.make(memref.AllocOp([], [], MemRefType(element, [])), name) for name in ("max", "sum"))

    def accumulate(cell: SSAValue, combine: type[arith.MaximumfOp | arith.AddfOp], value: SSAValue) -> None:
        code.store(code.make(combine(code.load(cell, []), value)), cell, [])

    with code.loops([*extents[:axis], *extents[axis + 1 :]]) as row:
        for cell, start in ((highest, float("-inf")), (total, 0.0)):
            code.store(code.make(arith.ConstantOp(FloatAttr(start, element))), cell, [])
        with code.loop(extents[axis], "k") as k:
            accumulate(highest, arith.MaximumfOp, code.load(op.input, [*row[:axis], k, *row[axis:]]))
        with code.loop(extents[axis], "k") as k:
            at = [*row[:axis], k, *row[axis:]]
            power = code.make(math.ExpOp(code.make(arith.SubfOp(code.load(op.input, at), code.load(highest, [])))))
            code.store(power, op.output, at)
            accumulate(total, arith.AddfOp, power)
        with code.loop(extents[axis], "k") as k:
            at = [*row[:axis], k, *row[axis:]]
            code.store(code.make(arith.DivfOp(code.load(op.output, at), code.load(total, []))), op.output, at)
    code.free(highest, total)
    erase(op)
