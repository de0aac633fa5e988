"""Which elements of a global array a rank owns."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from mpiopt.runner.dtypes import Array

Grid = tuple[int, ...]

_SLAB_ELEMENTS = 1 << 15


@dataclass(frozen=True)
class Place:
    """A rank of a row-major grid."""

    grid: Grid
    rank: int

    def along(self, grid_dims: Sequence[int]) -> tuple[int, int]:
        """The rank's coordinate along some grid dimensions, major first, and how many coordinates there are."""
        coordinates, coordinate, count = np.unravel_index(self.rank, self.grid), 0, 1
        for dim in grid_dims:
            coordinate, count = coordinate * self.grid[dim] + int(coordinates[dim]), count * self.grid[dim]
        return coordinate, count


@dataclass(frozen=True)
class Axis:
    """How one axis is split. With no grid dimensions it is whole, and with no block size it is one block a rank."""

    grid_dims: tuple[int, ...] = ()
    block_size: int = 0

    @staticmethod
    def from_json(entry: Mapping[str, Any]) -> Axis:
        dims = entry.get("grid_dim")
        grid_dims = () if dims is None else (dims,) if isinstance(dims, int) else tuple(dims)
        return Axis(grid_dims, 0 if entry.get("scheme", "block") == "block" else entry.get("block_size", 1))

    def owned(self, extent: int, place: Place) -> Array:
        """The global indices that a rank holds, in their local order."""
        coordinate, count = place.along(self.grid_dims)
        if self.block_size:
            starts = np.arange(coordinate * self.block_size, extent, count * self.block_size)
            indices = np.add.outer(starts, np.arange(min(self.block_size, extent))).ravel()
            return indices[indices < extent]
        quotient, remainder = divmod(extent, count)
        return coordinate * quotient + min(coordinate, remainder) + np.arange(quotient + (coordinate < remainder))


@dataclass(frozen=True)
class Tile:
    """One rank's part of a global array."""

    global_shape: tuple[int, ...]
    indices: tuple[Array, ...]

    @staticmethod
    def of(axes: Sequence[Axis], shape: tuple[int, ...], place: Place) -> Tile:
        return Tile(shape, tuple(axis.owned(extent, place) for axis, extent in zip(axes, shape, strict=True)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.indices))

    @property
    def _selection(self) -> tuple[slice | Array, ...]:
        if all(len(run) and run[-1] - run[0] + 1 == len(run) for run in self.indices):
            return tuple(slice(run[0], run[-1] + 1) for run in self.indices)
        return np.ix_(*self.indices)

    def slabs(self) -> Iterator[tuple[slice | EllipsisType, Tile]]:
        """The tile in runs of rows, each with its place in the tile. Work on them stays in the cache."""
        if math.prod(self.shape) <= _SLAB_ELEMENTS:
            yield ..., self
            return
        count = max(1, _SLAB_ELEMENTS // math.prod(self.shape[1:]))
        for start in range(0, self.shape[0], count):
            rows = slice(start, start + count)
            yield rows, Tile(self.global_shape, (self.indices[0][rows], *self.indices[1:]))

    def take(self, whole: Array) -> Array:
        return np.asarray(whole[self._selection])

    def put(self, whole: Array, values: Array) -> None:
        whole[self._selection] = values
