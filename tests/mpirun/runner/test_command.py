"""`mpiopt-run` as a user calls it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from support.handwritten import scale_source

from mpiopt.cli import run

PROGRAM = """
shard.grid @grid(shape = ?)
func.func @f(%alpha: f64 {mpiopt.name = "alpha"}, %x: tensor<?xf64> {mpiopt.name = "x", mpiopt.shape = ["N"]})
    -> (tensor<?xf64> {mpiopt.name = "y", mpiopt.shape = ["N"]}) attributes {mpiopt.kernel} {
  %y = linalg.map ins(%x : tensor<?xf64>) outs(%x : tensor<?xf64>) (%v: f64, %unused: f64) {
    %0 = arith.mulf %alpha, %v : f64
    linalg.yield %0 : f64
  }
  return %y : tensor<?xf64>
}
"""
SUM = "double one = 1; MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_DOUBLE, MPI_SUM, comm);"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.mlir").write_text(PROGRAM)


def mpiopt_run(arguments: str, then: str | None = None):
    if then is not None:
        Path("mine.c").write_text(scale_source(then))
        arguments += " --source mine.c"
    return CliRunner().invoke(run, ["f.mlir", *arguments.split()], catch_exceptions=False)


def test_defaults_are_shown_and_the_kernel_passes():
    done = mpiopt_run("-n 3 --set alpha=2")
    assert done.exit_code == 0, done.output
    assert "N=211 (default), alpha=2.0\n" in done.stdout
    assert re.search(r"time +[\d.]+ .?s \(the slowest rank; median of 5 calls", done.stdout)
    assert "void f_mpi(" in Path(re.search(r"(?m)^C +(.*)", done.stdout)[1]).read_text()
    assert "PASSED" in done.stdout


def test_npy_json_traffic_and_scaling():
    np.save("x.npy", np.arange(5.0))
    done = mpiopt_run("--input x=x.npy --output y=y.npy --set alpha=3 --scaling 1,2 --repeat 2 --json --traffic", SUM)
    report = json.loads(done.stdout)
    assert (done.exit_code, report["ok"], report["values"]) == (0, True, {"N": 5, "alpha": 3})
    assert [(len(run["seconds"]), run["traffic"][0]["sent"]) for run in report["runs"]] == [(2, 0), (2, 8)]
    assert np.load("y.npy").tolist() == [0, 3, 6, 9, 12]
    assert len(ElementTree.parse("f_mpi_scaling.svg").findall("{*}circle")) == 2


def test_wrong_c_fails_unless_unchecked():
    checked, unchecked = (mpiopt_run(f"--size N=4 {flag}", "y[0] += rank;") for flag in ("", "--no-check"))
    assert (checked.exit_code, unchecked.exit_code) == (1, 0)
    assert "FAILED\n  rank 1: y[2] is" in checked.stdout
    assert "NOT CHECKED" in unchecked.stdout


def test_paranoid_finds_undefined_behaviour():
    done = mpiopt_run("--paranoid", "volatile int top = 2147483647; top += ranks;")
    assert done.exit_code == 1
    assert "signed integer overflow" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--size N", 2, "'N' is not of the form NAME=INTEGER"),
        ("--grid 2x0", 2, "not of the form 2x3"),
        ("-n 4 --grid 3", 2, "-n is not the product of --grid"),
        ("--grid 2x2", 1, "f_mpi needs a grid of shape ?, not 2x2"),
        ("--size M=3", 1, "its inputs are x, N, alpha"),
        ("--set x=3", 1, "x is an array"),
        ("--kernel g", 1, "has no kernel 'g'"),
        ("--input x=f.mlir", 1, "as a .npy file"),
        ("--output x=x.npy", 1, "its results are y"),
        ("--launcher false", 1, "did not start the ranks"),
    ],
)
def test_wrong_calls(arguments, status, message):
    done = mpiopt_run(arguments)
    assert done.exit_code == status
    assert message in done.stderr


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_no_rank_outlives_the_command(how):
    hang = 'char name[32]; sprintf(name, "pid.%d", getpid()); fclose(fopen(name, "w")); for (;;) sleep(1);'
    Path("mine.c").write_text("#include <stdio.h>\n#include <unistd.h>\n" + scale_source(hang))
    command = [sys.executable, "-c", "from mpiopt.cli import run; run()", "f.mlir", "--source", "mine.c"]
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"MPIOPT_CACHE": "cache"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: process.poll() is not None or len(list(Path().glob("pid.*"))) == 2)
        finally:
            process.send_signal(how)
    assert process.returncode == {signal.SIGINT: 130, signal.SIGKILL: -signal.SIGKILL}[how]
    wait_until(lambda: not any(is_running(int(path.suffix[1:])) for path in Path().glob("pid.*")))
