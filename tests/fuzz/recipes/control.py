"""The steps that hold other steps: loops and branches."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fuzz.bodies import added, converted, less, mapped, scaled, weighted_sum
from fuzz.recipes.reductions import reduced
from fuzz.recipes.stencils import EDGES, sweep
from fuzz.recipes.table import recipe
from fuzz.writer import Value, Writer, listed, typed, types

Body = Callable[[], None]
"""Writes the inner steps."""


def _state(w: Writer) -> list[Value]:
    """Arrays to carry, most of one shape so that they can trade places."""
    first = w.operand()
    others = (w.shaped(first.extents, first.element) if w.random.random() < 0.7 else w.operand() for _ in range(2))
    return [first, *others][: w.random.choice((1, 1, 2, 2, 3))]


def _copies(w: Writer, values: Sequence[Value]) -> list[Value]:
    return [w.like(value, small=False) for value in values]


def _summary(w: Writer, array: Value) -> Value:
    return w.extract(reduced(w, array, []) if array.rank else array, [])


def _following(w: Writer, state: Sequence[Value], body: Body) -> list[Value]:
    """Runs the inner steps, and gives new values for `state` that depend on what they made."""
    random, known = w.random, len(w.arrays)
    body()
    w.random = random
    following = []
    for old in state:
        alike = w.pick(lambda array, old=old: (array.shape, array.element) == (old.shape, old.element))
        following.append(alike or old)
    for array in [array for array in w.arrays[known:] if array not in w.used][-2:]:
        summary, first = converted(w, _summary(w, array), state[0].element), following[0]
        following[0] = mapped(w, [first], first.element, lambda value, extra=summary: added(w, value, extra))
    return following


def _loop(
    w: Writer, start: Sequence[Value], most: int, trip: Callable[[Value, list[Value]], list[Value]]
) -> list[Value]:
    results, carried, index = _copies(w, start), _copies(w, start), w.fresh("index")
    first, step = w.random.choice(((0, 1), (0, 1), (0, 1), (1, 1), (1, 2)))
    end = w.count(most) if w.random.random() < 0.7 else w.constant(w.random.randint(0, most))
    bounds = f"{w.constant(first)} to {end} step {w.constant(step)}"
    pairs = listed([f"{argument} = {value}" for argument, value in zip(carried, start, strict=True)])
    with w.block(f"{listed(results)} = scf.for {index} = {bounds} iter_args({pairs}) -> ({types(start)}) {{"):
        w.line(f"scf.yield {typed(trip(index, carried))}")
    return results


def for_loop(w: Writer, body: Body) -> list[Value]:
    def trip(index: Value, carried: list[Value]) -> list[Value]:
        w.arrays += carried
        w.scalars.append(index)
        return _following(w, carried, body)

    return _loop(w, _state(w), 4, trip)


def while_loop(w: Writer, body: Body) -> list[Value]:
    """It ends after a few trips, or sooner by a reduced value. It may compute before it tests."""
    start, most = [w.constant(0), *_state(w)], w.count(4)
    results, tested, carried = (_copies(w, start) for _ in range(3))
    pairs = listed([f"{argument} = {value}" for argument, value in zip(tested, start, strict=True)])
    with w.block(f"{listed(results)} = scf.while ({pairs}) : ({types(start)}) -> ({types(start)}) {{", ""):
        going = w.arith("cmpi slt,", tested[0], most)
        if w.random.random() < 0.3:
            tested[1] = mapped(w, [tested[1]], tested[1].element, lambda value: scaled(w, value))
        if w.random.random() < 0.6:
            going = w.arith("andi", going, w.arith("ori", less(w, _summary(w, tested[1]), 2), less(w, tested[0], 1)))
        w.line(f"scf.condition({going}) {typed(tested)}")
    with w.block("} do {"):
        w.line(f"^bb0({listed([f'{value}: {value.type}' for value in carried])}):")
        w.arrays += carried[1:]
        w.scalars.append(carried[0])
        w.line(f"scf.yield {typed([w.arith('addi', carried[0], 1), *_following(w, carried[1:], body)])}")
    return results


def branch(w: Writer, body: Body) -> list[Value]:
    state = _state(w)
    test = less(w, _summary(w, state[0]) if w.random.random() < 0.5 else w.count(3), 2)
    results, bodies = _copies(w, state), w.random.sample([body, lambda: None], 2)
    with w.block(f"{listed(results)} = scf.if {test} -> ({types(state)}) {{", ""):
        w.line(f"scf.yield {typed(_following(w, state, bodies[0]))}")
    with w.block("} else {"):
        w.line(f"scf.yield {typed(_following(w, state, bodies[1]))}")
    return results


CONTROL = (for_loop, for_loop, while_loop, branch)


@recipe
def time_steps(w: Writer) -> list[Value]:
    """A loop of stencils over fields that take turns, or that shift along as in a wave equation."""
    x, random = w.operand(), w.random
    fields = [x, *(w.shaped(x.extents, x.element, [x]) for _ in range(random.choice((0, 1, 1, 2))))]
    fixed = [w.argument(x.extents, x.element)] if random.random() < 0.3 else []
    edges = random.choice(EDGES)

    def trip(index: Value, carried: list[Value]) -> list[Value]:
        state = list(carried)
        if random.random() < 0.3:
            return [sweep(w, state + fixed, random.choice(state), edges), *state[:-1]]
        for number in range(len(state)):
            sources = [state[number - 1]] if random.random() < 0.5 else state + fixed
            state[number] = sweep(w, sources, state[number], edges)
        if random.random() < 0.2:
            time = converted(w, index, x.element)
            state[0] = mapped(w, [state[0]], x.element, lambda value: weighted_sum(w, [value, time]))
        return state

    return _loop(w, fields, 11, trip)
