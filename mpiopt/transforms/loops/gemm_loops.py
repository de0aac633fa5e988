"""The call of the micro-kernel for one matrix product, and the loops around it.

An index that continues the product's rows, columns or terms in all three arrays needs no loop: it lengthens them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import reduce

from xdsl.dialects.builtin import bf16, f32, f64
from xdsl.ir import Attribute, SSAValue

from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ZERO, Index, maximum, product, total
from mpiopt.ir.layout import Range
from mpiopt.transforms.loops.addresses import pointer_at
from mpiopt.transforms.loops.code import Code
from mpiopt.transforms.loops.nest_loops import leave_if_empty
from mpiopt.transforms.loops.schedule import Touch, looked_up_axes

_KERNELS: dict[tuple[Attribute, Attribute], str] = {
    (f32, f32): "mpiopt_gemm_f32",
    (f64, f64): "mpiopt_gemm_f64",
    (bf16, bf16): "mpiopt_gemm_bf16",
    (f32, bf16): "mpiopt_gemm_f32_bf16",
    (bf16, f32): "mpiopt_gemm_bf16_f32",
}


def part_of(span: core.Span) -> Range:
    return span.part or Range(ZERO, span.extent)


def _stride(touch: Touch, name: str) -> Index | None:
    """In elements, if it is the same everywhere. A halo is contiguous only past its split axes."""
    kind, slopes = array_type(touch.array), [(index.linear_in(name) or (None,))[0] for index in touch.at]
    constants = [slope.constant for slope in slopes if slope is not None and slope.constant is not None]
    if len(constants) < len(slopes) or any(constants[: looked_up_axes(kind)]):
        return None
    lengths = [held.length for held in kind.held]
    return total(slope * product(lengths[axis + 1 :]) for axis, slope in enumerate(constants))


@dataclass(frozen=True)
class Run:
    """Indices that together step evenly through each of some arrays."""

    spans: tuple[core.Span, ...]
    strides: tuple[Index, ...]

    @staticmethod
    def along(span: core.Span, touches: Sequence[Touch]) -> Run | None:
        strides = tuple(stride for touch in touches if (stride := _stride(touch, span.name)) is not None)
        return Run((span,), strides) if len(strides) == len(touches) else None

    @property
    def parts(self) -> list[Range]:
        return [part_of(span) for span in self.spans]

    def extended(self, others: Iterable[Run | None]) -> Run:
        """With each of `others` that continues it, or that it continues."""
        runs = [other for other in others if other and other.spans[0] not in self.spans]
        for other in runs:
            for inner, outer in (self, other), (other, self):
                length = product(part.length for part in inner.parts)
                if outer.strides == tuple(stride * length for stride in inner.strides):
                    return Run(outer.spans + inner.spans, inner.strides).extended(runs)
        return self


def _count(code: Code, lengths: Sequence[Index]) -> SSAValue:
    """Their product, with the differences among them left in brackets rather than multiplied out."""
    factors = [length for length in lengths if len(length.terms) > 1]
    if (rest := product(length for length in lengths if length not in factors)) != 1 or not factors:
        factors.append(rest)
    return reduce(lambda a, b: code.arith("muli", a, b), map(code.index, factors))


def emit_gemm(op: tile.GemmOp, code: Code, values: dict[SSAValue, SSAValue]) -> None:
    spec, scratch = op.spec, op.operands[-1]
    target, left, right = touches = list(map(Touch, op.operands, (spec.target, spec.left, spec.right)))
    outer, runs = list(spec.domain[:-3]), []
    for span in spec.domain[-3:]:
        run = Run.along(span, touches)
        assert run is not None
        runs.append(run.extended(Run.along(other, touches) for other in outer))
        outer = [other for other in outer if other not in runs[-1].spans]
    rows, columns, terms = runs
    outer = [span for span in outer if part_of(span).length != 1]
    corner = {span.name: part_of(span).lo for span in spec.domain if span not in outer}

    def pointer(touch: Touch) -> SSAValue:
        at: Point = notation.substitute(touch.at, corner)
        return pointer_at(code, values[touch.array], array_type(touch.array), at, touch is target)

    leave_if_empty(code, [*rows.parts, *columns.parts])
    with ExitStack() as loops:
        for span in outer:
            loops.enter_context(code.loop(span.name, part_of(span).lo, part_of(span).hi))
        code.call(
            _KERNELS[array_type(left.array).element, array_type(right.array).element],
            *(_count(code, [part.length for part in run.parts]) for run in (rows, columns)),
            _count(code, [code.facts.simplify(maximum(part.length, 0)) for part in terms.parts]),
            *(pointer(left), rows.strides[1], terms.strides[1]),
            *(pointer(right), terms.strides[2], columns.strides[2]),
            *(pointer(target), rows.strides[0]),
            code.holds(spec.unless) if spec.unless else "false" if spec.overwrites else "true",
            values[scratch],
        )
