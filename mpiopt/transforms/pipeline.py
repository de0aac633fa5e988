"""The kernel pipeline: only a list of ordinary passes, each of which can be run alone."""

from dataclasses import dataclass

from xdsl.ir import Operation

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.passes import Pass

OPTIONAL = (
    "fuse-producers",
    "hoist-reciprocals",
    "order-axes",
    "order-ops",
    "merge-fetches",
    "route-lookups",
    "block-softmax",
    "fuse-siblings",
    "block-rows",
    "merge-halos",
    "merge-reductions",
    "ring-gathers",
    "tile-time",
    "stage-windows",
    "ring-scatters",
    "buffer-sends",
    "overlap-communication",
    "overlap-reductions",
    "persist-requests",
    "select-gemms",
    "stream-memory",
    "block-registers",
    "collapse-loops",
    "join-rows",
    "interleave-vectors",
    "poll-requests",
)
"""What `-O0` leaves out, and `--disable` can."""

REROUNDING = ("hoist-reciprocals", "block-softmax")
"""What `--strict-fp` leaves out."""

OPT_IN = ("pipeline-blocks", "partition-sends")
"""What only `--enable` brings in."""

TUNABLE = {
    "block_bytes": "block-rows",
    "block_keys": "block-softmax",
    "tile_bytes": "tile-time",
    "halo_depth": "tile-time",
    "front_rows": "tile-time",
    "register_rows": "block-registers",
}
"""The options that change only the speed, each with its pass."""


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
    enable: tuple[str, ...] = ()
    explain: bool = False
    tuning: tuple[str, ...] = ()
    """Settings of `TUNABLE` options, as `name=value`."""
    simulated: bool = False
    profile: bool = False

    def run(self, root: Operation) -> None:
        for stage in self.passes():
            stage.run(root)

    def check_switches(self) -> None:
        for name in set(self.disable) - {*OPTIONAL, "verify-mpi"}:
            raise CompileError(f"'{name}' is not an optional pass", hint=f"--disable takes {', '.join(OPTIONAL)}")
        for name in set(self.enable) - set(OPT_IN):
            raise CompileError(f"'{name}' is not an opt-in pass", hint=f"--enable takes {', '.join(OPT_IN)}")

    def passes(self) -> list[Pass]:
        from mpiopt.transforms import find_pass

        self.check_switches()
        stages: dict[str, dict[str, object]] = {
            "import-kernel": {},
            "normalize-core": {},
            "simplify-core": {},
            "fuse-producers": {},
            "hoist-reciprocals": {},
            "order-axes": {},
            "order-ops": {},
            "sharding-propagation": {"auto": self.auto_shard, "replicatable": self.replicatable},
            "shard-partition": {},
            "bind-contract": {"stem": self.stem},
            "merge-fetches": {},
            "route-lookups": {},
            "block-softmax": {},
            "fuse-siblings": {},
            "block-rows": {},
            "merge-halos": {},
            "merge-reductions": {},
            "ring-gathers": {},
            "assign-buffers": {},
            "pipeline-blocks": {},
            "tile-time": {"overlap": "overlap-communication" not in self.disable},
            "stage-windows": {},
            "split-guards": {},
            "ring-scatters": {},
            "plan-messages": {},
            "buffer-sends": {},
            "overlap-communication": {},
            "overlap-reductions": {},
            "persist-requests": {},
            "partition-sends": {},
            "select-gemms": {},
            "stream-memory": {},
            "block-registers": {},
            "collapse-loops": {},
            "join-rows": {},
            "interleave-vectors": {},
            "poll-requests": {},
            "verify-mpi": {"replicatable": self.replicatable},
            "assign-workspace": {},
            **({"charge-points": {}} if self.simulated else {}),
            **({"describe-kernel": {"blocking": self.opt_level == 0}} if self.explain else {}),
            **({"mark-phases": {}} if self.profile else {}),
            "convert-tile-to-loops": {"vectorize": self.opt_level > 0},
            "lower-per-rank-code": {"stem": self.stem, "replicatable": self.replicatable},
            "configure-helpers": {"cpu": self.cpu, "blas": self.blas, "blocking": self.opt_level == 0},
            "convert-to-emitc": {"lower_to_cpp": False, "helpers": True},
        }
        for setting in self.tuning:
            name, _, value = setting.partition("=")
            if name not in TUNABLE or not (value.isascii() and value.isdigit()) or not 0 < int(value) < 1 << 31:
                raise CompileError(f"cannot tune '{setting}'", hint=f"give a positive integer for {', '.join(TUNABLE)}")
            stages[TUNABLE[name]][name] = int(value)
        skipped = {*self.disable, *(() if self.opt_level else OPTIONAL), *REROUNDING * self.strict_fp}
        skipped |= set(OPT_IN) - set(self.enable)
        return [find_pass(name)(**options) for name, options in stages.items() if name not in skipped]
