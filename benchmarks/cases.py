"""The kernels of `make bench`, their sizes, and the least work that each must do."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mpiopt.runner.inputs import Uniform
from mpiopt.runner.problem import Value

UNIT, LOGITS, WEIGHTS = Uniform(0, 1), Uniform(-8, 8), Uniform(-0.05, 0.05)


@dataclass(frozen=True)
class Benchmark:
    kernel: str
    """A file of examples/, which has a baseline. With no values, a program of the gallery at its large sizes."""
    bytes: str
    """What must cross the memory bus: each array that a sweep reads, once, and each that it writes, once."""
    flops: str
    """As the source has them. An exponential or a division counts as one."""
    values: Mapping[str, Value] = field(default_factory=dict)
    in_devito: bool = False


_JACOBI_FLOPS, _FIELDS = "2 * TSTEPS * 5 * (N - 2) * (N - 2)", {"A": UNIT, "B": UNIT}
_ROWS = {"M": 2048, "N": 16384}

BENCHMARKS = {
    "jacobi_2d": Benchmark(
        "jacobi_2d", "2 * TSTEPS * 16 * N * N", _JACOBI_FLOPS, {"N": 4096, "TSTEPS": 20, **_FIELDS}, in_devito=True
    ),
    # Its fields stay in the cache from one sweep to the next.
    "jacobi_2d_small": Benchmark(
        "jacobi_2d", "32 * N * N", _JACOBI_FLOPS, {"N": 256, "TSTEPS": 1000, **_FIELDS}, in_devito=True
    ),
    "heat_3d": Benchmark(
        "heat_3d",
        "2 * TSTEPS * 16 * N * N * N",
        "2 * TSTEPS * 13 * (N - 2) * (N - 2) * (N - 2)",
        {"N": 256, "TSTEPS": 10, "alpha": 0.11, **_FIELDS},
        in_devito=True,
    ),
    "softmax_f32": Benchmark("softmax_f32", "8 * M * N", "5 * M * N", {**_ROWS, "x": LOGITS}),
    "softmax_bf16": Benchmark("softmax_bf16", "4 * M * N", "5 * M * N", {**_ROWS, "x": LOGITS}),
    "layer_norm": Benchmark(
        "layer_norm", "8 * M * N", "7 * M * N", {**_ROWS, "eps": 1e-5, "x": Uniform(3, 4), "weight": UNIT, "bias": UNIT}
    ),
    "mlp": Benchmark(
        "mlp", "8 * D * (M + H)", "4 * M * D * H", {"M": 1024, "D": 1024, "H": 4096, "w1": WEIGHTS, "w2": WEIGHTS}
    ),
    # A step reads and writes x, r and p.
    "cg": Benchmark("cg", "ITERS * 48 * M * N", "ITERS * 15 * M * N", {"M": 2048, "N": 2048, "ITERS": 30}),
    "acoustic_wave": Benchmark(
        "acoustic_wave",
        "steps * 8 * (X * Y * Z + 3 * (X - 8) * (Y - 8) * (Z - 8))",
        "steps * 34 * (X - 8) * (Y - 8) * (Z - 8)",
        in_devito=True,
    ),
    "fdtd_2d": Benchmark("fdtd_2d", "T * 48 * N * M", "T * 11 * N * M", in_devito=True),
}
