"""Every program of the gallery against JAX's own result, and its traffic against what the program allows."""

import pytest
from support.kernels import EXAMPLES, assert_right, cases, check, compiled, run

pytest.importorskip("jax", reason="needs the extra 'jax'")

from gallery import GALLERY

pytestmark = pytest.mark.filterwarnings("ignore:os.fork")

RANKS = (1, 2, 3, 4)
SIZE_EXCHANGE = 16
"""A kernel that needs the global value of a LOCAL size spends a few bytes on it."""


@pytest.fixture(scope="module")
def outcomes():
    programs = {name: compiled(entry.text(), name) for name, entry in GALLERY.items()}
    every = run(*(cases(programs[n], [e.values()], RANKS, reference=e.reference) for n, e in GALLERY.items()))
    return {name: [each for each in every if each.case.problem.program is programs[name]] for name in GALLERY}


@pytest.mark.parametrize("name", GALLERY)
def test_matches_jax(outcomes, name):
    assert_right(outcomes[name])


@pytest.mark.parametrize("name", GALLERY)
def test_sends_no_more_than_allowed(outcomes, name):
    entry = GALLERY[name]
    for outcome in outcomes[name]:
        allowed = entry.allowed_bytes(entry.small, outcome.case.ranks) + SIZE_EXCHANGE
        assert len(outcome.traffic) == outcome.case.ranks
        for traffic in outcome.traffic:
            assert max(traffic.sent, traffic.received) <= allowed, f"{outcome.case}: {traffic}"


def test_twins_send_the_same_messages(outcomes):
    names = ("jacobi_2d", "softmax_f32", "mlp")
    by_hand = check(*(cases(EXAMPLES / f"{name}.mlir", [GALLERY[name].values()], RANKS) for name in names))
    from_jax = [outcome for name in names for outcome in outcomes[name]]
    assert [outcome.traffic for outcome in from_jax] == [outcome.traffic for outcome in by_hand]
