"""Recipes that move elements: slices, reshapes, permutations and lookups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fuzz.bodies import (
    combiner,
    converted,
    generate,
    less,
    mapped,
    position,
    scaled,
    summable,
)
from fuzz.recipes.table import array_and_axis, recipe, spliced
from fuzz.writer import Value, Writer, listed, typed, types
from mpiopt.ir.index import Index, IndexLike, product


def _slice(w: Writer, offsets: Sequence[IndexLike | Value], sizes: Sequence[Index], strides: Sequence[int]) -> str:
    return " ".join(map(w.mixed, (offsets, sizes, strides or [1] * len(sizes))))


def cut(w: Writer, array: Value, offsets, sizes, strides=(), dropped: int | None = None) -> Value:
    result = w.like(array, shape=tuple(sizes) if dropped is None else spliced(sizes, dropped))
    box = _slice(w, offsets, sizes, strides)
    return w.define(result, f"tensor.extract_slice {array}{box} : {array.type} to {result.type}")


def pasted(w: Writer, part: Value, array: Value, offsets, strides=()) -> Value:
    box = _slice(w, offsets, part.extents, strides)
    result = w.like(array, small=array.small and part.small)
    return w.define(result, f"tensor.insert_slice {part} into {array}{box} : {part.type} into {array.type}")


def padded(w: Writer, array: Value, low: Sequence[IndexLike], high: Sequence[IndexLike]) -> Value:
    result = w.like(array, shape=tuple(n + a + b for n, a, b in zip(array.extents, low, high, strict=True)))
    fill, opening = w.constant(w.random.choice((0, 1)), array.element), f"low{w.mixed(low)} high{w.mixed(high)}"
    with w.block(f"{result} = tensor.pad {array} {opening} {{", f"}} : {array.type} to {result.type}"):
        w.line(f"^bb0({listed([str(w.fresh('index')) + ': index' for _ in low])}):")
        w.line(f"tensor.yield {typed([fill])}")
    return result


def _window(w: Writer, extent: Index) -> tuple[IndexLike | Value, Index, int]:
    """The offset, size and stride of a part of an axis."""
    before, after, stride = w.random.randint(0, 2), w.random.randint(0, 2), w.random.choice((2, 2, 3))
    kind = w.random.choice(("all", "all", "inner", "inner", "strided", "half", "one", "moving", "fixed"))
    if kind == "all":
        return 0, extent, 1
    w.require(extent, before + after + (kind in ("one", "fixed", "strided")))
    match kind:
        case "inner":
            return before, extent - before - after, 1
        case "strided":
            return before, (extent - before - after + stride - 1) // stride, stride
        case "half":
            return (0 if after else (extent + 1) // 2), extent // 2, 1
        case "one":
            return (before if after else extent - 1), Index.of(1), 1
        case "moving":
            return w.count(before + after), extent - before - after, 1
    return w.arith("remui", w.count(50), w.index(extent - before)), Index.of(before + 1), 1


@recipe
def extract_slice(w: Writer) -> list[Value]:
    x = w.operand()
    offsets, sizes, strides = zip(*(_window(w, extent) for extent in x.extents), strict=True)
    return [cut(w, x, offsets, sizes, strides, sizes.index(1) if 1 in sizes and w.random.random() < 0.6 else None)]


@recipe
def insert_slice(w: Writer) -> list[Value]:
    x = w.operand()
    offsets, sizes, strides = zip(*(_window(w, extent) for extent in x.extents), strict=True)
    if w.random.random() < 0.5:
        return [pasted(w, w.shaped(sizes, x.element, [x]), x, offsets, strides)]
    old = cut(w, x, *((offsets, sizes, strides) if w.random.random() < 0.5 else ([0] * x.rank, sizes)))
    return [pasted(w, mapped(w, [old], x.element, lambda value: scaled(w, value)), x, offsets, strides)]


@recipe
def pad(w: Writer) -> list[Value]:
    x = w.operand()
    low, high = ([w.random.choice((0, 0, 0, 1, 1, 2, 5, n)) for n in x.extents] for _ in range(2))
    return [padded(w, x, low, high)]


@recipe
def concat(w: Writer) -> list[Value]:
    x, axis = array_and_axis(w)
    lengths = (w.random.choice((x.extents[axis], w.extent())) for _ in range(w.random.choice((1, 1, 2))))
    parts = [x, *(w.shaped(spliced(x.extents, axis, length), x.element) for length in lengths)]
    w.random.shuffle(parts)
    result = w.fresh(x.element, spliced(x.extents, axis, sum(part.extents[axis] for part in parts)))
    return [w.define(result, f"tensor.concat dim({axis}) {listed(parts)} : ({types(parts)}) -> {result.type}")]


@recipe
def transpose(w: Writer) -> list[Value]:
    x = w.operand(ranks=(2, 2, 3))
    order = w.random.sample(range(x.rank), x.rank) if x.rank > 2 else [1, 0]
    out = w.empty(x.element, [x.extents[axis] for axis in order])
    text = f"linalg.transpose ins({typed([x])}) outs({typed([out])}) permutation = {order}"
    return [w.define(w.like(out, small=x.small), text)]


@recipe
def broadcast(w: Writer) -> list[Value]:
    x = w.operand(ranks=(0, 1, 1, 2))
    axis, length = w.random.randint(0, x.rank), w.random.choice((*x.extents, Index.of(3)))
    out = w.empty(x.element, (*x.extents[:axis], length, *x.extents[axis:]))
    text = f"linalg.broadcast ins({typed([x])}) outs({typed([out])}) dimensions = [{axis}]"
    return [w.define(w.like(out, small=x.small), text)]


def _groups(rank: int, axis: int) -> list[list[int]]:
    """Of `rank` axes, `axis` and the next together."""
    return [[a, a + 1] if a == axis else [a] for a in range(rank) if a != axis + 1]


@recipe
def collapse(w: Writer) -> list[Value]:
    x = w.operand(ranks=(2, 2, 3))
    axis = w.random.randrange(x.rank - 1)
    result = w.like(x, shape=(*x.extents[:axis], product(x.extents[axis : axis + 2]), *x.extents[axis + 2 :]))
    return [w.define(result, f"tensor.collapse_shape {x} {_groups(x.rank, axis)} : {x.type} into {result.type}")]


@recipe
def expand(w: Writer) -> list[Value]:
    x, axis = array_and_axis(w, ranks=(1, 2))
    factor = Index.of(w.random.choice((1, 2, 3, 4)))
    pair = w.random.sample([factor, x.extents[axis] // factor], 2)
    if product(pair) != x.extents[axis]:
        x = cut(w, x, [0] * x.rank, spliced(x.extents, axis, product(pair)))
    result = w.like(x, shape=spliced(x.extents, axis, *pair))
    how = f"{_groups(result.rank, axis)} output_shape {w.mixed(result.extents)}"
    return [w.define(result, f"tensor.expand_shape {x} {how} : {x.type} into {result.type}")]


@recipe
def reshape(w: Writer) -> list[Value]:
    x = w.operand(ranks=(2, 3))
    result, shape = w.like(x, shape=tuple(w.random.sample(x.extents, x.rank))), w.fresh("index", [x.rank])
    w.define(shape, f"tensor.from_elements {listed([*map(w.index, result.extents)])} : {shape.type}")
    return [w.define(result, f"tensor.reshape {x}({shape}) : ({types([x, shape])}) -> {result.type}")]


def moved(w: Writer, index: Value, extent: Index, kind: str, by: int) -> Value:
    """Another index of the same axis."""
    match kind:
        case "roll":
            return w.arith(
                "remui", w.arith("addi", index, w.index(extent * -by + by if by < 0 else by)), w.index(extent)
            )
        case "clamp":
            return w.arith("minsi", w.arith("maxsi", w.arith("addi", index, by), 0), w.index(extent - 1))
        case "reverse":
            return w.arith("subi", w.index(extent - 1), index)
        case "repeat":
            return w.arith("divui", index, abs(by) + 1)
        case "spin":
            return w.arith("remui", w.arith("addi", index, w.count(20)), w.index(extent))
        case "shuffle":
            return w.arith("remui", w.arith("muli", index, index), w.index(extent))
    return index


@recipe
def permute(w: Writer) -> list[Value]:
    x = w.operand()
    kinds = ("roll", "roll", "clamp", "reverse", "repeat", "spin", "shuffle", "", "", "")

    def body(at: list[Value]) -> Value:
        axes = zip(at, x.extents, strict=True)
        return w.extract(x, [moved(w, i, n, w.random.choice(kinds), w.random.randint(-2, 3)) for i, n in axes])

    return [replace(generate(w, x.element, x.extents, body), small=x.small)]


@recipe
def triangle(w: Writer) -> list[Value]:
    x = w.operand(ranks=(2,))
    if x.extents[0] == x.extents[1] and w.random.random() < 0.5:
        return [generate(w, x.element, x.extents[:1], lambda at: w.extract(x, at * 2))]

    def body(value: Value) -> Value:
        return w.select(less(w, position(w, 0), position(w, 1)), value, w.constant(1, x.element))

    return [mapped(w, [x], x.element, body)]


def _key(w: Writer, value: Value, extent: Index) -> Value:
    """An index that depends on data."""
    return w.arith("remui", converted(w, value, "index"), w.index(extent))


@recipe
def gather(w: Writer) -> list[Value]:
    (x, axis), keys = array_and_axis(w, ranks=(1, 2, 2)), w.operand(ranks=(1, 1, 2))
    w.require(x.extents[axis], 1)

    def body(at: list[Value]) -> Value:
        key = _key(w, w.extract(keys, at[axis : axis + keys.rank]), x.extents[axis])
        return w.extract(x, (*at[:axis], key, *at[axis + keys.rank :]))

    return [generate(w, x.element, spliced(x.extents, axis, *keys.extents), body)]


@recipe
def embedding(w: Writer) -> list[Value]:
    """Whole rows of a table, for keys that are split over the same ranks."""
    ranks = w.random.sample(range(len(w.grid)), w.random.choice((1, 1, len(w.grid))))
    table = w.argument([w.extent(), w.extent()], w.element, [ranks, []])
    keys = w.argument([w.extent()], "i32", [ranks])
    w.require(table.extents[0], 1)

    def body(at: list[Value]) -> Value:
        return w.extract(table, (_key(w, w.extract(keys, at[:1]), table.extents[0]), at[1]))

    rows = w.place(generate(w, table.element, (*keys.extents, table.extents[1]), body), str([ranks, []]))
    return [mapped(w, [rows], rows.element, lambda value: value)]  # a placed result could not update an argument


@recipe
def scatter(w: Writer) -> list[Value]:
    target, keys = summable(w, w.operand(ranks=(1,))), w.operand(ranks=(1,))
    updates = summable(w, w.shaped(keys.extents, target.element))
    w.require(target.extents[0], 1)
    result, carried, index = w.like(target, small=False), w.like(target), w.fresh("index")
    bounds = f"{w.constant(0)} to {w.index(keys.extents[0])} step {w.constant(1)}"
    with w.block(f"{result} = scf.for {index} = {bounds} iter_args({carried} = {target}) -> ({target.type}) {{"):
        key, value = _key(w, w.extract(keys, [index]), target.extents[0]), w.extract(updates, [index])
        if w.random.random() < 0.7:
            value = w.arith(combiner(w, value.element), w.extract(carried, [key]), value)
        updated = w.define(w.like(target), f"tensor.insert {value} into {carried}[{key}] : {target.type}")
        w.line(f"scf.yield {typed([updated])}")
    return [result]


@recipe
def one_element(w: Writer) -> list[Value]:
    x = w.operand()

    def somewhere(extent: Index) -> Value:
        w.require(extent, 1)
        if w.scalars and w.random.random() < 0.5:
            return _key(w, w.random.choice(w.scalars), extent)
        return w.index(w.random.choice((0, extent - 1, (extent - 1) // 2)))

    element = w.extract(x, [*map(somewhere, x.extents)])
    insertion = f"tensor.insert {scaled(w, element)} into {x}[{listed([*map(somewhere, x.extents)])}] : {x.type}"
    return [element, w.define(w.like(x, small=False), insertion)]
