"""From the accesses of an op to the fetches that serve them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import reduce

from mpiopt.analysis.accesses import Read
from mpiopt.analysis.alignment import AxisUse, Distance, Sweep, is_near
from mpiopt.analysis.facts import Facts
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import ArrayType, array_type
from mpiopt.ir.index import Index, maximum, minimum
from mpiopt.ir.layout import Layout, Need, Range, Reach, grid_dimensions
from mpiopt.ir.notation import replace

SLACK = 16
"""A need that falls this little short of a whole axis takes all of it, which makes its messages contiguous."""


@dataclass(frozen=True)
class Fetch:
    reads: list[Read]
    needs: tuple[Need, ...]
    result: ArrayType
    cause: str
    gathers: bool
    """Some split axis is needed whole, only because the access could not be followed."""


def uses_of(read: Read, domain: Sequence[core.Span], facts: Facts) -> list[AxisUse]:
    array = array_type(read.array)
    sweep = Sweep({span.name: (span.split, span.extent) for span in domain if span.split}, read.bounds, facts)
    axes = enumerate(zip(read.at, array.layout, array.shape, strict=True))
    return [
        AxisUse(Distance.HERE, Reach.owned(split, extent))
        if axis in read.op.spec.owned
        else sweep.use(i, split, extent)
        for axis, (i, split, extent) in axes
    ]


def fetches_for(reads: Sequence[Read], domain: Sequence[core.Span], facts: Facts) -> list[Fetch]:
    """Accesses to one array that lie a constant apart share a fetch. Those within the tile need none."""
    groups: dict[tuple[Hashable, ...], list[tuple[Read, list[AxisUse]]]] = defaultdict(list)
    for read in reads:
        uses, layout = uses_of(read, domain, facts), array_type(read.array).layout
        distance = max((use.distance.value for use in uses), default=0)
        cyclic = any(split and split.width for split in (*layout, *(use.reach.split for use in uses)))
        if distance:
            halo = distance == Distance.SHIFTED.value and not cyclic
            kinds = (_kind(use.reach) for use, split in zip(uses, layout, strict=True) if split or not halo)
            groups[read.array, halo, *kinds].append((read, uses))
    return [_halo(members) if key[1] else _window(members, facts) for key, members in groups.items()]


def _kind(reach: Reach) -> Hashable:
    start = reach.below if reach.split else reach.over.lo
    takers = reach.over if reach.scale == 0 else None  # a hull would take in the ranks between
    return reach.split, reach.extent, reach.scale, reach.divisor, start - start.offset, takers


def _halo(members: list[tuple[Read, list[AxisUse]]]) -> Fetch:
    array = array_type(members[0][0].array)
    axes = list(zip(array.layout, array.shape, strict=True))
    needs = [
        tuple(
            use.reach if split else _widened(use.reach, extent) for use, (split, extent) in zip(uses, axes, strict=True)
        )
        for _, uses in members
    ]
    cause = "halo" if all(map(is_near, needs[0], array.layout)) else "shift"
    return Fetch([read for read, _ in members], united(needs), array.having(fetched="halo"), cause, gathers=False)


def _window(members: list[tuple[Read, list[AxisUse]]], facts: Facts) -> Fetch:
    array = array_type(members[0][0].array)
    by_axis = zip(*([use.reach for use in uses] for _, uses in members), strict=True)
    hulls = (reduce(lambda a, b: _hull(a, b, facts), reaches) for reaches in by_axis)
    need = tuple(map(_widened, hulls, array.shape))
    layout = tuple(reach.split for reach in need)
    distinct = len(grid_dimensions(layout)) == sum(len(split.grid) for split in layout if split)
    if distinct and need == tile_need(array, layout):
        result, cause = array.having(layout=layout), cause_of(array.layout, layout)
    else:
        local_order = tuple(split if split and split.width else None for split in layout)
        result, cause = array.having(layout=local_order, fetched="window"), "window"
    wild = any(split and not use.follows for _, uses in members for use, split in zip(uses, array.layout, strict=True))
    return Fetch([read for read, _ in members], (need,), result, cause, wild)


def tile_need(array: ArrayType, layout: Layout) -> Need:
    return tuple(map(Reach.owned, layout, array.shape))


def cause_of(old: Layout, new: Layout) -> str:
    """What a change of layout is called."""
    changed = [(before, after) for before, after in zip(old, new, strict=True) if before != after]
    if not any(before for before, _ in changed):
        return "slice"
    if any(split.width for pair in changed for split in pair if split):
        return "reshard"
    if not any(after for _, after in changed):
        return "allgather" if tuple(filter(None, old)) == tuple(before for before, _ in changed) else "reshard"
    moves = len(changed) == 2 and all(None in pair for pair in changed) and len(list(filter(None, old))) == 1
    return "all-to-all" if moves and grid_dimensions(old) == grid_dimensions(new) else "reshard"


def _widened(reach: Reach, extent: Index) -> Reach:
    missing = (reach.over.lo.constant, (extent - reach.over.hi).constant)
    nearly_all = extent.constant is None and all(gap is not None and gap <= SLACK for gap in missing)
    return Reach.owned(None, extent) if not reach.split and nearly_all else reach


def _hull(a: Reach, b: Reach, facts: Facts) -> Reach:
    ends = (
        minimum(a.over.lo, b.over.lo),
        maximum(a.over.hi, b.over.hi),
        minimum(a.below, b.below),
        maximum(a.above, b.above),
    )
    lo, hi, below, above = map(facts.simplify, ends)
    return replace(a, over=Range(lo, hi), below=below, above=above)


def united(needs: Sequence[Need]) -> tuple[Need, ...]:
    """The same union in fewer boxes: two that differ only in their offsets along one axis become one."""
    merged: list[Need] = []
    for need in needs:
        for position, earlier in enumerate(merged):
            axes = [axis for axis, pair in enumerate(zip(earlier, need, strict=True)) if pair[0] != pair[1]]
            joined = _joined(earlier[axes[0]], need[axes[0]]) if len(axes) == 1 else None
            if joined:
                merged[position] = (*need[: axes[0]], joined, *need[axes[0] + 1 :])
            if joined or not axes:
                break
        else:
            merged.append(need)
    return tuple(merged)


def _joined(a: Reach, b: Reach) -> Reach | None:
    gaps = (b.below - a.above).constant, (a.below - b.above).constant
    if replace(b, below=a.below, above=a.above) != a or not a.split or any(gap is None or gap > 2 for gap in gaps):
        return None
    return replace(a, below=minimum(a.below, b.below), above=maximum(a.above, b.above))
