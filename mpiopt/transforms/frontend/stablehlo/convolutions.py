"""Convolutions, as sums of products over a window and the input features."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial

from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.dialects.stablehlo import ConvAttr
from mpiopt.ir.index import ZERO, Index, below
from mpiopt.transforms.frontend.stablehlo.elementwise import literal
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Operands, Results, Rules, result_kind
from mpiopt.transforms.frontend.stablehlo.reductions import contract
from mpiopt.transforms.frontend.stablehlo.slides import Slide, listed, slides_of, sources
from mpiopt.transforms.frontend.stablehlo.tensors import Scalar, Tensor

RULES = Rules()

MOST_PHASES = 16


@RULES.of("convolution", "dynamic_conv")
def _convolution(c: Lowering, op: TableOp, operands: Operands) -> Results:
    x, kernel, *dynamic = operands
    x_axes, kernel_axes, result_axes = op.get("dimension_numbers", ConvAttr).axes
    batch, features, *space = (x.shape[axis] for axis in x_axes)
    outputs, inputs, *sizes = (kernel.shape[axis] for axis in kernel_axes)
    feature_groups, batch_groups = op.integer("feature_group_count", 1), op.integer("batch_group_count", 1)
    groups, ones = feature_groups * batch_groups, [1] * len(space)
    c.agree([features], [inputs * feature_groups], "the input features of a convolution's operands")
    c.require([below(outputs % groups, 1), below(batch % batch_groups, 1)], "the groups must be of equal size")
    steps = [tuple(sizes), *(listed(op, name, ones) for name in ("window_strides", "lhs_dilation", "rhs_dilation"))]
    slides = slides_of(
        c, space, steps, c.extents(dynamic[0]) if dynamic else listed(op, "padding", [0, 0] * len(space))
    )
    mirrored = op.integers("window_reversal", [0] * len(space))

    def arranged(axes: Sequence[int], roles: Sequence[Index]) -> Point:
        return tuple(index for _, index in sorted(zip(axes, roles, strict=True), key=lambda pair: pair[0]))

    def from_input(windows: Sequence[Slide], at: Point) -> Scalar:
        (sample, output, *positions), (*taps, feature) = (at[axis] for axis in result_axes), at[len(result_axes) :]
        group = output // (outputs // groups) if groups > 1 else ZERO
        sample += group * (batch // batch_groups) * (batch_groups > 1)
        feature += group * inputs * (feature_groups > 1)
        conditions, place = sources(windows, positions, taps)
        inside = partial(c.read, x, arranged(x_axes, [sample, feature, *place]))
        return c.when(conditions, x.kind, inside, partial(literal, c, 0, x.kind))

    def from_kernel(firsts: Sequence[Index], at: Point) -> Scalar:
        *taps, feature = at[len(result_axes) :]
        taps = [first + tap * period for first, tap, period in zip(firsts, taps, periods, strict=True)]
        taps = [size - 1 - tap if mirror else tap for tap, size, mirror in zip(taps, sizes, mirrored, strict=True)]
        return c.read(kernel, arranged(kernel_axes, [at[result_axes[1]], feature, *taps]))

    def shape_of(windows: Sequence[Slide]) -> Point:
        return arranged(result_axes, [batch // batch_groups, outputs, *(window.positions(c) for window in windows)])

    def convolved(windows: Sequence[Slide], firsts: Sequence[Index]) -> Tensor:
        box, factors = shape_of(windows), [partial(from_input, windows), partial(from_kernel, firsts)]
        return contract(c, result_kind(op), [x, kernel], (*box, *(w.size for w in windows), inputs), len(box), factors)

    # Most taps of a transposed convolution fall between the inputs. Each phase of it is a plain one of the others.
    periods = [slide.phases for slide in slides]
    if not 1 < math.prod(periods) <= MOST_PHASES:
        periods = ones
        return convolved(slides, [ZERO] * len(slides))
    by_axis = [[slide.in_phase(phase, c) for phase in range(slide.phases)] for slide in slides]
    parts = [convolved([w for w, _ in each], [first for _, first in each]) for each in itertools.product(*by_axis)]

    def interleaved(at: Point, depth: int = 0, number: int = 0) -> Scalar:
        if depth == len(periods):
            sample, output, *positions = (at[axis] for axis in result_axes)
            within_part = (position // period for position, period in zip(positions, periods, strict=True))
            return c.read(parts[number], arranged(result_axes, [sample, output, *within_part]))
        period = periods[depth]
        phase = at[result_axes[2 + depth]] % period
        return c.choose(
            phase, [1] * period, parts[0].kind, lambda n, _: interleaved(at, depth + 1, number * period + n)
        )

    return c.make(parts[0].kind, shape_of(slides), interleaved)
