"""The parts of a nest that sums products: its two factors, and the role of each index."""

from collections.abc import Sequence
from math import prod

from xdsl.dialects.builtin import bf16, f32, f64
from xdsl.ir import Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import arrays_read, indices_in
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.transforms.loops.gemm_loops import part_of
from mpiopt.transforms.loops.schedule import Touch

NARROWEST = 4
"""A product with fewer rows, columns or terms is better done by plain vector loops."""

ROW, COLUMN, TERM = (True, True, False), (True, False, True), (False, True, True)
"""Whether an index in each role moves through the result, the left factor and the right one."""


def factors_of(nest: tile.NestOp) -> tuple[SSAValue, SSAValue] | None:
    """Of a sum of products, with the one that moves along the result's last axis on the right."""
    (output, *others), term = nest.spec.outputs, core.yielded(nest.body)[0]
    product, indices = term.owner, {span.index for span in nest.domain}
    if others or output.combine != "addf" or term.type not in (f32, f64) or nest.spec.ordered:
        return None
    if not isinstance(product, Operation) or product.name != "arith.mulf" or product.parent is not nest.body:
        return None
    if not output.at or len(indices.intersection(output.at)) < len(output.at):
        return None
    if any(isinstance(op, core.LetOp) for op in nest.walk()) or nest.operands[0] in arrays_read(nest):
        return None
    a, b = product.operands
    return (b, a) if output.at[-1].name in indices_in(a, nest) else (a, b)


def touch_of(factor: SSAValue) -> Touch | None:
    """What a factor reads, if it does no more than that and widen bf16."""
    op = factor.owner
    if isinstance(op, Operation) and op.name == "arith.extf" and (op.operands[0].type, factor.type) == (bf16, f32):
        op = op.operands[0].owner
    return Touch(op.array, op.spec.at) if isinstance(op, core.ReadOp) else None


def nominal_length(spans: Sequence[core.Span]) -> int:
    return prod(part_of(span).length.constant or cost.nominal_extent(span.extent) for span in spans)


def in_role(role: tuple[bool, ...], nest: tile.NestOp, factors: Sequence[SSAValue]) -> list[core.Span]:
    at = nest.spec.outputs[0].at
    moving = [notation.symbols_in(at), *(indices_in(factor, nest) for factor in factors)]
    spans = [span for span in nest.domain if tuple(span.name in names for names in moving) == role]
    return [span for span in spans if role != COLUMN or span.index == at[-1]]
