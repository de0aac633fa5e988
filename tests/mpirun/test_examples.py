"""The seven examples, at sizes that give uneven, tiny and empty tiles."""

import numpy as np
import pytest
from support.kernels import EXAMPLES, Uniform, assert_right, cases, run

RANKS = (1, 2, 3, 5)


def awkward_logits():
    """A masked prefix, so that some rank sees only -inf; a large offset; and a NaN, which must spread."""
    x = np.random.default_rng(0).uniform(-8, 8, (4, 301))
    x[0, :-1], x[1], x[2, 150] = -np.inf, x[1] + 1000, np.nan
    return x


def sizes(names: str, *rows, **more):
    return [dict(zip(names.split(), row, strict=True), **more) for row in rows]


# Neighbouring sizes such as 37 and 38 change the tile of one rank only, and they run on one communicator.
SOFTMAX = [
    *sizes("M N", (5, 71), (5, 72), (3, 2), (1, 1), (0, 4), (19, 1031), x=Uniform(-8, 8)),
    {"x": awkward_logits()},
]
SIZES = {
    "jacobi_2d": sizes("N TSTEPS", (37, 9), (38, 2), (3, 2), (2, 1), (4, 0), (6, 7), (203, 11)),
    "heat_3d": sizes("N TSTEPS", (23, 5), (24, 1), (3, 2), (2, 1), (6, 4), alpha=0.11),
    "softmax_f32": SOFTMAX,
    "softmax_bf16": SOFTMAX,
    "layer_norm": sizes("M N", (5, 71), (5, 72), (3, 2), (0, 3), (19, 1031), eps=1e-5, x=Uniform(3, 4)),
    "mlp": sizes("M D H", (5, 7, 11), (5, 7, 12), (1, 3, 2), (2, 3, 0), (31, 131, 301)),
    "cg": sizes("M N ITERS", (9, 8, 5), (10, 8, 5), (2, 9, 3), (5, 1, 2), (4, 4, 0), (53, 67, 12)),
}


@pytest.fixture(scope="module", params=[0, 2], ids="O{}".format)
def outcomes(request):
    # With no contraction of a * b + c, a stencil gives the same bits on any number of ranks.
    exact = dict.fromkeys(("jacobi_2d", "heat_3d"), 0)
    return run(
        *(
            cases(EXAMPLES / f"{name}.mlir", rows, RANKS, tolerance=exact.get(name), opt_level=request.param)
            for name, rows in SIZES.items()
        )
    )


@pytest.mark.parametrize("name", SIZES)
def test_example(outcomes, name):
    assert_right([outcome for outcome in outcomes if outcome.case.problem.program.manifest.function == name])
