"""Drawings of tiles and messages as SVG, for a small example: the real sizes and grid are known only at run time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from mpiopt.ir.index import Index
from mpiopt.targets.explain.facts import ArrayFacts, Box, Cargo, Explained, IndexRuns, Repetition

EXTENT = 24
_RANKS = {1: (4,), 2: (3, 3)}
_MOST_RANKS_DRAWN, _MOST_RUNS_DRAWN = 64, 64
_WIDTH, _HEIGHT, _STRIP = 168, 132, 26
_HUES = (212, 32, 152, 282, 2, 182, 52, 322, 92)

Rectangle = tuple[float, float, float, float]


def example_grid(kernel: Explained) -> tuple[int, ...]:
    grid = kernel.contract.grid
    return tuple(size or usual for size, usual in zip(grid, _RANKS.get(len(grid), (2,) * len(grid)), strict=True))


class ExampleRank:
    """The value of each formula on one rank, when every size is `extent` and every other unknown is 1."""

    def __init__(
        self, kernel: Explained, coordinates: Sequence[int], extent: int = EXTENT, loops: Sequence[Repetition] = ()
    ) -> None:
        facts = kernel.facts
        self.known: dict[str, Index | int] = dict.fromkeys(map(str, facts.sizes), extent)
        for axis, ranks, coordinate in zip(facts.grid, example_grid(kernel), coordinates, strict=False):
            self.known |= {str(axis.ranks): ranks, str(axis.coordinate): coordinate}
        self.known |= {str(each.symbol): each.value for each in facts.definitions if each.value is not None}
        self.known |= {str(loop.variable): loop.start for loop in loops}

    def __call__(self, formula: Index | int) -> int:
        if isinstance(formula, int):
            return formula
        for name in formula.symbols:
            self.known[name] = self(self.known.get(name, 1))
        return formula.substitute(self.known).offset

    def runs(self, runs: IndexRuns) -> list[tuple[int, int]]:
        lo, hi = self(runs.lo), self(runs.hi)
        if not runs.width:
            return [(lo, hi)] if lo < hi else []
        return [(start, min(start + runs.width, hi)) for start in range(lo, hi, self(runs.period))[:_MOST_RUNS_DRAWN]]


def middle_rank(kernel: Explained) -> tuple[int, ...]:
    return tuple((ranks - 1) // 2 for ranks in example_grid(kernel))


class _Canvas:
    """At most two axes of an array: the first runs down and the second across. One alone runs across."""

    def __init__(self, extents: Sequence[int], interest: Sequence[bool]) -> None:
        self.axes = sorted(sorted(range(len(extents)), key=lambda axis: not interest[axis])[:2])
        self.extents = [1, 1, *(max(extents[axis], 1) for axis in self.axes)][-2:]
        self.height = _HEIGHT if len(self.axes) == 2 else _STRIP

    def rectangles(self, box: Box, rank: ExampleRank) -> Iterator[Rectangle]:
        runs = [rank.runs(each) for each in box]
        down, across = [[(0, 1)], [(0, 1)], *(runs[axis] for axis in self.axes)][-2:]
        y, x = self.height / self.extents[0], _WIDTH / self.extents[1]
        for (top, bottom), (left, right) in product(down, across) if all(runs) else ():
            yield left * x, top * y, (right - left) * x, (bottom - top) * y

    def svg(self, shapes: Sequence[str], description: str) -> str:
        frame = _rect((0, 0, _WIDTH, self.height), 'class="whole"')
        size = f'width="{_WIDTH}" height="{self.height}"'
        return f'<svg {size} role="img" aria-label="{description}">{frame}{"".join(shapes)}</svg>'


def _rect(rectangle: Rectangle, style: str) -> str:
    x, y, width, height = rectangle
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {style}/>'


def tiles(kernel: Explained, array: ArrayFacts) -> str:
    """Each rank's tile, with the numbers of the ranks that hold it."""
    places = zip(range(_MOST_RANKS_DRAWN), product(*map(range, example_grid(kernel))), strict=False)
    widest = max((2 * split.width * max(example_grid(kernel)) for split in array.layout if split), default=0)
    ranks = [ExampleRank(kernel, coordinates, max(EXTENT, widest)) for _, coordinates in places]
    canvas = _Canvas(list(map(ranks[0], array.shape)), list(map(bool, array.layout)))
    holders: dict[Rectangle, list[int]] = defaultdict(list)
    for number, rank in enumerate(ranks):
        for rectangle in canvas.rectangles(array.tile, rank):
            holders[rectangle].append(number)
    shapes = []
    for (x, y, width, height), numbers in holders.items():
        everyone = len(numbers) == len(ranks) > 1
        fill = "hsl(212 10% 86%)" if everyone else f"hsl({_HUES[numbers[0] % len(_HUES)]} 62% 78%)"
        label = "every rank" if everyone else " ".join(map(str, numbers))
        shapes.append(_rect((x, y, width, height), f'class="tile" fill="{fill}"'))
        if width >= 7 * len(label) and height >= 11:
            shapes.append(f'<text x="{x + width / 2:.1f}" y="{y + height / 2:.1f}">{label}</text>')
    return canvas.svg(shapes, "which rank holds which part")


def exchange(kernel: Explained, cargo: Cargo, loops: Sequence[Repetition]) -> str:
    """What one rank holds, and what it receives."""
    rank = ExampleRank(kernel, middle_rank(kernel), loops=loops)
    interest = [any(need[axis] != owned for need in cargo.needs) for axis, owned in enumerate(cargo.tile)]
    canvas = _Canvas(list(map(rank, cargo.shape)), interest)
    shapes = [_rect(each, 'class="received"') for need in cargo.needs for each in canvas.rectangles(need, rank)]
    shapes += [_rect(each, 'class="owned"') for each in canvas.rectangles(cargo.tile, rank)]
    return canvas.svg(shapes, "what one rank holds and what it receives")
