"""Ops that move elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mpiopt.ir.dialects._hlo import FieldsAttr, TableOp
from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.core import Interpreter
from mpiopt.runner.interpreter.stablehlo.elementwise import ordered
from mpiopt.runner.interpreter.stablehlo.rules import Operands, Results, Rules, apply, lists, result_shape

RULES = Rules()

_PLAIN: dict[str, Callable[..., ArrayLike]] = {
    "concatenate": lambda op, *pieces: np.concatenate(pieces, op.integer("dimension")),
    "get_dimension_size": lambda op, x: x.shape[op.integer("dimension")],
    "reverse": lambda op, x: np.flip(x, op.integers("dimensions")),
    "transpose": lambda op, x: x.transpose(op.integers("permutation")),
}


@RULES.of(*_PLAIN)
def _plain(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return [_PLAIN[op.mnemonic](op, *operands)]


@RULES.of("reshape", "dynamic_reshape")
def _reshape(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    shape = result_shape(op, operands[1:])
    interpreter.require(operands[0].size == np.prod(shape), op, f"cannot give {operands[0].shape} the shape {shape}")
    return operands[0].reshape(shape)


@RULES.of("broadcast_in_dim", "dynamic_broadcast_in_dim")
def _broadcast(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    shape, axes = result_shape(op, operands[1:]), op.integers("broadcast_dimensions")
    if not shape:
        return operands[0]
    in_order = operands[0].transpose(np.argsort(axes))
    return np.broadcast_to(np.expand_dims(in_order, [a for a in range(len(shape)) if a not in axes]), shape)


def _box(x: Array, starts: Sequence[int | Array], lengths: Sequence[int]) -> tuple[slice, ...]:
    firsts = [min(max(int(start), 0), n - length) for start, length, n in zip(starts, lengths, x.shape, strict=True)]
    return tuple(slice(first, first + length) for first, length in zip(firsts, lengths, strict=True))


@RULES.of("slice", "real_dynamic_slice")
def _slice(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    starts, limits, strides = lists(op, operands[1:], "start_indices", "limit_indices", "strides")
    box = _box(operands[0], starts, np.subtract(limits, starts).tolist())
    return [operands[0][box][tuple(slice(None, None, stride) for stride in strides)]]


@RULES.of("dynamic_slice")
def _dynamic_slice(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return [operands[0][_box(operands[0], operands[1:], op.integers("slice_sizes"))]]


@RULES.of("dynamic_update_slice")
def _dynamic_update_slice(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    result = operands[0].copy()
    result[_box(result, operands[2:], operands[1].shape)] = operands[1]
    return result


def pad(x: Array, filler: Array | int, low: Sequence[int], high: Sequence[int], holes: Sequence[int]) -> Array:
    for axis, (before, after, count) in enumerate(zip(low, high, holes, strict=True)):
        places = before + np.arange(x.shape[axis]) * (count + 1)
        extent = before + max(x.shape[axis] * (count + 1) - count, 0) + after
        inside, moved = (places >= 0) & (places < extent), np.moveaxis(x, axis, 0)
        padded = np.full((extent, *moved.shape[1:]), filler, x.dtype)
        padded[places[inside]] = moved[inside]
        x = np.moveaxis(padded, 0, axis)
    return x


@RULES.of("pad", "dynamic_pad")
def _pad(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    low, high, holes = lists(op, operands[2:], "edge_padding_low", "edge_padding_high", "interior_padding")
    return pad(operands[0], operands[1], low, high, holes)


def _places(
    numbers: FieldsAttr, names: Sequence[str], rank: int, indices: Array, shape: Sequence[int]
) -> list[tuple[Array, Array]]:
    """For each axis of the indexed array, over the points of `shape`: the start and the distance from it."""
    window, dropped, indexed, batching, twins = map(numbers.axes, names)
    (vector_axis,) = numbers.axes("index_vector_dim") or (0,)
    points, zero = np.indices(shape, sparse=True), np.zeros(shape, np.int64)
    batch = tuple(points[axis] for axis in range(len(shape)) if axis not in window)
    vectors = indices[None] if vector_axis == indices.ndim else np.moveaxis(indices, vector_axis, 0)
    vectors = np.minimum(vectors, 2**62) if vectors.dtype == np.uint64 else vectors
    starts = {axis: vector[batch].astype(np.int64) for axis, vector in zip(indexed, vectors, strict=True)}
    extended = (axis for axis in range(rank) if axis not in (*dropped, *batching))
    distances = {axis: points[source] for axis, source in zip(extended, window, strict=True)}
    distances |= {axis: batch[twin - (twin > vector_axis)] for axis, twin in zip(batching, twins, strict=True)}
    return [(zero + starts.get(axis, 0), zero + distances.get(axis, 0)) for axis in range(rank)]


@RULES.of("gather", "dynamic_gather")
def _gather(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    (x, indices, *dynamic), numbers = operands, op.get("dimension_numbers", FieldsAttr)
    names = (
        "offset_dims",
        "collapsed_slice_dims",
        "start_index_map",
        "operand_batching_dims",
        "start_indices_batching_dims",
    )
    (lengths,), (vector_axis,) = lists(op, dynamic, "slice_sizes"), numbers.axes("index_vector_dim") or (0,)
    shape = [extent for axis, extent in enumerate(indices.shape) if axis != vector_axis]
    kept = (n for axis, n in enumerate(lengths) if axis not in numbers.axes(names[1]) + numbers.axes(names[3]))
    for axis, length in zip(numbers.axes(names[0]), kept, strict=True):
        shape.insert(axis, length)
    axes = zip(_places(numbers, names, x.ndim, indices, shape), lengths, x.shape, strict=True)
    at = tuple(np.clip(start, 0, extent - length) + distance for (start, distance), length, extent in axes)
    return np.broadcast_to(x[at], shape)


def scatter(interpreter: Interpreter, op: TableOp, arrays: Operands, targets: Array, updates: Operands) -> list[Array]:
    """Apply the op's last region to each update and the element at its flat target, in order."""
    results, pending = [x.flatten() for x in arrays], np.flatnonzero(targets >= 0)
    while pending.size:
        places, firsts = np.unique(targets[pending], return_index=True)
        arguments = [*(x[places] for x in results), *(x.ravel()[pending[firsts]] for x in updates)]
        for result, values in zip(results, apply(interpreter, op.blocks[-1], arguments), strict=True):
            result[places] = values
        pending = np.delete(pending, firsts)
    return [result.reshape(arrays[0].shape) for result in results]


@RULES.of("scatter")
def _scatter(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    count, shape, box = len(op.results), operands[0].shape, operands[-1].shape
    names = ("update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims")
    names_all = (*names, "input_batching_dims", "scatter_indices_batching_dims")
    places = _places(op.get("scatter_dimension_numbers", FieldsAttr), names_all, len(shape), operands[count], box)
    targets, inside = np.zeros(box, np.int64), np.ones(box, bool)
    for (start, distance), extent in zip(places, shape, strict=True):
        targets = targets * extent + start + distance
        inside &= (start + distance >= 0) & (start + distance < extent)
    return scatter(interpreter, op, operands[:count], np.where(inside, targets, -1).ravel(), operands[count + 1 :])


@RULES.of("sort")
def _sort(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    """An element's place is the number of those that go before it, which is stable."""
    axis = op.integer("dimension", -1)
    rows = [np.moveaxis(x, axis, -1) for x in operands]
    positions, places = np.arange(rows[0].shape[-1]), np.zeros(rows[0].shape, np.int64)
    for other in positions:
        before, after = (
            apply(interpreter, op.blocks[0], [side for x in rows for side in (x[..., [other]], x)[::order]])[0]
            for order in (1, -1)
        )
        places += before | (~after & (other < positions))
    return [np.moveaxis(np.take_along_axis(x, np.argsort(places, kind="stable"), -1), -1, axis) for x in rows]


def top_k(x: Array, k: int) -> list[Array]:
    order = np.argsort(~ordered(x), kind="stable")[..., :k]
    return [np.take_along_axis(x, order, -1), order]
