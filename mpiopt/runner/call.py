"""Calling a built kernel from a process that runs under mpi4py."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from cffi import FFI

from mpiopt.runner.distribution import Place, Tile
from mpiopt.runner.dtypes import Array, DType
from mpiopt.runner.errors import RunError
from mpiopt.runner.manifest import Argument, Manifest, Scalars, evaluate_formula

if TYPE_CHECKING:
    from mpi4py import MPI

WORKSPACE_ALIGNMENT = 256


def aligned_bytes(size: int, offset: int = 0) -> Array:
    """A buffer that starts `offset` bytes after a boundary that suits a workspace."""
    raw = np.empty(size + WORKSPACE_ALIGNMENT, np.uint8)
    start = (offset - raw.ctypes.data) % WORKSPACE_ALIGNMENT
    return raw[start : start + size]


def place_in(comm: MPI.Cartcomm) -> Place:
    return Place(tuple(comm.dims), comm.rank)


def gather(array: Argument, shape: tuple[int, ...], tile: Array, comm: MPI.Cartcomm) -> Array:
    """The whole array on every rank, from each rank's tile of it."""
    whole = np.empty(shape, tile.dtype)
    for rank, values in enumerate(comm.allgather(tile)):
        Tile.of(array.axes, shape, Place(tuple(comm.dims), rank)).put(whole, values)
    return whole


def _by_value(dtype: DType, value: int | float) -> tuple[str, int | float]:
    """A scalar's C type and value, for cffi."""
    stored = dtype.encode(value)
    if dtype.name == "f16":  # cffi has no _Float16, which travels in the low bits of a float's register
        return "float", stored.view(np.uint16).astype(np.uint32).view(np.float32).item()
    return dtype.c, stored.item()


class LoadedKernel:
    """A kernel's entry point, loaded into this process."""

    def __init__(self, manifest: Manifest, library: Path) -> None:
        self.manifest = manifest
        self.ffi = FFI()
        parameters = ["void *" if a.kind == "array" else _by_value(a.dtype, 0)[0] for a in manifest.arguments]
        self.ffi.cdef(f"void {manifest.symbol}({', '.join([*parameters, 'int', 'void *', 'int64_t'])});")
        try:
            self.library = self.ffi.dlopen(str(library))
            self._function = getattr(self.library, manifest.symbol)
        except OSError as error:
            raise RunError(str(error).split(".  Additionally")[0]) from None
        except AttributeError:
            raise RunError(f"the C does not define {manifest.symbol}") from None

    def workspace_bytes(self, scalars: Scalars) -> int:
        """The workspace for a call with this rank's sizes and scalars."""
        return max(0, evaluate_formula(self.manifest.workspace_bytes, scalars))

    def bind(
        self, comm: MPI.Cartcomm, tiles: Mapping[str, Array], scalars: Scalars, workspace: Array | None = None
    ) -> Callable[[], None]:
        """A call on this rank's tiles, of each dtype's `storage` type, and with this rank's sizes and scalars."""
        if workspace is None:
            workspace = aligned_bytes(self.workspace_bytes(scalars))
        arguments = [
            self._pointer(a, tiles[a.name]) if a.kind == "array" else _by_value(a.dtype, scalars[a.name])[1]
            for a in self.manifest.arguments
        ]
        scratch = self.ffi.from_buffer(workspace.data) if workspace.size else self.ffi.NULL
        return partial(self._function, *arguments, comm.py2f(), scratch, workspace.nbytes)

    def _pointer(self, array: Argument, tile: Array) -> FFI.CData:
        if tile.dtype != array.dtype.storage or not tile.flags.c_contiguous:
            raise RunError(f"the tile of {array.name} must be a C-contiguous array of {array.dtype.storage}")
        if array.written and not tile.flags.writeable:
            raise RunError(f"the tile of {array.name} must be writable")
        return self.ffi.from_buffer(tile.data)
