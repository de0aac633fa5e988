"""How a window moves over an array, and which elements lie under its taps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ONE, ZERO, Condition, Index, at_least, below, ceil_div, maximum
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering
from mpiopt.transforms.frontend.stablehlo.movement import dilated


@dataclass(frozen=True)
class Slide:
    """How a window moves along one axis of the input, which is first dilated and then padded."""

    extent: Index
    size: Index
    stride: Index
    dilation: Index
    spacing: Index
    """Between the taps of the window."""
    low: Index
    high: Index

    def positions(self, c: Lowering) -> Index:
        room = self.low + dilated(c, self.extent, self.dilation) + self.high - dilated(c, self.size, self.spacing)
        return c.importer.facts.simplify(maximum(room // self.stride + 1, 0))

    def source(self, position: Index, tap: Index) -> tuple[list[Condition], Index]:
        """The element under a tap, and when that is one of the input's and not padding."""
        place = position * self.stride + tap * self.spacing - self.low
        conditions = [at_least(place, 0)] * (self.low != 0) + [below(place % self.dilation, 1)]
        return conditions + [below(place, (self.extent - 1) * self.dilation + 1)] * (
            self.high != 0
        ), place // self.dilation

    @property
    def phases(self) -> int:
        """Of a dilated input, every so many positions see it under the same taps. 1 unless those can be told here."""
        period, size = self.dilation.constant or 1, self.size.constant or 0
        return period if self.stride == self.spacing == ONE and size >= period and self.low.constant is not None else 1

    def in_phase(self, phase: int, c: Lowering) -> tuple[Slide, Index]:
        """The window of the taps that meet the input at the positions of one phase, and the first of those taps."""
        if self.phases == 1:
            return self, ZERO
        first = (self.low - phase) % self.phases
        size, low = ceil_div(self.size - first, self.phases), (self.low - phase - first) // self.phases
        high = ceil_div(self.positions(c) - phase, self.phases) + size - 1 - low - self.extent
        return Slide(self.extent, size, ONE, ONE, ONE, low, high), first

    @property
    def is_still(self) -> bool:
        return (self.size, self.stride, self.dilation, self.low, self.high) == (ONE, ONE, ONE, ZERO, ZERO)


def slides_of(c: Lowering, shape: Sequence[Index], steps: Sequence[Point], padding: Point) -> list[Slide]:
    c.require([at_least(step, 1) for each in steps[1:] for step in each], "strides and dilations must be positive")
    return [Slide(*axis) for axis in zip(shape, *steps, padding[::2], padding[1::2], strict=True)]


def listed(op: TableOp, name: str, default: Sequence[int]) -> Point:
    return tuple(map(Index.of, op.integers(name, default)))


def sources(
    slides: Sequence[Slide], positions: Sequence[Index], taps: Sequence[Index]
) -> tuple[list[Condition], Point]:
    axes = [slide.source(position, tap) for slide, position, tap in zip(slides, positions, taps, strict=True)]
    return [condition for conditions, _ in axes for condition in conditions], tuple(index for _, index in axes)
