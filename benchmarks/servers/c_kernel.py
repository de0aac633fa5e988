"""One rank of a kernel in C, generated or written by hand."""

import math
from dataclasses import dataclass
from pathlib import Path

from benchmarks.servers.protocol import Job, Sample, pin_rank, seconds_of, serve
from mpiopt.runner.call import LoadedKernel, aligned_bytes, place_in
from mpiopt.runner.distribution import Grid, Tile
from mpiopt.runner.manifest import Manifest

_MALLOC_ALIGNMENT = 16  # all that a kernel may count on


@dataclass(frozen=True)
class Recipe:
    manifest: Manifest
    library: Path
    grid: Grid


class Kernel:
    def __init__(self, job: Job) -> None:
        from mpi4py import MPI

        self.manifest = job.recipe.manifest
        self.comm = MPI.COMM_WORLD.Create_cart(job.recipe.grid, reorder=False)
        place = place_in(self.comm)
        self.tiles, self.buffers, self.overwritten = {}, {}, {}
        for array in self.manifest.arrays:
            name, storage = array.name, array.dtype.storage
            tile = self.tiles[name] = Tile.of(array.axes, array.global_shape(job.scalars), place)
            memory = aligned_bytes(math.prod(tile.shape) * storage.itemsize, _MALLOC_ALIGNMENT)
            buffer = self.buffers[name] = memory.view(storage).reshape(tile.shape)
            if name in job.inputs:
                buffer[...] = tile.take(job.inputs[name].whole())
                if array.written:
                    self.overwritten[name] = buffer.copy()
        self.kernel = LoadedKernel(self.manifest, job.recipe.library)
        self.call = self.kernel.bind(self.comm, self.buffers, self.manifest.local_scalars(job.scalars, place))

    def run(self) -> float:
        for name, values in self.overwritten.items():
            self.buffers[name][...] = values
        self.comm.Barrier()
        return seconds_of(self.call)

    def samples(self) -> dict[str, Sample]:
        def sample(name: str) -> Sample:
            tile, buffer = self.tiles[name], self.buffers[name]
            return Sample.of(buffer, tile.global_shape, tile.indices) if tile.shape else Sample.of_whole(buffer)

        return {name: sample(name) for name in self.manifest.outputs}

    def __del__(self) -> None:
        self.comm.Free()  # and with it, what the kernel has cached


def main() -> None:
    from mpi4py import MPI

    pin_rank(MPI.COMM_WORLD.rank)
    serve(Kernel)


if __name__ == "__main__":
    main()
