"""Writes a computed factor of a sum of products to a buffer, a strip of rows at a time, so that a read is left.

    nest %c [b, i, j, k] [Output([b, i, j], combine="addf")] { when (i + k >= 1) { read %x[b, i + k - 1] } ... * %w }

becomes

    for b, for strip step 96 {
      nest %staged [b, i in strip, k] { when (i + k >= 1) ... }
      nest %c [b, i in strip, j, k] { read %staged[b, i, k] * %w }
    }

That is how the padded edges of a convolution reach the micro-kernel.
"""

from contextlib import ExitStack

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.accesses import indices_in
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import Index, clamp, maximum, minimum, product
from mpiopt.ir.layout import Range
from mpiopt.ir.notation import replace
from mpiopt.ir.record_ops import Nothing
from mpiopt.transforms.buffer.boxes import with_box
from mpiopt.transforms.control_flow import counted_loop
from mpiopt.transforms.kernel_pass import erase
from mpiopt.transforms.prologue import Prologue
from mpiopt.transforms.simplify.bodies import prune

STRIP_ROWS = 96
"""Enough to repay the packing of the other factor."""
STRIP_ELEMENTS = 1 << 18
"""Long rows go fewer at a time, so that the buffer stays small."""


def stage_factor(nest: tile.NestOp, factor: SSAValue, rows: core.Span, prologue: Prologue) -> tile.NestOp:
    """Replaces `nest`, and gives the nest that then does its sums."""
    builder, moving = Builder.at(prologue.symbols, nest), indices_in(factor, nest)
    kept = [span for span in nest.domain if span.name in moving and span.index in nest.spec.outputs[0].at]
    box = dict(zip(nest.domain, nest.box, strict=True))
    terms = product(span.extent for span in nest.domain if span.name in moving and span not in kept)
    height = prologue.define("staged_rows", clamp(Index.of(STRIP_ELEMENTS) // maximum(terms, 1), 1, STRIP_ROWS))
    with ExitStack() as loops:
        for span in sorted(kept, key=lambda span: span == rows):
            part, step = box[span], height if span == rows else 1
            first = loops.enter_context(counted_loop(builder, f"{span.name}_from", part.lo, part.hi, step))
            box[span] = Range(first, minimum(first + step, part.hi) if span == rows else first + 1)
        spec = with_box(nest.spec, list(box.values()))
        spans = tuple(span for span in spec.domain if span.name in moving)
        at = tuple(span.index for span in spans)
        kind = core.ArrayType.of(factor.type, [span.extent for span in spans])
        staged = builder.insert(tile.AllocOp(Nothing(), types=[kind.having(held=tuple(s.part for s in spans))])).result
        staged.name_hint = "staged"

        copies: dict[SSAValue, SSAValue] = {}
        fill = builder.insert(nest.clone(copies))
        fill.spec = replace(spec, domain=spans, outputs=(core.Output(at),), label="stage_factor")
        fill.operands, core.terminator(fill.body).operands = [staged], [copies[factor]]
        prune(fill.body)

        copies = {}
        sums = builder.insert(nest.clone(copies))
        sums.spec, term = spec, core.yielded(sums.body)[0].owner
        assert isinstance(term, Operation)
        read = Builder.at(prologue.symbols, term).read(staged, at)
        term.operands = [read if operand is copies[factor] else operand for operand in term.operands]
        prune(sums.body)
    erase(nest)
    return sums
