"""The choices that propagation makes, and what each pair of them costs.

A node is an op, whose indices can be split, or a port: an array whose layout no op dictates, such as an argument, a
carried value or the result of a reduction. A link is one access between two nodes.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod

from xdsl.ir import SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import Bounds, stride_in
from mpiopt.analysis.alignment import AxisUse, Distance, Sweep, bequeathed, inherited, overhang
from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.index import Index
from mpiopt.ir.layout import Layout, Split, grid_dimensions

LATENCY = 64.0
"""What any message costs, in bytes."""

COPY = 1 / 32
"""What copying a byte within a rank costs."""

STRETCH = 16
"""How much longer an axis is taken to be that the user always splits."""


@lru_cache(maxsize=4096)
def _stretched(index: Index, long: frozenset[str]) -> Index:
    return index.substitute({name: Index.symbol(name) * STRETCH for name in long & index.symbols})


@dataclass(frozen=True)
class Machine:
    grid: tuple[int | None, ...]
    long: frozenset[str] = frozenset()
    """The sizes that the user splits wherever they occur."""

    def length(self, extent: Index) -> int:
        """A nominal extent. People split the axes that are long, so the arrays that have those had better stay."""
        return cost.nominal_extent(_stretched(extent, self.long))

    def value(self, index: Index) -> int:
        return cost.nominal(_stretched(index, self.long))

    def ranks(self, dimensions: Sequence[int] | frozenset[int]) -> int:
        # Even a dimension of one rank counts as two, so that layouts do not depend on it.
        return prod(max(self.grid[dimension] or cost.NOMINAL_RANKS, 2) for dimension in dimensions)

    def share(self, extent: Index, split: Split | None) -> float:
        return self.length(extent) / self.ranks(split.grid if split else ())


@dataclass(eq=False)
class Node:
    domain: tuple[core.Span, ...]
    scope: frozenset[str]
    """The symbols that its splits may mention."""
    choice: Layout | None = None
    links: list[Link] = field(default_factory=list)
    work: float = 0
    """What computing one point costs, in bytes."""
    grid: tuple[tuple[int, ...], ...] | None = None
    """The grid dimensions of each axis, where the user has said."""
    widths: tuple[int, ...] | None = None
    """For a parameter, whose layout must be one of the contract's: the block-cyclic width of each axis."""
    must_split: bool = False
    whole: frozenset[int] = frozenset()
    """Axes that cannot be split."""
    ordered: frozenset[int] = frozenset()
    """Axes that can be split only into blocks."""

    def legal(self, choice: Layout) -> Layout:
        """The nearest layout that this node can take."""
        splits: list[Split | None] = []
        for axis, (span, split) in enumerate(zip(self.domain, choice, strict=True)):
            grid = self.grid[axis] if self.grid else split.grid if split else ()
            if not grid or axis in self.whole or not grid_dimensions(tuple(splits)).isdisjoint(grid):
                splits.append(None)
            elif self.widths is None and split and split.grid == grid and self._can_take(split, axis):
                splits.append(split)
            else:
                splits.append(Split(grid, span.extent, width=self.widths[axis] if self.widths else 0))
        return first_axis(self.domain) if self.must_split and not self.grid and not any(splits) else tuple(splits)

    def _can_take(self, split: Split, axis: int) -> bool:
        extent = self.domain[axis].extent
        if split.width:
            return split.parent == extent and axis not in self.ordered
        return notation.symbols_in(split) <= self.scope | extent.symbols


def first_axis(domain: Sequence[core.Span], grid: tuple[int, ...] = (0,), axis: int | None = None) -> Layout:
    """Blocks along one axis: by default the first that is longer than one."""
    if axis is None:
        axis = next((axis for axis, span in enumerate(domain) if span.extent != 1), 0)
    return tuple(Split(grid, span.extent) if a == axis else None for a, span in enumerate(domain))


@dataclass(frozen=True)
class Home:
    """An array's node, and for each of its axes the node's index that it follows."""

    node: Node
    axes: tuple[int, ...]

    def layout(self, choice: Layout) -> Layout:
        return tuple(choice[axis] for axis in self.axes)


@dataclass(eq=False)
class Link:
    """`user` touches `array` at `at`: it reads it, or if `reduces`, combines into it."""

    user: Node
    home: Home
    array: SSAValue
    at: tuple[Index, ...]
    bounds: Bounds
    facts: Facts
    weight: float
    reduces: bool = False
    hands_over: bool = False
    """The user is a port, so any other layout than its own also means a copy of the whole tile."""
    moved: dict[tuple[Layout, Layout], float] = field(default_factory=dict)
    """The elements that move, by the layouts of its ends. Links of one `form` share it."""

    @property
    def form(self) -> Hashable:
        shape = core.array_type(self.array).shape
        return self.user.domain, shape, self.at, tuple(self.bounds.items()), self.reduces, self.hands_over

    def other(self, node: Node) -> Node:
        return self.home.node if node is self.user else self.user

    def suggestions(self, node: Node) -> Iterator[Layout]:
        """The layouts for one end that suit the other's."""
        known = self.other(node).choice
        if known is not None and self.user is not self.home.node:
            yield self._for_user(self.home.layout(known)) if node is self.user else self._for_array(known)

    def _for_user(self, layout: Layout) -> Layout:
        choice: list[Split | None] = [None] * len(self.user.domain)
        for index, split in zip(self.at, layout, strict=True):
            spans = [(axis, span) for axis, span in enumerate(self.user.domain) if span.name in index.symbols]
            if split and spans:
                axis, span = max(spans, key=lambda entry: self._reach_of(index, entry[1]))
                stride = stride_in(index, span.name, self.bounds)
                found = stride and inherited(split, stride, self.bounds, self.facts)
                choice[axis] = choice[axis] or (found[0] if found else Split(split.grid, span.extent))
        return tuple(choice)

    def _reach_of(self, index: Index, span: core.Span) -> int:
        stride = stride_in(index, span.name, self.bounds)
        return abs(cost.nominal(stride.scale)) * cost.nominal_extent(span.extent) if stride else 0

    def _for_array(self, chosen: Layout) -> Layout:
        choice: list[Split | None] = [None] * len(self.home.node.domain)
        for index, axis in zip(self.at, self.home.axes, strict=True):
            for span, split in zip(self.user.domain, chosen, strict=True):
                if split and (stride := stride_in(index, span.name, self.bounds)):
                    fallback = Split(split.grid, self.home.node.domain[axis].extent)
                    choice[axis] = bequeathed(split, stride, self.bounds) or fallback
        return tuple(choice)

    def cost(self, node: Node, choice: Layout, machine: Machine) -> float:
        """The bytes that a rank receives if `node` takes `choice`; 0 while the other end is undecided."""
        chosen, held = (choice if end is node else end.choice for end in (self.user, self.home.node))
        if chosen is None or held is None:
            return 0
        key = chosen, self.home.layout(held)
        if (elements := self.moved.get(key)) is None:
            elements = self.moved[key] = (self._combined if self.reduces else self._fetched)(*key, machine)
        size = cost.element_bytes(core.array_type(self.array).element)
        return self.weight * (elements * size + LATENCY * (elements > 0))

    def _fetched(self, chosen: Layout, layout: Layout, machine: Machine) -> float:
        splits = {span.name: (s, span.extent) for span, s in zip(self.user.domain, chosen, strict=True) if s}
        sweep, shape = Sweep(splits, self.bounds, self.facts), core.array_type(self.array).shape
        uses = [sweep.use(*axis) for axis in zip(self.at, layout, shape, strict=True)]
        if all(use.distance is Distance.HERE for use in uses):
            return 0
        lengths = [_needed_and_owned(use, split, machine) for use, split in zip(uses, layout, strict=True)]
        needed, owned = map(prod, zip(*lengths, strict=True))
        return max(needed - owned, 1) + COPY * needed * self.hands_over

    def _combined(self, chosen: Layout, layout: Layout, machine: Machine) -> float:
        shape = core.array_type(self.array).shape
        partial, summed = partial_layout(self.user.domain, chosen, self.at, shape)
        tile = prod(map(machine.share, shape, partial))
        moved = 0 if not summed else tile if scattered_axis(partial, summed, layout) is not None else 2 * tile
        if any(mine and mine != wanted for mine, wanted in zip(partial, layout, strict=True)):
            moved += prod(map(machine.share, shape, layout))
        return moved


def _needed_and_owned(use: AxisUse, split: Split | None, machine: Machine) -> tuple[float, float]:
    reach = use.reach
    needed = float(machine.length(reach.over.length))
    if reach.split:
        steps = min(needed, machine.share(reach.extent, reach.split)) * abs(machine.value(reach.scale))
        needed = max(steps, abs(machine.value(reach.above - reach.below)) + 1) / machine.length(reach.divisor)
    if use.distance is Distance.HERE or split is None:
        return needed, needed
    if use.distance is Distance.ELSEWHERE:
        return needed, needed / machine.ranks(split.grid)
    margins = overhang(reach, split)
    outside = sum(max(machine.value(margin), 0) for margin in margins) if margins else needed / 4
    rounded_out = reach.divisor != 1  # a flattening gets whole rows, also where it needs only part of one
    return needed + rounded_out, max(needed - outside, 0)


def partial_layout(
    domain: Sequence[core.Span], chosen: Layout, at: Sequence[Index], shape: Sequence[Index]
) -> tuple[Layout, tuple[int, ...]]:
    """The layout in which a reduction leaves its result, and the grid dimensions over which that is partial."""
    unused = {(span.index, span.extent): split for span, split in zip(domain, chosen, strict=True)}
    layout = tuple(unused.pop(axis, None) for axis in zip(at, shape, strict=True))
    return layout, tuple(dimension for split in unused.values() if split for dimension in split.grid)


def scattered_axis(partial: Layout, summed: Sequence[int], wanted: Layout) -> int | None:
    """The axis along which a reduce-scatter turns the partial result into the wanted layout, if one does."""
    differing = [axis for axis, pair in enumerate(zip(partial, wanted, strict=True)) if pair[0] != pair[1]]
    if len(differing) != 1 or partial[differing[0]]:
        return None
    split = wanted[differing[0]]
    return differing[0] if split and not split.width and set(split.grid) == set(summed) else None
