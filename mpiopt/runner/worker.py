"""What each rank runs: `python -m mpiopt.runner.worker JOB_FOLDER`."""

from __future__ import annotations

import ctypes
import math
import mmap
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mpiopt.runner.call import LoadedKernel, aligned_bytes, place_in
from mpiopt.runner.distribution import Grid, Tile
from mpiopt.runner.dtypes import Array
from mpiopt.runner.errors import RunError
from mpiopt.runner.inputs import read_tile
from mpiopt.runner.job import WHERE_BYTES, Job, RankResult, Task
from mpiopt.runner.launch import end_with_parent
from mpiopt.runner.traffic import Traffic

if TYPE_CHECKING:
    from mpi4py import MPI

_GUARD_BYTES = 512
_CANARY = 0x7F  # a huge number in every type, so that a read beyond a buffer also shows
_POISONS = (0xFF, 0x7B)  # two, since either could be some element's right value
_MALLOC_ALIGNMENT = 16
_Observer = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)
_process = ctypes.CDLL(None)


class Guarded:
    """A buffer between two zones that a kernel must leave alone."""

    def __init__(self, size: int, offset: int = 0) -> None:
        raw = aligned_bytes(size + 2 * _GUARD_BYTES, offset)
        self.bytes = raw[_GUARD_BYTES:][:size]
        self._zones = raw[:_GUARD_BYTES], raw[_GUARD_BYTES + size :]
        for zone in self._zones:
            zone[:] = _CANARY

    def tell_sanitizer(self, verb: str) -> None:
        if function := getattr(_process, f"__asan_{verb}_memory_region", None):
            for zone in self._zones:
                function(ctypes.c_void_p(zone.ctypes.data), ctypes.c_size_t(zone.size))

    def is_intact(self) -> bool:
        return all((zone == _CANARY).all() for zone in self._zones)


def _same_bits(one: Array, other: Array) -> bool:
    return np.array_equal(one.view(f"u{one.itemsize}"), other.view(f"u{other.itemsize}"))


class Trial:
    """One task on one rank: its buffers, and what has been seen of its calls."""

    def __init__(self, task: Task, kernel: LoadedKernel, comm: MPI.Cartcomm, where: mmap.mmap) -> None:
        self.task, self.kernel, self.where, self.result = task, kernel, where, RankResult()
        self.scalars = task.manifest.local_scalars(task.scalars, place_in(comm))
        self.buffers = {"the workspace": Guarded(kernel.workspace_bytes(self.scalars))}
        self.inputs: dict[str, Array] = {}
        self.tiles: dict[str, Array] = {}
        for array in task.manifest.arrays:
            name, storage = array.name, array.dtype.storage
            tile = Tile.of(array.axes, array.global_shape(task.scalars), place_in(comm))
            self.buffers[name] = Guarded(math.prod(tile.shape) * storage.itemsize, _MALLOC_ALIGNMENT)
            self.tiles[name] = self.buffers[name].bytes.view(storage).reshape(tile.shape)
            if name in task.sources:
                self.inputs[name] = array.dtype.encode(read_tile(task.sources[name], array, tile))

    @contextmanager
    def _watched(self, traffic: Traffic | None) -> Iterator[None]:
        observer = traffic and _Observer(lambda call, *moved: traffic.record(call.decode(), *moved))
        probe, where = ctypes.CDLL(str(self.task.library)).mpiopt_probe, ctypes.c_char.from_buffer(self.where)
        probe(ctypes.byref(where), observer, self.task.paranoid)
        for buffer in self.buffers.values():
            buffer.tell_sanitizer("poison")
        yield
        for buffer in self.buffers.values():
            buffer.tell_sanitizer("unpoison")
        probe(ctypes.byref(where), None, False)

    def call(self, comm: MPI.Cartcomm, number: int, label: str, *, with_workspace: bool = True) -> float:
        """Call the kernel on fresh inputs, note what went wrong, and return the seconds that it took."""
        for name, buffer in self.buffers.items():
            if name in self.inputs:
                self.tiles[name][...] = self.inputs[name]
            else:
                buffer.bytes[:] = _POISONS[number % len(_POISONS)]
        workspace = self.buffers["the workspace"].bytes
        function = self.kernel.bind(comm, self.tiles, self.scalars, workspace if with_workspace else workspace[:0])
        with self._watched(None if number else self.result.traffic):
            comm.Barrier()
            self.where[:2] = b"\0\0"
            start = time.perf_counter()
            function()
            seconds = time.perf_counter() - start
            self.where.seek(0)
            self.where.write(b"returned\0")
        self._inspect(label)
        return seconds

    def _inspect(self, label: str) -> None:
        arrays = self.task.manifest.arrays
        faults = [f"wrote outside {name}" for name, buffer in self.buffers.items() if not buffer.is_intact()]
        constant = (a.name for a in arrays if not a.written and a.name in self.inputs)
        faults += [f"changed the input {n}" for n in constant if not _same_bits(self.tiles[n], self.inputs[n])]
        if not self.result.faults:
            self.result.faults = [fault + label for fault in faults]
        outputs = {array.name: self.tiles[array.name] for array in arrays if array.written}
        seen = (all(_same_bits(outputs[n], earlier[n]) for n in outputs) for earlier in self.result.outputs.values())
        if self.task.keep_outputs and not any(seen):
            self.result.outputs[label] = {name: tile.copy() for name, tile in outputs.items()}


def perform(trial: Trial, comm: MPI.Cartcomm) -> RankResult:
    trial.call(comm, 0, "")
    trial.result.seconds = [trial.call(comm, 1 + i, ", on a later call") for i in range(trial.task.repeat)]
    if trial.task.paranoid:
        trial.call(comm, 1, ", on a later call")
        fresh = comm.Create_cart(comm.dims, reorder=False)  # it may get the handle of the one freed last
        trial.call(fresh, 2, ", on a new communicator with no workspace", with_workspace=False)
        fresh.Free()
    return trial.result


def _join_world(job: Job) -> MPI.Intracomm:
    """Start MPI, with the library that the kernels are built for. mpi4py adopts one that is already loaded."""
    import mpi4py

    ctypes.CDLL(str(job.compiler.library), ctypes.RTLD_GLOBAL)
    mpi4py.rc.initialize, mpi4py.rc.finalize = False, False
    job.compiler.require_mpi4py()
    from mpi4py import MPI

    MPI.Init()
    if MPI.COMM_WORLD.size != job.ranks:
        found = f"the launcher was asked for {job.ranks} ranks, but {job.compiler.version} sees {MPI.COMM_WORLD.size}"
        raise RunError(found, "set MPIRUN or --launcher to that library's launcher")
    return MPI.COMM_WORLD


def serve(job: Job) -> None:
    """Run each task on the first ranks of the world. Tasks come widest first, so a rank that is left out is done."""
    world = _join_world(job)
    from mpi4py import MPI

    job.where(world.rank).write_bytes(b"starting".ljust(WHERE_BYTES, b"\0"))
    with job.where(world.rank).open("r+b") as file:
        where = mmap.mmap(file.fileno(), WHERE_BYTES)
    comms: dict[Grid, MPI.Cartcomm] = {
        grid: world.Create_cart(grid, reorder=False) for grid in dict.fromkeys(task.grid for task in job.tasks.values())
    }
    kernels: dict[tuple[Path, str], LoadedKernel] = {}
    for number, task in job.tasks.items():
        if not (comm := comms[task.grid]):
            break
        if (key := (task.library, task.manifest.symbol)) not in kernels:
            kernels[key] = LoadedKernel(task.manifest, task.library)
        job.save_result(number, world.rank, perform(Trial(task, kernels[key], comm, where), comm))
        comm.Barrier()  # so that a crash in the next task is not taken for one in this
    everyone = world.Ibarrier()
    while not everyone.Test():
        time.sleep(0.02)
    MPI.Finalize()


def main() -> None:
    end_with_parent(signal.SIGKILL)
    job = Job.load(Path(sys.argv[1]))
    try:
        serve(job)
    except (RunError, MemoryError, OSError) as error:
        draft = job.folder / f"refusal.{os.getpid()}"
        draft.write_text(f"{error}\0{error.hint if isinstance(error, RunError) else ''}")
        draft.replace(job.refusal)
        os._exit(1)


if __name__ == "__main__":
    main()
