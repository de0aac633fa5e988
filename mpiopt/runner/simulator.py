"""Running a kernel's C on a simulated cluster, under SimGrid's SMPI, and judging it like a real run."""

from __future__ import annotations

import math
import mmap
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np

from mpiopt.runner import launch
from mpiopt.runner.batch import Case, Modelled, Outcome, excerpt, judge
from mpiopt.runner.build import DEFAULT_FLAGS, compile_c, save_source
from mpiopt.runner.cache import cache_folder
from mpiopt.runner.distribution import Place, Tile
from mpiopt.runner.dtypes import Array
from mpiopt.runner.errors import RunError
from mpiopt.runner.inputs import read_tile
from mpiopt.runner.job import RankResult, Settings
from mpiopt.runner.manifest import Manifest, evaluate_formula
from mpiopt.runner.program import Program
from mpiopt.runner.toolchain import SMPI, Compiler, Toolchain, output_of

MOST_RANKS_FOR_NON_BLOCKING_COLLECTIVES = 64
"""In SMPI, every rank of a non-blocking collective sends to every other."""

_RECORD = np.dtype(
    [("start", "i8"), ("bytes", "i8"), ("allocated", "i8"), ("points", "i8"), ("seconds", "f8"), ("where", "S88")]
)
_ALIGNMENT = _GUARD_BYTES = 256
_CANARY, _POISON = 0x7F, 0xFF
_WORKSPACE = "the workspace"
_WRAPPED = ("malloc", "calloc", "realloc", "PMPI_Iallreduce")  # in simulated.c

_CONFIGURATION = {
    # A message takes latency + bytes / bandwidth, and only shares its sender's and its receiver's link.
    "network/model": "CM02",
    "network/crosstraffic": "0",
    "network/TCP-gamma": "1e18",
    "surf/precision": "1e-12",
    # Only mpiopt_charge takes time, so that a figure depends neither on this machine nor on its load.
    "smpi/simulate-computation": "no",
    "smpi/host-speed": "1Gf",
    "smpi/cpu-threshold": "0",  # or charges under a microsecond are dropped
    "smpi/test": "0",
    "smpi/wtime": "0",
    "smpi/send-is-detached-thresh": "0",  # every send is synchronous, which hides no deadlock
    "smpi/allreduce": "rdb",  # recursive doubling
    "smpi/allgatherv": "ring",
    "smpi/reduce_scatter": "mpich_pair",  # the default sends everything through rank 0
    "contexts/stack-size": "1024",
}


@dataclass(frozen=True)
class Cluster:
    """One rank a host, each with a full-duplex link to a switch that never saturates."""

    latency_us: float = 2
    gigabits: float = 100
    point_ns: float = 1

    def __str__(self) -> str:
        return f"{self.latency_us:g} us, {self.gigabits:g} Gbit/s, {self.point_ns:g} ns a point"

    def platform(self, hosts: int) -> str:
        return (
            '<?xml version="1.0"?>\n<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">\n'
            f'<platform version="4.1"><cluster id="cluster" prefix="host" suffix="" radical="0-{hosts - 1}" speed="1Gf"'
            f' bw="{self.gigabits}Gbps" lat="{self.latency_us / 2}us" sharing_policy="SPLITDUPLEX"/></platform>\n'
        )


@cache
def find_simulator() -> Toolchain:
    smpicc, smpirun = shutil.which("smpicc"), shutil.which("smpirun")
    if not smpicc or not smpirun:
        raise RunError("a simulated run needs SimGrid's smpicc and smpirun", "try `apt-get install libsimgrid-dev`")
    version = output_of([smpicc, "--version"]).splitlines()[0].replace(" version", "")
    compiler = Compiler((smpicc,), output_of([smpicc, "-compiler-version", "-show"]), SMPI, Path(smpicc), version)
    return Toolchain(compiler, (smpirun,), is_local=False)


def _caller(manifest: Manifest) -> str:
    """The C that unpacks a rank's buffers into a call. The workspace and its size follow the arguments."""
    scalars = ["uint16_t" if a.dtype.name == "bf16" else a.dtype.c for a in manifest.arguments]
    kinds = ["void *" if a.kind == "array" else c for a, c in zip(manifest.arguments, scalars, strict=True)]
    *values, workspace, size = (
        f"buffers + at[{n}]" if kind == "void *" else f"*({kind} *)(buffers + at[{n}])"
        for n, kind in enumerate([*kinds, "void *", "int64_t"])
    )
    return (
        "#include <mpi.h>\n#include <stdbool.h>\n#include <stdint.h>\n"
        f"void {manifest.symbol}({', '.join([*kinds, 'MPI_Fint', 'void *', 'int64_t'])});\n"
        "void call_kernel(char *buffers, const int64_t *at, MPI_Fint comm) {\n"
        f"  {manifest.symbol}({', '.join([*values, 'comm', f'{size} ? {workspace} : 0', size])});\n}}\n"
    )


def _build(program: Program, compiler: Compiler, blocking: bool) -> Path:
    """The kernel goes into the executable, of which SimGrid gives each rank a copy with its own statics."""
    manifest, plain_malloc = program.manifest, "-DSMPI_NO_OVERRIDE_MALLOC"
    objects = [
        compile_c(compiler, f"{file.stem}.o", file.read_text(), ["-O1", plain_malloc, "-c", file])
        for file in map(Path(__file__).with_name, ("simulated.c", "probe.c"))
    ]
    flags = [*DEFAULT_FLAGS, plain_malloc, *shlex.split(os.environ.get("CFLAGS", "")), *program.flags]
    flags += ["-DMPIOPT_BLOCKING_COLLECTIVES"] * blocking
    kernel = program.source.absolute() if isinstance(program.source, Path) else save_source(program.source, "kernel")
    text = output_of([*compiler.command, "-E", "-c", *flags, kernel])  # the headers that it includes count too
    linking = ["-Wl,-Bsymbolic-functions", *(f"-Wl,--wrap={name}" for name in _WRAPPED)]
    linking += [f"-l{library}" for library in (*manifest.libraries, "m")]
    files = [kernel, save_source(_caller(manifest), "caller"), *objects]
    return compile_c(compiler, manifest.symbol, text, [*files, *flags, *linking])


class _Rank:
    """One rank's part of the file: the offset of each buffer, then the buffers with guard zones between them."""

    def __init__(self, case: Case, rank: int) -> None:
        problem, place = case.problem, Place(case.grid, rank)
        self.manifest = manifest = problem.program.manifest
        scalars = manifest.local_scalars(problem.scalars, place)
        self.contents: dict[str, Array] = {}
        for argument in manifest.arguments:
            name, dtype = argument.name, argument.dtype
            tile = Tile.of(argument.axes, argument.global_shape(problem.scalars), place)
            if argument.kind != "array":
                self.contents[name] = dtype.encode(scalars[name])
            elif name in problem.sources:
                self.contents[name] = dtype.encode(read_tile(problem.sources[name], argument, tile))
            else:
                self.contents[name] = _poisoned(tile.shape, dtype.storage)
        workspace = max(evaluate_formula(manifest.workspace_bytes, scalars), 0)
        self.contents[_WORKSPACE] = _poisoned((workspace,), np.dtype(np.uint8))
        self.contents["the workspace's size"] = np.array(workspace, np.int64)
        self.offsets, end = {}, 8 * len(self.contents)
        for name, values in self.contents.items():
            self.offsets[name] = _round_up(end + 2 * _GUARD_BYTES, _ALIGNMENT)
            end = self.offsets[name] + values.nbytes
        self.bytes = _round_up(end + _GUARD_BYTES, mmap.ALLOCATIONGRANULARITY)

    def _buffer(self, memory: Array, name: str) -> Array:
        like = self.contents[name]
        return memory[self.offsets[name] :][: like.nbytes].view(like.dtype).reshape(like.shape)

    def fill(self, memory: Array) -> None:
        memory[:] = _CANARY
        memory[: 8 * len(self.offsets)].view(np.int64)[:] = list(self.offsets.values())
        for name, values in self.contents.items():
            self._buffer(memory, name)[...] = values

    def inspect(self, memory: Array) -> RankResult:
        result = RankResult()
        for name, start in self.offsets.items():
            end = start + self.contents[name].nbytes
            if (memory[np.r_[start - _GUARD_BYTES : start, end : end + _GUARD_BYTES]] != _CANARY).any():
                result.faults.append(f"wrote outside {name}")
        for array in self.manifest.arrays:
            if not array.written and self._buffer(memory, array.name).tobytes() != self.contents[array.name].tobytes():
                result.faults.append(f"changed the input {array.name}")
        result.outputs[""] = {a.name: self._buffer(memory, a.name) for a in self.manifest.arrays if a.written}
        return result


def _poisoned(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    return np.broadcast_to(np.full(dtype.itemsize, _POISON, np.uint8).view(dtype)[0], shape)


def _round_up(number: int, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple


def simulate(case: Case, cluster: Cluster, settings: Settings, *, traffic: bool = False) -> Outcome:
    """A first call sets the communicator up. If `settings.repeat` asks for any, one more is timed: all would agree."""
    toolchain, blocking = find_simulator(), case.ranks > MOST_RANKS_FOR_NON_BLOCKING_COLLECTIVES
    executable = _build(case.problem.program, toolchain.compiler, blocking)
    ranks, outcome = [_Rank(case, rank) for rank in range(case.ranks)], Outcome(case)
    ends = np.cumsum([_round_up(case.ranks * _RECORD.itemsize, mmap.ALLOCATIONGRANULARITY), *(r.bytes for r in ranks)])
    with tempfile.TemporaryDirectory(prefix="job-", dir=cache_folder()) as name:
        buffers, platform, hosts, log = (Path(name, file) for file in ("buffers", "platform.xml", "hosts", "log"))
        file = np.memmap(buffers, np.uint8, "w+", shape=int(ends[-1]))
        head, *memories, _ = np.split(np.asarray(file), ends)
        records = head[: case.ranks * _RECORD.itemsize].view(_RECORD)
        records["start"], records["bytes"] = ends[:-1], np.diff(ends)
        for rank, memory in zip(ranks, memories, strict=True):
            rank.fill(memory)
        platform.write_text(cluster.platform(case.ranks))
        hosts.write_text("".join(f"host{rank}\n" for rank in range(case.ranks)))

        options = ["-quiet", "-platform", platform, "-hostfile", hosts, "--log=root.thresh:warning"]
        options += [f"--cfg={key}:{value}" for key, value in _CONFIGURATION.items()]
        arguments = [buffers, 1 + bool(settings.repeat), cluster.point_ns * 1e-9, int(traffic), *case.grid]
        command = list(map(str, [*options, executable, *arguments]))
        with launch.launched(toolchain, case.ranks, command, os.environ | {"TMPDIR": name}, log) as process:
            try:
                status: int | None = process.wait(settings.timeout)
            except subprocess.TimeoutExpired:
                status = None
        lines = log.read_text(errors="replace").splitlines()
        if failure := _failure(status, lines, records, settings):
            said = [] if failure == "deadlock" else excerpt(log).splitlines()
            outcome.faults.append("\n  ".join([failure, *_whereabouts(records), *said]))
            return outcome

    results = [rank.inspect(memory) for rank, memory in zip(ranks, memories, strict=True)]
    for result, record in zip(results, records, strict=True):
        result.seconds = [float(record["seconds"])] * bool(settings.repeat)
    for _, number, call, *moved in (line.split(",") for line in lines if line.startswith("traffic,")):
        results[int(number)].traffic.record(call, *map(int, moved))
    judge(outcome, results, settings)
    computing = int(records["points"].max()) * cluster.point_ns * 1e-9
    outcome.modelled = Modelled(str(cluster), computing, int(records["allocated"].max()), blocking)
    return outcome


def _failure(status: int | None, log: list[str], records: Array, settings: Settings) -> str:
    if status is None:
        return f"the simulation did not end in {settings.timeout:g} s"
    if any("Deadlock detected" in line for line in log):  # smpirun's status is 0 all the same
        return "deadlock"
    if status or not all(where.startswith(b"returned") for where in records["where"]):
        return f"the simulation ended early, with status {status}"
    return ""


def _whereabouts(records: Array) -> Iterator[str]:
    places = [where.split(b"\0")[0].decode() or "in the kernel, outside MPI" for where in records["where"]]
    for place, group in groupby(range(len(places)), places.__getitem__):
        first, *others = group
        who = f"ranks {first}-{others[-1]}" if others else f"rank {first}"
        yield f"{who}: {'in ' * place.startswith('MPI_')}{place}"
