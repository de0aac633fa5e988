"""One core's share of the loops in limits.c."""

import ctypes
import time

from benchmarks.servers.protocol import Job, pin_rank, serve
from mpiopt.runner.call import aligned_bytes

_BYTES = 512 << 20


class Loops:
    def __init__(self, job: Job) -> None:
        self.library, self.memory = ctypes.CDLL(job.recipe), aligned_bytes(_BYTES)
        self.memory[:] = 0

    def run(self, name: str) -> tuple[int, float]:
        """The bytes or flops of one loop, and its seconds."""
        function = self.library[name]
        function.restype = ctypes.c_int64
        MPI.COMM_WORLD.Barrier()
        start = time.perf_counter()
        work = function(ctypes.c_void_p(self.memory.ctypes.data), ctypes.c_int64(_BYTES))
        return work, time.perf_counter() - start


if __name__ == "__main__":
    from mpi4py import MPI

    pin_rank(MPI.COMM_WORLD.rank)
    serve(Loops)
