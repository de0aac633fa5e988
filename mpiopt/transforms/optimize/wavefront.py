"""The shape of a wavefront through a loop of stencils: how deep it is, and the box of each nest in each piece.

While a deep halo is on its way, the wavefront runs through the interior, which shrinks at every nest because it can
use nothing from outside. It then runs through the rest, one side after another.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mpiopt.analysis import cost
from mpiopt.analysis.stencils import StencilLoop
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import (
    ZERO,
    Condition,
    Index,
    IndexLike,
    at_least,
    ceil_div,
    maximum,
    minimum,
    product,
    select,
    total,
)
from mpiopt.ir.layout import Range
from mpiopt.transforms.prologue import Prologue

REDUNDANCY = 8
"""A halo is at most this fraction of its tile, since its points are computed twice."""
FEWEST_TRIPS = 5
"""However wide the stencil, a default depth allows so many."""
NARROWEST_STRIP = 6
"""In radii."""
UNCOPIED_PIECES = 6
"""A halo as large as so many pieces of the wavefront is sent from where it lies."""


@dataclass(frozen=True)
class Region:
    """What the wavefront goes through at once, along one axis, as the first nest sees it."""

    corners: Range
    """These ends move down with the wavefront, at each nest."""
    rising: Range | None = None
    """These move up."""


@dataclass(frozen=True)
class Piece:
    """Where the wavefront stands."""

    trips: Index
    regions: Mapping[int, Region]
    level: Index


class Wavefront:
    def __init__(
        self,
        stencils: StencilLoop,
        prologue: Prologue,
        tile_bytes: int,
        halo_depth: int,
        rows: int,
        trips: Index | None,
    ) -> None:
        self.stencils, self.prologue, self.rank = stencils, prologue, len(stencils.roots)
        self.owned = {axis: prologue.owned(root, root.parent) for axis, root in enumerate(stencils.roots) if root}
        self.depth = self._depth(halo_depth, tile_bytes, trips)
        self.pieces = self._pieces(tile_bytes, rows)
        self.spares_sends = self._is_worth_sparing(tile_bytes)
        """Where this holds, the interior keeps clear of what is being sent, which then needs no copy."""

    def _depth(self, halo_depth: int, tile_bytes: int, trips: Index | None) -> Index:
        """In trips, and the same on every rank."""
        lag = max(sum(self.stencils.lags(0)), 1)
        usual = max({1: 64, 2: 40}.get(self.rank, 12) // lag, FEWEST_TRIPS)
        limits: list[IndexLike] = [halo_depth // lag if halo_depth else usual]
        shares = {axis: self._share(axis) for axis in range(self.rank)}
        point_bytes = sum(cost.element_bytes(array_type(buffer).element) for buffer in self.stencils.written)
        for axis in self.owned:
            radius = self.stencils.radius(axis)
            if reach := max(radius.back, radius.ahead):
                # A tile that stays in the cache anyway gains only fewer messages, which repays half the repeated work.
                caution = select(product(shares.values()) - tile_bytes // point_bytes - 1, 1, 2)
                divisor = (
                    1 if halo_depth else self.prologue.define("cached_penalty", caution) * REDUNDANCY * len(self.owned)
                )
                limits.append(shares[axis] // (reach * divisor))
        most = maximum(minimum(*limits), 1)
        if trips is None or halo_depth:
            return self.prologue.define("depth", most)
        # Each exchange brings a whole halo, so they share the trips evenly. One fewer is worth a quarter more depth.
        most = self.prologue.define("usual_depth", most)
        exchanges = self.prologue.define("exchanges", maximum(trips // most, ceil_div(trips, most + most // 4), 1))
        return self.prologue.define("depth", maximum(ceil_div(trips, exchanges), 1))

    def _is_worth_sparing(self, tile_bytes: int) -> tuple[Condition, ...]:
        """A copy that goes through memory takes as long as the message that it would help to hide."""
        if list(self.owned) != [0] or self.rank == 1:  # other halos are small, or are packed anyway
            return ()
        radius, planes = self.stencils.radius(0), map(array_type, self.stencils.written)
        plane = total(product(h.length for h in a.held[1:]) * cost.element_bytes(a.element) for a in planes)
        return (at_least(self.depth * max(radius.back, radius.ahead) * plane, UNCOPIED_PIECES * tile_bytes),)

    def _share(self, axis: int) -> Index:
        """The length of a typical tile."""
        root = self.stencils.roots[axis]
        return root.parent // self.prologue.ownership(root, root.parent).parts if root else self._extent(axis)

    def _pieces(self, tile_bytes: int, rows: int) -> dict[int, Index]:
        """The length of a piece along each axis that is cut, outermost loop first."""
        arrays = [array_type(buffer) for buffer in (*self.stencils.written, *self.stencils.constants)]
        slabs = (
            product(h.length for h in a.held[2:]) * cost.element_bytes(a.element)
            for a in arrays
            if len(a.held) == self.rank
        )
        slab, lag = maximum(total(slabs), 1), max(self.stencils.lags(0))
        if self.rank == 1:
            return {0: maximum(Index.of(tile_bytes // 24) // slab, 1)}
        rows = rows or (6 if self.rank == 2 else 3 * max(lag, 1))
        if not self.stencils.is_regular(1):
            return {0: Index.of(rows)}
        narrowest = max(NARROWEST_STRIP * max(self.stencils.lags(1)), 1)
        width = maximum(Index.of(tile_bytes) // (slab * (rows + 2 * lag)), narrowest)
        return {1: self.prologue.define("width", self.prologue.facts().simplify(width)), 0: Index.of(rows)}

    def whole(self, axis: int, trips: Index) -> Region:
        """From where to where the first nest's pieces must go for the last one's to cover the tile and its halo."""
        lo, hi = ZERO, self._extent(axis)
        if axis in self.owned:
            splits = (stage.nest.domain[axis].split for stage in self.stencils.stages)
            radius, offset = self.stencils.radius(axis), max(split.offset.offset for split in splits if split)
            lo = maximum(self.owned[axis].lo - trips * radius.back - offset, 0)
            hi = minimum(self.owned[axis].hi + trips * radius.ahead, hi)
        return Region(Range(lo, hi + trips * sum(self.stencils.lags(axis))))

    def region(self, axis: int, whole: Range, number: Index) -> Region:
        """Number 0 is the interior. Then come the low and the high side of each split axis, from the last to the first.

        Until its turn an axis keeps to the interior, and afterwards it is whole.
        """
        turn = number - 1 - 2 * sum(other > axis for other in self.owned)
        inner, far, extent = self._interior(axis), self._widest_skew(axis), self._extent(axis)

        def by_turn(before: Index, low: Index, high: Index, after: Index) -> Index:
            later = high if axis == min(self.owned) else select(turn - 2, after, high)
            return select(turn, select(turn - 1, later, low), before)

        lo = maximum(whole.lo, by_turn(inner.lo, ZERO, inner.hi, ZERO))
        hi = minimum(whole.hi, by_turn(inner.hi, minimum(inner.hi, inner.lo + far), whole.hi, whole.hi))
        rising = Range(by_turn(inner.lo, -far, -far, -far), by_turn(extent, inner.lo, extent, extent))
        return Region(Range(lo, hi), rising)

    def box(self, stage: int, axis: int, piece: Piece) -> Range:
        stencils, span = self.stencils, self.stencils.stages[stage].nest.domain[axis]

        def moved(ends: Range, direction: int) -> Range:
            lags = stencils.lags(axis, mirrored=direction > 0)
            by = direction * (piece.level * sum(lags) + sum(lags[1 : stage + 1]))
            return Range(ends.lo + by, ends.hi + by)

        limits = [Range(ZERO, span.extent)]
        if span.split:
            later, whole, rest = piece.trips - 1 - piece.level, stencils.radius(axis), stencils.radius(axis, stage)
            lo, hi = (end - span.split.offset for end in (self.owned[axis].lo, self.owned[axis].hi))
            limits.append(Range(lo - later * whole.back - rest.back, hi + later * whole.ahead + rest.ahead))
        if region := piece.regions.get(axis):
            limits += [moved(region.corners, -1), *([moved(region.rising, 1)] if region.rising else [])]
        return Range(maximum(*(limit.lo for limit in limits)), minimum(*(limit.hi for limit in limits)))

    def _extent(self, axis: int) -> Index:
        return maximum(*(stage.nest.domain[axis].extent for stage in self.stencils.stages))

    def _widest_skew(self, axis: int) -> Index:
        return self.depth * (sum(self.stencils.lags(axis)) + sum(self.stencils.lags(axis, mirrored=True)))

    def _interior(self, axis: int) -> Range:
        """That of the first nest. Where no halo arrives, it begins so far outside that it never shrinks."""
        owned, root, far = self.owned[axis], self.stencils.roots[axis], self._widest_skew(axis)
        assert root is not None
        splits = ((stage.in_owners[axis], stage.nest.domain[axis].split) for stage in self.stencils.stages)
        reaches = [(radius, split.offset.offset) for radius, split in splits if split]
        lo = owned.lo + max(radius.back - offset for radius, offset in reaches)
        hi = owned.hi - max(radius.ahead + offset for radius, offset in reaches)
        for condition in self.spares_sends:
            sent, offsets = self.stencils.radius(axis), [offset for _, offset in reaches]
            lo = select(condition.slack, maximum(lo, owned.lo + self.depth * sent.ahead - min(offsets)), lo)
            hi = select(condition.slack, minimum(hi, owned.hi - self.depth * sent.back - max(offsets)), hi)
        name = f"interior_{self.stencils.stages[0].nest.domain[axis].name}"
        return Range(
            self.prologue.define(f"{name}_lo", select(owned.lo - 1, lo, -far)),
            self.prologue.define(f"{name}_hi", select(root.parent - owned.hi - 1, hi, self._extent(axis) + far)),
        )
