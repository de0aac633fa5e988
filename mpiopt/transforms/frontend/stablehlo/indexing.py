"""Gather and scatter. JAX spells most slices and updates so, and those come out as affine accesses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, SSAValue

from mpiopt.ir.dialects._hlo import FieldsAttr, TableOp
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ONE, ZERO, Condition, Index, at_least, delinearize, equal, linearize, minimum, product
from mpiopt.transforms.frontend.arrays import Window
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Operands, Results, Rules
from mpiopt.transforms.frontend.stablehlo.movement import clamped, distinct, lists, require_fit, view
from mpiopt.transforms.frontend.stablehlo.reductions import (
    accumulate,
    combiners_of,
    is_neutral,
    promoted,
    starting_from,
)
from mpiopt.transforms.frontend.stablehlo.tensors import Scalar, Tensor

RULES = Rules()

_GATHER = (
    "offset_dims",
    "collapsed_slice_dims",
    "start_index_map",
    "operand_batching_dims",
    "start_indices_batching_dims",
)
_SCATTER = (
    *("update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"),
    *("input_batching_dims", "scatter_indices_batching_dims"),
)


@dataclass(frozen=True)
class Lookup:
    """How the points of a gather's result, or of a scatter's updates, map to the array that is indexed."""

    indices: Tensor
    vector_axis: int
    rank: int
    """Of the array."""
    offsets: dict[int, int]
    """For each axis of the array along which a window extends, the axis of the point that runs over it."""
    indexed: Sequence[int]
    """The axis of the array for each entry of an index vector."""
    batched: dict[int, int]
    """For each batching axis of the array, its twin in the indices."""

    @staticmethod
    def of(c: Lowering, numbers: FieldsAttr, names: Sequence[str], array: Tensor, indices: Tensor) -> Lookup:
        window, dropped, indexed, batching, twins = map(numbers.axes, names)
        rank, (vector_axis,) = len(array.shape), numbers.axes("index_vector_dim") or (0,)
        distinct([*dropped, *batching], rank)
        distinct([*indexed, *batching], rank)
        c.agree([array.shape[a] for a in batching], [indices.shape[a] for a in twins], "the batching axes")
        c.agree(indices.shape[vector_axis : vector_axis + 1] or [1], [len(indexed)], "an index vector and its axes")
        extended = [axis for axis in range(rank) if axis not in (*dropped, *batching)]
        offsets, batched = dict(zip(extended, window, strict=True)), dict(zip(batching, twins, strict=True))
        return Lookup(indices, vector_axis, rank, offsets, indexed, batched)

    def box(self, lengths: Sequence[Index]) -> Point:
        """The extents of the points, for windows of these lengths in the array."""
        counts = (extent for axis, extent in enumerate(self.indices.shape) if axis != self.vector_axis)
        windows = {axis: lengths[source] for source, axis in self.offsets.items()}
        rank = len(self.indices.shape) - (self.vector_axis < len(self.indices.shape)) + len(windows)
        distinct(list(self.offsets.values()), rank)
        return tuple(windows[axis] if axis in windows else next(counts) for axis in range(rank))

    def parts(self, c: Lowering, at: Point) -> list[tuple[Index, Index]]:
        """For each axis of the array: the start that the indices give, and the distance from it."""
        batch = [index for axis, index in enumerate(at) if axis not in self.offsets.values()]

        def entry(number: int) -> list[Index]:
            vector = [Index.of(number)] * (self.vector_axis < len(self.indices.shape))
            return [*batch[: self.vector_axis], *vector, *batch[self.vector_axis :]]

        starts = {axis: c.index_at(self.indices, entry(number)) for number, axis in enumerate(self.indexed)}
        distances = {axis: at[source] for axis, source in self.offsets.items()}
        distances |= {axis: entry(0)[twin] for axis, twin in self.batched.items()}
        return [(starts.get(axis, ZERO), distances.get(axis, ZERO)) for axis in range(self.rank)]

    def place(self, c: Lowering, at: Point) -> Point:
        return tuple(start + distance for start, distance in self.parts(c, at))


@RULES.of("gather", "dynamic_gather")
def _gather(c: Lowering, op: TableOp, operands: Operands) -> Results:
    x, indices, *dynamic = operands
    lookup = Lookup.of(c, op.get("dimension_numbers", FieldsAttr), _GATHER, x, indices)
    (lengths,) = lists(c, op, dynamic, "slice_sizes")
    shape = lookup.box(lengths)
    lengths = tuple(length if axis in lookup.offsets else ONE for axis, length in enumerate(lengths))
    if 0 not in shape:
        require_fit(c, [ZERO if axis in lookup.batched else length for axis, length in enumerate(lengths)], x.shape)

    def source(at: Point) -> Point:
        axes = zip(lookup.parts(c, at), lengths, x.shape, strict=True)
        return tuple((ZERO if start == 0 else clamped(c, start, *sizes)) + rest for (start, rest), *sizes in axes)

    return view(c, x, shape, source)


def _as_window(c: Lowering, lookup: Lookup, extents: Point) -> Window | None:
    """In a body: the strided box that the updates land in, if they do so one to one."""
    names = {f"~{axis}": axis for axis, extent in enumerate(extents) if extent != 1}
    if names.keys() - {f"~{axis}" for axis in lookup.offsets.values()} and not isinstance(
        lookup.indices.content, Index
    ):
        return None
    point = tuple(Index.symbol(f"~{axis}") if extent != 1 else ZERO for axis, extent in enumerate(extents))
    inside = (side for name, a in names.items() for side in (at_least(point[a], 0), at_least(extents[a] - 1, point[a])))
    with c.importer.scope(inside):
        place = lookup.place(c, point)
    axes = []
    for index in place:
        followed = sorted(index.symbols & names.keys())
        line = index.linear_in(followed[0]) if len(followed) == 1 else None
        if followed and (line is None or not line[0].constant):
            return None
        axes.append((line[1], line[0], names[followed[0]]) if line else (index, ONE, None))
    window = Window(*map(tuple, zip(*axes, strict=True))) if axes else Window.dense(())
    return window if sorted(window.followed) == sorted(names.values()) else None


@RULES.of("scatter")
def _scatter(c: Lowering, op: TableOp, operands: Operands) -> Results:
    count, (region,) = len(op.results), op.blocks
    both = promoted(c, region, [*operands[:count], *operands[count + 1 :]])
    arrays, updates, shape, extents = both[:count], both[count:], both[0].shape, both[-1].shape
    lookup = Lookup.of(c, op.get("scatter_dimension_numbers", FieldsAttr), _SCATTER, arrays[0], operands[count])
    lengths = [extents[lookup.offsets[axis]] if axis in lookup.offsets else ONE for axis in range(len(shape))]
    for array, update in zip(arrays, updates, strict=True):
        c.agree(array.shape, shape, "the shapes of a scatter's inputs")
        c.agree(update.shape, lookup.box(lengths), "the updates and the indices of a scatter")

    def updated(number: int, at: Point, conditions: Sequence[Condition], source: Point) -> Scalar:
        def new() -> Scalar:
            return c.apply(region, [*(c.read(x, at) for x in arrays), *(c.read(x, source) for x in updates)])[number]

        return c.when(conditions, arrays[number].kind, new, lambda: c.read(arrays[number], at))

    def in_window(number: int, at: Point) -> Scalar:
        window = _as_window(c, lookup, extents)
        assert window is not None
        return updated(number, at, *window.locate(at, extents, shape))

    with c.builder.inside(Block()), c.inside(c.builder.symbols.indices(len(c.lead)), ()):
        is_window = _as_window(c, lookup, extents) is not None
    if is_window:
        return [c.make(x.kind, shape, partial(in_window, number)) for number, x in enumerate(arrays)]
    if combiners := combiners_of(region):
        sums = (_combine(c, lookup, *each) for each in zip(arrays, combiners, updates, strict=True))
        return [starting_from(c, *each) for each in zip(arrays, combiners, sums, strict=True)]
    assert region.last_op is not None
    if op.integer("unique_indices", 0) or tuple(region.last_op.operands) == tuple(region.args[count:]):
        order = c.make(IndexType(), extents, lambda at: linearize(at, extents))
        last = _combine(c, lookup, arrays[0], "maxsi", order)

        def by_last(number: int, at: Point) -> Scalar:
            writer = c.index_at(last, at)
            source = delinearize(minimum(writer, product(extents) - 1), extents)
            return updated(number, at, [Condition(writer)], source)

        return [c.make(x.kind, shape, partial(by_last, number)) for number, x in enumerate(arrays)]

    def lands_here(at: Point) -> list[Condition]:
        place = lookup.place(c, at[len(shape) :])
        return [side for index, target in zip(at, place, strict=False) for side in equal(index, target)]

    terms = [lambda at, x=x: c.read(x, at[len(shape) :]) for x in updates]
    return accumulate(c, region, arrays, (*shape, *extents), range(len(shape)), terms, lands_here)


def _combine(c: Lowering, lookup: Lookup, start: Tensor, combine: str, values: Tensor) -> Tensor:
    def body(point: Point) -> tuple[Point, SSAValue]:
        with c.inside(point, values.shape) as at:
            return (*point[: len(c.lead)], *lookup.place(c, at)), c.value(values, at)

    extents, shape, added_later = (*c.lead, *values.shape), (*c.lead, *start.shape), not is_neutral(c, start, combine)
    return c.stored(values.kind, c.builder.scatter(extents, shape, combine, body, added_later=added_later))
