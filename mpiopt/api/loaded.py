"""Calling a kernel from a user's own mpi4py program."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from mpi4py import MPI
from numpy.typing import ArrayLike

from mpiopt.runner.build import build_kernel
from mpiopt.runner.call import LoadedKernel, gather
from mpiopt.runner.distribution import Place, Tile
from mpiopt.runner.dtypes import Array
from mpiopt.runner.errors import RunError
from mpiopt.runner.manifest import Argument, Manifest, Scalars
from mpiopt.runner.toolchain import find_compiler

if TYPE_CHECKING:
    from mpiopt.api.kernel import Kernel

T = TypeVar("T")
Shape = tuple[int, ...]
Value = Array | int | float


class Loaded:
    """A kernel on the ranks of a communicator. Every method is collective, and a mistake is raised on all ranks.

    A tile is a C-contiguous NumPy array of the kernel's element type. A tile of bf16 holds the bits, as uint16.
    """

    def __init__(
        self, kernel: Kernel, comm: MPI.Intracomm | None, grid: Sequence[int] | None, cflags: Sequence[str]
    ) -> None:
        manifest = self._manifest = Manifest.from_json(kernel.manifest)
        comm = MPI.COMM_WORLD if comm is None else comm
        own = comm.dims if isinstance(comm, MPI.Cartcomm) and comm.ndim == len(manifest.grid) else None
        self.grid = manifest.choose_grid(tuple(chosen) if (chosen := grid or own) else comm.size)
        if np.prod(self.grid) != comm.size:
            raise RunError(f"a grid of {self.grid} does not have the communicator's {comm.size} ranks")
        self.comm = comm.Create_cart(self.grid, reorder=False)
        """The Cartesian communicator that the kernel runs on."""
        self._places = [Place(self.grid, rank) for rank in range(comm.size)]

        def load() -> LoadedKernel:
            compiler = find_compiler()
            compiler.require_mpi4py()
            return LoadedKernel(manifest, build_kernel(compiler, kernel.source, manifest, cflags))

        self._together(lambda: comm.rank == 0 and load())  # the others then find it in the cache
        self._kernel = self._together(load)

    def _together(self, step: Callable[[], T]) -> T:
        """An error on one rank alone would leave the others waiting."""
        try:
            result, failure = step(), None
        except RunError as error:
            failure = f"rank {self.comm.rank}: {error}", error.hint
        if first := next(filter(None, self.comm.allgather(failure)), None):
            raise RunError(*first)
        return result

    def _array(self, name: str) -> Argument:
        arrays = {array.name: array for array in self._manifest.arrays}
        if name not in arrays:
            raise RunError(f"{self._manifest.symbol} has no array '{name}'; it has {', '.join(arrays)}")
        return arrays[name]

    def _tile(self, array: Argument, shape: Shape, rank: int) -> Tile:
        if len(shape) != len(array.axes):
            raise RunError(f"{array.name} has {len(array.axes)} axes, not {len(shape)}")
        return Tile.of(array.axes, shape, self._places[rank])

    def owned(self, name: str, shape: Shape) -> tuple[Array, ...]:
        """For each axis of an array of this global shape, the indices that this rank holds. This is not collective."""
        return self._tile(self._array(name), shape, self.comm.rank).indices

    def scatter(self, name: str, whole: ArrayLike | None, root: int = 0) -> Array:
        """This rank's tile of an array that `root` has whole, converted to the kernel's element type."""
        array = self._array(name)

        def cut() -> list[Array] | None:
            if self.comm.rank != root:
                return None
            values = array.dtype.encode(np.asarray(whole))
            return [self._tile(array, values.shape, rank).take(values) for rank in range(self.comm.size)]

        return np.array(self.comm.scatter(self._together(cut), root), order="C")

    def gather(self, name: str, tile: Array) -> Array:
        """The whole array on every rank. One of bf16 comes as float32."""
        array = self._array(name)
        shape = self._global_shape(array, self.comm.allgather(tile.shape))
        return array.dtype.decode(gather(array, shape, _as_stored(array, tile), self.comm))

    def _global_shape(self, array: Argument, shapes: Sequence[Shape]) -> Shape:
        """From the shapes of all ranks' tiles, which must be those of the kernel's layout."""
        if any(len(shape) != len(array.axes) for shape in shapes):
            raise RunError(f"a tile of {array.name} must have {len(array.axes)} axes")
        by_part = [
            {place.along(axis.grid_dims): shape[number] for place, shape in zip(self._places, shapes, strict=True)}
            for number, axis in enumerate(array.axes)
        ]
        whole = tuple(sum(parts.values()) for parts in by_part)
        self._check_tiles(array, whole, shapes)
        return whole

    def _check_tiles(self, array: Argument, whole: Shape, shapes: Sequence[Shape]) -> None:
        for rank, shape in enumerate(shapes):
            if shape != (wanted := self._tile(array, whole, rank).shape):
                message = (
                    f"rank {rank} has a tile of {array.name} of the shape {shape}, but of {whole} it owns {wanted}"
                )
                raise RunError(message, "cut arrays with scatter or owned")

    def _scalars(self, arguments: Mapping[str, Value]) -> Scalars:
        """The scalars, and the global sizes: as given, or else as the tiles show them."""
        manifest = self._manifest
        tiles = {a.name: np.shape(arguments[a.name]) for a in manifest.arrays if a.name in arguments}
        everyone = self.comm.allgather((sorted(arguments), tiles))
        if any(names != everyone[0][0] for names, _ in everyone):
            raise RunError("all ranks must pass the same arguments")
        if unknown := sorted(arguments.keys() - {argument.name for argument in manifest.arguments}):
            raise RunError(f"{manifest.symbol} has no argument '{unknown[0]}'")
        shapes = {self._array(name): [theirs[name] for _, theirs in everyone] for name in tiles}
        values: dict[str | int, int | float] = {}
        for array, each in shapes.items():
            values |= zip(array.shape, self._global_shape(array, each), strict=True)
        values |= {a.name: np.asarray(arguments[a.name]).item() for a in manifest.by_value if a.name in arguments}
        needed = [a.name for a in manifest.arguments if a.kind != "array" or a.read]
        if missing := [name for name in needed if name not in values and name not in tiles]:
            raise RunError(f"{manifest.symbol} needs a value for {', '.join(missing)}")
        scalars = {argument.name: values[argument.name] for argument in manifest.by_value}
        for array, each in shapes.items():
            self._check_tiles(array, array.global_shape(scalars), each)
        return scalars

    def bind(self, **arguments: Value) -> Callable[[], dict[str, Array]]:
        """Check the arguments and allocate once. The result calls the kernel, and does nothing else."""
        scalars, manifest, rank = self._scalars(arguments), self._manifest, self.comm.rank

        def tile(array: Argument) -> Array:
            if array.name not in arguments:
                return np.empty(self._tile(array, array.global_shape(scalars), rank).shape, array.dtype.storage)
            if not isinstance(given := arguments[array.name], np.ndarray):
                raise RunError(f"the tile of {array.name} must be a NumPy array")
            return _as_stored(array, given)

        def prepare() -> tuple[Callable[[], None], dict[str, Array]]:
            tiles = {array.name: tile(array) for array in manifest.arrays}
            written = [tiles[array.name] for array in manifest.arrays if array.written]
            if any(sum(np.may_share_memory(one, other) for other in tiles.values()) > 1 for one in written):
                raise RunError("an array that the kernel writes must not overlap another")
            return self._kernel.bind(self.comm, tiles, manifest.local_scalars(scalars, self._places[rank])), tiles

        call, tiles = self._together(prepare)
        outputs = {a.name: tiles[a.name] for a in map(self._array, manifest.outputs)}
        outputs = {name: x.view(bool) if self._array(name).dtype.name == "bool" else x for name, x in outputs.items()}

        def run() -> dict[str, Array]:
            call()
            return outputs

        return run

    def __call__(self, **arguments: Value) -> dict[str, Array]:
        """Run on this rank's tiles, and return its tiles of the results. A donated tile is updated in place.

        Sizes are global, and are needed only where no array has that size as an extent.
        """
        return self.bind(**arguments)()


def _as_stored(array: Argument, tile: Array) -> Array:
    is_alias = (array.dtype.name, tile.dtype.name) in (("bf16", "bfloat16"), ("bool", "bool"))
    return tile.view(array.dtype.storage) if is_alias else tile
