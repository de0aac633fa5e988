"""One rank of an attention kernel, which tells its peak resident memory."""

import re
from pathlib import Path

import numpy as np

from benchmarks.servers.protocol import Job, pin_rank, serve
from mpiopt import Kernel

_BF16_ONE = 0x3F80


class Attention:
    def __init__(self, job: Job) -> None:
        self.sizes, self.kernel = job.scalars, Kernel.open(job.recipe).load()

    def run(self, length: int) -> int:
        """The peak so far in bytes, after a call at this length."""
        whole = self.sizes["B"], self.sizes["H"], length, self.sizes["E"]
        tiles = {name: np.full([*map(len, self.kernel.owned(name, whole))], _BF16_ONE, np.uint16) for name in "QKV"}
        (result,) = self.kernel(**tiles).values()
        if not (result == _BF16_ONE).all():
            raise ValueError("a weighted mean of ones is not one")
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


if __name__ == "__main__":
    from mpi4py import MPI

    pin_rank(MPI.COMM_WORLD.rank)
    serve(Attention)
