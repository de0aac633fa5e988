"""How owners pass through an access, and what a rank needs of an array when it computes what it owns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from mpiopt.analysis.accesses import Bounds, Stride, extremes, stride_in
from mpiopt.analysis.facts import Facts
from mpiopt.ir.index import ONE, ZERO, Index, at_least
from mpiopt.ir.layout import Range, Reach, Split
from mpiopt.ir.notation import replace

TINY_AXIS = 8


def inherited(split: Split, stride: Stride, bounds: Bounds, facts: Facts) -> tuple[Split, bool] | None:
    """The split under which an index lives with the elements that it touches, and whether with all of them."""
    rest = extremes(stride.rest, bounds)
    if rest is None or not facts.ordered(0, stride.scale):
        return None
    least, greatest = map(facts.simplify, rest)
    if split.width:
        return (split, True) if (stride.scale, least, greatest, stride.divisor) == (ONE, ZERO, ZERO, ONE) else None
    if stride.divisor != 1 and split.stride != 1:
        return None
    step, granule = split.stride * stride.scale, split.granule * stride.divisor
    low, high = (split.stride * end + split.offset * stride.divisor for end in (least, greatest))
    if step != 1 and granule % step == 0 and low % step == 0 and facts.ordered(high - low, step - 1):
        return replace(split, stride=ONE, offset=low // step, granule=granule // step), True  # axes merged by a reshape
    middle = low + (high - low) // 2 if (high - low).constant is not None else low
    return replace(split, stride=step, offset=middle, granule=granule), low == high


def bequeathed(split: Split, stride: Stride, bounds: Bounds) -> Split | None:
    """The split under which an array's elements live with the indices that read them by a shift."""
    rest = extremes(stride.rest, bounds)
    if rest is None or (stride.scale, stride.divisor) != (ONE, ONE):
        return None
    if split.width:
        return split if rest == (ZERO, ZERO) else None
    spread = (rest[1] - rest[0]).constant or 0
    return replace(split, offset=split.offset - split.stride * (rest[0] + spread // 2))


class Distance(Enum):
    """Where the elements that an access touches are, along one axis."""

    HERE = 0
    SHIFTED = 1
    """The axis and the index are split over the same grid dimensions, and run the same way."""
    ELSEWHERE = 2


@dataclass(frozen=True)
class AxisUse:
    """One axis of one access."""

    distance: Distance
    reach: Reach
    follows: bool = True
    """False where the access was too wild to follow, so that the whole axis is needed."""


@dataclass(frozen=True)
class Sweep:
    """The indices of an op, with what is known of them where one access is made."""

    splits: Mapping[str, tuple[Split, Index]]
    """The split indices, each with its extent."""
    bounds: Bounds
    facts: Facts

    def use(self, index: Index, split: Split | None, extent: Index) -> AxisUse:
        """What it takes to read `index` of an axis with that split and extent."""
        far = Distance.ELSEWHERE if split else Distance.HERE
        moving = index.symbols & self.splits.keys()
        if not moving:
            ends = extremes(index, self.bounds)
            over = Range(*map(self.facts.simplify, (ends[0], ends[1] + 1))) if ends else Range(ZERO, extent)
            return AxisUse(far, Reach(over), follows=ends is not None)
        stride = stride_in(index, min(moving), self.bounds) if len(moving) == 1 else None
        rest = stride and extremes(stride.rest, self.bounds)
        if not stride or not rest:
            reaches = (self._only_if_tiny(name, extent) for name in sorted(moving))
            tiny = next(filter(None, reaches), None)
            return AxisUse(far, tiny or Reach.owned(None, extent), follows=tiny is not None)
        mine, length = self.splits[stride.name]
        if mine.width and (index.name is None or length != extent):
            return AxisUse(far, Reach.owned(None, extent), follows=False)
        known = self.bounds[stride.name]
        over = known if known and not mine.width else Range(ZERO, length)
        lo, hi, below, above = map(self.facts.simplify, (over.lo, over.hi, *rest))
        reach = Reach(Range(lo, hi), mine, length, stride.scale, below, above, stride.divisor)
        theirs = split and inherited(split, stride, self.bounds, self.facts)
        if not split or theirs == (mine, True):
            return AxisUse(Distance.HERE, reach)
        if not theirs or mine.grid != split.grid or mine.width or split.width:
            return AxisUse(far, reach)
        return AxisUse(Distance.SHIFTED, reach)

    def _only_if_tiny(self, name: str, extent: Index) -> Reach | None:
        """All of an axis, if guards leave `name` no value unless that is tiny: a roll may go twice round such a one."""
        (mine, length), known = self.splits[name], self.bounds[name]
        if not known or mine.width or extent.constant is not None:
            return None
        starts, ends = _options(known.lo, "max"), _options(known.hi, "min")
        if not self.facts.assuming(at_least(hi, lo + 1) for lo in starts for hi in ends).ordered(extent, TINY_AXIS):
            return None
        return Reach(known, mine, length, scale=ZERO, above=Index.of(TINY_AXIS - 1))


def _options(bound: Index, function: str) -> tuple[Index, ...]:
    return bound.atom.arguments if bound.atom and bound.atom.function == function else (bound,)


def overhang(reach: Reach, split: Split) -> tuple[Index, Index] | None:
    """How far a reach goes below and above what a rank owns under `split`, if it is a plain shift of that."""
    mine = reach.split
    if mine is None or replace(mine, offset=split.offset) != split or split.stride != 1:
        return None
    if (reach.scale, reach.divisor) != (ONE, ONE):
        return None
    drift = split.offset - mine.offset
    return -(reach.below + drift), reach.above + drift


def is_near(reach: Reach, split: Split | None) -> bool:
    """Whether a reach stays within a constant distance of the tile."""
    if split is None:
        return True
    margins = overhang(reach, split)
    return margins is not None and all(margin.constant is not None for margin in margins)
