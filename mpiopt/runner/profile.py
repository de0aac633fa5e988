"""The Python side of profile.c: where the time of a call went, on each rank and over all of them."""

from __future__ import annotations

import ctypes
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class PhaseName(NamedTuple):
    number: int
    kind: str
    title: str
    source: str


class Lap(NamedTuple):
    runs: int
    seconds: float


Laps = Mapping[PhaseName, Lap]
"""Of one call on one rank."""

_UNMARKED = PhaseName(-1, "set-up", "entering and leaving", "")


class _Phase(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("kind", "title", "source")),
        ("runs", ctypes.c_int64),
        ("seconds", ctypes.c_double),
    )


def take_laps(library: Path, call_seconds: float) -> Laps:
    """What the phases of a kernel took since they were last asked. The laps add up to the call."""
    take, phase, laps, number = ctypes.CDLL(str(library)).mpiopt_take_phase, _Phase(), {}, 0
    while take(number, ctypes.byref(phase)):
        if phase.runs:
            texts = (text.decode(errors="replace") for text in (phase.kind, phase.title, phase.source))
            laps[PhaseName(number, *texts)] = Lap(phase.runs, phase.seconds)
        number += 1
    return laps | {_UNMARKED: Lap(1, max(0, call_seconds - sum(lap.seconds for lap in laps.values())))}


@dataclass(frozen=True)
class PhaseTimes:
    name: PhaseName
    runs: int
    """On the rank that ran it most often."""
    seconds: list[float]
    """Each rank's."""

    @property
    def mean(self) -> float:
        return statistics.fmean(self.seconds)

    def to_json(self) -> dict[str, object]:
        name = self.name
        return {
            "kind": name.kind,
            "title": name.title,
            "source": name.source,
            "runs": self.runs,
            "seconds": self.seconds,
        }


def summarise(by_rank: Sequence[Sequence[Laps]], call_seconds: Sequence[float]) -> list[PhaseTimes]:
    """Each phase that ran in the median call, in the order of the code. A mean would show one disturbed call."""
    if not any(by_rank):
        return []
    median = call_seconds.index(statistics.median_low(call_seconds))
    ranks = [calls[median] for calls in by_rank]

    def times(name: PhaseName) -> PhaseTimes:
        runs, seconds = zip(*(laps.get(name, Lap(0, 0)) for laps in ranks), strict=True)
        return PhaseTimes(name, max(runs), list(seconds))

    return list(map(times, sorted({name for laps in ranks for name in laps})))
