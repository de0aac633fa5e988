"""Kernels on simulated clusters: right at scale, hiding their messages, and caught when they are wrong."""

import json
import shutil
from dataclasses import replace
from functools import cache

import pytest
from click.testing import CliRunner
from support import communication as programs
from support.kernels import EXAMPLES, assert_right, cases, compiled

from mpiopt.cli.run_command import run
from mpiopt.runner.job import Settings
from mpiopt.runner.simulator import Cluster, simulate

pytestmark = pytest.mark.skipif(not shutil.which("smpirun"), reason="needs SimGrid (libsimgrid-dev)")

JACOBI = EXAMPLES.parent / "benchmarks" / "kernels" / "jacobi_blocks.mlir"
NO_OVERLAP = ("overlap-communication", "ring-gathers", "ring-scatters")
DEFAULT = Cluster()


@cache
def program_of(source, *disable):
    return compiled(source, simulated=True, disable=disable, cflags=("-O1",))


def simulated(program, values, ranks, cluster=DEFAULT, repeat=0, **options):
    (case,) = cases(program, [values], [ranks])
    return simulate(case, cluster, Settings(repeat=repeat, timeout=600), **options)


def seconds(program, values, ranks, cluster):
    outcome = simulated(program, values, ranks, cluster, repeat=1)
    assert_right([outcome])
    return outcome.seconds[0], outcome.modelled.computing_seconds


@pytest.mark.parametrize("ranks", [64, 1024])
@pytest.mark.parametrize(
    ("source", "values"),
    [
        (JACOBI, {"N": 150, "STEPS": 1}),
        (EXAMPLES / "cg.mlir", {"M": 1100, "N": 5, "ITERS": 2}),
        (EXAMPLES / "softmax_f32.mlir", {"M": 3, "N": 2500}),
    ],
    ids=["jacobi", "cg", "softmax"],
)
def test_right_at_scale(source, values, ranks):
    outcome = simulated(program_of(source), values, ranks)
    assert_right([outcome])
    assert outcome.modelled.blocking_collectives == (ranks == 1024)


@pytest.mark.parametrize(
    ("source", "call"),
    [
        (programs.HIDDEN_SUMS, "MPI_Iallreduce"),
        (programs.HIDDEN_SCATTER, "MPI_Ireduce_scatter"),
        (programs.REUSED_SOURCE, "MPI_Ialltoallv"),
    ],
    ids=["allreduce", "reduce-scatter", "all-to-all"],
)
def test_non_blocking_collectives_on_64_ranks(source, call):
    outcome = simulated(program_of(source), {"M": 150, "N": 70}, 64, traffic=True)
    assert_right([outcome])
    assert all(traffic.calls[call] for traffic in outcome.traffic)


@pytest.mark.parametrize(
    ("source", "values"),
    [
        (JACOBI, {"N": 256, "STEPS": 2}),
        (programs.GATHER_ROWS, {"M": 256, "K": 256, "N": 16}),
        (programs.SCATTER_ROWS, {"M": 256, "K": 16, "N": 256}),
    ],
    ids=["halo", "gather", "scatter"],
)
def test_overlap_hides_communication_that_takes_as_long_as_the_computing(source, values):
    plain, overlapped = program_of(source, "tile-time", *NO_OVERLAP), program_of(source, "tile-time")
    network = Cluster(gigabits=5)
    total, computing = seconds(plain, values, 16, network)
    communicating = total - computing
    balanced = replace(network, point_ns=communicating / computing)
    assert seconds(plain, values, 16, balanced)[0] == pytest.approx(2 * communicating, rel=0.1)
    assert seconds(overlapped, values, 16, balanced)[0] <= 1.2 * communicating


def test_a_ring_holds_two_blocks_and_not_the_whole_operand():
    values, whole = {"M": 256, "K": 256, "N": 16}, 256 * 256 * 8
    outcome = simulated(program_of(programs.GATHER_ROWS), values, 16)
    assert 2 * whole / 16 <= outcome.modelled.allocated_bytes < 3 * whole / 16
    assert "M" not in outcome.case.problem.program.manifest.workspace_bytes


def test_a_ring_joins_thin_blocks_beside_a_larger_operand():
    values, whole = {"M": 64, "K": 256, "N": 16 * 65}, 64 * 256 * 8
    outcome = simulated(program_of(programs.GATHER_ROWS), values, 16)
    assert_right([outcome])
    assert outcome.modelled.allocated_bytes > whole


def test_a_neighbour_exchange_allocates_the_same_for_any_number_of_ranks():
    program = program_of(JACOBI, "tile-time")
    small, large = (simulated(program, {"N": 8 * side, "STEPS": 1}, side * side) for side in (4, 16))
    assert small.modelled.allocated_bytes == large.modelled.allocated_bytes > 0


HAND_WRITTEN = """
#include <mpi.h>
#include <stdint.h>
void softmax_f32_mpi(float *out, float *x, int64_t M, int64_t N, MPI_Fint handle, uint8_t *workspace, int64_t size) {
  MPI_Comm comm = MPI_Comm_f2c(handle);
  int rank;
  MPI_Comm_rank(comm, &rank);
  %s
}
"""


def hand_written(tmp_path, body):
    (source := tmp_path / "mine.c").write_text(HAND_WRITTEN % body)
    return replace(program_of(EXAMPLES / "softmax_f32.mlir"), source=source)


def test_a_message_takes_the_latency_plus_its_bytes_over_the_bandwidth(tmp_path):
    body = "static char data[1000000]; if (rank) MPI_Recv(data, 1000000, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);"
    program = hand_written(tmp_path, body + "else MPI_Send(data, 1000000, MPI_BYTE, 1, 0, comm);")
    outcome = simulated(program, {"M": 0, "N": 2}, 2, Cluster(latency_us=30, gigabits=80), repeat=1)
    assert outcome.seconds == [pytest.approx(30e-6 + 100e-6, rel=1e-3)]


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (
            "MPI_Send(x, 1, MPI_FLOAT, !rank, 0, comm);MPI_Recv(out, 1, MPI_FLOAT, !rank, 0, comm, MPI_STATUS_IGNORE);",
            "deadlock\n  ranks 0-1: in MPI_Send",
        ),
        ("", "rank 0: out[0, 0] is nan"),
        ("out[M * N] = 0;", "wrote outside out"),
        ("x[0] = 7;", "changed the input x"),
        ("MPI_Abort(comm, 1);", "the simulation ended early"),
    ],
    ids=["deadlock", "unwritten", "overrun", "input", "abort"],
)
def test_faults_are_caught(tmp_path, body, fault):
    outcome = simulated(hand_written(tmp_path, body), {"M": 2, "N": 6}, 2)
    assert fault in "\n".join(outcome.faults)


def test_the_command_calls_its_figures_simulated(capfd):
    command = [str(EXAMPLES / "softmax_f32.mlir"), "-n", "4", "--size", "M=2,N=400", "--point-cost", "10"]
    assert "need --simulate" in CliRunner().invoke(run, command).output
    results = [CliRunner().invoke(run, [*command, "--simulate", *more]) for more in ([], ["--json"])]
    assert [result.exit_code for result in results] == [0, 0]
    text, brace, document = (capfd.readouterr().out + "".join(result.output for result in results)).partition("{")
    assert "us simulated" in text
    assert "simulated: 2 us, 100 Gbit/s, 10 ns a point" in text
    (found,) = json.loads(brace + document)["runs"]
    assert found["seconds"][0] > found["simulated"]["computing_seconds"] >= 3 * 200 * 10e-9


def test_a_deep_halo_travels_while_the_interior_is_computed():
    values, network = {"N": 1024, "STEPS": 24}, Cluster(gigabits=2, point_ns=1)
    (hidden, computing), (exposed, _) = (
        seconds(program_of(JACOBI, *disable), values, 16, network) for disable in ((), ("overlap-communication",))
    )
    assert hidden - computing < 0.4 * (exposed - computing)
