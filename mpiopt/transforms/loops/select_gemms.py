"""Hands matrix products to the packed micro-kernel.

    nest %c [b, i, j, k] [Output([b, i, j], combine="addf")] { read %a[b, i, k] * read %w[k, j] }

becomes

    tile.gemm %c, %a, %w [b, i, j, k]

Any sum of products qualifies in which one index runs along the result's rows and one operand, one along its last axis
and the other operand, and one along both operands alone, each at a constant stride. The other indices loop around it,
the summed ones innermost so that the result stays in cache. A left factor that is more than a read is staged first.
"""

from dataclasses import dataclass

from xdsl.ir import BlockArgument, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import Index, total
from mpiopt.targets.helpers import integer_macro
from mpiopt.transforms.kernel_pass import KernelPass, erase, statements
from mpiopt.transforms.loops.gemm_loops import Run, part_of
from mpiopt.transforms.loops.products import COLUMN, NARROWEST, ROW, TERM, factors_of, in_role, nominal_length, touch_of
from mpiopt.transforms.loops.schedule import Touch
from mpiopt.transforms.loops.stage_factor import stage_rows
from mpiopt.transforms.prologue import Prologue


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


def _staged(nest: tile.NestOp, prologue: Prologue) -> tile.NestOp:
    """`nest` or, if only its left factor keeps it from being a matrix product, one that reads that from a buffer."""
    if not (factors := factors_of(nest)) or touch_of(factors[0]) or not touch_of(factors[1]):
        return nest
    rows, columns, terms = (in_role(role, nest, factors) for role in (ROW, COLUMN, TERM))
    if min(nominal_length(columns), nominal_length(terms)) < NARROWEST:
        return nest
    rows = [span for span in rows if not _is_thin(span, prologue)]
    if not rows:
        return nest
    return stage_rows(nest, factors[0], max(reversed(rows), key=lambda span: nominal_length([span])), prologue)


def _is_thin(span: core.Span, prologue: Prologue) -> bool:
    """Whether its part is short even in the first rank's first block of a large array, as at an edge."""
    ops = list(statements(prologue.kernel.body))
    starts = [op.spec.first for op in ops if isinstance(op, core.OwnOp)]
    starts += [op.spec.symbol for op in ops if isinstance(op, core.LetOp) and isinstance(op.operands[0], BlockArgument)]
    length = prologue.expanded(part_of(span).length).substitute(dict.fromkeys(map(str, starts), 0))
    return cost.nominal(length) < NARROWEST


def _as_product(nest: tile.NestOp) -> tuple[tile.Contraction, SSAValue, SSAValue] | None:
    if not (factors := factors_of(nest)) or not (left := touch_of(factors[0])) or not (right := touch_of(factors[1])):
        return None
    target = Touch(nest.operands[0], nest.spec.outputs[0].at)
    runs = {span: Run.along(span, (target, left, right)) for span in nest.domain}

    def merit(run: Run) -> tuple[int, int, int]:
        return (
            nominal_length(run.extended(runs.values()).spans),
            run.strides.count(Index.of(1)),
            -cost.nominal(total(run.strides)),
        )

    roles = []
    for role in ROW, COLUMN, TERM:
        candidates = [run for span in reversed(in_role(role, nest, factors)) if (run := runs[span])]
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
