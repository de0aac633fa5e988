"""Comparing a kernel's results with the reference's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mpiopt.runner.distribution import Tile
from mpiopt.runner.dtypes import Array, DType

# Room for a reassociated sum in the wide types, and for two last places in the narrow ones, which reduce in f32.
TOLERANCES = {"f64": 1e-11, "f32": 5e-5, "f16": 2**-9, "bf16": 2**-6}
_SAMPLE = 1 << 18


@dataclass(frozen=True)
class Comparison:
    error: float
    """The largest |got - want| / (|want| + typical), where typical is the median magnitude of the whole array."""
    wrong: int
    example: str


@dataclass(frozen=True)
class Expected:
    """The right values of one output. A tolerance of 0 asks for the same bits, but for those of a NaN."""

    name: str
    dtype: DType
    values: Array
    tolerance: float
    typical: float
    """Cancellation leaves an element the error of its neighbours. A few huge ones cannot raise a median."""
    slack: Array | None = None
    """A further absolute allowance for each element."""

    @staticmethod
    def of(name: str, dtype: DType, values: Array, tolerance: float) -> Expected:
        if not dtype.is_float:
            return Expected(name, dtype, values, 0, 0)
        sample = values.flat[:: values.size // _SAMPLE | 1]
        magnitudes = np.abs(sample[np.isfinite(sample) & (sample != 0)]).astype(np.float64)
        typical = float(np.median(magnitudes)) if magnitudes.size else 0
        return Expected(name, dtype, values, tolerance, max(typical, float(np.finfo(dtype.numpy).tiny)))

    def compare(self, stored: Array, tile: Tile) -> Comparison:
        """Judge one rank's buffer."""
        slabs = [self._compare_slab(stored[rows], slab) for rows, slab in tile.slabs()]
        example = next((slab.example for slab in slabs if slab.wrong), "")
        return Comparison(max(slab.error for slab in slabs), sum(slab.wrong for slab in slabs), example)

    def _compare_slab(self, stored: Array, tile: Tile) -> Comparison:
        want, error = tile.take(self.values), 0.0
        if self.dtype.is_float:
            got = self.dtype.decode(stored)
            with np.errstate(all="ignore"):
                same = (got == want) | (np.isnan(got) & np.isnan(want))
                distance = np.abs(got.astype(np.float64) - want)
                scale = np.abs(want, dtype=np.float64) + self.typical
                errors = np.where(same, 0, np.where(np.isfinite(distance), distance / scale, np.inf))
                right = errors <= self.tolerance
                if self.slack is not None:
                    right |= np.isfinite(distance) & (distance <= self.tolerance * scale + tile.take(self.slack))
            if not self.tolerance:
                right = same & ((np.signbit(got) == np.signbit(want)) | np.isnan(want))
            error = float(errors.max(initial=0))
        else:
            got, want = stored, self.dtype.encode(want)
            right = got == want
        wrong = int(np.size(right) - np.count_nonzero(right))
        if not wrong:
            return Comparison(error, 0, "")
        local = np.unravel_index(np.argmin(right), tile.shape)
        index = [int(indices[i]) for indices, i in zip(tile.indices, local, strict=True)]
        example = f"{self.name}{index or ''} is {got[local]!s}, expected {want[local]!s}"
        return Comparison(error if self.dtype.is_float else np.inf, wrong, example)
