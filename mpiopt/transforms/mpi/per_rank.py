"""The kernel pipeline's share of per-rank code."""

from mpiopt.ir.passes import Pass
from mpiopt.transforms.mpi.lower_per_rank_code import LowerPerRankCode


def per_rank_passes(stem: str = "", replicatable: tuple[str, ...] = ()) -> list[Pass]:
    """What must run before `convert-to-emitc`, for a `main` to become a program and a local function a kernel."""
    return [LowerPerRankCode(stem=stem, replicatable=replicatable)]
