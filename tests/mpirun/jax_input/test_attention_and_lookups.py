"""Attention and its kin by blocks of keys, round a ring, and rows that are looked up, on real ranks."""

import numpy as np
import pytest
from support.kernels import QUICK_FLAGS, Uniform, assert_right, cases, compiled, run

from mpiopt import Spec, export_jax

jax = pytest.importorskip("jax", reason="needs the extra 'jax'")
jnp, nn, P = jax.numpy, jax.nn, jax.P

QUERIES, KEYS = Spec("N, E", "f64", P("x")), Spec("M, E", "f64", P("x"))
BIAS = Spec("N, M", "f64", P("x"))
SIZES = [{"N": 11, "M": 23, "E": 3}, {"N": 2, "M": 1, "E": 5}]


def attention(q, k, v):
    return nn.softmax(30 * q @ k.T) @ v


def causal(q, k, v):
    return nn.softmax(jnp.where(jnp.tril(jnp.ones((q.shape[0], k.shape[0]), bool)), q @ k.T, -jnp.inf)) @ v


def biased(q, k, v, bias):
    scores = q @ k.T + bias
    return nn.softmax(scores) @ v


def logsumexp(q, k, bias):
    return nn.logsumexp(q @ k.T + bias, axis=1)


def two_heads(q, k, v):
    weights = nn.softmax(-jnp.sum((q[:, None] - k) ** 2, axis=2))
    return weights @ v, weights @ k


def entropy(q, k):
    weights = nn.softmax(q @ k.T)
    return jnp.sum(weights * jnp.log(weights), axis=1)


def weights_too(q, k, v):
    weights = nn.softmax(q @ k.T)
    return weights, weights @ v


def awkward_bias():
    """Rows whose first blocks are masked, whose last are, that are masked whole, and with an infinity or a NaN."""
    bias = np.zeros((11, 23))
    bias[0, :17] = bias[1, 2:] = bias[2] = -np.inf
    bias[3, 9], bias[4, 9], bias[5], bias[6, :12] = np.inf, np.nan, -1e300, -900
    return [SIZES[0] | {"bias": bias}]


BLOCKED = {
    attention: ((QUERIES, KEYS, KEYS), [*SIZES, SIZES[0] | {"q": Uniform(0, 0.01), "v": Uniform(1e307, 2e307)}]),
    causal: ((QUERIES, KEYS, KEYS), SIZES),
    biased: ((QUERIES, KEYS, KEYS, BIAS), awkward_bias()),
    logsumexp: ((QUERIES, KEYS, BIAS), awkward_bias()),
    two_heads: ((QUERIES, KEYS, KEYS), SIZES),
}
WHOLE = {entropy: ((QUERIES, KEYS), SIZES), weights_too: ((QUERIES, KEYS, KEYS), SIZES)}


def lookup(ids, table):
    return table[ids]


def scaled_lookup(ids, table):
    return 2 * jnp.take(table, ids, axis=0, fill_value=7)


TABLE_SIZES = [{"N": n, "M": m, "E": 9, "ids": Uniform(-m - 2, m + 2)} for n, m in [(37, 11), (2, 1), (3, 30)]]
LOOKUPS = {
    lookup: ((Spec("N", "i64", P("x")), Spec("M, E", "bf16", P("x"))), TABLE_SIZES),
    scaled_lookup: ((Spec("N, 3", "i32", P("x")), Spec("M, 2, E", "i32", P("x"))), TABLE_SIZES),
}
PROGRAMS = BLOCKED | WHOLE | LOOKUPS


@pytest.fixture(scope="module")
def outcomes():
    options = {"tuning": ("block_keys=4", "block_bytes=512"), "cflags": (*QUICK_FLAGS, "-DMPIOPT_LOOKUP_BYTES=80")}
    groups = {}
    for function, (specs, values) in PROGRAMS.items():
        program = compiled(export_jax(function, *specs, results=P("x")), function.__name__, **options)
        groups[function] = cases(program, values, [4, 1, 3])
    every = iter(run(*groups.values()))
    return {function: [next(every) for _ in group] for function, group in groups.items()}


@pytest.mark.parametrize("function", PROGRAMS)
def test_results(outcomes, function):
    assert_right(outcomes[function])


@pytest.mark.parametrize("function", BLOCKED | WHOLE)
def test_only_sums_of_weights_run_by_blocks(outcomes, function):
    assert ("key_lo" in outcomes[function][0].case.problem.program.source) == (function in BLOCKED)


def test_keys_and_values_go_round_a_ring(outcomes):
    traffic = outcomes[attention][0].traffic[1]
    assert traffic.messages_to == {0: 2 * 3}
    assert not any("gather" in call for call in traffic.calls)


def test_strict_fp_keeps_the_softmax_whole():
    exported = export_jax(attention, *BLOCKED[attention][0], results=P("x"))
    assert "key_lo" not in compiled(exported, "attention", strict_fp=True).source


@pytest.mark.parametrize("function", LOOKUPS)
def test_a_rank_receives_only_the_rows_that_it_wants(outcomes, function):
    outcome, (keys, row_bytes) = outcomes[function][0], {lookup: (1, 18), scaled_lookup: (3, 72)}[function]
    assert sum(sum(traffic.bytes_to.values()) for traffic in outcome.traffic) in range(1, 37 * keys * row_bytes)
    assert not any("educe_scatter" in call for traffic in outcome.traffic for call in traffic.calls)


def test_a_triangular_mask_is_a_guard_and_leaves_the_loop_on_vectors(outcomes):
    source = outcomes[causal][0].case.problem.program.source
    assert "vf64_maximum(total" in source
