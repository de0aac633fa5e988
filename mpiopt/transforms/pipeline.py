"""The kernel pipeline: only a list of ordinary passes, each of which can be run alone."""

from dataclasses import dataclass

from xdsl.ir import Operation

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.passes import Pass

OPTIONAL = (
    "fuse-producers",
    "merge-fetches",
    "fuse-siblings",
    "overlap-communication",
    "select-gemms",
)
"""What `-O0` leaves out, and `--disable` can."""


@dataclass(frozen=True)
class KernelPipeline(Pass):
    """Compile kernels over whole arrays, and per-rank code, down to EmitC."""

    name = "kernel-pipeline"

    opt_level: int = 2
    stem: str = ""
    replicatable: tuple[str, ...] = ()
    cpu: str = "native"
    strict_fp: bool = False
    auto_shard: bool = False
    blas: bool = False
    disable: tuple[str, ...] = ()

    def run(self, root: Operation) -> None:
        for stage in self.passes():
            stage.run(root)

    def passes(self) -> list[Pass]:
        from mpiopt.transforms import find_pass

        for name in set(self.disable) - set(OPTIONAL):
            raise CompileError(f"'{name}' is not an optional pass", hint=f"--disable takes {', '.join(OPTIONAL)}")
        stages: dict[str, dict[str, object]] = {
            "import-kernel": {},
            "normalize-core": {},
            "simplify-core": {},
            "fuse-producers": {},
            "sharding-propagation": {"auto": self.auto_shard, "replicatable": self.replicatable},
            "shard-partition": {},
            "bind-contract": {"stem": self.stem},
            "merge-fetches": {},
            "fuse-siblings": {},
            "assign-buffers": {},
            "split-guards": {},
            "convert-shard-to-mpi": {},
            "overlap-communication": {},
            "select-gemms": {},
            "assign-workspace": {},
            "convert-tile-to-loops": {"vectorize": self.opt_level > 0},
            "lower-per-rank-code": {"stem": self.stem, "replicatable": self.replicatable},
            "configure-helpers": {"cpu": self.cpu, "blas": self.blas, "blocking": self.opt_level == 0},
            "convert-to-emitc": {"lower_to_cpp": False, "helpers": True},
        }
        skipped = self.disable if self.opt_level else OPTIONAL
        return [find_pass(name)(**options) for name, options in stages.items() if name not in skipped]
