"""Everyday programs that must run on vectors, or reach the micro-kernel, and what their edges must keep."""

import numpy as np
import pytest
from support.kernels import Uniform, assert_right, cases, compiled, run

from mpiopt import Spec, export_jax

jax = pytest.importorskip("jax", reason="needs the extra 'jax'")
jnp, lax, nn, P = jax.numpy, jax.lax, jax.nn, jax.P

MATRIX, SIZES = Spec("N, M", "f32", P("x")), [{"N": 5, "M": 37}, {"N": 2, "M": 2}]
WHOLE_KERNELS = Spec("5, C, 3, 3", "f32")
IMAGES = [{"B": 2, "C": 3, "H": 7, "W": 21}, {"B": 1, "C": 1, "H": 3, "W": 3}]
PROGRAMS = {}


def program(mark, *specs, values=SIZES, constraints=(), tolerance=None):
    """`mark` is text that the C must have."""

    def add(function):
        PROGRAMS[function.__name__] = function, mark, specs, values, constraints, tolerance
        return function

    return add


@program("vf32_log1p(vf32_exp", MATRIX)
def softplus(x):
    return nn.softplus(4 * x) + nn.elu(x)


@program("vf32_each_pair(powf", MATRIX)
def with_libm(x):
    return jnp.tanh(x) * jnp.sign(x) + jnp.sin(x) + jnp.abs(x) ** 0.75


EDGES = np.float32([[0, -0.0, 1, -2, np.inf, -np.inf, np.nan, 1e-3, 7]])


@program("vu32", MATRIX, values=[{"x": EDGES}], tolerance=0)
def bits_and_classes(x):
    bits = lax.bitcast_convert_type(x, jnp.uint32)
    shifted = (bits >> 7) ^ (bits << 3) ^ (bits.astype(jnp.int32) >> 30).astype(jnp.uint32)
    return shifted + (bits > 2**30) + 2 * jnp.isfinite(x) + 4 * jnp.isinf(x) + 8 * jnp.isnan(x), jnp.sign(x)


@program("vi32_store_i8(&", MATRIX)
def quantise(x):
    return jnp.round(200 * x).astype(jnp.int8)


@program("vi32_load_i8(&", Spec("N, M", "uint8", P("x")), values=[SIZES[0] | {"x": Uniform(0, 256)}])
def brighten(x):
    return (x * 3 + 7).astype(jnp.float32) / 255


@program("vf32_load_every(&", MATRIX, constraints=["M >= 2"])
def every_second(x):
    pairs = x.shape[1] // 2
    return x[:, 0::2][:, :pairs] - x[:, 1::2]


@program("group", MATRIX)
def repeated(x):
    return jnp.repeat(x, 2, axis=1)


@program("vi64_iota(", Spec("N, M", "f64", P("x")))
def chequered(x):
    i, j = jnp.arange(x.shape[0])[:, None], jnp.arange(x.shape[1])
    return jnp.where((i + j) % 2 == 0, x, jnp.abs(i - j) // 4)


@program("stage_factor(", Spec("B, C, H, W", "f32", P(None, None, "x")), WHOLE_KERNELS, values=IMAGES)
def channels_first(x, w):
    return nn.relu(lax.conv(x, w, (1, 1), "SAME"))


@program(
    "stage_factor(", Spec("B, C, H, W", "f32", P("x")), WHOLE_KERNELS, values=IMAGES, constraints=["H >= 3", "W >= 3"]
)
def strided_windows(x, w):
    return lax.conv(x, w, (2, 2), "VALID")


@program("strip_end", Spec("N", "f32", P("x")), values=[{"N": 70_001, "x": Uniform(1, 2)}])
def long_sum(x):
    return x.sum()


ZEROS = {"x": np.full(5, -0.0, np.float32), "ids": np.int32([1, 3, 4]), "updates": np.float32([2, 0, -0.0])}


@program(
    "-0.0f", Spec("M", "f32", P("x")), Spec("N", "i32", P("x")), Spec("N", "f32", P("x")), values=[ZEROS], tolerance=0
)
def signs_under_a_scatter(x, ids, updates):
    starts = x, jnp.zeros_like(x), jnp.full_like(x, -0.0)
    return *(start.at[ids].add(updates) for start in starts), x.at[jnp.zeros_like(ids)].add(-jnp.abs(0 * updates))


@pytest.fixture(scope="module")
def outcomes():
    groups = {}
    for name, (function, _, specs, values, constraints, tolerance) in PROGRAMS.items():
        kernel = compiled(export_jax(function, *specs, constraints=constraints), name)
        groups[name] = cases(kernel, values, [1, 3], tolerance=tolerance)
    every = iter(run(*groups.values()))
    return {name: [next(every) for _ in group] for name, group in groups.items()}


@pytest.mark.parametrize("name", PROGRAMS)
def test_results(outcomes, name):
    assert_right(outcomes[name])


@pytest.mark.parametrize("name", PROGRAMS)
def test_takes_its_fast_path(outcomes, name):
    assert PROGRAMS[name][1] in outcomes[name][0].case.problem.program.source
