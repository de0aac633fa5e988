"""Small JAX functions that reach every rule of the importer: compiled C and the interpreter against JAX itself."""

from functools import partial

import numpy as np
import pytest
from support.kernels import Uniform, assert_right, cases, compiled, run

from mpiopt import Spec, export_jax
from mpiopt.runner.interpreter.core import evaluate

jax = pytest.importorskip("jax", reason="needs the extra 'jax'")
jnp, lax, P = jax.numpy, jax.lax, jax.P

MATRIX, KEYS = Spec("N, M", "f64", P("x")), Spec("N", "i64", P("x"))
SIZES = [{"N": 11, "M": 6}, {"N": 5, "M": 5}]
EDGES = np.array([0, 1, -1, 2, -7, 31, 32, 100, 2**31 - 1, -(2**31)], np.int32)
FLOATS = np.array([0, -0.0, 0.5, -2.5, 300, 3e9, -3e9, 1e30, np.inf, -np.inf, np.nan], np.float32)
PROGRAMS = {}


def program(*arguments, values=SIZES, constraints=("N >= 5", "M >= 5"), **options):
    def add(function):
        PROGRAMS[function.__name__] = function, arguments, values, options | {"constraints": constraints}
        return function

    return add


@program(MATRIX)
def moves(x):
    return (
        *(x[::2, 1::3], x[::-1], x[-2], x.T[1:], x.reshape(-1), jnp.roll(x, (2, -1), (0, 1)), jnp.tile(x, (2, 1))),
        *(jnp.pad(x, ((2, 1), (0, 3)), constant_values=7), lax.pad(x, 1.0, ((-1, 2, 1), (1, -2, 2)))),
        *(jnp.concatenate([x, 2 * x[:2], x[3:]]), jnp.tril(x, -1), jnp.repeat(x, 2, axis=0)),
        x[:, jnp.array([3, 0, 0])] * np.arange(3.0),
    )


@program(MATRIX, Spec("", "i64"), values=[SIZES[0] | {"k": k} for k in (-20, -2, 3, 10, 40)])
def dynamic_offsets(x, k):
    return (
        *(lax.dynamic_slice(x, (k, 1), (3, 2)), lax.dynamic_slice_in_dim(x, k, x.shape[0] - 2), x[k]),
        *(lax.dynamic_update_slice(x, -x[:2, :3], (k, k)), x.at[k, 2].set(9), x.at[k].add(x[0])),
        lax.switch(k, [jnp.sin, jnp.cos, jnp.exp, jnp.negative, jnp.square], x),
        lax.cond(x.sum() > k, lambda: (x + 1, 1), lambda: (x[::-1], 2)),
    )


@program(MATRIX, KEYS, values=[sizes | {"keys": Uniform(-14, 14)} for sizes in SIZES])
def indexed(x, keys):
    rows, once = jnp.arange(x.shape[0]), jnp.argsort(keys)
    return (
        *(x[keys], jnp.take(x, keys, axis=1, fill_value=5), jnp.take_along_axis(x, keys[:, None] % 5, 1)),
        *(x.at[keys].add(x), x.at[keys].max(-x), x.at[rows, keys].multiply(3), x.at[once].set(x)),
        *(x.at[1::2].set(0), x.at[rows, rows].set(1), jnp.bincount(abs(keys), length=4)),
        x.at[keys, 1].apply(lambda old: 2 * old + 1),
    )


@program(MATRIX, KEYS, values=[SIZES[0] | {"keys": Uniform(-3, 3)}])
def reductions(x, keys):
    holes = jnp.where(x > 0.8, jnp.nan, jnp.round(x))
    return (
        *(x.prod(0), x.min(), jnp.max(x, 0, initial=0.5), (x > 0).all(1), (keys > 1).any(), x.var(0)),
        *(jnp.argmax(keys), jnp.argmin(holes, 0), jnp.argmax(holes, 1), keys.astype(jnp.uint8).max()),
        *(jnp.cumsum(x, 0), lax.cummax(x, 0, reverse=True), jnp.cumprod(x, 1), lax.cumlogsumexp(x, 0)),
        *(lax.reduce(x, 0.0, jnp.hypot, [0]), keys @ keys, jnp.outer(keys, x[0])),
    )


@program(MATRIX, KEYS, values=[SIZES[0] | {"keys": Uniform(-3, 3)}])
def orders(x, keys):
    ties = jnp.round(2 * x).astype(jnp.float32)
    many = lax.top_k(ties.reshape(-1), 12), lax.top_k(x.reshape(-1), 12)
    return jnp.sort(x, 0), jnp.argsort(ties, 1, descending=True), lax.top_k(ties, 3), lax.top_k(keys, 2), many


@program(Spec("N", "i32", P("x")), Spec("M", "f32", P("x")), values=[{"a": EDGES, "x": FLOATS}])
def extremes(a, x):
    integers = [a.astype(kind) for kind in ("int32", "uint32", "int8", "uint8", "uint16")]
    return [lax.top_k(each, 5) for each in (*integers, x, -x, x.astype("float16"))]


@program(Spec("2, 4, N, M", "f64", P(None, None, "x")), Spec("6, 2, 3, 2", "f64"), values=SIZES[:1])
def windows(x, w):
    convolve = lax.conv_general_dilated
    return (
        convolve(x, w, (2, 1), "SAME", feature_group_count=2),
        convolve(x[:, :2], w, (1, 2), ((2, 0), (-1, 1)), (2, 1), (1, 2)),
        convolve(x[:, :2], w, (1, 1), "VALID", batch_group_count=2),
        lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 2), (1, 1, 2, 2), "SAME"),
        lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 1, 1, 1), ((0, 0),) * 4, (1, 1, 2, 1), (1, 1, 3, 1)),
    )


@program(Spec("2, 1, 7, 6", "f64", P(None, None, "x")), Spec("3, 1, 3, 3", "f64"), values=[{}], constraints=())
def gradients(x, w):
    def loss(x, w):
        features = jax.nn.relu(lax.conv(x, w, (1, 1), "SAME"))
        return jnp.sum(lax.reduce_window(features, -jnp.inf, lax.max, (1, 1, 3, 2), (1, 1, 2, 2), "SAME") ** 2)

    return jax.grad(loss, (0, 1))(x, w)


@program(MATRIX, Spec("", "i64"), values=[SIZES[0] | {"k": k} for k in (-1, 4)])
def loops(x, k):
    def inner(i, total):
        return lax.fori_loop(0, i, lambda j, total: total + x[i, j], total)

    return (
        lax.scan(lambda carry, row: (0.5 * carry + row, carry * row), x[0], x),
        lax.scan(lambda carry, row: (carry + row.sum(), carry), 0.0, x, reverse=True),
        *(lax.fori_loop(1, k, inner, 0.0), lax.fori_loop(1, 4, lambda i, y: y.at[i].add(y[i - 1]), x)),
        lax.while_loop(lambda state: state[0] < 3 * k, lambda state: (state[0] + 5, state[1] * 2), (1, x)),
        lax.while_loop(lambda y: abs(y).max() > 0.1, lambda y: y / 2, x),
    )


@program(Spec("N", "i32", P("x")), Spec("M", "f32"), values=[{"a": EDGES, "x": FLOATS}])
def edge_cases(a, x):
    grid = jnp.broadcast_arrays(a[:, None], a)
    binary = (lax.div, lax.rem, lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic, lax.max, lax.lt)
    position = jnp.arange(a.shape[0], dtype=jnp.int32)
    return (
        [function(*(side.astype(kind) for side in grid)) for function in binary for kind in ("int32", "uint8")],
        [x.astype(kind) for kind in ("int8", "uint8", "int32", "uint32", "bool", "float16")],
        *(abs(a), jnp.sign(a), jnp.sign(x), jnp.round(x), lax.clz(a), jnp.maximum(x, 0), jnp.isfinite(x)),
        *(lax.bitcast_convert_type(a, jnp.uint8), lax.reduce_precision(x, 5, 3), a.astype(jnp.uint32) / 2),
        *(position * 1103515245 // 7, (position.astype(jnp.int8) * 50) > 0, (position - 4) // 3, (position - 4) % 3),
    )


@program(Spec("8, 6", "f32", P("x")), values=[{}], constraints=())
def static_library_calls(x):
    return jnp.searchsorted(jnp.sort(x[:, 0]), x[0]), jnp.nonzero(x > 0, size=5)


@program(Spec("", "u32"), values=[{"seed": 42}], constraints=())
def random_numbers(seed):
    key = jax.random.key(seed)
    return jax.random.bits(key, (9,)), jax.random.normal(key, (5, 3))


MESH = {"x": 2, "y": 3}


@program(Spec("6, 18", "f64", P("x", "y")), values=[{}], constraints=(), grid=MESH)
def collectives(a):
    def body(tile):
        ring, uneven = [(0, 1), (1, 2), (2, 0)], [[0, 5, 2], [4, 1, 3]]
        own = tile * lax.axis_index("y") + lax.dynamic_slice_in_dim(tile, lax.axis_index("x"), 1)
        return (
            *(own, lax.psum(own, "x"), lax.pmax(tile, ("y", "x")), lax.all_gather(tile, "y", axis=1, tiled=True)),
            *(lax.psum_scatter(tile, "y", scatter_dimension=1, tiled=True), lax.all_gather(tile, ("x", "y"))[4]),
            *(lax.all_to_all(tile, "y", 1, 0, tiled=True), lax.all_to_all(tile, "x", 1, 1, tiled=True)),
            *(lax.ppermute(tile, "y", ring), lax.ppermute(tile, "x", [(1, 0)])),
            *(lax.ppermute(tile, ("x", "y"), [(0, 4), (4, 2)]), lax.psum(tile, ("x", "y"), axis_index_groups=uneven)),
        )

    return jax.shard_map(body, in_specs=P("x", "y"), out_specs=P("x", "y"), check_vma=False)(a)


@program(Spec("2 * n, 18", "f64", P("x", "y")), values=[{"n": 2}], constraints=(), grid=MESH)
def control_flow_on_devices(a):
    def body(tile):
        passed = lax.fori_loop(0, 4, lambda i, y: lax.ppermute(y, "y", [(0, 1), (1, 2), (2, 0)]) + i * tile, tile)
        halved = lax.while_loop(lambda y: y.max() > 0.1, lambda y: y / 2, tile * 4.0 ** lax.axis_index("y"))
        chosen = lax.cond(lax.axis_index("x") == 1, jnp.cumsum, lambda y: jnp.sort(y.ravel()), tile)
        return passed, halved, chosen, lax.pmean(tile.sum(), ("x", "y"))

    return jax.shard_map(body, in_specs=P("x", "y"), out_specs=(P("x", "y"), P("y", "x"), P(("x", "y")), P()))(a)


def by_jax(function, specs, grid, *inputs):
    typed = [np.asarray(x, spec.numpy_dtype) for x, spec in zip(inputs, specs, strict=True)]
    with jax.enable_x64(any(x.itemsize == 8 for x in typed)), jax.set_mesh(grid and mesh_of(grid)):
        return list(map(np.asarray, jax.tree.leaves(jax.jit(function)(*typed))))


def mesh_of(grid):
    return jax.sharding.Mesh(np.reshape(jax.devices("cpu")[:6], list(grid.values())), list(grid))


@pytest.fixture(scope="module")
def outcomes():
    groups = []
    for name, (function, specs, values, options) in PROGRAMS.items():
        kernel = compiled(export_jax(function, *specs, **options), name)
        ranks = [(2, 3), (3, 1)] if "grid" in options else [1, 3]
        groups.append(cases(kernel, values, ranks, reference=partial(by_jax, function, specs, options.get("grid"))))
    return run(*groups)


@pytest.mark.parametrize("name", PROGRAMS)
def test_compiled_c_matches_jax(outcomes, name):
    assert_right([outcome for outcome in outcomes if outcome.case.problem.program.name == name])


@pytest.mark.parametrize("name", PROGRAMS)
def test_interpreter_matches_jax(outcomes, name):
    for problem in {outcome.case.problem for outcome in outcomes if outcome.case.problem.program.name == name}:
        values, manifest = {**problem.scalars, **problem.inputs()}, problem.program.manifest
        results = evaluate(problem.program.module, "main", [values[each] for each in manifest.inputs])
        for output, result in zip(manifest.outputs, results, strict=True):
            expected = problem.expected[output]
            np.testing.assert_allclose(result, expected.values, expected.tolerance, expected.tolerance, err_msg=output)
