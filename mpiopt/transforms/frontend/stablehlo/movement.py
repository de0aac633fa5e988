"""Ops that only move elements, to places that follow from shapes and scalars."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mpiopt.ir.dialects import arith, core
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import (
    ONE,
    ZERO,
    Index,
    IndexLike,
    at_least,
    ceil_div,
    clamp,
    delinearize,
    linearize,
    maximum,
    product,
    total,
)
from mpiopt.transforms.frontend.arrays import Window
from mpiopt.transforms.frontend.stablehlo.elementwise import common_kind
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Operands, Results, Rules, result_kind, static_shape
from mpiopt.transforms.frontend.stablehlo.tensors import Scalar, Tensor, constant_of

RULES = Rules()


def view(c: Lowering, x: Tensor, shape: Sequence[IndexLike], source: Callable[[Point], Sequence[IndexLike]]) -> Tensor:
    """The tensor whose element at each point is that of `x` at `source(point)`."""
    return c.make(x.kind, shape, lambda at: c.read(x, source(at)))


def lists(c: Lowering, op: TableOp, dynamic: Operands, *names: str) -> list[Point]:
    """Lists that an op has as attributes, and its dynamic twin as operands."""
    return list(map(c.extents, dynamic)) if dynamic else [tuple(map(Index.of, op.integers(name))) for name in names]


def distinct(axes: Sequence[int], rank: int) -> Sequence[int]:
    if len(set(axes)) != len(axes) or not all(0 <= axis < rank for axis in axes):
        raise ValueError(f"{list(axes)} are not distinct axes of a tensor of rank {rank}")
    return axes


def with_entry(point: Sequence[Index], axis: int, entry: IndexLike) -> Point:
    return (*point[:axis], Index.of(entry), *point[axis + 1 :])


def clamped(c: Lowering, start: Index, length: Index, extent: Index) -> Index:
    """A slice that would stick out is moved back inside."""
    return c.importer.facts.simplify(clamp(start, 0, extent - length))


def require_fit(c: Lowering, lengths: Sequence[Index], shape: Point) -> None:
    for length, extent in zip(lengths, shape, strict=True):
        c.require([at_least(extent, length)], f"a slice of {length} elements must fit in an axis of {extent}")


@RULES.of("get_dimension_size")
def _get_dimension_size(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return Tensor(result_kind(op), (), operands[0].shape[op.integer("dimension")])


@RULES.of("broadcast_in_dim", "dynamic_broadcast_in_dim")
def _broadcast(c: Lowering, op: TableOp, operands: Operands) -> Results:
    x, shape = operands[0], c.extents(operands[1]) if operands[1:] else static_shape(op)
    axes = list(zip(distinct(op.integers("broadcast_dimensions"), len(shape)), x.shape, strict=True))
    for axis, extent in axes:
        c.agree([extent], [ONE if extent == 1 else shape[axis]], "a broadcast's operand and result")
    return view(c, x, shape, lambda at: [0 if extent == 1 else at[axis] for axis, extent in axes])


@RULES.of("reshape", "dynamic_reshape")
def _reshape(c: Lowering, op: TableOp, operands: Operands) -> Results:
    x, shape = operands[0], c.extents(operands[1]) if operands[1:] else static_shape(op)
    c.agree([product(x.shape)], [product(shape)], "the volumes before and after a reshape")
    old, new = ([axis for axis, extent in enumerate(side) if extent != 1] for side in (x.shape, shape))
    if [x.shape[axis] for axis in old] == [shape[axis] for axis in new]:
        sources = dict(zip(old, new, strict=True))
        return view(c, x, shape, lambda at: [at[sources[a]] if a in sources else 0 for a in range(len(x.shape))])
    if x.is_stored:
        return c.stored(x.kind, c.builder.reshape(c.array(x), (*c.lead, *shape)))
    return view(c, x, shape, lambda at: delinearize(linearize(at, shape), x.shape))


@RULES.of("transpose")
def _transpose(c: Lowering, op: TableOp, operands: Operands) -> Results:
    (x,) = operands
    order = distinct(op.integers("permutation"), len(x.shape))
    return view(c, x, [x.shape[axis] for axis in order], lambda at: [at[order.index(a)] for a in range(len(x.shape))])


@RULES.of("reverse")
def _reverse(c: Lowering, op: TableOp, operands: Operands) -> Results:
    (x,) = operands
    axes = distinct(op.integers("dimensions"), len(x.shape))
    return view(c, x, x.shape, lambda at: [x.shape[a] - 1 - i if a in axes else i for a, i in enumerate(at)])


def _as_sum(scalar: Scalar) -> Index:
    """A run-time integer as a sum of unknowns. The limit of a slice is its start plus a size, and the start cancels."""
    op = None if isinstance(scalar, Index) else scalar.owner
    if isinstance(op, arith.AddiOp | arith.IndexCastOp | arith.ExtSIOp | arith.TruncIOp):
        return total(map(_as_sum, op.operands))
    if (constant := constant_of(scalar)) is not None:
        return Index.of(int(constant))
    if isinstance(op, core.IndexOp):
        return op.spec.value
    return scalar if isinstance(scalar, Index) else Index.symbol(f"%{id(scalar)}")


@RULES.of("slice", "real_dynamic_slice")
def _slice(c: Lowering, op: TableOp, operands: Operands) -> Results:
    x, facts = operands[0], c.importer.facts
    starts, limits, strides = lists(c, op, operands[1:], "start_indices", "limit_indices", "strides")
    c.require([at_least(stride, 1) for stride in strides], "the strides of a slice must be positive")
    lengths = [facts.simplify(limit - start) for start, limit in zip(starts, limits, strict=True)]
    for axis in range(len(lengths)) if operands[1:] and not operands[1].is_stored and not operands[2].is_stored else ():
        distance = _as_sum(c.read(operands[2], [axis])) - _as_sum(c.read(operands[1], [axis]))
        lengths[axis] = distance if distance.symbols <= c.importer.sizes else lengths[axis]
    require_fit(c, lengths, x.shape)
    if operands[1:]:  # JAX spells a `dynamic_slice` of symbolic size so, and XLA then clamps it as one
        starts = tuple(clamped(c, *axis) for axis in zip(starts, lengths, x.shape, strict=True))
    else:
        require_fit(c, limits, x.shape)
        c.require([at_least(bound, 0) for bound in (*starts, *lengths)], "a slice must run forwards from 0 or later")
    shape = [facts.simplify(ceil_div(length, stride)) for length, stride in zip(lengths, strides, strict=True)]
    return view(c, x, shape, Window(starts, strides, tuple(range(len(shape)))).place)


def _window_at(c: Lowering, starts: Operands, lengths: Point, shape: Point) -> Window:
    axes = zip(starts, lengths, shape, strict=True)
    return Window.dense([clamped(c, c.index_at(start), length, extent) for start, length, extent in axes])


@RULES.of("dynamic_slice")
def _dynamic_slice(c: Lowering, op: TableOp, operands: Operands) -> Results:
    (x, *starts), (shape,) = operands, lists(c, op, (), "slice_sizes")
    require_fit(c, shape, x.shape)
    return view(c, x, shape, lambda at: _window_at(c, starts, shape, x.shape).place(at))


@RULES.of("dynamic_update_slice")
def _dynamic_update_slice(c: Lowering, op: TableOp, operands: Operands) -> Results:
    x, update, *starts = operands
    require_fit(c, update.shape, x.shape)

    def element(at: Point) -> Scalar:
        conditions, point = _window_at(c, starts, update.shape, x.shape).locate(at, update.shape, x.shape)
        return c.when(conditions, x.kind, lambda: c.read(update, point), lambda: c.read(x, at))

    return c.make(common_kind(operands[:2]), x.shape, element)


@RULES.of("concatenate")
def _concatenate(c: Lowering, op: TableOp, operands: Operands) -> Results:
    kind, (axis,) = common_kind(operands), distinct([op.integer("dimension")], len(operands[0].shape))
    shape = with_entry(operands[0].shape, axis, total(x.shape[axis] for x in operands))
    for x in operands:
        c.agree(with_entry(x.shape, axis, shape[axis]), shape, "the other axes of a concatenation")
    pieces = [x for x in operands if x.shape[axis] != 0] or operands
    if len(shape) == 1 and all(x.shape == (ONE,) and not x.varies and not x.is_stored for x in operands):
        return Tensor(kind, shape, tuple(c.read(x, [0]) for x in operands))  # a shape, most likely

    def element(at: Point) -> Scalar:
        lengths = [x.shape[axis] for x in pieces]
        return c.choose(at[axis], lengths, kind, lambda number, i: c.read(pieces[number], with_entry(at, axis, i)))

    return c.make(kind, shape, element)


def dilated(c: Lowering, extent: Index, dilation: Index) -> Index:
    """The extent with `dilation - 1` holes between neighbours."""
    return extent if dilation == 1 else c.importer.facts.simplify(maximum((extent - 1) * dilation + 1, 0))


@RULES.of("pad", "dynamic_pad")
def _pad(c: Lowering, op: TableOp, operands: Operands) -> Results:
    x, filler, *dynamic = operands
    low, high, holes = lists(c, op, dynamic, "edge_padding_low", "edge_padding_high", "interior_padding")
    c.require([at_least(count, 0) for count in holes], "interior padding cannot be negative")
    window = Window(low, tuple(count + 1 for count in holes), tuple(range(len(x.shape))))
    axes = zip(low, x.shape, window.strides, high, strict=True)
    shape = tuple(before + dilated(c, extent, step) + after for before, extent, step, after in axes)

    def element(at: Point) -> Scalar:
        conditions, point = window.locate(at, x.shape, shape)
        return c.when(conditions, x.kind, lambda: c.read(x, point), lambda: c.read(filler))

    return c.make(common_kind(operands[:2]), shape, element)


@RULES.of("optimization_barrier")
def _optimization_barrier(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return operands


@RULES.of("tuple")
def _tuple(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return Tensor(result_kind(op), (), ZERO, parts=tuple(operands))


@RULES.of("get_tuple_element")
def _get_tuple_element(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return operands[0].parts[op.integer("index")]
