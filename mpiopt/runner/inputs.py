"""Where the values of an input array come from. A rank can get its tile without holding the rest."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mpiopt.runner.distribution import Tile
from mpiopt.runner.dtypes import Array
from mpiopt.runner.errors import RunError
from mpiopt.runner.manifest import Argument


@dataclass(frozen=True)
class Uniform:
    """Random values from `low` up to but excluding `high`: a hash of the seed, the array's name and the index."""

    low: int | float
    high: int | float
    seed: int = 0

    def draw(self, array: Argument, tile: Tile) -> Array:
        values = np.empty(tile.shape, array.dtype.numpy)
        for rows, slab in tile.slabs():
            values[rows] = self._draw_slab(array, slab)
        return values

    def _draw_slab(self, array: Argument, tile: Tile) -> Array:
        bits = np.full((), (self.seed << 32 ^ zlib.crc32(array.name.encode())) % 2**64, np.uint64)
        with np.errstate(over="ignore"):
            bits = _mix(bits)
            for extent, indices in zip(tile.global_shape, tile.indices, strict=True):
                bits = np.add.outer(bits * np.uint64(extent), indices.astype(np.uint64))
            bits = _mix(np.asarray(bits))
            if array.dtype.is_float:
                return array.dtype.cast(self.low + (bits >> 11) * math.ldexp(self.high - self.low, -53))
            span = min(int(self.high) - int(self.low), 2**64 - 1)
            return array.dtype.cast(bits % np.uint64(span) + np.uint64(int(self.low) % 2**64))


def _mix(bits: Array) -> Array:
    """SplitMix64's output function, in place."""
    bits *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


Source = Uniform | Path | Array


def open_npy(path: Path) -> Array:
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (OSError, ValueError, EOFError) as error:
        raise RunError(f"cannot read {path} as a .npy file: {error}") from None


def read_tile(source: Source, array: Argument, tile: Tile) -> Array:
    if isinstance(source, Uniform):
        return source.draw(array, tile)
    return array.dtype.cast(tile.take(open_npy(source) if isinstance(source, Path) else source))


def read_whole(source: Source, array: Argument, shape: tuple[int, ...]) -> Array:
    return read_tile(source, array, Tile(shape, tuple(map(np.arange, shape))))
