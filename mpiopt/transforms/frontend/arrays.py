"""Ways of moving elements that several source ops come down to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import SSAValue

from mpiopt.ir.dense import is_splat
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder, Point
from mpiopt.ir.index import ONE, ZERO, Condition, Index, below, delinearize, linearize, within


@dataclass(frozen=True)
class Window:
    """A strided box in an array. The array's axis `a` follows index `sources[a]` of the box, or stays at its offset."""

    offsets: Point
    strides: Point
    """Each is positive, or a negative constant."""
    sources: tuple[int | None, ...]

    @staticmethod
    def dense(offsets: Sequence[Index]) -> Window:
        return Window(tuple(offsets), (ONE,) * len(offsets), tuple(range(len(offsets))))

    @property
    def followed(self) -> list[int]:
        return [source for source in self.sources if source is not None]

    def place(self, point: Sequence[Index]) -> Point:
        """Where a point of the box lies in the array."""
        axes = zip(self.offsets, self.strides, self.sources, strict=True)
        return tuple(offset if source is None else offset + stride * point[source] for offset, stride, source in axes)

    def locate(self, at: Point, extents: Sequence[Index], shape: Point) -> tuple[list[Condition], Point]:
        """Under which conditions an element of an array of `shape` lies in the box, and at which point."""
        conditions: list[Condition] = []
        point = [ZERO] * len(extents)
        for index, whole, offset, stride, source in zip(
            at, shape, self.offsets, self.strides, self.sources, strict=True
        ):
            distance, step = (offset - index, -stride) if (stride.constant or 0) < 0 else (index - offset, stride)
            extent = ONE if source is None else extents[source]
            if source is not None:
                point[source] = distance // step
            if distance != index:
                conditions.append(Condition(distance))
            if (offset + extent, stride) != (whole, ONE):
                conditions.append(below(distance, (extent - 1) * step + 1))
            if step != 1:
                conditions.append(below(distance % step, 1))
        return conditions, tuple(point)


def in_bounds(at: Point, shape: Point) -> list[Condition]:
    return [condition for index, extent in zip(at, shape, strict=True) for condition in within(index, 0, extent)]


def embed(
    builder: Builder, dest: SSAValue, window: Window, extents: Sequence[Index], part: Callable[[Point], SSAValue]
) -> SSAValue:
    """`dest`, with the elements in a window replaced."""
    shape = array_type(dest).shape

    def element(at: Point) -> SSAValue:
        conditions, point = window.locate(at, extents, shape)
        return builder.when(conditions, lambda: part(point), lambda: builder.read(dest, at))

    return builder.map(shape, element)


def choose(
    builder: Builder, index: Index, lengths: Sequence[Index], piece: Callable[[int, Index], SSAValue]
) -> SSAValue:
    """With pieces of these lengths laid end to end: `piece(number, index within it)` for the one that holds `index`."""
    starts = list(accumulate(lengths, initial=ZERO))

    def search(first: int, end: int) -> SSAValue:
        if end - first == 1:
            return piece(first, index - starts[first])
        middle = (first + end) // 2
        return builder.when([below(index, starts[middle])], lambda: search(first, middle), lambda: search(middle, end))

    return search(0, len(lengths))


def overwrite(
    builder: Builder,
    dest: SSAValue,
    extents: Point,
    place: Callable[[Point], Point],
    value: Callable[[Point], SSAValue],
) -> SSAValue:
    """`dest` after each point of a box, in order, has stored its value at its place. Places outside are dropped."""
    shape = array_type(dest).shape
    last = builder.scatter(
        extents, shape, "maxsi", lambda point: (place(point), builder.index(linearize(point, extents)))
    )

    def element(at: Point) -> SSAValue:
        writer = builder.let(builder.read(last, at), symbol=builder.symbols.fresh("writer"))
        return builder.when(
            [Condition(writer)], lambda: value(delinearize(writer, extents)), lambda: builder.read(dest, at)
        )

    return builder.map(shape, element)


def constant(builder: Builder, values: DenseIntOrFPElementsAttr) -> SSAValue:
    if len(values) and not is_splat(values):
        return builder.table(values)
    value = next(iter(values.iter_values()), 0)
    assert isinstance(value, int | float)
    return builder.map(values.get_shape(), lambda _: builder.constant(value, values.get_element_type()))
