"""What each rank runs: `python -m mpiopt.runner.worker JOB_FOLDER`."""

from __future__ import annotations

import ctypes
import math
import os
import signal
import sys
import time
from collections.abc import Collection
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mpiopt.runner.call import LoadedKernel, aligned_bytes, place_in
from mpiopt.runner.distribution import Grid, Tile
from mpiopt.runner.dtypes import Array
from mpiopt.runner.errors import RunError
from mpiopt.runner.inputs import read_tile
from mpiopt.runner.job import Job, RankResult, Task
from mpiopt.runner.launch import end_with_parent
from mpiopt.runner.probe import Probe
from mpiopt.runner.profile import take_laps

if TYPE_CHECKING:
    from mpi4py import MPI

_GUARD_BYTES = 512
_CANARY = 0x7F  # a huge number in every type, so that a read beyond a buffer also shows
_POISONS = (0xFF, 0x7B)  # two, since either could be some element's right value
_MALLOC_ALIGNMENT = 16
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

    def __init__(self, task: Task, kernel: LoadedKernel, comm: MPI.Cartcomm, probe: Probe) -> None:
        self.task, self.kernel, self.probe, self.result = task, kernel, probe, RankResult()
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

    def call(self, comm: MPI.Cartcomm, number: int, label: str, *, with_workspace: bool = True) -> float:
        """Call the kernel on fresh inputs, note what went wrong, and return the seconds that it took."""
        for name, buffer in self.buffers.items():
            if name in self.inputs:
                self.tiles[name][...] = self.inputs[name]
            else:
                buffer.bytes[:] = _POISONS[number % len(_POISONS)]
        workspace = self.buffers["the workspace"].bytes
        function = self.kernel.bind(comm, self.tiles, self.scalars, workspace if with_workspace else workspace[:0])
        for buffer in self.buffers.values():
            buffer.tell_sanitizer("poison")
        comm.Barrier()  # a rank that waits here for a hung one is still noted as having returned
        with self.probe.watching(self.task.library, label, None if number else self.result.traffic):
            comm.Barrier()
            start = time.perf_counter()
            function()
            seconds = time.perf_counter() - start
        for buffer in self.buffers.values():
            buffer.tell_sanitizer("unpoison")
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


def perform(trials: Collection[Trial], comm: MPI.Cartcomm, job: Job) -> None:
    """Make each trial's calls, taking the trials in turn."""
    for trial in trials:
        take_laps(trial.task.library, trial.call(comm, 0, ""))  # the first call builds plans, and is left out
    for number in range(job.settings.repeat):
        for trial in trials:
            trial.result.seconds.append(trial.call(comm, 1 + number, ", on a later call"))
            if job.settings.profile:
                trial.result.laps.append(take_laps(trial.task.library, trial.result.seconds[-1]))
    for trial in trials if job.settings.paranoid else ():
        trial.call(comm, 1, ", on a later call")
        fresh = comm.Create_cart(comm.dims, reorder=False)  # it may get the handle of the one freed last
        trial.call(fresh, 2, ", on a new communicator with no workspace", with_workspace=False)
        fresh.Free()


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

    probe = Probe(job.where(world.rank), synchronous=job.settings.paranoid)
    comms: dict[Grid, MPI.Cartcomm] = {
        grid: world.Create_cart(grid, reorder=False) for grid in dict.fromkeys(task.grid for task in job.tasks.values())
    }
    load = cache(LoadedKernel)
    for _, group in groupby(job.tasks.items(), lambda entry: entry[1].grid if job.settings.interleave else entry[0]):
        tasks = dict(group)
        if not (comm := comms[next(iter(tasks.values())).grid]):
            break
        trials = {n: Trial(task, load(task.manifest, task.library), comm, probe) for n, task in tasks.items()}
        perform(trials.values(), comm, job)
        for number in tasks:
            job.save_result(number, world.rank, trials.pop(number).result)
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
