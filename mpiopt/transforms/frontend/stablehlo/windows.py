"""Pooling and its gradient, and the scans that JAX spells as pooling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects.builtin import IndexType, i1
from xdsl.ir import Block, SSAValue

from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ONE, ZERO, Condition, below, equal, linearize, within
from mpiopt.transforms.frontend.stablehlo.elementwise import convert, literal, pointwise
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Operands, Results, Rules
from mpiopt.transforms.frontend.stablehlo.reductions import accumulate, combiners_of, is_neutral, promoted
from mpiopt.transforms.frontend.stablehlo.scalars import Code, working_kind
from mpiopt.transforms.frontend.stablehlo.slides import Slide, listed, slides_of, sources
from mpiopt.transforms.frontend.stablehlo.tensors import FALSE, Scalar, Tensor

RULES = Rules()


@RULES.of("reduce_window", "@stablehlo.dynamic_reduce_window")
def _reduce_window(c: Lowering, op: TableOp, operands: Operands) -> Results:
    count, rank = len(op.results), len(operands[0].shape)
    if op.regions:
        names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
        region, steps = op.blocks[0], [listed(op, name, [1] * rank) for name in names]
        padding = listed(op, "padding", [0, 0] * rank)
    else:
        region, (*steps, padding) = c.body_of(op.word("called_computations")), map(c.extents, operands[2 * count :])
    operands = promoted(c, region, operands[: 2 * count])
    inputs, initial = operands[:count], operands[count:]
    for x in inputs:
        c.agree(x.shape, inputs[0].shape, "the shapes of a reduction's inputs")
    slides = slides_of(c, inputs[0].shape, steps, padding)
    if (scanned := _as_scan(c, region, inputs, initial, slides)) is not None:
        return scanned
    wide = [axis for axis, slide in enumerate(slides) if slide.size != 1]

    def term(x: Tensor, filler: Tensor, at: Point) -> Scalar:
        taps = dict(zip(wide, at[rank:], strict=True))
        conditions, place = sources(slides, at[:rank], [taps.get(axis, ZERO) for axis in range(rank)])
        return c.when(conditions, x.kind, lambda: c.read(x, place), lambda: c.read(filler))

    extents = (*(slide.positions(c) for slide in slides), *(slides[axis].size for axis in wide))
    terms = [partial(term, x, filler) for x, filler in zip(inputs, initial, strict=True)]
    return accumulate(c, region, initial, extents, range(rank), terms)


def _as_scan(c: Lowering, region: Block, inputs: Operands, initial: Operands, slides: list[Slide]) -> Operands | None:
    """A window as long as its axis, with as much padding on one side, sees all the elements up to each position."""
    moving = [axis for axis, slide in enumerate(slides) if not slide.is_still]
    if len(moving) != 1:
        return None
    slide, combiners = slides[moving[0]], combiners_of(region) or []
    if (slide.size, slide.stride, slide.dilation, slide.spacing) != (slide.extent, ONE, ONE, ONE):
        return None
    if {slide.low, slide.high} != {ZERO, slide.extent - 1}:
        return None
    if not all(is_neutral(c, start, combine) for start, combine in zip(initial, combiners, strict=False)):
        return None
    scan = partial(c.fold, inputs[0].shape, moving, scan=True, reverse=slide.low == 0)
    if len(combiners) != 1:
        return scan(initial, lambda at, old: c.apply(region, [*old, *(c.read(x, at) for x in inputs)]))
    (x,), wide = inputs, working_kind(inputs[0].kind)

    def step(at: Point, old: Sequence[Scalar]) -> list[Scalar]:
        return [
            c.builder.arith(combiners[0], c.ssa(old[0], wide), c.ssa(convert(c, c.read(x, at), x.kind, wide), wide))
        ]

    totals = scan([pointwise(c, wide, initial, lambda start: convert(c, start, x.kind, wide))], step)
    return totals if wide == x.kind else [pointwise(c, x.kind, totals, lambda total: convert(c, total, wide, x.kind))]


@RULES.of("select_and_scatter")
def _select_and_scatter(c: Lowering, op: TableOp, operands: Operands) -> Results:
    """Each window picks a tap. Each element then collects from the windows that picked it, which all lie near it."""
    x, source, start = operands
    rank, ones, index = len(x.shape), [1] * len(x.shape), IndexType()
    steps = [listed(op, name, ones) for name in ("window_dimensions", "window_strides")]
    slides = slides_of(c, x.shape, [*steps, *[(ONE,) * rank] * 2], listed(op, "padding", [0, 0] * rank))
    c.agree(source.shape, [slide.positions(c) for slide in slides], "the source and the positions of the window")
    code = Code(c.builder, x.kind)

    def pick(at: Point, old: Sequence[Scalar]) -> list[Scalar]:
        conditions, place = sources(slides, at[:rank], at[rank:])
        best, tap = c.ssa(old[0], x.kind), c.ssa(old[1], index)

        def winner(kept: SSAValue, new: Callable[[], SSAValue]) -> SSAValue:
            holds = c.ssa(c.apply(op.blocks[0], [best, c.read(x, place)])[0], i1)
            return code("select", code("andi", holds, code("sge", tap, 0)), kept, new())

        key, position = partial(c.value, x, place), partial(c.builder.index, linearize(at[rank:], steps[0]))
        return [
            c.when(conditions, x.kind, lambda: winner(best, key), lambda: best),
            c.when(conditions, index, lambda: winner(tap, position), lambda: tap),
        ]

    nothing = [Tensor(x.kind, (), literal(c, 0, x.kind)), Tensor(index, (), FALSE)]
    _, picked = c.fold((*source.shape, *steps[0]), range(rank, 2 * rank), nothing, pick)

    def window(at: Point) -> tuple[list[Condition], Point]:
        """The window that has the element `at[:rank]` under its tap `at[rank:]`, and when there is one."""
        places = [(i + slide.low - tap, slide.stride) for i, tap, slide in zip(at, at[rank:], slides, strict=False)]
        position = tuple(place // stride for place, stride in places)
        inside = (side for i, extent in zip(position, source.shape, strict=True) for side in within(i, 0, extent))
        return [*(below(place % stride, 1) for place, stride in places), *inside], position

    def was_picked(at: Point) -> Sequence[Condition]:
        conditions, position = window(at)
        tap = c.index(c.when(conditions, index, lambda: c.read(picked, position), lambda: FALSE), index)
        return [*conditions, *equal(tap, linearize(at[rank:], steps[0]))]

    terms = [lambda at: c.read(source, window(at)[1])]
    return accumulate(c, op.blocks[1], [start], (*x.shape, *steps[0]), range(rank), terms, was_picked)
