"""The folder through which a launch gets its tasks and leaves its results."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from mpiopt.runner.distribution import Grid
from mpiopt.runner.dtypes import Array
from mpiopt.runner.inputs import Source
from mpiopt.runner.manifest import Manifest, Scalars
from mpiopt.runner.probe import Traffic
from mpiopt.runner.profile import Laps
from mpiopt.runner.toolchain import Compiler


@dataclass(frozen=True)
class Settings:
    repeat: int = 0
    """Timed calls, after the first."""
    timeout: float = 60
    """Seconds for each case."""
    paranoid: bool = False
    """Make sends synchronous, and also call again, and on a new communicator with no workspace."""
    interleave: bool = False
    """Take turns among the timed calls of the cases on one grid, so that they share the machine's drift."""
    sanitize: bool = False
    gather: bool = False
    """Return the whole of each output."""
    profile: bool = False
    """Collect the times of the phases that `mark-phases` marked."""


@dataclass(frozen=True)
class Task:
    manifest: Manifest
    library: Path
    grid: Grid
    scalars: Scalars
    sources: Mapping[str, Source]
    keep_outputs: bool


@dataclass
class RankResult:
    traffic: Traffic = field(default_factory=Traffic)
    outputs: dict[str, dict[str, Array]] = field(default_factory=dict)
    """The output buffers after the first call, and after any later one that left other bits, by the call's label."""
    faults: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    laps: list[Laps] = field(default_factory=list)
    """Of each timed call, if it is profiled."""


@dataclass(frozen=True)
class Job:
    folder: Path
    compiler: Compiler
    settings: Settings
    ranks: int
    tasks: Mapping[int, Task]

    def save(self) -> None:
        self.folder.joinpath("job").write_bytes(pickle.dumps(self))

    @staticmethod
    def load(folder: Path) -> Job:
        return cast(Job, pickle.loads(folder.joinpath("job").read_bytes()))

    @property
    def log(self) -> Path:
        return self.folder / "log"

    @property
    def refusal(self) -> Path:
        """Holds the message and the hint of a `RunError` on a rank, with a NUL between them."""
        return self.folder / "refusal"

    def where(self, rank: int) -> Path:
        return self.folder / f"where.{rank}"

    def result_path(self, task: int, rank: int) -> Path:
        return self.folder / f"result.{task}.{rank}"

    def save_result(self, task: int, rank: int, result: RankResult) -> None:
        draft = self.folder / f"draft.{rank}"
        with draft.open("wb") as file:
            pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
        draft.replace(self.result_path(task, rank))

    def load_result(self, task: int, rank: int) -> RankResult:
        with self.result_path(task, rank).open("rb") as file:
            return cast(RankResult, pickle.load(file))
