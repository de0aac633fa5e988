"""Hands matrix products to the packed micro-kernel.

    nest %c [b, i, j, k] [Output([b, i, j], combine="addf")] { read %a[b, i, k] * read %w[k, j] }

becomes

    tile.gemm %c, %a, %w [b, i, j, k]

Any sum of products qualifies in which one index runs along the result's rows and one operand, one along its last axis
and the other operand, and one along both operands alone, each at a constant stride. The other indices loop around it,
the summed ones innermost so that the result stays in cache. A left factor that is more than a read is staged first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from xdsl.dialects.builtin import bf16, f32, f64
from xdsl.ir import BlockArgument, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import arrays_read, indices_in
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import Index
from mpiopt.targets.helpers import integer_macro
from mpiopt.transforms.kernel_pass import KernelPass, erase, statements
from mpiopt.transforms.loops.gemm_loops import Run, part_of
from mpiopt.transforms.loops.schedule import Touch
from mpiopt.transforms.loops.stage_factor import stage_factor
from mpiopt.transforms.prologue import Prologue

NARROWEST = 4
"""A product with fewer rows, columns or terms is better done by plain vector loops."""

ROW, COLUMN, TERM = (True, True, False), (True, False, True), (False, True, True)
"""Whether an index in each role moves through the result, the left factor and the right one."""


@dataclass(frozen=True)
class SelectGemms(KernelPass):
    """Compute the nests that are matrix products with the packed, register-blocked micro-kernel."""

    name = "select-gemms"

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue, scratch = Prologue(kernel), None
        for nest in statements(kernel.body):
            if not isinstance(nest, tile.NestOp):
                continue
            nest = _staged(nest, prologue)
            if not (found := _as_product(nest)):
                continue
            if scratch is None:
                size = tile.Reservation(Index.of(integer_macro("MPIOPT_GEMM_SCRATCH")), workspace=True)
                scratch = prologue.hoist(tile.ReserveOp(size, types=[tile.BytesType()])).result
                scratch.name_hint = "panels"
            spec, left, right = found
            if (clear := nest.prev_op) and _only_clears_for(clear, nest, spec):
                erase(clear)
                spec = notation.replace(spec, overwrites=True)
            Builder.at(prologue.symbols, nest).insert(tile.GemmOp(spec, [nest.operands[0], left, right, scratch]))
            erase(nest)


def _factors(nest: tile.NestOp) -> tuple[SSAValue, SSAValue] | None:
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


def _touch(factor: SSAValue) -> Touch | None:
    """What a factor reads, if it does no more than that and widen bf16."""
    op = factor.owner
    if isinstance(op, Operation) and op.name == "arith.extf" and (op.operands[0].type, factor.type) == (bf16, f32):
        op = op.operands[0].owner
    return Touch(op.array, op.spec.at) if isinstance(op, core.ReadOp) else None


def _nominal_length(spans: Sequence[core.Span]) -> int:
    return prod(part_of(span).length.constant or cost.nominal_extent(span.extent) for span in spans)


def _in_role(role: tuple[bool, ...], nest: tile.NestOp, factors: Sequence[SSAValue]) -> list[core.Span]:
    at = nest.spec.outputs[0].at
    moving = [notation.symbols_in(at), *(indices_in(factor, nest) for factor in factors)]
    spans = [span for span in nest.domain if tuple(span.name in names for names in moving) == role]
    return [span for span in spans if role != COLUMN or span.index == at[-1]]


def _staged(nest: tile.NestOp, prologue: Prologue) -> tile.NestOp:
    """`nest` or, if only its left factor keeps it from being a matrix product, one that reads that from a buffer."""
    if not (factors := _factors(nest)) or _touch(factors[0]) or not _touch(factors[1]):
        return nest
    rows, columns, terms = (_in_role(role, nest, factors) for role in (ROW, COLUMN, TERM))
    if min(_nominal_length(columns), _nominal_length(terms)) < NARROWEST:
        return nest
    rows = [span for span in rows if not _is_thin(span, prologue)]
    if not rows:
        return nest
    return stage_factor(nest, factors[0], max(reversed(rows), key=lambda span: _nominal_length([span])), prologue)


def _is_thin(span: core.Span, prologue: Prologue) -> bool:
    """Whether its part is short even in the first rank's first block of a large array, as at an edge."""
    ops = list(statements(prologue.kernel.body))
    starts = [op.spec.first for op in ops if isinstance(op, core.OwnOp)]
    starts += [op.spec.symbol for op in ops if isinstance(op, core.LetOp) and isinstance(op.operands[0], BlockArgument)]
    length = prologue.expanded(part_of(span).length).substitute(dict.fromkeys(map(str, starts), 0))
    return cost.nominal(length) < NARROWEST


def _as_product(nest: tile.NestOp) -> tuple[tile.Contraction, SSAValue, SSAValue] | None:
    if not (factors := _factors(nest)) or not (left := _touch(factors[0])) or not (right := _touch(factors[1])):
        return None
    target = Touch(nest.operands[0], nest.spec.outputs[0].at)
    runs = {span: Run.along(span, (target, left, right)) for span in nest.domain}

    def merit(run: Run) -> tuple[int, int]:
        return _nominal_length(run.extended(runs.values()).spans), run.strides.count(Index.of(1))

    roles = []
    for role in ROW, COLUMN, TERM:
        candidates = [run for span in reversed(_in_role(role, nest, factors)) if (run := runs[span])]
        if not candidates or merit(best := max(candidates, key=merit))[0] < NARROWEST:
            return None
        roles.append(best.spans[0])
    outer = sorted((span for span in nest.domain if span not in roles), key=lambda span: span.index not in target.at)
    label = nest.spec.label.replace("compute", "multiply", 1)
    return tile.Contraction((*outer, *roles), label, target.at, left.at, right.at), left.array, right.array


def _only_clears_for(clear: Operation, nest: tile.NestOp, spec: tile.Contraction) -> bool:
    """Whether `clear` zeroes just what the product then writes once."""
    if not isinstance(clear, tile.NestOp) or clear.spec.label != "clear" or clear.operands[0] is not nest.operands[0]:
        return False
    parts = {span.index: span.part for span in spec.domain[:-1]}
    return len(parts) == len(spec.target) and clear.box == tuple(parts.get(index) for index in spec.target)
