"""Each pass for communication, on real ranks: the results stay right, and the MPI calls are those that it promises."""

import shutil
from collections import Counter
from functools import cache

import pytest
from support import communication as programs
from support.kernels import EXAMPLES, QUICK_FLAGS, assert_right, cases, compiled, run

from mpiopt.runner.toolchain import find_toolchain

# Strips of a few points, so that every polled loop takes several trips.
FLAGS = (*QUICK_FLAGS, "-DMPIOPT_POLL_POINTS=16")
SIZES = {"M": 23, "N": 11, "K": 14, "D": 9, "H": 13}
GRIDS_1D, GRIDS_2D = [4, 1, 2, 3], [(2, 2), (1, 3), (3, 1)]

VARIANTS = {
    **{
        name: (name, {})
        for name in [
            *("GATHER_ROWS", "GATHER_TERMS", "SUMMA", "SCATTER_ROWS", "SCATTER_COLUMNS", "LAYERS", "SQUARES"),
            *("ALL_PAIRS", "TWO_HALOS", "TWO_SUMS", "HIDDEN_SUMS", "HIDDEN_SCATTER", "REUSED_SOURCE"),
        ]
    },
    "no gather ring": ("GATHER_TERMS", {"disable": ("ring-gathers",)}),
    "no scatter ring": ("SCATTER_ROWS", {"disable": ("ring-scatters",)}),
    "halos apart": ("TWO_HALOS", {"disable": ("merge-halos", "poll-requests")}),
    "sums apart": ("HIDDEN_SUMS", {"disable": ("merge-reductions", "overlap-reductions")}),
    "in pieces": ("LAYERS", {"cflags": (*FLAGS, "-DMPIOPT_MAX_COUNT=40")}),
    "persistent": ("HALO_LOOP", {"disable": ("tile-time",)}),
    "partitioned": ("HALO_LOOP", {"enable": ("partition-sends",), "disable": ("tile-time",)}),
}


@cache
def program_of(variant):
    name, options = VARIANTS[variant]
    return compiled(getattr(programs, name), **{"cflags": FLAGS} | options)


def cases_of(variant, ranks=None):
    """Uneven tiles, then tiles of one element or none, then sums of no terms and of more than a strip has.

    Then each other size is the largest, which decides whether a ring joins its blocks.
    """
    program = program_of(variant)
    names = [argument.name for argument in program.manifest.by_value]
    sizes = [{name: SIZES[name] for name in names}, dict.fromkeys(names, 2)]
    sizes += [sizes[0] | {name: terms} for name in sorted({"D", "K"} & set(names)) for terms in (0, 600)]
    sizes += [sizes[0] | {name: 90} for name in sorted({"M", "N", "H"} & set(names))]
    return cases(program, sizes, ranks or (GRIDS_1D if len(program.manifest.grid) == 1 else GRIDS_2D))


@pytest.fixture(scope="module")
def outcomes():
    groups = {variant: cases_of(variant) for variant in VARIANTS}
    every = iter(run(*groups.values()))
    return {variant: [next(every) for _ in group] for variant, group in groups.items()}


@pytest.fixture
def traffic(outcomes):
    """That of rank 1 of 4, at the first sizes."""
    return lambda variant: outcomes[variant][0].traffic[1]


def collectives(traffic):
    return Counter(
        {call: n for call, n in traffic.calls.items() if any(s in call for s in ("gather", "reduce", "Red"))}
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_results(outcomes, variant):
    assert_right(outcomes[variant])


@pytest.mark.parametrize(
    ("ring", "plain", "call"),
    [("GATHER_TERMS", "no gather ring", "MPI_Iallgatherv"), ("SCATTER_ROWS", "no scatter ring", "MPI_Reduce_scatter")],
)
def test_a_ring_sends_no_more_than_its_collective_and_only_to_one_neighbour(outcomes, traffic, ring, plain, call):
    assert traffic(plain).calls[call] == 1
    assert traffic(ring).calls[call] == 0
    assert traffic(ring).messages_to == {0: 3}
    by_ring, by_collective = (sum(rank.sent for rank in outcomes[variant][0].traffic) for variant in (ring, plain))
    assert by_ring <= by_collective


def test_rings_in_a_loop_replace_both_collectives(traffic):
    assert traffic("LAYERS").messages_to == {0: 2 * 2 * 3}


def test_arrays_that_share_an_index_share_a_ring(traffic):
    assert traffic("ALL_PAIRS").messages_to == {0: 2 * 3}


def test_two_fields_share_one_message_for_each_neighbour(traffic):
    assert traffic("TWO_HALOS").messages_to == {0: 1, 2: 1}
    assert traffic("halos apart").messages_to == {0: 2, 2: 2}
    assert traffic("TWO_HALOS").bytes_to == traffic("halos apart").bytes_to


def test_the_interior_is_polled_at_the_interval_that_the_macro_sets(traffic):
    # Of its 6 rows, 4 are the interior. Each field has one row in a strip.
    assert traffic("TWO_HALOS").calls["MPI_Testall"] == 2 * 4
    assert traffic("halos apart").calls["MPI_Testall"] == 0


def test_independent_sums_share_one_call(traffic):
    assert collectives(traffic("TWO_SUMS")) == {"MPI_Allreduce": 1}


def test_reductions_run_behind_a_product(traffic):
    assert collectives(traffic("HIDDEN_SUMS")) == {"MPI_Iallreduce": 2}
    assert collectives(traffic("sums apart")) == {"MPI_Allreduce": 3}
    assert collectives(traffic("HIDDEN_SCATTER")) == {"MPI_Ireduce_scatter": 1}
    assert traffic("HIDDEN_SCATTER").calls["MPI_Test"] >= 1


def test_a_second_buffer_lets_a_product_overwrite_what_is_being_sent():
    def product_is_hidden(source):
        kernel = source[source.index("void reused_source_mpi(") :]
        return "multiply_" in kernel[kernel.index("mpiopt_start(all_to_all)") : kernel.index("mpiopt_wait(all_to_all)")]

    assert product_is_hidden(program_of("REUSED_SOURCE").source)
    assert not product_is_hidden(compiled(programs.REUSED_SOURCE, disable=("buffer-sends",)).source)


def test_a_repeated_exchange_gets_persistent_requests(traffic):
    assert traffic("persistent").calls["MPI_Recv_init"] == 3  # the first of four trips shows that the address stays


@pytest.mark.skipif(not shutil.which("mpicc.mpich"), reason="needs MPICH, for MPI 4")
def test_partitioned_sends_are_used_where_the_library_has_them(traffic):
    found = run(cases_of("partitioned", [(2, 1)]), toolchain=find_toolchain("mpicc.mpich"))
    assert_right(found)
    assert found[0].traffic[0].calls["MPI_Psend_init"] == 4
    assert found[0].traffic[0].calls["MPI_Isend"] == 0
    assert traffic("partitioned").messages == 4  # by whichever calls the default library has


def test_pipelined_blocks_hide_every_allreduce():
    options = {"enable": ("pipeline-blocks",), "tuning": ("block_bytes=1024",), "cflags": FLAGS}
    sizes = [{"M": 23, "N": 50}, {"M": 1, "N": 2}, {"M": 0, "N": 9}]
    found = run(*(cases(EXAMPLES / f"{name}.mlir", sizes, [3, 1], **options) for name in ("softmax_f32", "layer_norm")))
    assert_right(found)
    calls = collectives(found[0].traffic[0])
    assert calls["MPI_Allreduce"] == 1  # on the size of a block
    assert calls["MPI_Iallreduce"] >= 2 * 2 * 2


def test_large_halos_of_two_fields_travel_apart():
    (apart,) = run(cases(programs.TWO_HALOS, [{"M": 23, "N": 11}], [4], cflags=(*FLAGS, "-DMPIOPT_MERGED_BYTES=8")))
    assert_right([apart])
    assert apart.traffic[1].messages_to == {0: 2, 2: 2}
