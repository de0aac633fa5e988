"""Sorting, and the few largest of each row."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from xdsl.dialects.builtin import IndexType, IntegerType, i1, i32, i64
from xdsl.ir import SSAValue

from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ZERO, Index, within
from mpiopt.ir.layout import Range
from mpiopt.transforms.frontend.stablehlo.elementwise import convert, pointwise
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Operands, Results, Rules
from mpiopt.transforms.frontend.stablehlo.movement import distinct, require_fit, view, with_entry
from mpiopt.transforms.frontend.stablehlo.reductions import neutral
from mpiopt.transforms.frontend.stablehlo.scalars import Code, combiner
from mpiopt.transforms.frontend.stablehlo.tensors import Scalar, Tensor

RULES = Rules()

MOST_ROUNDS = 8
"""Up to this k, `top_k` finds one element after the other instead of sorting."""
MOST_PACKED_ROUNDS = 64
"""The same for elements of up to 32 bits, whose rounds are cheaper."""


def _argsort(c: Lowering, shape: Point, axis: int, precedes: Callable[[Point, Point], Scalar]) -> Tensor:
    skipped = len(c.lead)

    def body(first: Point, second: Point) -> SSAValue:
        with c.inside(first, shape) as at, c.importer.scope(within(second[skipped + axis], 0, shape[axis])):
            return c.ssa(precedes(at, second[skipped:]), i1)

    return c.stored(IndexType(), c.builder.argsort((*c.lead, *shape), skipped + axis, body))


def _permuted(c: Lowering, x: Tensor, order: Tensor, axis: int) -> Tensor:
    def source(at: Point) -> Point:
        return with_entry(at, axis, c.builder.let(c.value(order, at), Range(ZERO, x.shape[axis])))

    return view(c, x, order.shape, source)


@RULES.of("sort")
def _sort(c: Lowering, op: TableOp, operands: Operands) -> Results:
    shape, axis = operands[0].shape, op.integer("dimension", -1)
    (axis,) = distinct([axis + len(shape) * (axis < 0)], len(shape))
    for x in operands:
        c.agree(x.shape, shape, "the shapes of a sort's inputs")
    order = _argsort(
        c, shape, axis, lambda *pair: c.apply(op.blocks[0], [c.read(x, p) for x in operands for p in pair])[0]
    )
    return [_permuted(c, x, order, axis) for x in operands]


@RULES.of("chlo.top_k", "@stablehlo.dynamic_top_k")
def _top_k(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return top_k(c, operands[0], c.extents(operands[1])[0] if operands[1:] else Index.of(op.integer("k")))


def top_k(c: Lowering, x: Tensor, k: Index) -> list[Tensor]:
    """The values and the positions. Floats are in their total order, and of equals the first comes first."""
    code, axis = Code(c.builder, x.kind), len(x.shape) - 1
    require_fit(c, [k], x.shape[-1:])
    shape = with_entry(x.shape, axis, k)
    if 0 < (k.constant or 0) <= MOST_PACKED_ROUNDS and 1 < code.bits <= 32:
        return _in_packed_rounds(c, x, k.offset)
    if 0 < (k.constant or 0) <= MOST_ROUNDS:
        return _in_rounds(c, x, k.offset)
    order = _argsort(c, x.shape, axis, lambda a, b: code.compare("gt", c.value(x, a), c.value(x, b), total=True))
    order = view(c, order, shape, lambda at: at)
    return [_permuted(c, x, order, axis), pointwise(c, i32, [order], lambda at: code.cast("index_cast", at, i32))]


def _in_packed_rounds(c: Lowering, x: Tensor, k: int) -> list[Tensor]:
    """With an element's key above its position counted backwards, each round is one maximum of 64-bit integers."""
    code, words, rows = Code(c.builder, x.kind), Code(c.builder, i64), range(len(x.shape) - 1)
    kind, half, low_half = IntegerType(code.bits), 32, (1 << 32) - 1
    found: list[Tensor] = []

    def flipped(bits: SSAValue) -> SSAValue:
        """From an element's bits a signed integer in the same order, and back."""
        return code.order_key(bits) if code.floats else code("xori", bits, code.unsigned << code.bits - 1)

    def pack(at: Point) -> Scalar:
        key = words.cast("extsi", flipped(code.to_bits(c.value(x, at))), i64)
        return words("ori", words("shli", key, half), c.ssa(low_half - at[-1], i64))

    packed = c.make(i64, x.shape, pack)

    def rival(at: Point) -> Scalar:
        word, nothing = c.value(packed, at), c.ssa(neutral(c, "maxsi", i64), i64)
        return words("select", words("slt", word, c.value(found[-1], at[:-1])), word, nothing) if found else word

    for _ in range(k):
        found.append(c.reduce(i64, x.shape, rows, "maxsi", rival))

    def word_at(at: Point) -> SSAValue:
        return c.ssa(c.choose(at[-1], [1] * k, i64, lambda number, _: c.read(found[number], at[:-1])), i64)

    def value(at: Point) -> Scalar:
        key = words.cast("trunci", words("shrsi", word_at(at), half), kind)
        return code.cast("bitcast", flipped(key), x.kind)

    def position(at: Point) -> Scalar:
        return words.cast("trunci", words("xori", word_at(at), low_half), i32)

    shape = (*x.shape[:-1], Index.of(k))
    return [c.make(x.kind, shape, value), c.make(i32, shape, position)]


def _in_rounds(c: Lowering, x: Tensor, k: int) -> list[Tensor]:
    """Each round is two reductions, so a split row costs two small allreduces and is never gathered."""
    code, rows = Code(c.builder, x.kind), range(len(x.shape) - 1)
    kind = IntegerType(code.bits) if code.floats else x.kind
    on_keys, greatest = Code(c.builder, kind), combiner("maximum", kind) or ""
    found: list[tuple[Tensor, Tensor]] = []

    def key(at: Point) -> SSAValue:
        return code.order_key(code.to_bits(c.value(x, at))) if code.floats else c.value(x, at)

    def if_left(at: Point, value: SSAValue, otherwise: SSAValue) -> SSAValue:
        """`value` for an element that comes after the one found last."""
        if not found:
            return value
        mine, (bound, position) = key(at), (c.value(each, at[:-1]) for each in found[-1])
        later = code("andi", on_keys.compare("eq", mine, bound), code("sgt", c.ssa(at[-1], i64), position))
        return code("select", code("ori", on_keys.compare("lt", mine, bound), later), value, otherwise)

    def rival(at: Point) -> Scalar:
        return if_left(at, key(at), c.ssa(neutral(c, greatest, kind), kind))

    def holder(best: Tensor, at: Point) -> Scalar:
        nowhere = c.ssa(neutral(c, "minsi", i64), i64)
        holds = on_keys.compare("eq", key(at), c.value(best, at[:-1]))
        return code("select", holds, if_left(at, c.ssa(at[-1], i64), nowhere), nowhere)

    for _ in range(k):
        best = c.reduce(kind, x.shape, rows, greatest, rival)
        found.append((best, c.reduce(i64, x.shape, rows, "minsi", partial(holder, best))))

    def stacked(part: int, at: Point) -> Scalar:
        return c.choose(at[-1], [1] * k, found[0][part].kind, lambda number, _: c.read(found[number][part], at[:-1]))

    def value(at: Point) -> Scalar:
        best = stacked(0, at)
        return code.cast("bitcast", code.order_key(c.ssa(best, kind)), x.kind) if code.floats else best

    shape = (*x.shape[:-1], Index.of(k))
    return [c.make(x.kind, shape, value), c.make(i32, shape, lambda at: convert(c, stacked(1, at), i64, i32))]
