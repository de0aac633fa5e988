"""`mpiopt-run --tune` and `--profile` on real ranks. What they measure varies, so only its bookkeeping is checked."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.kernels import EXAMPLES

from mpiopt.cli import opt, run
from mpiopt.runner import tuner


@pytest.fixture(autouse=True)
def quickly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CFLAGS", "-O0")


def succeed(command, *arguments):
    done = CliRunner().invoke(command, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def test_the_file_reproduces_the_c_that_won(monkeypatch):
    monkeypatch.setattr(tuner, "values_to_try", lambda _: [4096])
    monkeypatch.setattr(tuner, "OPTIONAL", ("stream-memory", "tile-time"))
    monkeypatch.setattr(tuner, "is_beyond_noise", lambda _: True)
    kernel = str(EXAMPLES / "softmax_f32.mlir")
    done = succeed(run, kernel, "--tune", "--repeat", "3", "--json")
    assert done.stderr.count("x  right") == 3 and "tile-time" not in done.stderr
    written = json.loads(Path("softmax_f32_mpi_tuning.json").read_text())
    assert (written["format"], written["options"], written["disable"]) == (1, {"block_bytes": 4096}, ["stream-memory"])
    again = succeed(opt, kernel, "--emit=c", "--tuning", "softmax_f32_mpi_tuning.json")
    assert again.stdout == Path(json.loads(done.stdout)["source"]).read_text()


def test_the_phases_add_up_to_the_call():
    done = succeed(run, str(EXAMPLES / "cg.mlir"), "--profile", "--set", "ITERS=7", "-n", "3", "--json")
    (outcome,) = json.loads(done.stdout)["runs"]
    phases = outcome["profile"]
    slowest = max(map(sum, zip(*(phase["seconds"] for phase in phases), strict=True)))
    assert outcome["ok"] and slowest == pytest.approx(sorted(outcome["seconds"])[2])
    halos = [phase for phase in phases if (phase["kind"], phase["title"]) == ("wait", "halo of p")]
    assert sum(phase["runs"] for phase in halos) == 7 and halos[0]["source"].startswith("cg.mlir:")
    assert {phase["kind"] for phase in phases} == {"compute", "post", "wait", "set-up"}


def test_a_profile_is_shown_as_a_table():
    report = succeed(run, str(EXAMPLES / "cg.mlir"), "--profile", "--repeat", "1").stdout
    assert "wait     allreduce of " in report and "in all: compute " in report and "PASSED" in report
