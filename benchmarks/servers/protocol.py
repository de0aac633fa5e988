"""What a contender is asked, and how it answers. This needs only NumPy, as Devito has an environment of its own."""

from __future__ import annotations

import ctypes
import gc
import math
import os
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Client
from pathlib import Path
from typing import Protocol

import numpy as np

SAMPLE_SIZE = 1 << 20
"""How many elements of an output are compared, at least."""
_KEPT_BYTES = 2 << 30  # of the heap, for the next case
_NAP_SECONDS, _MOST_NAPS = 0.004, 250


@dataclass(frozen=True)
class Input:
    """A global array that repeats a long run of random values, which is far quicker than drawing every element."""

    shape: tuple[int, ...]
    run: np.ndarray
    """As a kernel's buffer holds them: bf16 as its bits."""

    def whole(self) -> np.ndarray:
        return np.resize(self.run, self.shape)


@dataclass(frozen=True)
class Job:
    scalars: Mapping[str, int | float]
    inputs: Mapping[str, Input]
    recipe: object
    """What to run, in terms that only its server knows."""


@dataclass(frozen=True)
class Sample:
    """The elements of an output that one process holds, among those that are compared."""

    held: np.ndarray
    values: np.ndarray

    @staticmethod
    def of(tile: np.ndarray, shape: Sequence[int], owned: Sequence[np.ndarray]) -> Sample:
        """`owned` has the global indices of the tile along each axis."""
        size = math.prod(shape)
        stride = max(1, size // SAMPLE_SIZE)
        while math.gcd(stride, size) > 1:  # so that every row and every column is visited
            stride -= 1
        positions = np.unravel_index(np.arange(0, size, stride), shape)
        local = []
        for extent, indices, position in zip(shape, owned, positions, strict=True):
            table = np.full(extent, -1, np.int32)
            table[indices] = np.arange(len(indices))
            local.append(table[position])
        held = np.all([indices >= 0 for indices in local], axis=0)
        return Sample(held, tile[tuple(indices[held] for indices in local)])

    @staticmethod
    def of_whole(array: np.ndarray) -> Sample:
        return Sample.of(array.ravel(), [array.size], [np.arange(array.size)])


class Contender(Protocol):
    def run(self) -> float:
        """Restore the inputs, make one call, and give the seconds that the call alone took."""

    def samples(self) -> Mapping[str, Sample]:
        """Of each output of the last call."""


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def pin_rank(rank: int) -> None:
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[rank]])


def _settle() -> None:
    """Thread pools spin for a while after their work. That must not be charged to the next contender."""
    for _ in range(_MOST_NAPS):
        before = time.process_time()
        time.sleep(_NAP_SECONDS)
        if time.process_time() - before < _NAP_SECONDS / 10:
            return


def _forget(contenders: dict[str, Contender]) -> None:
    contenders.clear()
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    if resident > _KEPT_BYTES:
        ctypes.CDLL(None).malloc_trim(0)


def serve(prepare: Callable[[Job], Contender]) -> None:
    """Answer each request with a value and an error, until the socket that the command line names is closed."""
    contenders: dict[str, Contender] = {}
    actions: dict[str, Callable[..., object]] = {
        "prepare": lambda key, job: contenders.update({key: prepare(job)}),
        "run": lambda key, *arguments: contenders[key].run(*arguments),
        "samples": lambda key: contenders[key].samples(),
        "forget": lambda: _forget(contenders),
    }
    with Client(sys.argv[1]) as connection:
        while True:
            try:
                action, *arguments = connection.recv()
            except EOFError:
                return
            try:
                answer = actions[action](*arguments), ""
            except Exception:
                answer = None, traceback.format_exc(-3)
            _settle()
            connection.send(answer)
