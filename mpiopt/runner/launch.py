"""Starting ranks, and making sure that they end."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mpiopt.runner.cache import cached_file
from mpiopt.runner.toolchain import MPICH, SMPI, Toolchain

_ANYWHERE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
# Shared memory and loopback only, which also saves the seconds that probing for networks takes.
_ON_THIS_MACHINE = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^tcp,openib,ofi,uct",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
}
_SHARING_CORES = {
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "MPIR_CVAR_POLLS_BEFORE_YIELD": "1",
}
_GRACE_SECONDS = 5
_PR_SET_PDEATHSIG = 1


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def end_with_parent(how: signal.Signals = signal.SIGTERM) -> None:
    """Have this process signalled when its parent dies, however that happens."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(how))


def environment(toolchain: Toolchain, ranks: int, *, timed: bool = False) -> dict[str, str]:
    """The launcher's environment. Whatever the user has set wins."""
    defaults = dict(_ANYWHERE)
    if toolchain.is_local:
        defaults |= _ON_THIS_MACHINE
        if not timed or ranks > available_cores():
            defaults |= _SHARING_CORES
    variables = defaults | dict(os.environ)
    library = toolchain.compiler.library
    if toolchain.compiler.family == MPICH and not library.name.startswith("libmpi."):
        # mpi4py asks for MPICH by the name of its ABI, which Debian does not install.
        link = cached_file("libmpi.so.12", [str(library)], lambda path: path.symlink_to(library))
        folders = [str(link.parent), variables.get("LD_LIBRARY_PATH")]
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    return variables


@contextmanager
def launched(
    toolchain: Toolchain, ranks: int, command: Sequence[str], variables: Mapping[str, str], log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    """A running job, whose output goes to `log`. No rank outlives the block, whatever ends it."""
    with log.open("wb") as output:
        job = subprocess.Popen(
            [*toolchain.launcher, "-n", str(ranks), *command],
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
    try:
        yield job
    finally:
        try:
            if toolchain.compiler.family == SMPI and job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)  # smpirun is a script, and the simulator its child
            job.terminate()  # only the launcher can reach the ranks on other machines
            with suppress(subprocess.TimeoutExpired):
                job.wait(_GRACE_SECONDS)
        finally:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
                job.wait()
