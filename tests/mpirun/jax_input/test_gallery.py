"""Every program of the gallery against JAX's own result, and its traffic against what the program allows."""

from dataclasses import replace

import pytest
from support.kernels import EXAMPLES, assert_right, cases, check, compiled, run

pytest.importorskip("jax", reason="needs the extra 'jax'")

from gallery import GALLERY

RANKS = (1, 2, 3, 4)
SIZE_EXCHANGE = 16
"""A kernel that needs the global value of a LOCAL size spends a few bytes on it."""


@pytest.fixture(scope="module")
def outcomes():
    """By name. A time loop that gets deep halos is also there without them, as `name, True`."""
    groups = {}
    for name, entry in GALLERY.items():
        text = entry.text()
        groups[name] = cases(compiled(text, name), [entry.values()], RANKS, reference=entry.reference)
        if "deep halo" in groups[name][0].problem.program.source:
            plain = compiled(text, name, disable=("tile-time",))
            groups[name, True] = [replace(c, problem=replace(c.problem, program=plain)) for c in groups[name]]
    every = iter(run(*groups.values()))
    return {key: [next(every) for _ in group] for key, group in groups.items()}


@pytest.mark.parametrize("name", GALLERY)
def test_matches_jax(outcomes, name):
    assert_right(outcomes[name] + outcomes.get((name, True), []))


@pytest.mark.parametrize("name", GALLERY)
def test_sends_no_more_than_allowed(outcomes, name):
    """The allowance is for one halo a sweep. A deep halo, with its corners, is more on purpose."""
    entry = GALLERY[name]
    for outcome in outcomes.get((name, True), outcomes[name]):
        allowed = entry.allowed_bytes(entry.small, outcome.case.ranks) + SIZE_EXCHANGE
        assert len(outcome.traffic) == outcome.case.ranks
        for traffic in outcome.traffic:
            assert max(traffic.sent, traffic.received) <= allowed, f"{outcome.case}: {traffic}"


def test_twins_send_the_same_messages(outcomes):
    names = ("jacobi_2d", "softmax_f32", "mlp")
    by_hand = check(*(cases(EXAMPLES / f"{name}.mlir", [GALLERY[name].values()], RANKS) for name in names))
    from_jax = [outcome for name in names for outcome in outcomes[name]]
    assert [outcome.traffic for outcome in from_jax] == [outcome.traffic for outcome in by_hand]
