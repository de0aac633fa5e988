"""Bring per-rank code down to what `convert-to-emitc` and `convert-to-llvm` take.

    functions on tensors, with linalg and shard ops    ->    functions on memrefs, with loops and MPI calls

It is only a list of other passes, none of which is loaded for a module that has no such code.
"""

from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import Operation

from mpiopt.ir.passes import Pass
from mpiopt.ir.symbols import members
from mpiopt.transforms import find_pass

_STEPS = (
    "lower-affine",
    "convert-shard-to-mpi",
    "one-shot-bufferize",
    "convert-linalg-to-loops",
    "lower-affine",
    "canonicalize",
    "cse",
)
_TELLTALE_DIALECTS = ("mpi", "mpix", "shard", "tensor", "linalg", "bufferization", "affine")


@dataclass(frozen=True)
class LowerPerRankCode(Pass):
    """Bring per-rank code down to memrefs, loops and MPI calls."""

    name: ClassVar[str] = "lower-per-rank-code"
    needs_module: ClassVar[bool] = True

    stem: str = ""
    replicatable: tuple[str, ...] = ()

    def run(self, root: Operation) -> None:
        functions = [op for op in members(root) if op.name == "func.func"]
        if any("mpiopt.local" in function.attributes for function in functions):
            from mpiopt.transforms.mpi.wrap_local_kernels import WrapLocalKernels

            WrapLocalKernels(self.stem, self.replicatable).run(root)
        elif not any(_is_per_rank(op) for function in functions for op in function.walk()):
            return
        for step in _STEPS:
            find_pass(step)().run(root)


def _is_per_rank(op: Operation) -> bool:
    arguments = (kind for region in op.regions for block in region.blocks for kind in block.arg_types)
    on_tensors = any(kind.name == "tensor" for kind in (*op.result_types, *arguments))
    return on_tensors or op.dialect_name() in _TELLTALE_DIALECTS
