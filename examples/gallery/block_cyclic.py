"""JAX has no block-cyclic layout, so these two are MLIR files. The functions here are their references."""

from pathlib import Path

from gallery.registry import f64, program


@program(
    *(f64(), f64("N"), f64("N")),
    source=Path(__file__).with_name("cyclic_axpy.mlir"),
    small={"N": 211, "alpha": 1.5},
    large={"N": 2**25},
    communication="none",
    allowance="0",
)
def cyclic_axpy(alpha, x, y):
    return alpha * x + y


@program(
    *(f64("M, N"), f64("N")),
    source=Path(__file__).with_name("cyclic_matvec.mlir"),
    small={"M": 67, "N": 53},
    large={"M": 8192, "N": 4096},
    communication="allgather of x",
    allowance="8 * N",
)
def cyclic_matvec(A, x):
    return A @ x
