"""Reductions, contractions and windows. Sums of floats are taken in f64 and rounded once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from xdsl.ir import Block

from mpiopt.ir.dialects._hlo import FieldsAttr, TableOp
from mpiopt.ir.dialects.stablehlo import ConvAttr
from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.core import Interpreter, dtype_of
from mpiopt.runner.interpreter.stablehlo.movement import pad, scatter
from mpiopt.runner.interpreter.stablehlo.rules import Operands, Results, Rules, apply

RULES = Rules()


def _widened(op: TableOp, x: Array) -> Array:
    dtype = dtype_of(op.results[0].type, op)
    return x.astype(np.float64 if dtype.is_float else dtype.numpy)


def fold(
    interpreter: Interpreter, op: TableOp, region: Block, initial: Operands, steps: Iterable[Operands]
) -> Operands:
    first = region.first_op
    if len(region.ops) == 2 and first and first.name == "stablehlo.add" and set(first.operands) == set(region.args):
        return [np.asarray(sum((_widened(op, x) for (x,) in steps), _widened(op, initial[0])))]
    for elements in steps:
        initial = apply(interpreter, region, [*initial, *elements])
    return initial


@RULES.of("reduce")
def _reduce(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    count, along = len(op.results), sorted(op.integers("dimensions"))
    moved = [np.moveaxis(x, along, range(len(along))) for x in operands[:count]]
    steps = ([x[at] for x in moved] for at in np.ndindex(moved[0].shape[: len(along)]))
    initial = [np.broadcast_to(start, moved[0].shape[len(along) :]) for start in operands[count:]]
    return fold(interpreter, op, op.blocks[0], initial, steps)


@RULES.of("dot_general", "dot")
def _dot_general(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    left, right = (_widened(op, x) for x in operands)
    if op.mnemonic == "dot":
        return [left @ right]
    numbers, first, second = op.get("dot_dimension_numbers", FieldsAttr), range(left.ndim), range(right.ndim)
    batch, inner = (
        dict(zip(numbers.axes(f"rhs_{role}_dimensions"), numbers.axes(f"lhs_{role}_dimensions"), strict=True))
        for role in ("batching", "contracting")
    )
    labels = [(batch | inner).get(axis, left.ndim + axis) for axis in second]
    free = [label for label in chain(first, labels) if label not in (batch | inner).values()]
    return [np.einsum(left, list(first), right, labels, [*batch.values(), *free], optimize=left.dtype != bool)]


class _Windows:
    """All positions of a window, given its sizes, strides, the input's dilations, its own, and the padding."""

    def __init__(self, shape: Sequence[int], geometry: Sequence[Sequence[int]]) -> None:
        self.sizes, self.strides, dilations, self.spacings, padding = geometry
        self.padding = padding[::2], padding[1::2], [dilation - 1 for dilation in dilations]
        padded = pad(np.broadcast_to(False, shape), 0, *self.padding).shape
        axes = zip(padded, self.sizes, self.strides, self.spacings, strict=True)
        self.shape = [max((n - (size - 1) * spacing - 1) // stride + 1, 0) for n, size, stride, spacing in axes]

    def taps(self, x: Array, filler: Array | int) -> Iterator[Array]:
        """For each tap in row-major order, what lies under it at every position. Trailing axes pass through."""
        x = pad(x, filler, *self.padding)
        for tap in np.ndindex(*self.sizes):
            axes = zip(tap, self.spacings, self.strides, self.shape, strict=True)
            yield x[tuple(slice(t * spacing, t * spacing + n * stride, stride) for t, spacing, stride, n in axes)]


def _geometry(op: TableOp, rank: int, *names: str) -> list[Sequence[int]]:
    return [*(op.integers(name, [1] * rank) for name in names), op.integers("padding", [0, 0] * rank)]


_WINDOW = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")


@RULES.of("reduce_window")
def reduce_window(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    count, shape = len(op.results), operands[0].shape
    region = op.blocks[0] if op.regions else interpreter.body_of(op.word("called_computations"))
    windows = _Windows(
        shape, [x.ravel().tolist() for x in operands[2 * count :]] or _geometry(op, len(shape), *_WINDOW)
    )
    fillers = operands[count : 2 * count]
    steps = zip(*map(windows.taps, operands[:count], fillers), strict=True)
    return fold(interpreter, op, region, [np.broadcast_to(start, windows.shape) for start in fillers], steps)


@RULES.of("select_and_scatter")
def _select_and_scatter(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    x, source, start = operands
    windows, picked = _Windows(x.shape, _geometry(op, x.ndim, *_WINDOW)), np.full(source.shape, -1)
    for rival in windows.taps(np.arange(x.size).reshape(x.shape), -1):
        (holds,) = apply(interpreter, op.blocks[0], [x.ravel()[picked], x.ravel()[rival]])
        picked = np.where((rival < 0) | (holds & (picked >= 0)), picked, rival)
    return scatter(interpreter, op, [np.broadcast_to(start, x.shape)], picked.ravel(), [source])


@RULES.of("convolution", "dynamic_conv")
def _convolution(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    *inputs, result_axes = op.get("dimension_numbers", ConvAttr).axes
    x, kernel = (_widened(op, y).transpose(*axes[2:], *axes[:2]) for y, axes in zip(operands, inputs, strict=False))
    rank = x.ndim - 2
    *steps, padding = _geometry(op, rank, "window_strides", "lhs_dilation", "rhs_dilation")
    windows = _Windows(
        x.shape[:rank], [kernel.shape[:rank], *steps, operands[2].ravel().tolist() if operands[2:] else padding]
    )
    kernel = np.flip(kernel, tuple(np.flatnonzero(op.integers("window_reversal", []))))
    by_feature, by_batch = op.integer("feature_group_count", 1), op.integer("batch_group_count", 1)
    pieces = np.split(x, by_feature, -1) if by_feature > 1 else np.split(x, by_batch, -2)
    groups = []
    for piece, weights in zip(pieces, np.split(kernel, len(pieces), -2), strict=True):
        taps = zip(windows.taps(piece, 0), np.ndindex(kernel.shape[:rank]), strict=True)
        zero = np.zeros((*windows.shape, piece.shape[-2], weights.shape[-2]), x.dtype)
        groups.append(sum((under @ weights[tap].T for under, tap in taps), zero))
    return np.concatenate(groups, -1).transpose(np.argsort([*result_axes[2:], *result_axes[:2]]))
