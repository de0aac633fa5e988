"""Running many kernels, sizes and grids in one launch, and judging each."""

from __future__ import annotations

import math
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from mpiopt.runner import launch
from mpiopt.runner.build import SANITIZER_FLAGS, build_kernel, sanitizer_environment
from mpiopt.runner.cache import cache_folder
from mpiopt.runner.distribution import Grid, Place, Tile
from mpiopt.runner.dtypes import Array
from mpiopt.runner.errors import RunError
from mpiopt.runner.job import Job, RankResult, Settings, Task
from mpiopt.runner.probe import Traffic, whereabouts
from mpiopt.runner.problem import Problem
from mpiopt.runner.profile import PhaseTimes, summarise
from mpiopt.runner.program import Program
from mpiopt.runner.toolchain import Toolchain, find_toolchain

_STARTUP_SECONDS = 120
_MAX_LAUNCHES = 4
_LOG_CHARACTERS = 3000


@dataclass(frozen=True)
class Case:
    problem: Problem
    grid: Grid

    @property
    def ranks(self) -> int:
        return math.prod(self.grid)

    @property
    def shape(self) -> str:
        return "x".join(map(str, self.grid))

    def __str__(self) -> str:
        return f"{self.problem} on a grid of {self.shape}"


@dataclass(frozen=True)
class Modelled:
    """What a simulated run adds to its outcome. The figures are the largest over the ranks."""

    cluster: str
    computing_seconds: float
    allocated_bytes: int
    """What the kernel asked of `malloc` and its kin."""
    blocking_collectives: bool


@dataclass
class Outcome:
    case: Case
    faults: list[str] = field(default_factory=list)
    errors: dict[str, float] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)
    """The time of the slowest rank in each timed call."""
    traffic: list[Traffic] = field(default_factory=list)
    """Each rank's, in the first call."""
    outputs: dict[str, Array] = field(default_factory=dict)
    modelled: Modelled | None = None
    """Set if the run was simulated."""
    profile: list[PhaseTimes] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.faults

    def __str__(self) -> str:
        return f"{self.case}: " + ("ok" if self.ok else "\n  ".join(["FAILED", *self.faults]))


def run_cases(cases: Sequence[Case], settings: Settings, toolchain: Toolchain | None = None) -> list[Outcome]:
    """An outcome for each case. The cases of one grid run in order on one communicator.

    After a crash or a hang, a new launch takes the cases that are left.
    """
    toolchain = toolchain or find_toolchain()
    libraries = _build_all({case.problem.program for case in cases}, settings, toolchain)
    outcomes, pending = [Outcome(case) for case in cases], {}
    for number, case in sorted(enumerate(cases), key=lambda entry: -entry[1].ranks):
        problem, library = case.problem, libraries[case.problem.program]
        if isinstance(library, RunError):
            outcomes[number].faults.append(str(library))
            continue
        keep = settings.gather or bool(problem.expected)
        pending[number] = Task(problem.program.manifest, library, case.grid, problem.scalars, problem.sources, keep)
    for _ in range(_MAX_LAUNCHES):
        if not pending:
            break
        # The cache, unlike the temporary folder, is usually visible from every node of a cluster.
        with tempfile.TemporaryDirectory(prefix="job-", dir=cache_folder()) as folder:
            job = Job(Path(folder), toolchain.compiler, settings, cases[next(iter(pending))].ranks, dict(pending))
            finished, failure = _launch(job, toolchain)
            for number in finished:
                del pending[number]
                results = [job.load_result(number, rank) for rank in range(cases[number].ranks)]
                judge(outcomes[number], results, settings)
            if failure:
                culprit = next(iter(pending)) if pending else finished[-1]
                outcomes[culprit].faults.append(failure)
                pending.pop(culprit, None)
    for number in pending:
        outcomes[number].faults.append(f"not run, after {_MAX_LAUNCHES} other cases crashed or hung")
    return outcomes


def _build_all(programs: set[Program], settings: Settings, toolchain: Toolchain) -> Mapping[Program, Path | RunError]:
    def build(program: Program) -> Path | RunError:
        flags = program.flags + SANITIZER_FLAGS * settings.sanitize
        try:
            return build_kernel(toolchain.compiler, program.source, program.manifest, flags, probe=True)
        except RunError as error:
            return error

    files = {(program.source, program.flags): program for program in programs}  # one may hold several kernels
    with ThreadPoolExecutor(launch.available_cores()) as pool:
        libraries = dict(zip(files, pool.map(build, files.values()), strict=True))
    return {program: libraries[program.source, program.flags] for program in programs}


def _launch(job: Job, toolchain: Toolchain) -> tuple[list[int], str]:
    """The tasks that finished, and what went wrong after them."""
    job.save()
    settings = job.settings
    command = [sys.executable, "-P", "-m", "mpiopt.runner.worker", str(job.folder)]
    if settings.sanitize:
        command = ["env", *map("=".join, sanitizer_environment(job.compiler).items()), *command]
    variables = launch.environment(toolchain, job.ranks, timed=settings.repeat > 0)
    waiting, finished = list(job.tasks), []
    started, deadline = False, time.monotonic() + max(_STARTUP_SECONDS, settings.timeout)
    with launch.launched(toolchain, job.ranks, command, variables, job.log) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
            if not started and job.where(0).exists():
                started, deadline = True, time.monotonic() + settings.timeout
            while waiting and all(job.result_path(waiting[0], r).exists() for r in _ranks_of(job.tasks[waiting[0]])):
                finished.append(waiting.pop(0))
                deadline = time.monotonic() + (settings.timeout if waiting else _STARTUP_SECONDS)
            if job.refusal.exists():
                raise RunError(*job.refusal.read_text().split("\0"))
            if process.returncode is not None or time.monotonic() > deadline:
                break
        status, log = process.returncode, excerpt(job.log)
        if not started:
            hint = "a longer --timeout also waits longer for a queue" if status is None else ""
            raise RunError(f"{toolchain.launcher[0]} did not start the ranks\n{log}".strip(), hint)
        if status == 0 and not waiting:
            return finished, ""
        what = f"no answer in {settings.timeout:g} s" if status is None else f"the job ended with status {status}"
        ranks = _ranks_of(job.tasks[waiting[0]]) if waiting else range(0)
        return finished, "\n  ".join([what, *_describe_ranks(job, ranks), *log.splitlines()])


def _ranks_of(task: Task) -> range:
    return range(math.prod(task.grid))


def excerpt(log: Path) -> str:
    """What the ranks said, without rules, repeats, and the frames of Python under a kernel's in a stack trace."""
    text = re.sub(r"(?m)^ +#\d+ .* in ffi_call.*\n( +#\d+ .*\n)*", "", log.read_text(errors="replace"))
    lines = dict.fromkeys(line for line in text.splitlines() if line.strip("-= "))
    return "\n".join(lines)[:_LOG_CHARACTERS]


def _describe_ranks(job: Job, ranks: range) -> Iterator[str]:
    for place, group in groupby(ranks, lambda rank: whereabouts(job.where(rank))):
        first, *others = group
        yield f"ranks {first}-{others[-1]}: {place}" if others else f"rank {first}: {place}"


def judge(outcome: Outcome, results: Sequence[RankResult], settings: Settings) -> None:
    problem, grid = outcome.case.problem, outcome.case.grid
    outcome.traffic = [result.traffic for result in results]
    outcome.seconds = [max(times) for times in zip(*(result.seconds for result in results), strict=True)]
    outcome.profile = summarise([result.laps for result in results], outcome.seconds)
    written = [array for array in problem.program.manifest.arrays if array.written]
    tiles = [
        {array.name: Tile.of(array.axes, array.global_shape(problem.scalars), Place(grid, rank)) for array in written}
        for rank in range(len(results))
    ]

    def mismatches(problem: Problem) -> Iterator[str]:
        for name in problem.expected.keys() & tiles[0].keys():
            comparisons = [
                (rank, label, problem.expected[name].compare(outputs[name], tiles[rank][name]))
                for rank, result in enumerate(results)
                for label, outputs in result.outputs.items()
            ]
            outcome.errors[name] = max(comparison.error for _, _, comparison in comparisons)
            if wrong := [entry for entry in comparisons if entry[2].wrong]:
                rank, label, first = wrong[0]
                count = sum(comparison.wrong for _, call, comparison in wrong if call == label)
                yield f"rank {rank}: {first.example}{label} ({count} wrong on all ranks)"

    outcome.faults += [f"rank {rank}: {fault}" for rank, result in enumerate(results) for fault in result.faults]
    if list(mismatches(problem)):
        outcome.faults += sorted(mismatches(problem.with_rounding_slack()))
    for array in written if settings.gather else ():
        whole = outcome.outputs[array.name] = np.empty(array.global_shape(problem.scalars), array.dtype.numpy)
        for tile, result in zip(tiles, results, strict=True):
            tile[array.name].put(whole, array.dtype.decode(result.outputs[""][array.name]))
