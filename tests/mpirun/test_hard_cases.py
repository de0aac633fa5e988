"""Kinds of fault that users of other partitioning compilers have reported. All cases share one launch.

Sends are synchronous in it, so a case that would hang on a real network fails here.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from support import generated_programs as generate
from support.explained import assert_explained, explained, ranks_of
from support.kernels import QUICK_FLAGS, Uniform, assert_right, cases, run

from mpiopt.ir.diagnostics import CompileError
from mpiopt.runner.distribution import Place, Tile

FOLDER = Path(__file__).with_name("hard_cases")
STEP_BY_STEP = {"disable": ("tile-time",)}
TRAP_UNDEFINED = (*QUICK_FLAGS, "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error")

SPLITS = (
    "[0], [1]",
    "[1], [0]",
    "[0]",
    "[1]",
    "[], [0]",
    "[], [1]",
    "[0, 1]",
    "[1, 0]",
    "[], [0, 1]",
    "[], [1, 0]",
    "[]",
)
LAYOUTS = [*((f"[{axes}]", "[0, 0]") for axes in SPLITS), ("[[0], [1]]", "[2, 1]")]
RESHAPES = [((24,), (4, 6)), ((4, 6), (24,)), ((4, 6), (6, 4)), ((3, 8), (2, 3, 4)), ((2, 3, 4), (12, 2))]
TIES = np.array([1.0, 5, 2, 5, 0, 3, 5])


def with_nan_at(position):
    x = np.full(6, 9.0)
    x[position] = np.nan
    return x


def edge_values():
    def edges(dtype):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([low, low + 1, low // 2, -7, -2, -1, 0, 1, 2, 7, high // 2 + 1, high - 1, high], dtype)

    reals = [
        0.0,
        -0.0,
        np.inf,
        -np.inf,
        np.nan,
        65519.99,
        65520,
        1e-8,
        1e-45,
        3.5e38,
        1 + 2**-8,
        1 + 2**-11,
        1 + 2**-24,
    ]
    values = {"a_f64": np.repeat(reals, 13)}
    for name, dtype in {"i8": np.int8, "i32": np.int32}.items():
        values |= {f"a_{name}": np.repeat(edges(dtype), 13), f"b_{name}": np.tile(edges(dtype), 13)}
    return values


def each(name, values, **others):
    return [{name: value, **others} for value in values]


def all_cases():
    def written(name, sizes, ranks, **options):
        return cases(explained(FOLDER / f"{name}.mlir", name, **options), sizes, ranks)

    def generated(name, text, sizes, ranks, **options):
        return cases(explained(text, name, **options), sizes, ranks, tolerance=0)

    square = [{"M": 10, "N": 10, "STEPS": 2}]
    corners = [{"M": 12, "N": 8, "STEPS": 2}, {"M": 3, "N": 3, "STEPS": 2}], [(4, 2), (3, 3)]
    up_to_nine = [(1, 1), (2, 1), (1, 3), (2, 2), (5, 1), (2, 3), (1, 7), (4, 2), (3, 3), (9, 1)]
    nine_points = list(product((-1, 0, 1), repeat=2))
    wrapping = np.full((6, 64), 100, np.int8)
    return [
        written("tiny_tiles", each("N", (0, 1, 3, 5, 13, 1009)), [(4, 1), (2, 3)]),
        generated("wide_halo", generate.stencil("wide_halo", generate.star(4)), square, up_to_nine),
        generated("five_points", generate.stencil("five_points", generate.star(1)), *corners, **STEP_BY_STEP),
        generated("nine_points", generate.stencil("nine_points", nine_points), *corners, **STEP_BY_STEP),
        written("roll", each("N", (5, 13)), [1, 2, 5]),
        written("divergence_of_gradient", each("STEPS", (1, 5), N=14), [3], **STEP_BY_STEP),
        written("swaps", each("STEPS", range(4), M=5, N=7), [(2, 2)]),
        written("one_corner", [{"M": 9, "N": 9, "STEPS": 3}, {"M": 3, "N": 4, "STEPS": 3}], [(3, 3), (4, 1)]),
        written("global_rules", each("start", range(-2, len(TIES) + 3), x=TIES), [(3, 1), (2, 3)]),
        written("start_values", each("M", (0, 2, 7), N=5, x=Uniform(1, 4)), [(4, 1), (2, 3)]),
        written("mpi_arithmetic", each("x", [np.full(6, 9.0), *map(with_nan_at, (0, 3, 5))], bytes=wrapping), [2, 3]),
        generated("layout_changes", generate.layout_changes(LAYOUTS), [{"M": 7, "N": 11}], [(2, 3)], cflags=["-O0"]),
        generated("reshapes", generate.reshapes(RESHAPES), [{}], [2, 3, 4, 5]),
        generated("pad_chains", generate.pad_chains((2, 3, 5), 4, seed=1), [{}], [2, 3, 5]),
        generated("operators", generate.operators(seed=1), [edge_values()], [2], cflags=TRAP_UNDEFINED),
        written("uneven", [{"x": np.arange(10, dtype=np.int32)}], [4]),
        written("reshard_2d", [{"x": np.arange(72, dtype=np.int32).reshape(6, 12)}], [(2, 3)]),
        written("unused_argument", [{"x": np.arange(8, dtype=np.int32)}], [2]),
    ]


@pytest.fixture(scope="module")
def outcomes():
    return run(*all_cases())


@pytest.fixture
def right(outcomes):
    """The outcomes of a program, perhaps on one grid only, which must all have the sequential result."""

    def select(name, grid=None):
        found = [o for o in outcomes if o.case.problem.program.name == name and grid in (None, o.case.grid)]
        assert_right(found)
        return found

    return select


def scalar(outcome, name):
    return outcome.case.problem.scalars[name]


def tile_of(outcome, name, rank):
    problem = outcome.case.problem
    (array,) = (array for array in problem.program.manifest.arrays if array.name == name)
    return Tile.of(array.axes, array.global_shape(problem.scalars), Place(outcome.case.grid, rank))


def elements_lacking(outcome, source, target, rank):
    """How many elements of a rank's tile of `target` are not in its tile of `source`, both counted row by row."""
    tiles = [tile_of(outcome, name, rank) for name in (source, target)]
    held, wanted = (tile.take(np.arange(np.prod(tile.global_shape)).reshape(tile.global_shape)) for tile in tiles)
    return np.setdiff1d(wanted, held).size


def diagonal_messages(outcome):
    def place(rank):
        return np.array(np.unravel_index(rank, outcome.case.grid))

    sent = [(rank, peer) for rank, traffic in enumerate(outcome.traffic) for peer in traffic.messages_to]
    return [(rank, peer) for rank, peer in sent if (place(rank) != place(peer)).all()]


def test_uneven_tiny_and_empty_tiles(right):
    *_, largest = right("tiny_tiles", (4, 1))
    whole = 8 * scalar(largest, "N")
    assert all(rank.memory() < whole / 2 for rank in ranks_of(largest))
    assert all(traffic.received <= 64 for traffic in largest.traffic)


def test_halo_wider_than_a_tile(right):
    assert {outcome.case.ranks for outcome in right("wide_halo")} == set(range(1, 10))


def test_corners(right):
    assert not any(map(diagonal_messages, right("five_points")))
    for outcome in right("nine_points", (3, 3)):
        assert len(diagonal_messages(outcome)) == 16
        assert outcome.traffic[4].bytes_to[0] == 8 * scalar(outcome, "STEPS")
    right("nine_points", (4, 2))


def test_periodic_shifts(right):
    for outcome in right("roll"):
        ranks, row = outcome.case.ranks, 3 * 8
        for rank, traffic in enumerate(outcome.traffic):
            assert set(traffic.bytes_to) == {(rank - 1) % ranks, (rank + 1) % ranks} - {rank}
            assert traffic.bytes_to.total() == (2 * row if ranks > 1 else 0)
            assert traffic.sent - traffic.bytes_to.total() <= 8, "only the GLOBAL size may take a collective"


def test_misplaced_exchange(right):
    for outcome in right("divergence_of_gradient"):
        changing, constant = 8 * scalar(outcome, "STEPS"), 4
        assert outcome.traffic[1].bytes_to.total() in (2 * changing + constant, 2 * changing + 2 * constant)


def test_needless_exchange(right):
    for outcome in right("swaps"):
        assert all(set(traffic.calls) <= {"MPI_Comm_dup"} for traffic in outcome.traffic)


def test_ranks_that_disagree(right):
    roomy = right("one_corner", (3, 3))[0]
    assert [rank for rank, traffic in enumerate(roomy.traffic) if traffic.messages] == [8]
    right("one_corner")


@pytest.mark.parametrize("name", ["tiny_tiles", "global_rules", "start_values"])
def test_an_unused_grid_axis(right, name):
    for outcome in right(name, (2, 3)):
        assert all(peer % 3 == rank % 3 for rank, sent in enumerate(outcome.traffic) for peer in sent.messages_to)


def test_a_global_rule_applied_per_tile(right):
    for outcome in right("global_rules", (3, 1)):
        at = np.clip(scalar(outcome, "start"), 0, len(TIES) - 3)
        assert outcome.outputs["slice"].tolist() == TIES[at : at + 3].tolist()
        assert np.flatnonzero(outcome.outputs["updated"] != TIES).tolist() == [at, at + 1, at + 2]
        assert outcome.outputs["position"].tolist() == list(range(len(TIES)))
        assert (outcome.outputs["argmax"], outcome.outputs["mean"]) == (1, 3.0)


def test_a_reductions_start_value(right):
    nothing, *_ = right("start_values", (4, 1))
    assert [nothing.outputs[name] for name in ("sum", "product", "hash")] == [7, 7, 7]


def test_mpis_arithmetic(right):
    for outcome in right("mpi_arithmetic"):
        has_nan = np.isnan(outcome.case.problem.sources["x"]).any()
        assert (np.isnan(outcome.outputs["top"]), outcome.outputs["steps"]) == (has_nan, 0 if has_nan else 4)
        assert set(outcome.outputs["sums"]) == {600 % 256}


def test_layout_changes(right):
    (outcome,) = right("layout_changes")
    for rank, traffic in enumerate(outcome.traffic):
        pairs = product(range(len(LAYOUTS)), repeat=2)
        assert traffic.received == 4 * sum(elements_lacking(outcome, f"from{a}", f"to{a}_{b}", rank) for a, b in pairs)


def test_layout_changes_by_reshapes(right):
    for outcome in right("reshapes"):
        for rank, traffic in enumerate(outcome.traffic):
            lacking = [elements_lacking(outcome, f"from{k}", f"to{k}", rank) for k in range(len(RESHAPES))]
            assert traffic.received == 4 * sum(lacking), (str(outcome.case), rank, lacking)


def test_negative_pads_and_concatenation(right):
    assert len(right("pad_chains")) == 3


def test_loop_carried_swaps(right):
    assert [scalar(outcome, "STEPS") for outcome in right("swaps")] == [0, 1, 2, 3]


def test_unexplained_traffic(outcomes):
    assert_right(outcomes)
    for outcome in outcomes:
        assert_explained(outcome, trips=int(outcome.outputs.get("steps", 0)))


def test_c_that_differs_from_the_ir(right):
    (outcome,) = right("operators")
    assert len(outcome.outputs) == 2 + len(generate.CASTS)


def test_a_bad_annotation_is_a_located_error():
    with pytest.raises(CompileError, match="axis 1") as refusal:
        explained(FOLDER / "bad_axis.mlir")
    assert refusal.value.diagnostic.position.line == 5


def test_a_bad_annotation_unused_argument(right):
    (outcome,) = right("unused_argument")
    assert [tile_of(outcome, "out", rank).take(outcome.outputs["out"]).tolist() for rank in (0, 1)] == [
        [0, 1, 2, 3],
        [4, 5, 6, 7],
    ]


def test_ten_elements_on_four_ranks(right):
    (outcome,) = right("uneven")
    assert [tile_of(outcome, "out", rank).shape for rank in range(4)] == [(3,), (3,), (2,), (2,)]
    assert outcome.outputs["out"].tolist() == list(range(0, 20, 2))


def test_exchanging_the_two_grid_axes(right):
    (outcome,) = right("reshard_2d")
    assert outcome.outputs["out"].ravel().tolist() == list(range(72))
    for rank in ranks_of(outcome):
        assert [tile_of(outcome, name, rank.rank).shape for name in ("x", "out")] == [(3, 4), (2, 6)]
        assert outcome.traffic[rank.rank].received == 4 * elements_lacking(outcome, "x", "out", rank.rank)
        assert rank.memory() == 0
