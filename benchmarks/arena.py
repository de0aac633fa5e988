"""The cores that contenders share, and the servers that take turns on them."""

from __future__ import annotations

import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks import ROOT
from mpiopt.runner import launch
from mpiopt.runner.batch import excerpt
from mpiopt.runner.errors import RunError
from mpiopt.runner.toolchain import find_toolchain

PATIENCE_SECONDS = 120
# Preset, these can halve a rival's rate.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "XLA_FLAGS")
# A kernel's outputs and workspace are mapped before it is timed. With these, a rival that allocates in each call also
# gets memory that is mapped already, and huge pages where NumPy would.
_WARM_HEAP = ":".join(
    f"glibc.malloc.{setting}" for setting in ("arena_max=1", "mmap_max=0", f"trim_threshold={1 << 40}", "hugetlb=1")
)
# Ranks pin themselves, since a launcher knows nothing of the cores that were chosen here.
_UNBOUND = {"OMPI_MCA_hwloc_base_binding_policy": "none", "PRTE_MCA_hwloc_default_binding_policy": "none"}


@dataclass(frozen=True)
class Server:
    """How to start one of the modules in servers/."""

    module: str
    ranks: int = 0
    """Zero for a process that is not under MPI."""
    arguments: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    python: str = sys.executable


def confine_to(count: int) -> None:
    """Keep this process and its children on so many cores, no two of them threads of the same one."""

    def siblings(cpu: int) -> str:
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        return path.read_text() if path.exists() else str(cpu)

    cores = sorted({siblings(cpu): cpu for cpu in sorted(os.sched_getaffinity(0), reverse=True)}.values())
    if len(cores) < count:
        raise RunError(f"{count} ranks need a core each, and there are {len(cores)}", "lower -n")
    os.sched_setaffinity(0, cores[:count])


@contextmanager
def inside(wrapper: str) -> Iterator[None]:
    """Keep a command such as `flock FILE` running for as long as the block takes."""
    if not wrapper:
        yield
        return
    command = [*shlex.split(wrapper), "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            raise RunError(f"'{wrapper}' did not run the command that it was given")
        yield


class Lost(RunError):
    """A server has crashed, or has not answered in time."""


class Session:
    """A running server."""

    def __init__(self, server: Server) -> None:
        self._stack = ExitStack()
        folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self._log, self._connections = folder / "log", []
        self._listener = self._stack.enter_context(socket.create_server(str(folder / "socket"), family=socket.AF_UNIX))
        self._count = max(1, server.ranks)
        command = [server.python, "-m", f"benchmarks.servers.{server.module}", str(folder / "socket")]
        command += server.arguments
        own = {"PYTHONPATH": str(ROOT), "GLIBC_TUNABLES": _WARM_HEAP, **dict(server.variables)}
        if server.ranks:
            toolchain = find_toolchain()
            variables = launch.environment(toolchain, server.ranks, timed=True) | _UNBOUND | own
            job = launch.launched(toolchain, server.ranks, command, variables, self._log)
            self._process = self._stack.enter_context(job)
        else:
            log = self._stack.enter_context(self._log.open("wb"))
            self._process = subprocess.Popen(
                command, env=os.environ | own, stdout=log, stderr=log, preexec_fn=launch.end_with_parent
            )
            self._stack.callback(self._process.wait)
            self._stack.callback(self._process.kill)

    def _connect(self) -> None:
        self._listener.settimeout(0.1)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(self._connections) < self._count:
            try:
                self._connections.append(self._stack.enter_context(Connection(self._listener.accept()[0].detach())))
            except TimeoutError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise

    def ask(self, *request: object, patience: float = PATIENCE_SECONDS) -> list:
        """Each process's answer."""
        try:
            self._connect()
            for connection in self._connections:
                connection.send(request)
            if not all(connection.poll(patience) for connection in self._connections):
                raise TimeoutError
            answers, errors = zip(*(connection.recv() for connection in self._connections), strict=True)
        except TimeoutError:
            raise Lost(f"{excerpt(self._log)}\nno answer in {patience:.0f} s".strip()) from None
        except (EOFError, OSError):
            raise Lost(f"its server crashed\n{excerpt(self._log)}".strip()) from None
        if any(errors):
            raise RunError(next(filter(None, errors)))
        return list(answers)

    def close(self) -> None:
        self._stack.close()


class Arena:
    """Starts each server when it is first needed, and keeps it for the next case."""

    def __init__(self, cores: int) -> None:
        confine_to(cores)
        warnings.filterwarnings("ignore", "os.fork")  # JAX's; a child does one system call before its exec
        for name in _UNSET:
            os.environ.pop(name, None)
        self._sessions: dict[Server, Session] = {}
        self._jobs: dict[tuple[Server, str], object] = {}

    def __getitem__(self, server: Server) -> Session:
        if server not in self._sessions:
            self._sessions[server] = Session(server)
        return self._sessions[server]

    def ask(
        self, server: Server, action: str, key: str, *arguments: object, patience: float = PATIENCE_SECONDS
    ) -> list:
        """A server that is lost is ended at once, so that it disturbs nobody. A new one gets its other jobs."""
        try:
            if server not in self._sessions:
                for other, job in ((k, job) for (s, k), job in self._jobs.items() if s == server):
                    self[server].ask("prepare", other, job)
            answers = self[server].ask(action, key, *arguments, patience=patience)
        except Lost:
            self._sessions.pop(server).close()
            self._jobs.pop((server, key), None)
            raise
        if action == "prepare":
            self._jobs[server, key] = arguments[0]
        return answers

    def clear(self) -> None:
        """Free what the servers hold. One that has crashed will be started anew."""
        self._jobs.clear()
        for server, session in list(self._sessions.items()):
            try:
                session.ask("forget")
            except RunError:
                self._sessions.pop(server).close()

    def close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()
