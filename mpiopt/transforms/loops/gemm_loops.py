"""The call of the micro-kernel for one matrix product, and the loops around it."""

from contextlib import ExitStack

from xdsl.dialects.builtin import bf16, f32, f64
from xdsl.ir import Attribute, SSAValue

from mpiopt.ir import notation
from mpiopt.ir.dialects import tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ZERO, Index, maximum, product, total
from mpiopt.ir.layout import Range
from mpiopt.transforms.loops.addresses import pointer_at
from mpiopt.transforms.loops.code import Code
from mpiopt.transforms.loops.nest_loops import leave_if_empty

_KERNELS: dict[Attribute, str] = {f32: "mpiopt_gemm_f32", f64: "mpiopt_gemm_f64", bf16: "mpiopt_gemm_bf16"}


def emit_gemm(op: tile.GemmOp, code: Code, values: dict[SSAValue, SSAValue]) -> None:
    spec, (target, left, right, scratch) = op.spec, op.operands
    parts = {span.name: span.part or Range(ZERO, span.extent) for span in spec.domain}
    *outer, rows, columns, terms = parts
    corner = {name: parts[name].lo for name in (rows, columns, terms)}

    def pointer(array: SSAValue, at: Point) -> SSAValue:
        return pointer_at(code, values[array], array_type(array), notation.substitute(at, corner), array is target)

    def stride(array: SSAValue, at: Point, name: str) -> Index:
        lengths = [held.length for held in array_type(array).held]
        slopes = ((index.linear_in(name) or (ZERO,))[0] for index in at)
        return total(slope * product(lengths[axis + 1 :]) for axis, slope in enumerate(slopes))

    leave_if_empty(code, [parts[rows], parts[columns]])
    with ExitStack() as loops:
        for name in outer:
            loops.enter_context(code.loop(name, parts[name].lo, parts[name].hi))
        code.call(
            _KERNELS[array_type(left).element],
            *(parts[rows].length, parts[columns].length, code.facts.simplify(maximum(parts[terms].length, 0))),
            *(pointer(left, spec.left), stride(left, spec.left, rows), stride(left, spec.left, terms)),
            *(pointer(right, spec.right), stride(right, spec.right, terms), stride(right, spec.right, columns)),
            *(pointer(target, spec.target), stride(target, spec.target, rows)),
            code.holds(spec.unless) if spec.unless else "false" if spec.overwrites else "true",
            values[scratch],
        )
