"""Element types, by their names in the manifest.

NumPy has no bf16. Outside a kernel's buffers a bf16 array is a float32 array whose values are all bf16 values.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

_RUN = 1 << 15  # rounding takes many temporaries, which should stay in the cache


def _round_to_bf16(values: Array) -> Array:
    """Round once, to nearest even. Going through float32 would round a wider value twice."""
    if values.dtype == np.float32:
        bits = values.view(np.uint32)
        rounded = np.where(np.isnan(values), bits | 0x400000, bits + 0x7FFF + (bits >> 16 & 1))
        return np.asarray(rounded & 0xFFFF0000).view(np.float32)
    exact = values.astype(np.longdouble if values.dtype.kind in "iu" else np.float64)
    last_place = np.maximum(np.frexp(exact)[1], -125) - 8
    return np.asarray(np.ldexp(np.rint(np.ldexp(exact, -last_place)), last_place), np.float32)


@dataclass(frozen=True)
class DType:
    name: str
    numpy: np.dtype[Any]
    c: str

    @property
    def is_float(self) -> bool:
        return self.numpy.kind == "f"

    @property
    def storage(self) -> np.dtype[Any]:
        """The type of an element in a kernel's buffer."""
        return np.dtype({"bf16": np.uint16, "bool": np.uint8}.get(self.name, self.numpy))

    def cast(self, values: ArrayLike) -> Array:
        """The values in this type: floats round to nearest, and integers wrap."""
        array = np.asarray(values)
        if array.dtype == self.numpy and self.name != "bf16":
            return array
        with np.errstate(all="ignore"):
            if self.name != "bf16":
                return array.astype(self.numpy)
            runs = np.array_split(array.ravel(), 1 + array.size // _RUN)
            return np.concatenate([_round_to_bf16(run) for run in runs]).reshape(array.shape)

    def encode(self, values: ArrayLike) -> Array:
        """The values as a kernel's buffer holds them."""
        array = self.cast(values)
        if self.name == "bf16":
            array = np.asarray(array.view(np.uint32) >> 16)
        return array.astype(self.storage, copy=False)

    def decode(self, stored: Array) -> Array:
        """The values in a kernel's buffer."""
        if self.name == "bf16":
            return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)
        return stored.view(self.numpy)


DTYPES = {
    name: DType(name, np.dtype(numpy), c)
    for name, numpy, c in (
        ("f64", "float64", "double"),
        ("f32", "float32", "float"),
        ("f16", "float16", "_Float16"),
        ("bf16", "float32", "uint16_t"),
        ("bool", "bool", "bool"),
        *((f"i{bits}", f"int{bits}", f"int{bits}_t") for bits in (8, 16, 32, 64)),
        *((f"u{bits}", f"uint{bits}", f"uint{bits}_t") for bits in (8, 16, 32, 64)),
    )
}
