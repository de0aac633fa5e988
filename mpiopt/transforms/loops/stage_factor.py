"""Writes a computed factor of a sum of products to a buffer, a strip of rows at a time, so that a read is left.

    nest %c [b, i, j, k] [Output([b, i, j], combine="addf")] { when (i + k >= 1) { read %x[b, i + k - 1] } ... * %w }

becomes

    for b, for strip step 96 {
      nest %staged [b, i in strip, k] { when (i + k >= 1) ... }
      nest %c [b, i in strip, j, k] { read %staged[b, i, k] * %w }
    }

That is how the padded edges of a convolution reach the micro-kernel.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.accesses import indices_in
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core.builder import Builder, Point
from mpiopt.ir.index import Index, IndexLike, clamp, maximum, minimum, product
from mpiopt.ir.layout import Range
from mpiopt.ir.notation import replace
from mpiopt.ir.record_ops import Nothing
from mpiopt.transforms.buffer.boxes import with_box
from mpiopt.transforms.control_flow import counted_loop
from mpiopt.transforms.kernel_pass import erase
from mpiopt.transforms.loops.products import nominal_length
from mpiopt.transforms.prologue import Prologue
from mpiopt.transforms.simplify.bodies import prune

STRIP_ROWS = 96
"""Enough to repay the packing of the other factor."""
FEWEST_COLUMNS, STRIP_COLUMNS = 64, 1024
"""One register tile, and enough to repay going through the other factor."""
STRIP_PIXELS = 384
STRIP_ELEMENTS = 1 << 18
"""Long rows go fewer at a time, so that the buffer stays small."""


def stage_rows(nest: tile.NestOp, factor: SSAValue, rows: core.Span, prologue: Prologue) -> tile.NestOp:
    """Replaces `nest`, and gives the nest that then does its sums."""
    moving = indices_in(factor, nest)
    spans = [span for span in nest.domain if span.name in moving]
    kept = [span for span in spans if span.index in nest.spec.outputs[0].at]
    height = _height([span for span in spans if span not in kept], STRIP_ROWS, "staged_rows", prologue)
    return _stage(nest, factor, spans, {span: 1 for span in kept if span != rows} | {rows: height}, prologue)


def stage_columns(nest: tile.NestOp, factor: SSAValue, left_at: Point, prologue: Prologue) -> None:
    """The same for the right factor. Its terms are laid out in the order that they have in the left one."""
    moving, at = indices_in(factor, nest), nest.spec.outputs[0].at
    spans = {span.index: span for span in nest.domain if span.name in moving}
    terms = [spans[index] for index in dict.fromkeys([*left_at, *spans]) if index in spans and index not in at]
    *outer, last = (spans[index] for index in at if index in spans)
    if outer and outer[-1].index == at[-2] and at[-2] not in left_at:  # an image's rows continue its columns
        *outer, cut = outer
        columns, height = [cut, last], _height([*terms, last], STRIP_ROWS, "staged_rows", prologue)
    else:
        columns, height = [last], _height(terms, STRIP_COLUMNS, "staged_columns", prologue, least=FEWEST_COLUMNS)
    _stage(nest, factor, [*outer, *terms, *columns], dict.fromkeys(outer, 1) | {columns[0]: height}, prologue)


def stage_pixels(
    nest: tile.NestOp, factor: SSAValue, pixels: Sequence[core.Span], window: Sequence[core.Span], prologue: Prologue
) -> None:
    """The same with a row for each pixel. Where the image's lines are short, a strip has several, or several images."""
    *before, cut = pixels
    moving, whole = indices_in(factor, nest), list[core.Span]()
    while before and is_short([cut, *whole]):
        whole, cut = [cut, *whole], before.pop()
    outer = [span for span in nest.domain if span.name in moving and span not in (*pixels, *window)]
    each = max(nominal_length(whole), 1)
    height = _height([*whole, *window], max(STRIP_PIXELS // each, 1), "staged_lines", prologue)
    _stage(nest, factor, [*outer, *pixels, *window], dict.fromkeys([*outer, *before], 1) | {cut: height}, prologue)


def is_short(pixels: Sequence[core.Span]) -> bool:
    count = product(span.extent for span in pixels).constant
    return count is not None and count <= STRIP_PIXELS


def _height(others: Sequence[core.Span], most: int, name: str, prologue: Prologue, least: int = 1) -> Index:
    each = maximum(product(span.extent for span in others), 1)
    return prologue.define(name, clamp(Index.of(STRIP_ELEMENTS) // each, least, most))


def _stage(
    nest: tile.NestOp, factor: SSAValue, axes: list[core.Span], steps: Mapping[core.Span, IndexLike], prologue: Prologue
) -> tile.NestOp:
    """The buffer has these axes. Loops of these steps, outermost first, go round both nests."""
    builder, box = Builder.at(prologue.symbols, nest), dict(zip(nest.domain, nest.box, strict=True))
    with ExitStack() as loops:
        for span, step in steps.items():
            part = box[span]
            first = loops.enter_context(counted_loop(builder, f"{span.name}_from", part.lo, part.hi, step))
            box[span] = Range(first, first + 1 if step == 1 else minimum(first + step, part.hi))
        spec = with_box(nest.spec, list(box.values()))
        spans = tuple(replace(span, part=box[span]) for span in axes)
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
