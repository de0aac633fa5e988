"""Refuses per-rank code that would hang or race, and changes nothing.

    scf.if %is_root { mpi.barrier(%world) }

gives

    error: 'mpi.barrier' is a collective under a branch that depends on the rank
    note: ranks 0 and 1 go different ways here

Functions are rehearsed on a few ranks. Kernels in the `tile` dialect are checked by data flow, for every grid at once.
An error always has a witness; what is only suspected is a warning.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import Operation

from mpiopt.analysis.exchange_states import misused_exchanges
from mpiopt.analysis.findings import Finding
from mpiopt.analysis.rank_dependence import divergent_collectives
from mpiopt.ir.diagnostics import CompileError, warn
from mpiopt.ir.dialects import core
from mpiopt.ir.passes import Pass
from mpiopt.targets.contract import contract_of
from mpiopt.transforms.kernel_pass import kernels_in


@dataclass(frozen=True)
class VerifyMPI(Pass):
    """Check per-rank code for hangs, lost requests, races on buffers and mismatched messages."""

    name: ClassVar[str] = "verify-mpi"
    needs_module: ClassVar[bool] = True

    replicatable: tuple[str, ...] = ()
    """More arrays of `mpiopt.local` functions that are whole on every rank."""

    def run(self, root: Operation) -> None:
        for finding in self._findings(root):
            if not finding.doubt:
                raise CompileError(finding.message, finding.op, hint=finding.hint, notes=finding.notes)
            warn(finding.message, finding.op, hint=finding.hint, notes=finding.notes)

    def _findings(self, root: Operation) -> Iterator[Finding]:
        for kernel in kernels_in(root):
            yield from _faults_of_kernel(kernel)
        if any(op.name == "func.func" for op in root.walk()):
            from mpiopt.transforms.mpi.explicit.entries import faults_of_functions

            yield from faults_of_functions(root, self.replicatable)


def _faults_of_kernel(kernel: core.KernelOp) -> Iterator[Finding]:
    contract = contract_of(kernel)
    local_sizes = {size.name: split for size in (contract.values if contract else ()) for split in size.layout if split}
    yield from divergent_collectives(kernel, local_sizes)
    yield from misused_exchanges(kernel)
