"""Three of the hand-written examples once more, in JAX. They must send the same messages as those."""

from jax import P, nn

from gallery.registry import f32, f64, i64, program
from gallery.science import relax


@program(
    *(f64("N/x, N"), f64("N/x, N"), i64()),
    results=(P("x"), P("x")),
    donate=["A", "B"],
    small={"N": 67, "TSTEPS": 3},
    large={"N": 4096, "TSTEPS": 20},
    communication="one row each way in each sweep",
    allowance="2 * TSTEPS * 2 * 8 * N",
)
def jacobi_2d(A, B, TSTEPS):
    return relax(A, B, TSTEPS)


@program(
    f32("M, N/x"),
    results=P(None, "x"),
    small={"M": 7, "N": 211},
    large={"M": 1024, "N": 32768},
    communication="allreduce of row statistics",
    allowance="2 * 4 * M",
)
def softmax_f32(x):
    return nn.softmax(x, axis=1)


@program(
    *(f32("M, D"), f32("D, H/x"), f32("H/x, D")),
    results=P(),
    small={"M": 7, "D": 11, "H": 211},
    large={"M": 1024, "D": 1024, "H": 4096},
    communication="allreduce of the result",
    allowance="4 * M * D",
)
def mlp(x, w1, w2):
    return nn.gelu(x @ w1) @ w2
