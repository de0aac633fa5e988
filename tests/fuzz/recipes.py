"""The steps that random programs are made of. To cover another op, add a function to this table.

A recipe draws its operands from the writer, writes some ops, and gives the arrays and scalars that later steps may use.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from fuzz.bodies import (
    added,
    combiner,
    converted,
    expression,
    filled,
    generate,
    generic,
    less,
    mapped,
    named,
    position,
    scaled,
    summable,
    weighted_sum,
    whole,
)
from fuzz.writer import ELEMENTS, FLOATS, Unfit, Value, Writer, listed, typed, types
from mpiopt.ir.index import Index, IndexLike, product

Recipe = Callable[[Writer], Sequence[Value]]
RECIPES: dict[str, Recipe] = {}
EXACT_SUMS = ("f64", "f64", "f32", "f32", "i32", "i64", "i8")


def recipe(function: Recipe) -> Recipe:
    RECIPES[function.__name__] = function
    return function


def _with(items: Sequence, axis: int, *replacement) -> tuple:
    return (*items[:axis], *replacement, *items[axis + 1 :])


def _array_and_axis(w: Writer, **kind) -> tuple[Value, int]:
    array = w.operand(**kind)
    return array, w.random.randrange(array.rank)


def _some_axes(w: Writer, rank: int, fewest: int = 0, most: int | None = None) -> list[int]:
    axes = w.random.sample(range(rank), w.random.randint(fewest, rank if most is None else most))
    return sorted(axes) if w.random.random() < 0.8 else axes


def _start(w: Writer, array: Value, axes: Sequence[int]) -> Value:
    """What a reduction starts from."""
    shape = [array.extents[axis] for axis in axes]
    if w.random.random() < 0.3:
        return summable(w, w.shaped(shape, array.element))
    return filled(w, w.random.choice((0, 0, 1, -3)), array.element, shape)


# Maps


@recipe
def elementwise(w: Writer) -> list[Value]:
    x = w.operand(ranks=(0, 1, 1, 2, 2, 2, 3))
    ins = [whole(x)]
    for _ in range(w.random.randint(0, 2)):
        axes = _some_axes(w, x.rank) if w.random.random() < 0.4 else range(x.rank)
        ins.append((w.shaped([x.extents[axis] for axis in axes], x.element, [x]), axes))
    outs = [
        w.empty(w.random.choice((x.element,) * 30 + ELEMENTS), x.extents) for _ in range(w.random.choice((1, 1, 2)))
    ]
    counted = _some_axes(w, x.rank) if w.random.random() < 0.3 else []

    def body(*values: Value) -> list[Value]:
        terms = [*values[: len(ins)], *(position(w, axis) for axis in counted)]
        return [expression(w, terms, out.element) for out in outs]

    return generic(w, x.rank, ins, [*map(whole, outs)], body)


@recipe
def binary(w: Writer) -> list[Value]:
    x = w.operand()
    y = w.shaped(x.extents, x.element, [x])
    if x.element != "i1" and w.random.random() < 0.5:
        return [named(w, w.random.choice(("add", "sub", "mul", "max")), [x, y], w.empty(x.element, x.extents))]
    return [w.define(w.like(x, small=False), f"arith.{'subf' if x.is_float else 'subi'} {x}, {y} : {x.type}")]


@recipe
def table(w: Writer) -> list[Value]:
    x, axis = _array_and_axis(w, elements=ELEMENTS[:-3])
    numbers = [(float if x.is_float else int)(w.random.randint(-8, 8)) for _ in range(w.random.choice((2, 3, 5)))]
    values = w.fresh(x.element, [len(numbers)], small=True)
    w.define(values, f"arith.constant dense<{numbers}> : {values.type}")

    def body(element: Value) -> Value:
        return added(w, element, w.extract(values, [w.arith("remui", position(w, axis), len(numbers))]))

    return [values, mapped(w, [x], x.element, body)]


@recipe
def place(w: Writer) -> list[Value]:
    x = w.operand()
    inner = w.place(mapped(w, [x], x.element, lambda value: scaled(w, value)), str(w.split(x.rank)))
    return [mapped(w, [inner], x.element, lambda value: scaled(w, value))]


@recipe
def call(w: Writer) -> list[Value]:
    x = w.operand()
    y, name = w.shaped(x.extents, x.element), f"{w.name}_callee{len(w.functions)}"
    difference = f"%d = arith.{'subf' if x.is_float else 'subi'} %x, %y : {x.type}"
    header = f"func.func private @{name}(%x: {x.type}, %y: {x.type}) -> {x.type}"
    w.functions.append(f"{header} {{\n  {difference}\n  return %d : {x.type}\n}}")
    return [w.define(w.like(x, small=False), f"func.call @{name}({x}, {y}) : ({types([x, y])}) -> {x.type}")]


# Moving elements


def _slice(w: Writer, offsets: Sequence[IndexLike | Value], sizes: Sequence[Index], strides: Sequence[int]) -> str:
    return " ".join(map(w.mixed, (offsets, sizes, strides or [1] * len(sizes))))


def cut(w: Writer, array: Value, offsets, sizes, strides=(), dropped: int | None = None) -> Value:
    result = w.like(array, shape=tuple(sizes) if dropped is None else _with(sizes, dropped))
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
    x, axis = _array_and_axis(w)
    lengths = (w.random.choice((x.extents[axis], w.extent())) for _ in range(w.random.choice((1, 1, 2))))
    parts = [x, *(w.shaped(_with(x.extents, axis, length), x.element) for length in lengths)]
    w.random.shuffle(parts)
    result = w.fresh(x.element, _with(x.extents, axis, sum(part.extents[axis] for part in parts)))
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
    x, axis = _array_and_axis(w, ranks=(1, 2))
    factor = Index.of(w.random.choice((1, 2, 3, 4)))
    pair = w.random.sample([factor, x.extents[axis] // factor], 2)
    if product(pair) != x.extents[axis]:
        x = cut(w, x, [0] * x.rank, _with(x.extents, axis, product(pair)))
    result = w.like(x, shape=_with(x.extents, axis, *pair))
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
    (x, axis), keys = _array_and_axis(w, ranks=(1, 2, 2)), w.operand(ranks=(1, 1, 2))
    w.require(x.extents[axis], 1)

    def body(at: list[Value]) -> Value:
        key = _key(w, w.extract(keys, at[axis : axis + keys.rank]), x.extents[axis])
        return w.extract(x, (*at[:axis], key, *at[axis + keys.rank :]))

    return [generate(w, x.element, _with(x.extents, axis, *keys.extents), body)]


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


# Reductions


def reduced(w: Writer, array: Value, kept: Sequence[int]) -> Value:
    combine = combiner(w, array.element)
    array = summable(w, array) if combine == "addf" else array
    start = _start(w, array, kept), kept
    return generic(w, array.rank, [whole(array)], [start], lambda new, old: [w.arith(combine, old, new)])[0]


@recipe
def reduce(w: Writer) -> list[Value]:
    x = w.operand()
    result = reduced(w, x, _some_axes(w, x.rank, most=x.rank - 1))
    return [result] if result.rank else [result, w.extract(result, [])]


@recipe
def normalise(w: Writer) -> list[Value]:
    """Reduces, and maps with the result, a few times over."""
    x = w.operand(ranks=(1, 2, 2, 2, 3))
    kept = range(x.rank - 1) if w.random.random() < 0.7 else _some_axes(w, x.rank, most=x.rank - 1)
    for _ in range(w.random.randint(1, 2)):
        ins = [whole(x), *((reduced(w, x, kept), kept) for _ in range(w.random.choice((1, 1, 2))))]
        out = whole(w.empty(x.element, x.extents))
        (x,) = generic(w, x.rank, ins, [out], lambda *values: [weighted_sum(w, values[:-1])])
    return [x]


@recipe
def softmax(w: Writer) -> list[Value]:
    if w.depth > 1:
        raise Unfit
    x, axis = _array_and_axis(w, elements=FLOATS[:2])
    x, out = summable(w, x), w.empty(x.element, x.extents)
    text = f"linalg.softmax dimension({axis}) ins({typed([x])}) outs({typed([out])}) -> {x.type}"
    w.approximate.append(w.define(w.like(out), text))
    return []


@recipe
def margins(w: Writer) -> list[Value]:
    """Several reductions in one op, and one along the diagonals."""
    x = summable(w, w.operand(ranks=(2,)))
    outs = [(_start(w, x, [axis]), [axis]) for axis in _some_axes(w, 2, fewest=1)]
    if w.random.random() < 0.4:
        outs = [(filled(w, 1, x.element, [sum(x.extents)]), ["d0 + d1"])]
    return generic(w, 2, [whole(x)], outs, lambda new, *olds: [w.arith(combiner(w, x.element), o, new) for o in olds])


@recipe
def argmax(w: Writer) -> list[Value]:
    x, axis = _array_and_axis(w)
    kept = _with(range(x.rank), axis)
    best = _start(w, x, kept)
    test = w.random.choice(("cmpf ogt,", "cmpf ole,") if x.is_float else ("cmpi sge,", "cmpi ult,"))

    def body(new: Value, old: Value, where: Value) -> list[Value]:
        better = w.arith(test, new, old)
        return [w.select(better, new, old), w.select(better, converted(w, position(w, axis), "i32"), where)]

    return generic(w, x.rank, [whole(x)], [(best, kept), (filled(w, -1, "i32", best.extents), kept)], body)


@recipe
def fold(w: Writer) -> list[Value]:
    x = w.operand()
    kept = _some_axes(w, x.rank, most=x.rank - 1)
    return generic(w, x.rank, [whole(x)], [(_start(w, x, kept), kept)], lambda new, old: [weighted_sum(w, [old, new])])


@recipe
def scan(w: Writer) -> list[Value]:
    x, axis = _array_and_axis(w)
    x, kept, combine = summable(w, x), _with(range(x.rank), axis), combiner(w, x.element)

    def body(new: Value, _: Value, old: Value) -> list[Value]:
        return [w.arith(combine, old, new) if w.random.random() < 0.7 else weighted_sum(w, [old, new])] * 2

    results = generic(w, x.rank, [whole(x)], [whole(w.empty(x.element, x.extents)), (_start(w, x, kept), kept)], body)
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
    theirs = [*_some_axes(w, x.rank), *range(x.rank, len(extents))]
    w.random.shuffle(theirs)
    y, kept = (
        summable(w, w.shaped([extents[a] for a in theirs], x.element)),
        _some_axes(w, len(extents), most=len(extents) - 1),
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
def pooling(w: Writer) -> list[Value]:
    x = summable(w, w.operand(ranks=(3,), elements=EXACT_SUMS))
    length, stride, dilation = w.random.randint(1, 3), w.random.randint(1, 3), w.random.randint(1, 2)
    span, axis = (length - 1) * dilation + 1, w.random.choice((1, 2))
    w.require(x.extents[axis], span)
    out = filled(w, -2, x.element, _with(x.extents, axis, (x.extents[axis] - span) // stride + 1))
    steps = f"{{strides = dense<{stride}> : tensor<1xi64>, dilations = dense<{dilation}> : tensor<1xi64>}}"
    op = f"pooling_{'nwc' if axis == 1 else 'ncw'}_{w.random.choice(('sum', 'max'))} {steps}"
    return [named(w, op, [x, w.empty(x.element, [length])], out)]


# Stencils


def sweep(w: Writer, fields: Sequence[Value], border: Value, kind: str) -> Value:
    """A stencil over some fields. Its `kind` says what happens at the edges."""
    shape, element, random = border.extents, border.element, w.random
    radius = random.choice((1, 1, 1, 2, 2, 4) if len(shape) < 3 else (1, 1, 2))
    points = []
    for _ in range(random.randint(2, 6)):
        along = random.randrange(len(shape)) if random.random() < 0.8 else None
        offset = [random.randint(-radius, radius) if along in (axis, None) else 0 for axis in range(len(shape))]
        points.append((random.choice(fields), offset))
    w.used.update(fields)
    if kind in ("roll", "clamp"):

        def body(at: list[Value]) -> Value:
            def neighbour(offset: list[int]) -> list[Value]:
                return [moved(w, i, n, kind, by) if by else i for i, n, by in zip(at, shape, offset, strict=True)]

            return weighted_sum(w, [w.extract(field, neighbour(offset)) for field, offset in points])

        return generate(w, element, shape, body)
    reach = [max(abs(offset[axis]) for _, offset in points) for axis in range(len(shape))]
    inner = list(shape)
    if kind == "pad":
        wide = {field: padded(w, field, reach, reach) for field in dict.fromkeys(field for field, _ in points)}
        points = [(wide[field], offset) for field, offset in points]
    else:
        for axis, margin in enumerate(reach):
            w.require(shape[axis], 2 * margin)
            inner[axis] -= 2 * margin
    views = [cut(w, field, [r + by for r, by in zip(reach, offset, strict=True)], inner) for field, offset in points]
    result = mapped(w, views, element, lambda *values: weighted_sum(w, values))
    return result if kind == "pad" else pasted(w, result, border, reach)


EDGES = ("fixed", "fixed", "fixed", "pad", "roll", "clamp")


@recipe
def stencil(w: Writer) -> list[Value]:
    x = w.operand()
    fields = [x, *(w.shaped(x.extents, x.element, [x]) for _ in range(w.random.choice((0, 0, 1))))]
    return [sweep(w, fields, w.random.choice(fields), w.random.choice(EDGES))]
