"""The `tensor` dialect."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, TensorType
from xdsl.ir import Operation

from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter import arith
from mpiopt.runner.interpreter.core import Interpreter, Rule, dtype_of, integer, integers, mixed
from mpiopt.runner.interpreter.nest import takes_lanes, view_of


def _declared_shape(op: Operation) -> tuple[int, ...]:
    """Negative where it is dynamic."""
    type = op.results[0].type
    assert isinstance(type, TensorType)
    return type.get_shape()


def _shape(interpreter: Interpreter, op: Operation, sizes: Sequence[Array]) -> list[int]:
    dynamic = iter(sizes)
    shape = [int(next(dynamic)) if extent < 0 else extent for extent in _declared_shape(op)]
    interpreter.require(min(shape, default=0) >= 0, op, f"is given the shape {shape}")
    return shape


def _reshaped(interpreter: Interpreter, op: Operation, source: Array, shape: Sequence[int]) -> list[Array]:
    fits = math.prod(shape) == source.size and min(shape, default=0) >= 0
    interpreter.require(fits, op, f"cannot give the shape {list(shape)} to {source.size} elements")
    return [source.reshape(shape)]


def _cast(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> Sequence[Array]:
    shape = operands[0].shape
    fits = all(extent < 0 or extent == found for extent, found in zip(_declared_shape(op), shape, strict=True))
    interpreter.require(fits, op, f"is given the shape {list(shape)}")
    return operands


def _collapse_shape(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    groups = op.get_attr_or_prop("reassociation")
    assert isinstance(groups, ArrayAttr)
    return [operands[0].reshape([math.prod(operands[0].shape[axis] for axis in integers(group)) for group in groups])]


def _window(interpreter: Interpreter, op: Operation, whole: Array, dynamic: Iterator[Array]) -> Array:
    """The view that a slice's offsets, sizes and strides select. One with a negative size is empty."""
    offsets, sizes, strides = (mixed(op, f"static_{part}", dynamic) for part in ("offsets", "sizes", "strides"))
    if min(sizes, default=1) <= 0:
        return np.empty([max(size, 0) for size in sizes], whole.dtype)
    for offset, size, stride, extent in zip(offsets, sizes, strides, whole.shape, strict=True):
        last = offset + (size - 1) * stride
        inside = 0 <= offset < extent and 0 <= last < extent
        interpreter.require(inside, op, f"reaches from {offset} to {last} on an axis of {extent}")
    corner = view_of(whole, [slice(offset, None) for offset in offsets])
    steps = [stride * step for stride, step in zip(strides, whole.strides, strict=True)]
    return np.lib.stride_tricks.as_strided(corner, sizes, steps)


def _extract_slice(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    window = _window(interpreter, op, operands[0], iter(operands[1:]))
    static = iter(zip(integers(op.get_attr_or_prop("static_sizes")), window.shape, strict=True))
    # The result's type leaves out some sizes that are a static 1.
    kept = [next(size for fixed, size in static if fixed != 1 or extent == 1) for extent in _declared_shape(op)]
    return [window.reshape(kept)]


def _insert_slice(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    source, result = operands[0], operands[1].copy()
    window = _window(interpreter, op, result, iter(operands[2:]))
    fits = source.squeeze().shape == window.squeeze().shape or source.size == window.size == 0
    interpreter.require(fits, op, f"puts the shape {list(source.shape)} into a slice of {list(window.shape)}")
    window[...] = source.reshape(window.shape)
    return [result]


def _checked(interpreter: Interpreter, op: Operation, tensor: Array, indices: Sequence[Array]) -> tuple[Array, ...]:
    """The indices, with those of inactive lanes made harmless."""
    for index, extent in zip(indices, tensor.shape, strict=True):
        interpreter.require((index >= 0) & (index < extent), op, f"indexes outside an axis of {extent}")
    return tuple(np.clip(index, 0, extent - 1) for index, extent in zip(indices, tensor.shape, strict=True))


def _extract(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    return [operands[0][_checked(interpreter, op, operands[0], operands[1:])]]


def _insert(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    result = operands[1].copy()
    result[_checked(interpreter, op, result, operands[2:])] = operands[0]
    return [result]


def _generated(interpreter: Interpreter, op: Operation, wanted: Array) -> Array:
    """What the op's region yields at each index where `wanted` holds."""
    body, result = op.regions[0].block, np.zeros(wanted.shape, dtype_of(op.results[0].type, op).numpy)
    if not takes_lanes(interpreter, body):
        for index in np.argwhere(wanted):
            result[*index] = interpreter.run(body, [*map(np.asarray, index)])[0]
    elif wanted.any():
        with interpreter.only(wanted):
            result[...] = interpreter.run(body, np.indices(wanted.shape, sparse=True))[0]
    return result


def _pad(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    """A negative amount of padding crops."""
    source, dynamic = operands[0], iter(operands[1:])
    axes = list(zip(mixed(op, "static_low", dynamic), source.shape, mixed(op, "static_high", dynamic), strict=True))
    shape = [sum(axis) for axis in axes]
    interpreter.require(min(shape, default=0) >= 0, op, f"gives the shape {shape}")
    kept = [range(max(0, -low), max(0, -low, extent + min(0, high))) for low, extent, high in axes]
    inside = tuple(slice(run.start + low, run.stop + low) for run, (low, _, _) in zip(kept, axes, strict=True))
    border = np.ones(shape, bool)
    border[inside] = False
    result = _generated(interpreter, op, border)
    result[inside] = source[tuple(slice(run.start, run.stop) for run in kept)]
    return [result]


def _concat(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    axis = integer(op, "dim")
    others = {(*x.shape[:axis], *x.shape[axis + 1 :]) for x in operands}
    interpreter.require(len(others) == 1, op, f"joins the shapes {[x.shape for x in operands]}")
    return [np.concatenate(operands, axis)]


def _addressed(interpreter: Interpreter, op: Operation, tensor: Array, indices: Array, name: str) -> tuple[Array, ...]:
    """A view with the gathered or scattered axes first, and an index array for each of those."""
    axes = integers(op.get_attr_or_prop(name))
    view = np.moveaxis(tensor, axes, range(len(axes)))
    leading = np.broadcast_to(0, view.shape[: len(axes)])
    return view, *_checked(interpreter, op, leading, [*np.moveaxis(indices, -1, 0)])


def _gather(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    view, *indices = _addressed(interpreter, op, operands[0], operands[1], "gather_dims")
    slices = np.asarray(view[*indices])
    if slices.ndim == len(_declared_shape(op)):
        return [slices]
    return [np.expand_dims(slices, [indices[0].ndim + axis for axis in integers(op.get_attr_or_prop("gather_dims"))])]


def _scatter(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    result = operands[1].copy()
    view, *indices = _addressed(interpreter, op, result, operands[2], "scatter_dims")
    distinct = np.unique(np.ravel_multi_index(indices, view.shape[: len(indices)])).size == indices[0].size
    interpreter.require(distinct, op, "is given an index twice")
    view[*indices] = operands[0].reshape(indices[0].shape + view.shape[len(indices) :])
    return [result]


RULES: dict[str, Rule] = {
    "tensor.empty": lambda interpreter, op, sizes: [np.zeros(_shape(interpreter, op, sizes), np.int8)],
    "tensor.splat": lambda interpreter, op, operands: [np.full(_shape(interpreter, op, operands[1:]), operands[0])],
    "tensor.from_elements": lambda interpreter, op, elements: [np.reshape(elements, _declared_shape(op))],
    "tensor.generate": lambda interpreter, op, sizes: [
        _generated(interpreter, op, np.ones(_shape(interpreter, op, sizes), bool))
    ],
    "tensor.dim": lambda interpreter, op, operands: [np.take(operands[0].shape, operands[1])],
    "tensor.rank": lambda interpreter, op, operands: [operands[0].ndim],
    "tensor.cast": _cast,
    "tensor.bitcast": arith.RULES["arith.bitcast"],
    "tensor.reshape": lambda interpreter, op, operands: _reshaped(interpreter, op, operands[0], operands[1].tolist()),
    "tensor.expand_shape": lambda interpreter, op, operands: _reshaped(
        interpreter, op, operands[0], mixed(op, "static_output_shape", iter(operands[1:]))
    ),
    "tensor.collapse_shape": _collapse_shape,
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "tensor.extract": _extract,
    "tensor.insert": _insert,
    "tensor.pad": _pad,
    "tensor.concat": _concat,
    "tensor.gather": _gather,
    "tensor.scatter": _scatter,
}
