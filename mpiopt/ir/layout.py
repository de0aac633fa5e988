"""Where the elements of an array live, and which of them a rank needs."""

from __future__ import annotations

from mpiopt.ir.index import ONE, ZERO, Index
from mpiopt.ir.notation import Record


class Split(Record):
    """How one axis is dealt out over the grid dimensions `grid`, major first.

    An axis of extent `parent` is split by the contract's block scheme, and index i of this axis lives with index
    `(stride * i + offset) // granule` of that one. So a slice inherits its parent's owners, and indices beyond the
    parent belong to the edge rank. With a `width`, the axis is the parent itself, split block-cyclically.
    """

    grid: tuple[int, ...]
    parent: Index
    stride: Index = ONE
    offset: Index = ZERO
    granule: Index = ONE
    width: int = 0

    @property
    def root(self) -> Split:
        """The split of the parent."""
        return Split(self.grid, self.parent, width=self.width)


Layout = tuple[Split | None, ...]
"""For each axis its split, or None where it is whole. Along grid dimensions that it does not name, it is replicated."""


def grid_dimensions(layout: Layout) -> frozenset[int]:
    return frozenset(dimension for split in layout if split for dimension in split.grid)


def describe_layout(shape: tuple[Index, ...], layout: Layout) -> str:
    """In words, such as `M x N, axis 1 in blocks over grid dimension 0`."""
    parts = [" x ".join(str(n) if len(n.terms) < 2 else f"({n})" for n in shape) or "one element"]
    for axis, split in enumerate(layout):
        if split:
            scheme = f"cyclic by {split.width}" if split.width else "in blocks"
            over = f"grid dimension{'s' * (len(split.grid) > 1)} {' and '.join(map(str, split.grid))}"
            place = (split.stride * Index.symbol("i") + split.offset) // split.granule
            aligned = (
                "" if split == split.root and split.parent == shape[axis] else f" (i with {place} of {split.parent})"
            )
            parts.append(f"axis {axis} {scheme} over {over}{aligned}")
    return ", ".join(parts if any(layout) else [*parts, "replicated"])


class Range(Record):
    """The integers from `lo` up to, but without, `hi`."""

    lo: Index
    hi: Index

    @property
    def length(self) -> Index:
        return self.hi - self.lo


class Reach(Record):
    """The indices of one array axis that a rank needs, in a form that any rank can evaluate for any other.

    With no `split` they are `over`. Otherwise i runs over what the rank owns of an axis of `extent` so split, within
    `over`, and they are the hull of `(scale * i + b) // divisor` for b from `below` to `above`.
    """

    over: Range
    split: Split | None = None
    extent: Index = ZERO
    scale: Index = ONE
    below: Index = ZERO
    above: Index = ZERO
    divisor: Index = ONE

    @staticmethod
    def owned(split: Split | None, extent: Index) -> Reach:
        return Reach(Range(ZERO, extent), split, extent if split else ZERO)


Need = tuple[Reach, ...]
"""A box of an array: one reach for each axis."""
