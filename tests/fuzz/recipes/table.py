"""The table of recipes, and the draws that they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fuzz.bodies import (
    filled,
    summable,
)
from fuzz.writer import Value, Writer

Recipe = Callable[[Writer], Sequence[Value]]
RECIPES: dict[str, Recipe] = {}
EXACT_SUMS = ("f64", "f64", "f32", "f32", "i32", "i64", "i8")


def recipe(function: Recipe) -> Recipe:
    RECIPES[function.__name__] = function
    return function


def spliced(items: Sequence, axis: int, *replacement) -> tuple:
    return (*items[:axis], *replacement, *items[axis + 1 :])


def array_and_axis(w: Writer, **kind) -> tuple[Value, int]:
    array = w.operand(**kind)
    return array, w.random.randrange(array.rank)


def some_axes(w: Writer, rank: int, fewest: int = 0, most: int | None = None) -> list[int]:
    axes = w.random.sample(range(rank), w.random.randint(fewest, rank if most is None else most))
    return sorted(axes) if w.random.random() < 0.8 else axes


def initial(w: Writer, array: Value, axes: Sequence[int]) -> Value:
    """What a reduction starts from."""
    shape = [array.extents[axis] for axis in axes]
    if w.random.random() < 0.3:
        return summable(w, w.shaped(shape, array.element))
    return filled(w, w.random.choice((0, 0, 1, -3)), array.element, shape)
