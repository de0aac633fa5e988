"""Choosing a layout for each node: sweeps forwards and backwards until no node can lower its cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from math import prod

from mpiopt.ir.layout import Layout, Split, grid_dimensions
from mpiopt.transforms.partition.graph import Machine, Node, first_axis

MOST_SWEEPS = 12


class Search:
    def __init__(self, nodes: Sequence[Node], machine: Machine) -> None:
        self.nodes, self.machine = nodes, machine
        self.stale = set(nodes)

    def settle(self, seeds: Sequence[tuple[Node, Layout]]) -> float:
        """Decide every node, and return the total cost. A seed is used only if its node is undecided by its turn."""
        for node in self.nodes:
            node.choice = node.legal((None,) * len(node.domain)) if node.grid or not node.domain else None
        self.stale = set(self.nodes)
        self._sweep(replicas=False)
        for node, layout in seeds:
            if node.choice is None:
                self._choose(node, node.legal(layout))
                self._sweep(replicas=False)
        self.stale = set(self.nodes)
        self._sweep(replicas=True)
        for node in reversed(self.nodes):
            if node.choice is None:
                self._choose(node, node.legal((None,) * len(node.domain)))
        self._sweep(replicas=True)
        return sum(self._cost(node, node.choice or ()) for node in self.nodes)

    def _sweep(self, replicas: bool) -> None:
        """Until `replicas` is set only splits spread, since a replicated neighbour suits any layout."""
        for sweep in range(MOST_SWEEPS):
            for node in reversed(self.nodes) if sweep % 2 else self.nodes:
                if node in self.stale:
                    self.stale.remove(node)
                    options = self._options(node)
                    if options and (replicas or node.choice is not None or any(map(any, options))):
                        self._choose(node, min(options, key=lambda option: self._rank(node, option)))
            if not self.stale:
                return

    def _choose(self, node: Node, choice: Layout) -> None:
        if choice != node.choice:
            node.choice = choice
            self.stale.update(link.other(node) for link in node.links)

    def _options(self, node: Node) -> list[Layout]:
        suggested = list(dict.fromkeys(layout for link in node.links for layout in link.suggestions(node)))
        merged = [_filled(layout, suggested) for layout in suggested]
        current = [] if node.choice is None else [node.choice]
        return list(dict.fromkeys([*current, *map(node.legal, (*merged, *suggested))]))

    def _rank(self, node: Node, choice: Layout) -> tuple[float, int]:
        """Among equals, the plainest: a slice's split makes for longer bounds in the C."""
        unusual = sum(s != Split(s.grid, span.extent) for span, s in zip(node.domain, choice, strict=True) if s)
        return round(self._cost(node, choice), 3), unusual

    def _cost(self, node: Node, choice: Layout) -> float:
        # Accesses of one op to one array mostly overlap, so the dearest stands for them.
        by_array = defaultdict(list)
        for link in node.links:
            by_array[link.user, link.array].append(link.cost(node, choice, self.machine))
        moved = sum(max(costs) + sum(costs) / 64 for costs in by_array.values())
        extents = (span.extent for span in node.domain)
        return moved + node.work * prod(map(self.machine.share, extents, choice))


def _filled(layout: Layout, others: Sequence[Layout]) -> Layout:
    """`layout`, with the splits of the others that it has room for."""
    splits = list(layout)
    for other in others:
        for axis, split in enumerate(other):
            if split and not splits[axis] and grid_dimensions(tuple(splits)).isdisjoint(split.grid):
                splits[axis] = split
    return tuple(splits)


def alternatives(node: Node, machine: Machine) -> list[Layout]:
    """The layouts that automatic sharding tries for a parameter."""
    rank, dimensions = len(node.domain), tuple(range(len(machine.grid)))
    options = [first_axis(node.domain, dimensions, axis) for axis in range(rank)]
    for start in range(rank - len(dimensions) + 1) if len(dimensions) > 1 else ():
        grid = dict(enumerate(dimensions, start))
        options.append(tuple(Split((grid[a],), s.extent) if a in grid else None for a, s in enumerate(node.domain)))
    return [*options, *[(None,) * rank] * (not node.must_split)]
