"""Bring per-rank code down to memrefs, loops and MPI calls."""

from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import Operation

from mpiopt.ir.passes import Pass
from mpiopt.transforms import find_pass

_STEPS = (
    "convert-shard-to-mpi",
    "one-shot-bufferize",
    "convert-linalg-to-loops",
    "lower-affine",
    "canonicalize",
    "cse",
)


@dataclass(frozen=True)
class LowerPerRankCode(Pass):
    """Bring per-rank code down to memrefs, loops and MPI calls."""

    name: ClassVar[str] = "lower-per-rank-code"

    def run(self, root: Operation) -> None:
        for step in _STEPS:
            find_pass(step)().run(root)
