"""Recipes for stencils."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.bodies import (
    generate,
    mapped,
    weighted_sum,
)
from fuzz.recipes.movement import cut, moved, padded, pasted
from fuzz.recipes.table import recipe
from fuzz.writer import Value, Writer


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
