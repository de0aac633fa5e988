"""Recipes that compute element by element."""

from __future__ import annotations

from fuzz.bodies import (
    added,
    expression,
    generic,
    mapped,
    named,
    position,
    scaled,
    whole,
)
from fuzz.recipes.table import array_and_axis, recipe, some_axes
from fuzz.writer import ELEMENTS, Value, Writer, types


@recipe
def elementwise(w: Writer) -> list[Value]:
    x = w.operand(ranks=(0, 1, 1, 2, 2, 2, 3))
    ins = [whole(x)]
    for _ in range(w.random.randint(0, 2)):
        axes = some_axes(w, x.rank) if w.random.random() < 0.4 else range(x.rank)
        ins.append((w.shaped([x.extents[axis] for axis in axes], x.element, [x]), axes))
    outs = [
        w.empty(w.random.choice((x.element,) * 30 + ELEMENTS), x.extents) for _ in range(w.random.choice((1, 1, 2)))
    ]
    counted = some_axes(w, x.rank) if w.random.random() < 0.3 else []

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
    x, axis = array_and_axis(w, elements=ELEMENTS[:-3])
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
