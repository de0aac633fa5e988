"""What the examples send and hold: close to the least that their layouts allow, and as `--explain` says."""

from dataclasses import replace
from functools import cache
from itertools import pairwise
from math import prod

import pytest
from support.explained import Rank, assert_explained, explained
from support.kernels import EXAMPLES, Uniform, assert_right, cases, run

STEP_BY_STEP = {"disable": ("tile-time",)}
UP_TO_SIX = range(1, 7)
CONVERGING = {"N": 17, "LIMIT": 50, "tolerance": 1e-6, "A": Uniform(0, 1)}
SMALL_PIECES = ("block_bytes=256", "halo_depth=3")
ALL_PAIRS = """shard.grid @grid(shape = ?)
!matrix = tensor<?x?xf64>
func.func @product(%a: !matrix {mpiopt.shape = ["N", "K"]}, %b: !matrix {mpiopt.shape = ["K", "N"]}) -> !matrix {
  %c0 = arith.constant 0 : index
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %columns = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %left = shard.shard %a to %rows : !matrix
  %right = shard.shard %b to %columns : !matrix
  %n = tensor.dim %left, %c0 : !matrix
  %zeros = tensor.empty(%n, %n) : !matrix
  %c = linalg.matmul ins(%left, %right : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  %out = shard.shard %c to %rows : !matrix
  return %out : !matrix
}
"""


def borders(ranks):
    """How many sides of tiles face another tile, along one grid dimension."""
    return 2 * (ranks - 1)


# For each example: sizes, a grid, and the least bytes that all ranks together must receive. An allreduce counts its
# buffer once on each rank, as the probe does.
LEAST = {
    "jacobi_2d": ({"N": 64, "TSTEPS": 4}, (4,), 2 * 4 * borders(4) * 62 * 8),
    "heat_3d": ({"N": 48, "TSTEPS": 2}, (4,), 2 * 2 * borders(4) * 46 * 46 * 8),
    "softmax_f32": ({"M": 64, "N": 50}, (4,), 4 * 2 * 64 * 4),
    "softmax_bf16": ({"M": 64, "N": 50}, (4,), 4 * 2 * 64 * 4),
    "layer_norm": ({"M": 64, "N": 50}, (4,), 4 * 2 * 64 * 4),
    "mlp": ({"M": 16, "D": 12, "H": 50}, (4,), 4 * 16 * 12 * 4),
    "cg": ({"M": 21, "N": 64, "ITERS": 4}, (4,), 4 * borders(4) * 64 * 8 + 4 * (2 * 4) * 8),
    "nine_point": ({"M": 40, "N": 30, "STEPS": 4}, (2, 2), 4 * (borders(2) * (40 + 30) + 4) * 8),
    "power_iteration": (
        {"N": 64, "LIMIT": 4, "tolerance": 0.0, "A": Uniform(0, 1)},
        (4,),
        4 * (3 * 64 + 4) * 8,
    ),
    "covariance": ({"M": 101, "D": 12}, (4,), (4 * 12 + 3 * 12 * 12) * 8),
}


@pytest.fixture(scope="module")
def outcomes():
    @cache
    def program(name, **options):
        return explained(EXAMPLES / f"{name}.mlir", name, cflags=["-O0"], **options)

    def example(name, sizes, grids, label="", **options):
        return cases(replace(program(name, **options), name=label or name), [sizes], grids)

    return run(
        *(example(name, sizes, [grid], **STEP_BY_STEP) for name, (sizes, grid, _) in LEAST.items()),
        example("nine_point", {"M": 23, "N": 17, "STEPS": 7}, UP_TO_SIX, "tiled in time", tuning=SMALL_PIECES),
        example("covariance", {"M": 23, "D": 5}, UP_TO_SIX, "up to six ranks", **STEP_BY_STEP),
        example("power_iteration", CONVERGING, UP_TO_SIX, "up to six ranks", **STEP_BY_STEP),
        example("softmax_f32", {"M": 37, "N": 21}, [1, 4], "in row blocks", tuning=SMALL_PIECES),
        example("covariance", {"M": 23, "D": 7}, [3, 4], "blocking", opt_level=0),
        example("power_iteration", {"N": 3, "LIMIT": 2, "tolerance": 0.0}, [4], "blocking", opt_level=0),
        cases(explained(ALL_PAIRS, "ring", cflags=["-O0"]), [{"N": 11, "K": 5}, {"N": 2, "K": 3}], [1, 4]),
        paranoid=False,
    )


def outcomes_of(outcomes, name):
    found = [outcome for outcome in outcomes if outcome.case.problem.program.name == name]
    assert_right(found)
    return found


@pytest.mark.parametrize("name", LEAST)
def test_the_bytes_are_within_a_tenth_of_the_least(outcomes, name):
    (outcome,), least = outcomes_of(outcomes, name), LEAST[name][2]
    assert 0.9 * least <= sum(traffic.received for traffic in outcome.traffic) <= 1.1 * least


@pytest.mark.parametrize("name", [*LEAST, "tiled in time", "in row blocks", "blocking", "ring", "up to six ranks"])
def test_explain_gives_what_was_sent(outcomes, name):
    for outcome in outcomes_of(outcomes, name):
        assert_explained(outcome, trips=int(outcome.outputs.get("steps", 0)))


# Sizes at which the split arrays are large, and what of the replicated temporaries does not shrink, in bytes.
LARGE = {
    "jacobi_2d": ({"N": 2**16}, 0),
    "heat_3d": ({"N": 2**12}, 0),
    "softmax_f32": ({"M": 2**12, "N": 2**20}, 2 * 4 * 2**12),
    "softmax_bf16": ({"M": 2**12, "N": 2**20}, 2 * 4 * 2**12),
    "layer_norm": ({"M": 2**12, "N": 2**20}, 2 * 4 * 2**12),
    "mlp": ({"M": 2**12, "D": 2**10, "H": 2**20}, 4 * 2**22),
    "cg": ({"M": 2**16, "N": 2**16}, 0),
    "nine_point": ({"M": 2**16, "N": 2**16}, 0),
    "power_iteration": ({"N": 2**16}, 8 * 2**16),
    "covariance": ({"M": 2**24, "D": 2**8}, 8 * 2**16),
}


@pytest.mark.parametrize("name", LARGE)
def test_memory_falls_with_the_number_of_ranks(outcomes, name):
    """The arguments' tiles, the workspace and the cached blocks together. Halos and panels fit in the 10 percent."""
    (outcome,), (sizes, replicated) = outcomes_of(outcomes, name), LARGE[name]
    report, scalars = outcome.case.problem.program.report, outcome.case.problem.scalars | sizes
    split = [array for array in report["arrays"] if array["role"] != "temporary" and any(array["axes"])]

    def held(ranks):
        grid = (ranks,) if len(report["grid"]) == 1 else (int(ranks**0.5),) * 2
        rank = Rank(report, scalars, grid, ranks // 2)
        tiles = (prod(len(rank.indices(runs)) for runs in a["tile"]) * int(a["dtype"][-2:]) // 8 for a in split)
        return sum(tiles) + max(rank.memory() - replicated, 0)

    assert all(more <= 1.1 * fewer / 4 for fewer, more in pairwise(map(held, (1, 4, 16))))
