"""The runner finds each kind of fault in hand-written C, and names the case that has it."""

import shutil

import pytest
from support.handwritten import WHOLE, scale, scaled
from support.kernels import assert_right, cases, run

from mpiopt.runner.errors import RunError
from mpiopt.runner.toolchain import find_toolchain

TALK = """
  double buffer[8] = {0}, sum[8];
  MPI_Request requests[2];
  MPI_Send_init(buffer, 3, MPI_DOUBLE, (rank + 1) % ranks, 0, comm, requests);
  MPI_Recv_init(sum, 3, MPI_DOUBLE, (rank + ranks - 1) % ranks, 0, comm, requests + 1);
  for (int i = 0; i < 4; i++) MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(requests), MPI_Request_free(requests + 1);
  if (rank) MPI_Sendrecv(buffer, 1, MPI_INT, 0, 1, sum, 1, MPI_INT, MPI_PROC_NULL, 1, comm, MPI_STATUS_IGNORE);
  else for (int r = 1; r < ranks; r++) MPI_Recv(sum, 1, MPI_INT, r, 1, comm, MPI_STATUS_IGNORE);
  MPI_Allreduce(buffer, sum, 5, MPI_DOUBLE, MPI_SUM, comm);
  MPI_Iallgather(buffer, 2, MPI_FLOAT, sum, 2, MPI_FLOAT, comm, requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
"""
FAULTS = {
    "one wrong element": ("if (rank == 1) y[1] *= 1 + 1e-9;", "rank 1: y[5] is"),
    "an element left unwritten": ("y[0] = before;", "y[0] is nan"),
    "a changed input": ("x[0] = 0;", "changed the input x"),
    "a write past a tile": ("y[N] = 0;", "wrote outside y"),
    "a write past the workspace": ("if (size) space[size] = 0;", "wrote outside the workspace"),
    "stale state": ("static int calls; y[0] += calls++;", "on a later call"),
    "a need for the workspace": ("y[0] += !space;", "with no workspace"),
    "bad C": ("syntax error", "error"),
}


def vectors(program, ranks=(2,), sizes=({"N": 7},)):
    return cases(program, sizes, ranks, reference=scaled)


@pytest.fixture(scope="module")
def outcomes():
    sizes = [{"N": n, "alpha": 3} for n in (0, 1, 23)]
    cyclic = {"grid_dim": 0, "scheme": "block_cyclic", "block_size": 4}
    right = [
        vectors(scale("right"), (1, 3), sizes),
        vectors(scale("right", axis=cyclic), (3,), sizes),
        vectors(scale("right", axis={"grid_dim": [1, 0], "scheme": "block"}, grid=(None, 2)), (4,), sizes),
        vectors(scale("right", dtype="f16", c_type="_Float16"), (2,), sizes),
        vectors(scale("right", dtype="i8", c_type="int8_t"), (2,), sizes),
    ]
    wrong = [vectors(scale(name, code)) for name, (code, _) in FAULTS.items()]
    replica = vectors(scale("replica", "y[6] += rank == 2;", axis=WHOLE), (3,))
    by_name = {}
    for outcome in run(*right, *wrong, replica, vectors(scale("talk", TALK), (3,))):
        by_name.setdefault(outcome.case.problem.program.name, []).append(outcome)
    return by_name


def test_right_kernels_pass_in_every_layout_and_are_gathered(outcomes):
    assert_right(outcomes["right"])
    for outcome in outcomes["right"]:
        assert (outcome.outputs["y"] == 3 * outcome.case.problem.inputs()["x"]).all()
        assert not any(traffic.calls for traffic in outcome.traffic)


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_found(outcomes, name):
    (outcome,) = outcomes[name]
    assert str(outcome).startswith(f"{name} N=7 alpha=0.125 on a grid of 2: FAILED")
    assert FAULTS[name][1] in "\n".join(outcome.faults)


def test_every_replica_is_checked(outcomes):
    assert outcomes["replica"][0].faults[0].startswith("rank 2: y[6] is")


def test_traffic(outcomes):
    assert_right(outcomes["talk"])
    first, second, _ = outcomes["talk"][0].traffic
    assert second.messages_to == {2: 4, 0: 1}
    assert second.bytes_to == {2: 96, 0: 4}
    assert second.sent_by_call == {"MPI_Send_init": 96, "MPI_Sendrecv": 4, "MPI_Allreduce": 40, "MPI_Iallgather": 16}
    assert second.calls["MPI_Waitall"] == 4
    assert first.received == 96 + 8 + 40 + 16


def test_a_hang_and_a_crash_are_pinned_on_their_cases():
    hang = scale("hang", "if (rank < 2) MPI_Send(x, 1, MPI_DOUBLE, 1 - rank, 0, comm);")
    crash = scale("crash", "if (rank) abort();")
    hung, crashed, fine = run(vectors(hang, (3,)), vectors(crash), vectors(scale("fine")), timeout=4)
    assert "no answer in 4 s\n  ranks 0-1: in MPI_Send\n  rank 2: returned from the kernel" in hung.faults[0]
    assert "the job ended with status" in crashed.faults[0]
    assert "rank 1: in the kernel, outside MPI" in crashed.faults[0]
    assert fine.ok


def test_the_sanitizers_see_a_read_past_a_tile():
    fine, peek = run(vectors(scale("fine")), vectors(scale("peek", "y[0] += 0 * x[N];")), sanitize=True)
    assert fine.ok
    assert "AddressSanitizer" in peek.faults[0]


@pytest.mark.skipif(not shutil.which("mpicc.mpich"), reason="Debian's MPICH is not installed")
class TestMpich:
    def test_runs(self):
        toolchain = find_toolchain("mpicc.mpich", "mpirun.mpich")
        (outcome,) = run(vectors(scale("talk", TALK)), toolchain=toolchain)
        assert_right([outcome])
        assert outcome.traffic[1].messages_to == {0: 5}

    @pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="Debian's Open MPI is not installed")
    @pytest.mark.parametrize(
        ("launcher", "abi", "message"),
        [
            ("mpirun.openmpi", "mpich", "compiles for MPICH .* the launcher .* belongs to Open MPI"),
            ("env mpirun.openmpi --oversubscribe", "mpich", "asked for 2 ranks, but MPICH .* sees 1"),
            ("mpirun.mpich", "openmpi", "mpi4py"),
        ],
    )
    def test_mismatch_is_refused(self, monkeypatch, launcher, abi, message):
        monkeypatch.setenv("MPI4PY_MPIABI", abi)
        with pytest.raises(RunError, match=message):
            run(vectors(scale("fine")), toolchain=find_toolchain("mpicc.mpich", launcher))
