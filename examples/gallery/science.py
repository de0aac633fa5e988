"""Stencils, solvers and dense linear algebra in f64."""

import jax.numpy as jnp
from jax import P, lax, ops

from gallery.registry import f64, i64, program

ROWS = P("x")


@program(
    *(f64("N/x"), f64("N/x"), i64()),
    results=(ROWS, ROWS),
    donate=["A", "B"],
    small={"N": 211, "steps": 3},
    large={"N": 2**25, "steps": 20},
    communication="one element each way in each sweep",
    allowance="2 * steps * 2 * 8",
)
def jacobi_1d(A, B, steps):
    def sweep(source, target):
        return target.at[1:-1].set((source[:-2] + source[1:-1] + source[2:]) / 3)

    def step(_, fields):
        B = sweep(*fields)
        return sweep(B, fields[0]), B

    return lax.fori_loop(0, steps, step, (A, B))


def relax(A, B, steps):
    """Five-point Jacobi sweeps between two fields, whose borders stay fixed."""

    def sweep(a, b):
        return b.at[1:-1, 1:-1].set(0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1]))

    def step(_, fields):
        B = sweep(*fields)
        return sweep(B, fields[0]), B

    return lax.fori_loop(0, steps, step, (A, B))


@program(
    *(f64("N/x, M/y"), f64("N/x, M/y"), i64()),
    results=(P("x", "y"), P("x", "y")),
    donate=["A", "B"],
    small={"N": 67, "M": 53, "steps": 2},
    large={"N": 4096, "M": 4096, "steps": 10},
    communication="the edges of a tile in each sweep",
    allowance="2 * steps * 8 * 2 * (N + M)",
)
def jacobi_2d_blocks(A, B, steps):
    return relax(A, B, steps)


@program(
    *[f64("N/x, M")] * 3,
    f64("T"),
    results=(ROWS,) * 3,
    donate=["ex", "ey", "hz"],
    small={"N": 67, "M": 13, "T": 3},
    large={"N": 4096, "M": 4096, "T": 20},
    communication="one row each way in each step",
    allowance="T * 2 * 8 * M",
)
def fdtd_2d(ex, ey, hz, source):
    def step(t, fields):
        ex, ey, hz = fields
        ey = ey.at[0].set(source[t]).at[1:].add(-0.5 * (hz[1:] - hz[:-1]))
        ex = ex.at[:, 1:].add(-0.5 * (hz[:, 1:] - hz[:, :-1]))
        return ex, ey, hz.at[:-1, :-1].add(-0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]))

    return lax.fori_loop(0, source.shape[0], step, (ex, ey, hz))


@program(
    *(f64("I + 4/x, J + 4, K"), f64("I/x, J, K")),
    results=ROWS,
    small={"I": 43, "J": 7, "K": 5},
    large={"I": 512, "J": 512, "K": 64},
    communication="one exchange, two planes wide, beside what the unequal extents shift",
    allowance="(4 + 2) * 8 * (J + 4) * K",
)
def hdiff(field, coefficient):
    """Horizontal diffusion with a flux limiter."""
    laplacian = 4 * field[1:-1, 1:-1] - (field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2])

    def limited(flux, slope):
        return jnp.where(flux * slope > 0, 0, flux)

    along_i = limited(laplacian[1:, 1:-1] - laplacian[:-1, 1:-1], field[2:-1, 2:-2] - field[1:-2, 2:-2])
    along_j = limited(laplacian[1:-1, 1:] - laplacian[1:-1, :-1], field[2:-2, 2:-1] - field[2:-2, 1:-2])
    return field[2:-2, 2:-2] - coefficient * (along_i[1:] - along_i[:-1] + along_j[:, 1:] - along_j[:, :-1])


EIGHTH_ORDER = (-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560)


@program(
    *[f64("X/x, Y, Z")] * 3,
    i64(),
    results=(ROWS, ROWS),
    donate=["previous", "current"],
    constraints=["X >= 9", "Y >= 9", "Z >= 9"],
    small={"X": 43, "Y": 11, "Z": 10, "steps": 3},
    large={"X": 256, "Y": 256, "Z": 256, "steps": 10},
    ranges={"velocity": (0.1, 0.3)},
    communication="four planes each way in each step; never the velocity",
    allowance="steps * 2 * 4 * 8 * Y * Z",
)
def acoustic_wave(previous, current, velocity, steps):
    inner = (slice(4, -4),) * 3

    def shifted(u, axis, by):
        return u[(*inner[:axis], slice(4 + by, by - 4 or None), *inner[axis + 1 :])]

    def step(_, levels):
        before, u = levels
        laplacian = 3 * EIGHTH_ORDER[0] * u[inner]
        for by in range(1, 5):
            laplacian += EIGHTH_ORDER[by] * sum(shifted(u, axis, by) + shifted(u, axis, -by) for axis in range(3))
        return u, before.at[inner].set(2 * u[inner] - before[inner] + velocity[inner] ** 2 * laplacian)

    return lax.fori_loop(0, steps, step, (previous, current))


@program(
    f64("N/x, M"),
    results=ROWS,
    constraints=["N >= 2", "M >= 2"],
    small={"N": 67, "M": 13},
    large={"N": 8192, "M": 4096},
    communication="one row each way, around the ring",
    allowance="2 * 8 * M",
)
def periodic_laplacian(u):
    return jnp.roll(u, 1, 0) + jnp.roll(u, -1, 0) + jnp.roll(u, 1, 1) + jnp.roll(u, -1, 1) - 4 * u


@program(
    *(f64("N/x, M"), f64("N/x, M"), f64(), i64()),
    results={"u": ROWS, "sweeps": P()},
    donate=["u"],
    small={"N": 67, "M": 13, "tolerance": 1.0, "limit": 12},
    large={"N": 4096, "M": 4096, "tolerance": 0.0, "limit": 20},
    communication="one row each way and an allreduce of one number in each sweep",
    allowance="limit * (2 * 8 * M + 16)",
)
def poisson(u, f, tolerance, limit):
    def sweep(state):
        u, _, sweeps = state
        inner = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - f[1:-1, 1:-1])
        return u.at[1:-1, 1:-1].set(inner), jnp.linalg.norm(inner - u[1:-1, 1:-1]), sweeps + 1

    u, _, sweeps = lax.while_loop(lambda state: (state[1] > tolerance) & (state[2] < limit), sweep, (u, jnp.inf, 0))
    return {"u": u, "sweeps": sweeps}


@program(
    *(f64(), f64(), f64("M/x, N/y"), f64("M/x, K/y"), f64("K/x, N/y")),
    results=P("x", "y"),
    donate=["C"],
    small={"M": 43, "N": 37, "K": 29, "alpha": 1.5, "beta": 1.25},
    large={"M": 3072, "N": 3072, "K": 3072},
    communication="allgather of A along the grid's rows and of B along its columns",
    allowance="8 * K * max(M, N) + 8 * K * (P == 4)",
)
def gemm(alpha, beta, C, A, B):
    return alpha * (A @ B) + beta * C


@program(
    *(f64("M/x, N"), f64("N")),
    results=P(),
    small={"M": 67, "N": 29},
    large={"M": 8192, "N": 4096},
    communication="allreduce of the result",
    allowance="8 * N",
)
def atax(A, x):
    return A.T @ (A @ x)


@program(
    f64("N/x, M"),
    results=ROWS,
    small={"N": 211, "M": 13},
    large={"N": 16384, "M": 1024},
    communication="allreduce of the means; reduce-scatter",
    allowance="8 * M + 8 * M * M",
)
def covariance(data):
    centred = data - data.mean(axis=0)
    return centred.T @ centred / (data.shape[0] - 1)


@program(
    *(f64("N/x, D"), f64("K, D"), i64()),
    results=P(),
    donate=["centres"],
    small={"N": 211, "D": 3, "K": 5, "steps": 3},
    large={"N": 2**21, "D": 8, "K": 16, "steps": 5},
    communication="allreduce of the sums and the counts in each step",
    allowance="steps * 8 * K * (D + 1)",
)
def kmeans(points, centres, steps):
    def step(_, centres):
        nearest = jnp.argmin(jnp.sum((points[:, None] - centres) ** 2, axis=-1), axis=1)
        sums = ops.segment_sum(points, nearest, centres.shape[0])
        counts = ops.segment_sum(jnp.ones_like(points[:, :1]), nearest, centres.shape[0])
        return jnp.where(counts > 0, sums / counts, centres)

    return lax.fori_loop(0, steps, step, centres)
