"""Random scalar arithmetic, and the loop nests around it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from fuzz.writer import FLOATS, Value, Writer, listed, typed, types
from mpiopt.ir.index import IndexLike

FLOAT_OPS = ("addf", "addf", "subf", "mulf", "maximumf", "minnumf")
INTEGER_OPS = ("addi", "addi", "subi", "muli", "xori", "ori", "maxsi", "minui")
WIDTHS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64}

Access = tuple[Value, Sequence[object]]
"""An array, and for each axis a loop's number or an affine expression in d0, d1, ..."""


def whole(array: Value) -> Access:
    return array, range(array.rank)


def generic(
    w: Writer,
    loops: int,
    ins: Sequence[Access],
    outs: Sequence[Access],
    body: Callable[..., Sequence[Value]],
) -> list[Value]:
    def spelt(at: Sequence[object]) -> str:
        return listed([f"d{index}" if isinstance(index, int) else index for index in at])

    maps = [f"affine_map<({spelt(range(loops))}) -> ({spelt(at)})>" for _, at in (*ins, *outs)]
    kinds = ['"parallel"' if all(loop in at for _, at in outs) else '"reduction"' for loop in range(loops)]
    inputs, outputs = [array for array, _ in ins], [array for array, _ in outs]
    results = [w.like(array, small=False) for array in outputs]
    elements = [w.fresh(array.element) for array in (*inputs, *outputs)]
    w.used.update(inputs, outputs)
    w.line(
        f"{listed(results)} = linalg.generic {{indexing_maps = [{listed(maps)}], iterator_types = [{listed(kinds)}]}}"
    )
    with w.block(f"    {f'ins({typed(inputs)}) ' * bool(ins)}outs({typed(outputs)}) {{", f"}} -> ({types(results)})"):
        w.line(f"^bb0({listed([f'{element}: {element.type}' for element in elements])}):")
        w.line(f"linalg.yield {typed(body(*elements))}")
    return results


def mapped(w: Writer, arrays: Sequence[Value], element: str, body: Callable[..., Value]) -> Value:
    target = whole(w.empty(element, arrays[0].extents))
    return generic(w, arrays[0].rank, [*map(whole, arrays)], [target], lambda *values: [body(*values[:-1])])[0]


def generate(w: Writer, element: str, shape: Sequence[IndexLike], body: Callable[[list[Value]], Value]) -> Value:
    result, at = w.fresh(element, shape), [w.fresh("index") for _ in shape]
    with w.block(f"{result} = tensor.generate {w.dynamic(result.extents)} {{", f"}} : {result.type}"):
        w.line(f"^bb0({listed([f'{index}: index' for index in at])}):")
        w.line(f"tensor.yield {typed([body(at)])}")
    return result


def named(w: Writer, op: str, ins: Sequence[Value], out: Value) -> Value:
    w.used.update(ins, [out])
    return w.define(w.like(out, small=False), f"linalg.{op} ins({typed(ins)}) outs({typed([out])}) -> {out.type}")


def filled(w: Writer, number: float, element: str, shape: Sequence[IndexLike]) -> Value:
    result = named(w, "fill", [w.constant(number, element)], w.empty(element, shape))
    return Value(result.ssa, element, result.shape, small=True)


def position(w: Writer, loop: int) -> Value:
    return w.scalar("index", f"linalg.index {loop} : index")


def shrunk(w: Writer, value: Value) -> Value:
    """A float as a small integer that still depends on it."""
    if not value.is_float:
        return value
    sixteenths = w.arith("mulf", value, 1 / 16)
    floor, turns = (w.scalar(value.element, f"math.floor {x} : {value.element}") for x in (value, sixteenths))
    rest = w.arith("subf", floor, w.arith("mulf", turns, 16))
    return w.arith("maxnumf", w.arith("subf", rest, 8), -8)  # an infinity leaves a NaN


def summable(w: Writer, array: Value) -> Value:
    if array.small or not array.is_float:
        return array
    result = mapped(w, [array], array.element, lambda value: shrunk(w, value))
    return Value(result.ssa, result.element, result.shape, small=True)


def converted(w: Writer, value: Value, element: str) -> Value:
    def cast(name: str, source: Value, to: str = element) -> Value:
        return w.scalar(to, f"arith.{name} {source} : {source.element} to {to}")

    if value.element == element:
        return value
    if value.element == "index":
        return converted(w, cast("index_cast", value, "i64"), element)
    if element == "index":
        return cast("index_cast", converted(w, value, "i64"))
    if value.is_float and element in FLOATS:
        wide = value if value.element == "f32" else cast("truncf" if value.element == "f64" else "extf", value, "f32")
        return wide if element == "f32" else cast("extf" if element == "f64" else "truncf", wide)
    if value.is_float:
        return converted(w, cast("fptosi", shrunk(w, value), w.random.choice(("i32", "i64"))), element)
    if element in FLOATS:
        return cast(w.random.choice(("sitofp", "sitofp", "uitofp")), converted(w, value, "i16"))
    return cast("trunci" if WIDTHS[element] < WIDTHS[value.element] else w.random.choice(("extsi", "extui")), value)


def less(w: Writer, left: Value, right: Value | float) -> Value:
    return w.arith("cmpf olt," if left.is_float else w.random.choice(("cmpi slt,", "cmpi ule,")), left, right)


def added(w: Writer, left: Value, right: Value) -> Value:
    return w.arith("addf" if left.is_float else "addi", left, right)


def scaled(w: Writer, value: Value) -> Value:
    factors = (0.5, -0.25, 0.75, 2) if value.is_float else (3, -1, 5)
    return w.arith("mulf" if value.is_float else "muli", value, w.random.choice(factors))


def weighted_sum(w: Writer, values: Sequence[Value]) -> Value:
    """It shows any one of the values being wrong, or two being swapped."""
    return reduce(lambda total, value: added(w, scaled(w, total), value), values)


def expression(w: Writer, values: Sequence[Value], element: str) -> Value:
    """Some arithmetic in which all the values take part, and perhaps a scalar from outside."""
    extra = w.random.choice(w.scalars) if w.scalars and w.random.random() < 0.6 else w.constant(3, element)
    total, *others = (converted(w, value, element) for value in (*values, extra))
    for value in others:
        if w.random.random() < 0.15:
            total = w.select(less(w, total, value), scaled(w, total), value)
        else:
            total = w.arith(w.random.choice(FLOAT_OPS if total.is_float else INTEGER_OPS), total, value)
    return total


def combiner(w: Writer, element: str) -> str:
    """An op whose reductions are exact on `summable` values."""
    if element not in FLOATS:
        return w.random.choice(("addi", "addi", "muli", "maxsi", "minsi", "maxui", "minui", "andi", "ori", "xori"))
    return w.random.choice(("maximumf", "minimumf", "maxnumf", "minnumf", *["addf"] * 6 * (element in FLOATS[:2])))
