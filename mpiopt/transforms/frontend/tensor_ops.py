"""Handlers for `tensor`. Every op that moves elements becomes a map with guarded reads."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Attribute, Operation, Region, SSAValue

from mpiopt.ir.dialects import tensor
from mpiopt.ir.dialects._common import groups_of, kept_axes, mixed, shape_of
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ONE, ZERO, Index, at_least, delinearize, linearize, product, select, total, within
from mpiopt.transforms.frontend.arrays import Window, choose, embed, in_bounds, overwrite
from mpiopt.transforms.frontend.element_loops import Site, lift_loops
from mpiopt.transforms.frontend.importer import Handlers, Importer, Results, element_type

HANDLERS = Handlers()


def _shape(importer: Importer, type: Attribute, dynamic: Sequence[SSAValue]) -> Point:
    sizes = iter(dynamic)
    return importer.indices(next(sizes) if extent == DYNAMIC_INDEX else extent for extent in shape_of(type))


def _as_typed(importer: Importer, array: SSAValue, op: Operation) -> SSAValue:
    """The op's result, with the extents that its type fixes."""
    element_type(type := op.results[0].type, op)
    shape = array_type(array).shape
    typed = [
        known if static == DYNAMIC_INDEX else Index.of(static)
        for known, static in zip(shape, shape_of(type), strict=True)
    ]
    importer.agree(shape, typed, f"the result of {op.name} and its type", op)
    return importer.conform(array, typed)


def _generate(importer: Importer, body: Region, at: Point, shape: Point) -> SSAValue:
    with importer.body(at, shape):
        return importer.run(body.block, [importer.builder.index(index) for index in at])[0]


@HANDLERS.of(tensor.EmptyOp)
def _empty(importer: Importer, op: tensor.EmptyOp) -> Results:
    builder, element = importer.builder, element_type(op.tensor.type, op)
    return builder.map(_shape(importer, op.tensor.type, op.dynamic_sizes), lambda _: builder.constant(0, element))


@HANDLERS.of(tensor.SplatOp)
def _splat(importer: Importer, op: tensor.SplatOp) -> Results:
    return importer.builder.map(_shape(importer, op.result.type, op.dynamicSizes), lambda _: importer[op.input])


@HANDLERS.of(tensor.GenerateOp)
def _generated(importer: Importer, op: tensor.GenerateOp) -> Results:
    shape = _shape(importer, op.result.type, op.dynamic_extents)
    builder, body = importer.builder, op.body.block
    lift_loops(Site(importer, shape, lambda at: importer.bind(body.args, map(builder.index, at[: len(shape)]))), body)
    return builder.map(shape, lambda at: _generate(importer, op.body, at, shape))


@HANDLERS.of(tensor.FromElementsOp)
def _from_elements(importer: Importer, op: tensor.FromElementsOp) -> Results:
    builder, elements, shape = importer.builder, importer.all(op.elements), _shape(importer, op.result.type, ())
    elements = elements or [builder.constant(0, element_type(op.result.type, op))]
    array = builder.map(
        shape, lambda at: choose(builder, linearize(at, shape), [ONE] * len(elements), lambda n, _: elements[n])
    )
    importer.listed[array] = elements
    return array


@HANDLERS.of(tensor.RankOp)
def _rank(importer: Importer, op: tensor.RankOp) -> Results:
    return importer.builder.index(len(importer.shape(op.tensor)))


@HANDLERS.of(tensor.DimOp)
def _dim(importer: Importer, op: tensor.DimOp) -> Results:
    shape, axis = importer.shape(op.source), importer.index(op.index)
    importer.require(within(axis, 0, len(shape)), f"there is no axis {axis} in {op.source.type}", op)
    extent = shape[-1]
    for number in reversed(range(len(shape) - 1)):
        extent = select(number - axis, shape[number], extent)
    return importer.builder.index(extent)


@HANDLERS.of(tensor.CastOp)
def _cast(importer: Importer, op: tensor.CastOp) -> Results:
    return _as_typed(importer, importer[op.source], op)


@HANDLERS.of(tensor.BitcastOp)
def _bitcast(importer: Importer, op: tensor.BitcastOp) -> Results:
    builder, source, element = importer.builder, importer[op.source], element_type(op.dest.type, op)
    if array_type(source).element == element:
        return _as_typed(importer, source, op)
    cast = builder.map(
        array_type(source).shape, lambda at: builder.arith("bitcast", builder.read(source, at), to=element)
    )
    return _as_typed(importer, cast, op)


@HANDLERS.of(tensor.ExtractOp)
def _extract(importer: Importer, op: tensor.ExtractOp) -> Results:
    array, at = importer[op.tensor], importer.indices(op.indices)
    importer.require(in_bounds(at, importer.shape(op.tensor)), "tensor.extract is out of bounds", op)
    position = linearize(at, importer.shape(op.tensor)).constant
    if position is not None and 0 <= position < len(importer.listed.get(array, ())):
        return importer.listed[array][position]
    return importer.builder.element(array, at) if importer.point is None else importer.builder.read(array, at)


@HANDLERS.of(tensor.InsertOp)
def _insert(importer: Importer, op: tensor.InsertOp) -> Results:
    at = importer.indices(op.indices)
    importer.require(in_bounds(at, importer.shape(op.dest)), "tensor.insert is out of bounds", op)
    window = Window(at, (ONE,) * len(at), (None,) * len(at))
    return embed(importer.builder, importer[op.dest], window, (), lambda _: importer[op.scalar])


def _slice(
    importer: Importer, op: tensor.ExtractSliceOp | tensor.InsertSliceOp, whole: SSAValue, part: SSAValue
) -> tuple[Window, Point]:
    """Where the slice lies in `whole`, and its shape."""
    lists = tensor.slice_of(op)
    offsets, sizes, strides = map(importer.indices, lists)
    kept, shape = kept_axes(lists[1], shape_of(part.type)), importer.shape(whole)
    inside = in_bounds(offsets, shape) + in_bounds(
        Window(offsets, strides, tuple(range(len(shape)))).place([size - 1 for size in sizes]), shape
    )
    importer.require_unless_empty(inside, sizes, f"{op.name} is out of bounds", op)
    strides = tuple(stride if axis in kept else ONE for axis, stride in enumerate(strides))
    window = Window(offsets, strides, tuple(kept.index(axis) if axis in kept else None for axis in range(len(shape))))
    return window, tuple(sizes[axis] for axis in kept)


@HANDLERS.of(tensor.ExtractSliceOp)
def _extract_slice(importer: Importer, op: tensor.ExtractSliceOp) -> Results:
    window, shape = _slice(importer, op, op.source, op.result)
    return importer.builder.map(shape, lambda at: importer.builder.read(importer[op.source], window.place(at)))


@HANDLERS.of(tensor.InsertSliceOp)
def _insert_slice(importer: Importer, op: tensor.InsertSliceOp) -> Results:
    window, shape = _slice(importer, op, op.dest, op.source)
    importer.agree(importer.shape(op.source), shape, "the inserted tensor and the slice", op)
    forwards = [at_least(stride, 1) for stride in window.strides if not stride.constant]
    importer.require(forwards, "a stride of tensor.insert_slice must be positive, or a negative constant", op)
    return embed(
        importer.builder, importer[op.dest], window, shape, lambda at: importer.builder.read(importer[op.source], at)
    )


@HANDLERS.of(tensor.PadOp)
def _pad(importer: Importer, op: tensor.PadOp) -> Results:
    builder, source, inner = importer.builder, importer[op.source], importer.shape(op.source)
    low, high = importer.indices(mixed(op.static_low, op.low)), importer.indices(mixed(op.static_high, op.high))
    shape = tuple(map(total, zip(low, inner, high, strict=True)))

    def element(at: Point) -> SSAValue:
        inside, point = Window.dense(low).locate(at, inner, shape)
        return builder.when(
            inside, lambda: builder.read(source, point), lambda: _generate(importer, op.region, at, shape)
        )

    return _as_typed(importer, builder.map(shape, element), op)


@HANDLERS.of(tensor.ConcatOp)
def _concat(importer: Importer, op: tensor.ConcatOp) -> Results:
    builder, axis, parts = importer.builder, op.dim.value.data, importer.all(op.inputs)
    shapes = [array_type(part).shape for part in parts]
    lengths = [shape[axis] for shape in shapes]

    def along(point: Point, index: Index) -> Point:
        return (*point[:axis], index, *point[axis + 1 :])

    for shape in shapes[1:]:
        importer.agree(along(shapes[0], ZERO), along(shape, ZERO), "the operands of tensor.concat", op)
    joined = builder.map(
        along(shapes[0], total(lengths)),
        lambda at: choose(
            builder, at[axis], lengths, lambda number, index: builder.read(parts[number], along(at, index))
        ),
    )
    return _as_typed(importer, joined, op)


@HANDLERS.of(tensor.CollapseShapeOp)
def _collapse(importer: Importer, op: tensor.CollapseShapeOp) -> Results:
    builder, shape = importer.builder, importer.shape(op.src)
    groups = [[shape[axis] for axis in group] for group in groups_of(op.reassociation)]

    def element(at: Point) -> SSAValue:
        point = [digit for index, group in zip(at, groups, strict=True) for digit in delinearize(index, group)]
        return builder.read(importer[op.src], point or [ZERO] * len(shape))

    return builder.map([product(group) for group in groups], element)


@HANDLERS.of(tensor.ExpandShapeOp)
def _expand(importer: Importer, op: tensor.ExpandShapeOp) -> Results:
    builder, groups = importer.builder, groups_of(op.reassociation)
    shape = importer.indices(mixed(op.static_output_shape, op.dynamic_output_shape))
    extents = [[shape[axis] for axis in group] for group in groups]
    importer.agree(
        importer.shape(op.src), [product(group) for group in extents], "the shapes of tensor.expand_shape", op
    )

    def element(at: Point) -> SSAValue:
        point = [linearize([at[axis] for axis in group], each) for group, each in zip(groups, extents, strict=True)]
        return builder.read(importer[op.src], point)

    return _as_typed(importer, builder.map(shape, element), op)


def _entry(importer: Importer, array: SSAValue, position: int) -> Index:
    """An element of a list of integers, symbolically where the list was written out."""
    if array in importer.listed:
        return importer.integers.index(importer.listed[array][position], importer.facts)
    return importer.integers.index(importer.builder.element(array, [position]), importer.facts)


@HANDLERS.of(tensor.ReshapeOp)
def _reshape(importer: Importer, op: tensor.ReshapeOp) -> Results:
    element_type(op.result.type, op)
    shape = [
        _entry(importer, importer[op.shape], axis) if static == DYNAMIC_INDEX else Index.of(static)
        for axis, static in enumerate(shape_of(op.result.type))
    ]
    importer.agree([product(importer.shape(op.source))], [product(shape)], "the volumes of tensor.reshape", op)
    return importer.builder.reshape(importer[op.source], shape)


class _IndexedSlices:
    """The geometry that a gather and a scatter share."""

    def __init__(
        self, importer: Importer, op: tensor.GatherOp | tensor.ScatterOp, whole: SSAValue, slices: SSAValue
    ) -> None:
        self.importer, self.indices, self.axes = importer, importer[op.indices], op.axes
        self.batch, self.whole = importer.shape(op.indices)[:-1], importer.shape(whole)
        keeps_ones = len(shape_of(slices.type)) == len(self.batch) + len(self.whole)
        self.kept = [axis for axis in range(len(self.whole)) if keeps_ones or axis not in self.axes]

    @property
    def shape(self) -> Point:
        return (*self.batch, *(ONE if axis in self.axes else self.whole[axis] for axis in self.kept))

    def place(self, at: Point) -> Point:
        """Where an element of the slices lies in the whole."""
        builder, split = self.importer.builder, len(self.batch)
        place = dict(zip(self.kept, at[split:], strict=True))
        for column, axis in enumerate(self.axes):
            place[axis] = builder.let(builder.read(self.indices, [*at[:split], column]))
        return tuple(place[axis] for axis in range(len(self.whole)))


@HANDLERS.of(tensor.GatherOp)
def _gather(importer: Importer, op: tensor.GatherOp) -> Results:
    slices = _IndexedSlices(importer, op, op.source, op.result)
    return importer.builder.map(slices.shape, lambda at: importer.builder.read(importer[op.source], slices.place(at)))


@HANDLERS.of(tensor.ScatterOp)
def _scatter(importer: Importer, op: tensor.ScatterOp) -> Results:
    builder, slices = importer.builder, _IndexedSlices(importer, op, op.dest, op.source)
    importer.agree(importer.shape(op.source), slices.shape, "the operands of tensor.scatter", op)
    return overwrite(
        builder, importer[op.dest], slices.shape, slices.place, lambda at: builder.read(importer[op.source], at)
    )
