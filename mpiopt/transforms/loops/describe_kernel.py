"""Notes what `--explain` reports, while plans, reductions and buffers are still ops of their own.

    core.kernel { scf.for { tile.start %plan ... } }

becomes

    core.kernel { scf.for { tile.start %plan ... } } attributes {mpiopt.explanation = #core.record<Explanation(...)>}

The body is left as it is. The pipeline runs this only when it is asked to explain.
"""

from dataclasses import dataclass

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core
from mpiopt.targets.contract import contract_of
from mpiopt.targets.explain.collect import collect
from mpiopt.targets.explain.facts import set_explanation
from mpiopt.transforms.kernel_pass import KernelPass


@dataclass(frozen=True)
class DescribeKernel(KernelPass):
    """Record each kernel's layouts, communication and memory for --explain."""

    name = "describe-kernel"

    blocking: bool = False

    def rewrite(self, kernel: core.KernelOp) -> None:
        contract = contract_of(kernel)
        if contract is None or core.yielded(kernel.body):
            raise CompileError("this kernel is not in memory yet", kernel, hint="run --convert-shard-to-mpi first")
        set_explanation(kernel, collect(kernel, contract, blocking=self.blocking))
