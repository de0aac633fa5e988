"""Turns a rectangular loop nest that updates arrays one element at a time into array ops.

A linalg op is such a nest, and so is many an `scf.for`. The body is translated once on trial, to see where it writes
and which old elements each new one depends on. That decides the form of each result:

    t[i, j] = f(i, j)              a map
    t[i]    = t[i] + f(i, j)       a reduction, or with any other place a scatter
    t[g(i)] = f(i)                 a scatter in which the last writer wins
    t[i, j] = f(t[i, j - 1], i, j) a scan
    t[i]    = f(t[i], i, j)        a search for an extreme, or else a fold in strict order
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.ir import Block, SSAValue
from xdsl.rewriter import Rewriter

from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Point, identity
from mpiopt.ir.index import ONE, ZERO, Index, IndexLike, at_least, within
from mpiopt.transforms.frontend.arrays import Window, embed, in_bounds, overwrite
from mpiopt.transforms.frontend.dependence import Dependence
from mpiopt.transforms.frontend.extrema import Search, find_search
from mpiopt.transforms.frontend.importer import Importer


@dataclass
class Write:
    place: Point
    value: SSAValue
    may_miss: bool = False
    """The place may lie outside the array. The value is then the old element, which must not be read."""


@dataclass(frozen=True)
class Nest:
    extents: Point
    targets: Sequence[SSAValue]
    """The arrays before the first iteration."""
    step: Callable[[Point, Sequence[SSAValue]], list[Write]]
    """Translates one iteration, given the arrays as it finds them. It reads them, and writes one element of each."""


def lower_nest(importer: Importer, nest: Nest) -> list[SSAValue] | None:
    """The arrays after the last iteration, or None if the iterations depend on one another in some other way."""
    plan = _Trial(importer, nest).plan()
    return None if plan is None else _Lowering(importer, nest, plan).results()


@dataclass(frozen=True)
class _Target:
    window: Window | None
    """Where the writes go, unless that is irregular."""
    repeats: frozenset[int]
    """The loops along which an iteration can find what an earlier one wrote."""
    once: bool
    """No element is written twice."""
    needs: frozenset[int]
    """The targets whose earlier writes the new value depends on."""
    combine: str | None
    copies: frozenset[int]
    """The targets that get the same value."""


@dataclass(frozen=True)
class _Plan:
    targets: list[_Target]
    state: list[int]
    """The targets that must be carried from iteration to iteration."""
    along: list[int]
    search: Search | None


def _stand_ins(nest: Nest) -> Sequence[SSAValue]:
    return Block(arg_types=[target.type for target in nest.targets]).args


def _reads(array: SSAValue) -> list[core.ReadOp]:
    return [use.operation for use in array.uses if isinstance(use.operation, core.ReadOp)]


class _Trial:
    def __init__(self, importer: Importer, nest: Nest) -> None:
        self.block = Block()
        self.point = importer.builder.symbols.indices(len(nest.extents))
        self.arrays = _stand_ins(nest)
        with importer.builder.inside(self.block), importer.body(self.point, nest.extents):
            self.writes, self.facts = nest.step(self.point, self.arrays), importer.facts
        self.local = {str(op.spec.symbol) for op in self.block.walk() if isinstance(op, core.LetOp)}

    def plan(self) -> _Plan | None:
        plan = self._plan()
        self.block.erase()
        return plan

    def _window(self, place: Point) -> Window | None:
        loops = {str(index): loop for loop, index in enumerate(self.point)}
        axes: list[tuple[Index, Index, int | None]] = []
        for index in place:
            names = sorted(index.symbols & loops.keys())
            line = index.linear_in(names[0]) if names else (ONE, index)
            if len(names) > 1 or index.symbols & self.local or line is None:
                return None
            if line[0].constant is None and not self.facts.proves(at_least(line[0], 1)):
                return None
            axes.append((line[1], line[0], loops[names[0]] if names else None))
        window = Window(tuple(a[0] for a in axes), tuple(a[1] for a in axes), tuple(a[2] for a in axes))
        return window if len(set(window.followed)) == len(window.followed) else None

    def _plan(self) -> _Plan | None:
        loops = frozenset(range(len(self.point)))
        windows = [self._window(write.place) for write in self.writes]
        repeats = [loops.difference(window.followed) if window else loops for window in windows]
        once = [window is not None and not repeated for window, repeated in zip(windows, repeats, strict=True)]
        carried: dict[SSAValue, int] = {}
        for number, (array, write, window) in enumerate(zip(self.arrays, self.writes, windows, strict=True)):
            if (
                write.may_miss
                and once[number]
                and not all(map(self.facts.proves, in_bounds(write.place, array_type(array).shape)))
            ):
                return None
            for read in _reads(array):
                if read.spec.at != write.place:
                    behind = {
                        loop
                        for loop in loops
                        if window and read.spec.at == window.place(_moved(self.point, {loop: self.point[loop] - 1}))
                    }
                    if not (once[number] and behind):
                        return None
                    repeats[number] |= behind
                if read.spec.at != write.place or not once[number]:
                    carried[read.result] = number
        dependence = Dependence(self.block, carried)
        if any(dependence.of_symbols(write.place) for write in self.writes):
            return None
        targets = [
            _Target(
                windows[number],
                repeats[number],
                once[number],
                dependence.of(write.value),
                None if once[number] else dependence.combiner(write.value, number),
                frozenset(other for other, each in enumerate(self.writes) if each.value is write.value),
            )
            for number, write in enumerate(self.writes)
        ]
        return self._recurrence(targets, dependence)

    def _recurrence(self, targets: list[_Target], dependence: Dependence) -> _Plan | None:
        hard = {number for number, target in enumerate(targets) if target.needs and not target.combine}
        state = {number for number in hard if not targets[number].once}
        while more := {need for number in hard | state for need in targets[number].needs} - state:
            state |= more
        if not state:
            return _Plan(targets, [], [], None)
        along, *others = {targets[number].repeats for number in state}
        scans = any(targets[number].once for number in hard | state)
        if others or not all(targets[number].window for number in state) or (scans and len(along) > 1):
            return None
        search = None if scans else find_search(dependence, {number: self.writes[number].value for number in state})
        return _Plan(targets, sorted(state), sorted(along), search)


def _moved(point: Sequence[Index], changes: Mapping[int, IndexLike]) -> Point:
    return tuple(Index.of(changes.get(loop, index)) for loop, index in enumerate(point))


class _Lowering:
    def __init__(self, importer: Importer, nest: Nest, plan: _Plan) -> None:
        self.importer, self.builder, self.nest, self.plan = importer, importer.builder, nest, plan
        self.extents, self.targets = nest.extents, plan.targets
        self.parallel = [loop for loop in range(len(nest.extents)) if loop not in plan.along]

    def results(self) -> list[SSAValue]:
        results = self._maps()
        for number, target in enumerate(self.targets):
            if target.combine:
                results[number] = self._combine(number, target.combine)
            elif not target.needs and not target.once:
                results[number] = self._overwrite(number)
        if pending := [number for number in range(len(self.targets)) if number not in results]:
            scans = any(self.targets[number].once for number in (*pending, *self.plan.state))
            results |= self._scan(pending) if scans else self._fold(pending)
        return [results[number] for number in range(len(self.targets))]

    def _step(self, point: Point, carried: Mapping[int, SSAValue] = {}) -> list[Write]:
        """One iteration, which finds the `carried` values left by earlier ones. What needs any other is never used."""
        arrays = _stand_ins(self.nest)
        with self.importer.body(point, self.extents):
            writes = self.nest.step(point, arrays)
        for number, array in enumerate(arrays):
            for read in _reads(array):
                fresh = self.targets[number].once and read.spec.at == writes[number].place
                if fresh or number not in carried:
                    read.operands[0] = self.nest.targets[number]
                else:
                    _replace(writes, read.result, carried[number])
                    Rewriter.erase_op(read)
        return writes

    def _window(self, number: int) -> Window:
        window = self.targets[number].window
        assert window is not None
        return window

    def _spread(self, at: Point, loops: Sequence[int]) -> Point:
        """The point of the nest at which `loops` have the indices `at`, and the others 0."""
        return _moved([ZERO] * len(self.extents), dict(zip(loops, at, strict=True)))

    def _over(self, loops: Sequence[int], value: Callable[[Point], SSAValue]) -> SSAValue:
        return self.builder.map([self.extents[loop] for loop in loops], lambda at: value(self._spread(at, loops)))

    def _initial(self, number: int, point: Point) -> SSAValue:
        """What the first iteration along the loops that repeat finds. If there is none, the place may not exist."""
        array, before = self.nest.targets[number], dict.fromkeys(self.targets[number].repeats, -1)
        place, type = self._window(number).place(_moved(point, before)), array_type(array)
        followed = [loop for loop in self._window(number).followed if loop not in before]
        with self.importer.scope(c for loop in followed for c in within(point[loop], 0, self.extents[loop])):
            inside = self.importer.unproven(in_bounds(place, type.shape))
        return self.builder.when(
            inside, lambda: self.builder.read(array, place), lambda: self.builder.constant(0, type.element)
        )

    def _store(self, number: int, part: SSAValue, loops: Sequence[int]) -> SSAValue:
        """A target, with its window filled from `part`, an array over `loops`."""
        dest, window = self.nest.targets[number], self._window(number)
        whole = Window((ZERO,) * len(loops), (ONE,) * len(loops), tuple(loops))
        if window == whole and part.type == dest.type:
            return part
        return embed(
            self.builder,
            dest,
            window,
            self.extents,
            lambda point: self.builder.read(part, [point[loop] for loop in loops]),
        )

    def _maps(self) -> dict[int, SSAValue]:
        mapped = [number for number, target in enumerate(self.targets) if target.once and not target.needs]
        if not mapped:
            return {}
        loops = self._window(mapped[0]).followed

        def values(at: Point) -> list[SSAValue]:
            writes = self._step(self._spread(at, loops))
            return [writes[number].value for number in mapped]

        parts = self.builder.maps([self.extents[loop] for loop in loops], values)
        return {number: self._store(number, part, loops) for number, part in zip(mapped, parts, strict=True)}

    def _combine(self, number: int, combine: str) -> SSAValue:
        dest = self.nest.targets[number]
        type = array_type(dest)

        def contribution(point: Point) -> tuple[Point, SSAValue]:
            neutral = self.builder.constant(identity(combine, type.element), type.element)
            writes = self._step(point, {number: neutral})
            for op in [use.operation for use in neutral.uses if use.operation.name == f"arith.{combine}"]:
                _replace(writes, op.results[0], op.operands[op.operands[0] is neutral])
            return writes[number].place, writes[number].value

        if (window := self.targets[number].window) is None:
            return self.builder.scatter(self.extents, type.shape, combine, contribution, dest)
        initial = self._over(window.followed, lambda point: self._initial(number, point))
        part = self.builder.reduce(
            self.extents, window.followed, combine, lambda point: contribution(point)[1], initial
        )
        return self._store(number, part, window.followed)

    def _overwrite(self, number: int) -> SSAValue:
        def write(point: Point) -> Write:
            return self._step(point)[number]

        dest = self.nest.targets[number]
        return overwrite(self.builder, dest, self.extents, lambda p: write(p).place, lambda p: write(p).value)

    def _recur(self, *, scan: bool) -> dict[int, SSAValue]:
        state = self.plan.state

        def advance(point: Point, accumulators: Sequence[SSAValue]) -> list[SSAValue]:
            writes = self._step(point, dict(zip(state, accumulators, strict=True)))
            return [writes[number].value for number in state]

        initial = [self._over(self.parallel, partial(self._initial, number)) for number in state]
        if search := self.plan.search:
            arrays = search.build(self.builder, self.extents, self.plan.along, initial, advance)
        else:
            arrays = self.builder.fold(self.extents, self.plan.along, initial, advance, scan=scan)
        return dict(zip(state, arrays, strict=True))

    def _fold(self, pending: Iterable[int]) -> dict[int, SSAValue]:
        last = self._recur(scan=False)
        return {number: self._store(number, last[number], self.parallel) for number in pending}

    def _scan(self, pending: Iterable[int]) -> dict[int, SSAValue]:
        scanned, (along,), loops = self._recur(scan=True), self.plan.along, range(len(self.extents))

        def before(number: int, point: Point) -> SSAValue:
            previous = _moved(point, {along: point[along] - 1})
            return self.builder.when(
                [at_least(point[along], 1)],
                lambda: self.builder.read(scanned[number], previous),
                lambda: self._initial(number, point),
            )

        def result(number: int) -> SSAValue:
            if not self.targets[number].once:
                end = {along: self.extents[along]}
                return self._store(
                    number, self._over(self.parallel, lambda p: before(number, _moved(p, end))), self.parallel
                )
            if same := self.targets[number].copies & scanned.keys():
                return self._store(number, scanned[min(same)], loops)
            part = self._over(loops, lambda p: self._step(p, {each: before(each, p) for each in scanned})[number].value)
            return self._store(number, part, loops)

        return {number: result(number) for number in pending}


def _replace(writes: Iterable[Write], old: SSAValue, new: SSAValue) -> None:
    old.replace_all_uses_with(new)
    for write in writes:
        if write.value is old:
            write.value = new
