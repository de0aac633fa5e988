"""Recipes that reduce, scan, multiply and convolve."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.bodies import (
    added,
    combiner,
    converted,
    filled,
    generic,
    mapped,
    named,
    position,
    scaled,
    summable,
    weighted_sum,
    whole,
)
from fuzz.recipes.movement import padded
from fuzz.recipes.table import EXACT_SUMS, array_and_axis, initial, recipe, some_axes, spliced
from fuzz.writer import FLOATS, Unfit, Value, Writer, typed
from mpiopt.ir.index import Index


def reduced(w: Writer, array: Value, kept: Sequence[int]) -> Value:
    combine = combiner(w, array.element)
    array = summable(w, array) if combine == "addf" else array
    start = initial(w, array, kept), kept
    return generic(w, array.rank, [whole(array)], [start], lambda new, old: [w.arith(combine, old, new)])[0]


@recipe
def reduce(w: Writer) -> list[Value]:
    x = w.operand()
    result = reduced(w, x, some_axes(w, x.rank, most=x.rank - 1))
    return [result] if result.rank else [result, w.extract(result, [])]


@recipe
def normalise(w: Writer) -> list[Value]:
    """Reduces, and maps with the result, a few times over."""
    x = w.operand(ranks=(1, 2, 2, 2, 3))
    kept = range(x.rank - 1) if w.random.random() < 0.7 else some_axes(w, x.rank, most=x.rank - 1)
    for _ in range(w.random.randint(1, 2)):
        ins = [whole(x), *((reduced(w, x, kept), kept) for _ in range(w.random.choice((1, 1, 2))))]
        out = whole(w.empty(x.element, x.extents))
        (x,) = generic(w, x.rank, ins, [out], lambda *values: [weighted_sum(w, values[:-1])])
    return [x]


@recipe
def softmax(w: Writer) -> list[Value]:
    if w.depth > 1:
        raise Unfit
    x, axis = array_and_axis(w, elements=FLOATS[:2])
    x, out = summable(w, x), w.empty(x.element, x.extents)
    text = f"linalg.softmax dimension({axis}) ins({typed([x])}) outs({typed([out])}) -> {x.type}"
    w.approximate.append(w.define(w.like(out), text))
    return []


@recipe
def attention(w: Writer) -> list[Value]:
    """A softmax of a product, which only weights a sum. Mostly, the queries and the keys lie on the same ranks."""
    if w.depth > 1:
        raise Unfit
    element, (queries, keys, depth, width) = w.random.choice(FLOATS[:2]), (w.extent() for _ in range(4))
    ranks = w.random.sample(range(len(w.grid)), w.random.choice((1, 1, len(w.grid))))
    layouts = [[ranks, []], [[], ranks], [ranks, []]] if w.random.random() < 0.7 else [None] * 3
    q, k, v = map(w.argument, ([queries, depth], [depth, keys], [keys, width]), [element] * 3, layouts)
    scores = named(w, "matmul", [q, k], filled(w, 0, element, [queries, keys]))
    scores, out = mapped(w, [scores], element, lambda s: w.arith("mulf", s, 1 / 32)), w.empty(element, [queries, keys])
    text = f"linalg.softmax dimension(1) ins({typed([scores])}) outs({typed([out])}) -> {out.type}"
    positive = mapped(w, [v], element, lambda value: w.arith("addf", value, 9))  # so that no sum cancels
    weights = w.define(w.like(out), text)
    w.approximate.append(named(w, "matmul", [weights, positive], filled(w, 0, element, [queries, width])))
    return []


@recipe
def margins(w: Writer) -> list[Value]:
    """Several reductions in one op, and one along the diagonals."""
    x = summable(w, w.operand(ranks=(2,)))
    outs = [(initial(w, x, [axis]), [axis]) for axis in some_axes(w, 2, fewest=1)]
    if w.random.random() < 0.4:
        outs = [(filled(w, 1, x.element, [sum(x.extents)]), ["d0 + d1"])]
    return generic(w, 2, [whole(x)], outs, lambda new, *olds: [w.arith(combiner(w, x.element), o, new) for o in olds])


@recipe
def argmax(w: Writer) -> list[Value]:
    x, axis = array_and_axis(w)
    kept = spliced(range(x.rank), axis)
    best = initial(w, x, kept)
    test = w.random.choice(("cmpf ogt,", "cmpf ole,") if x.is_float else ("cmpi sge,", "cmpi ult,"))

    def body(new: Value, old: Value, where: Value) -> list[Value]:
        better = w.arith(test, new, old)
        return [w.select(better, new, old), w.select(better, converted(w, position(w, axis), "i32"), where)]

    return generic(w, x.rank, [whole(x)], [(best, kept), (filled(w, -1, "i32", best.extents), kept)], body)


@recipe
def fold(w: Writer) -> list[Value]:
    x = w.operand()
    kept = some_axes(w, x.rank, most=x.rank - 1)
    return generic(w, x.rank, [whole(x)], [(initial(w, x, kept), kept)], lambda new, old: [weighted_sum(w, [old, new])])


@recipe
def scan(w: Writer) -> list[Value]:
    x, axis = array_and_axis(w)
    x, kept, combine = summable(w, x), spliced(range(x.rank), axis), combiner(w, x.element)

    def body(new: Value, _: Value, old: Value) -> list[Value]:
        return [w.arith(combine, old, new) if w.random.random() < 0.7 else weighted_sum(w, [old, new])] * 2

    results = generic(w, x.rank, [whole(x)], [whole(w.empty(x.element, x.extents)), (initial(w, x, kept), kept)], body)
    return results[: w.random.randint(1, 2)]


@recipe
def matmul(w: Writer) -> list[Value]:
    x = w.operand(ranks=(2, 2, 2, 3), elements=EXACT_SUMS)
    for _ in range(w.random.choice((1, 1, 2))):
        x, (*batch, rows, inner) = summable(w, x), x.extents
        columns = w.extent()
        y = summable(w, w.shaped([*batch, inner, columns], x.element))
        out = filled(w, w.random.choice((0, 0, 2)), x.element, [*batch, rows, columns])
        x = named(w, "batch_matmul" if batch else "matmul", [x, y], out)
    return [x]


@recipe
def parallel_matmuls(w: Writer) -> list[Value]:
    """Products whose operands and results are all split over the same ranks, as for rings and reduce-scatters."""
    ranks = w.random.sample(range(len(w.grid)), w.random.choice((1, 1, len(w.grid))))
    element = w.random.choice(EXACT_SUMS)

    def layout() -> list[list[int]]:
        return w.random.sample([ranks, []], 2)

    x = w.argument([w.extent(), w.extent()], element, layout())
    for _ in range(w.random.choice((1, 1, 2))):
        y = w.argument([x.extents[1], w.extent()], element, layout())
        x = named(w, "matmul", [summable(w, x), y], filled(w, 0, element, [x.extents[0], y.extents[1]]))
    return [mapped(w, [w.place(x, str(layout()))], element, lambda value: scaled(w, value))]


@recipe
def contract(w: Writer) -> list[Value]:
    """Any product of two arrays: dots, outer products, transposed matmuls."""
    x = summable(w, w.operand(ranks=(1, 2, 2), elements=EXACT_SUMS))
    extents = [*x.extents, *(w.extent() for _ in range(w.random.randint(0, 1)))]
    theirs = [*some_axes(w, x.rank), *range(x.rank, len(extents))]
    w.random.shuffle(theirs)
    y, kept = (
        summable(w, w.shaped([extents[a] for a in theirs], x.element)),
        some_axes(w, len(extents), most=len(extents) - 1),
    )
    out = filled(w, 0, x.element, [extents[axis] for axis in kept])
    times = "mulf" if x.is_float else "muli"
    return generic(
        w, len(extents), [whole(x), (y, theirs)], [(out, kept)], lambda a, b, c: [added(w, c, w.arith(times, a, b))]
    )


@recipe
def convolution(w: Writer) -> list[Value]:
    x = summable(w, w.operand(ranks=(1, 2), elements=EXACT_SUMS))
    taps = [Index.of(w.random.choice((1, 2, 3, 3, 5, 7))) for _ in x.extents]
    if w.random.random() < 0.5:
        x = padded(w, x, *[[length // 2 for length in taps]] * 2)
    for extent, length in zip(x.extents, taps, strict=True):
        w.require(extent, length.offset)
    out = filled(w, 0, x.element, [extent - length + 1 for extent, length in zip(x.extents, taps, strict=True)])
    return [named(w, f"conv_{x.rank}d", [x, summable(w, w.shaped(taps, x.element))], out)]


@recipe
def channels(w: Writer) -> list[Value]:
    """A convolution whose channels come before its image."""
    x = summable(w, w.operand(ranks=(3,), elements=EXACT_SUMS))
    taps, stride, filters = w.random.randint(1, 3), w.random.randint(1, 2), w.extent()
    if w.random.random() < 0.5:
        x = padded(w, x, *[[0, 0, taps // 2]] * 2)
    batch, depth, width = x.extents
    w.require(width, taps)
    out = filled(w, 0, x.element, [batch, filters, (width - taps) // stride + 1])
    op = f"conv_1d_ncw_fcw {{strides = dense<{stride}> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}}"
    return [named(w, op, [x, summable(w, w.shaped([filters, depth, taps], x.element))], out)]


@recipe
def pooling(w: Writer) -> list[Value]:
    x = summable(w, w.operand(ranks=(3,), elements=EXACT_SUMS))
    length, stride, dilation = w.random.randint(1, 3), w.random.randint(1, 3), w.random.randint(1, 2)
    span, axis = (length - 1) * dilation + 1, w.random.choice((1, 2))
    w.require(x.extents[axis], span)
    out = filled(w, -2, x.element, spliced(x.extents, axis, (x.extents[axis] - span) // stride + 1))
    steps = f"{{strides = dense<{stride}> : tensor<1xi64>, dilations = dense<{dilation}> : tensor<1xi64>}}"
    op = f"pooling_{'nwc' if axis == 1 else 'ncw'}_{w.random.choice(('sum', 'max'))} {steps}"
    return [named(w, op, [x, w.empty(x.element, [length])], out)]
