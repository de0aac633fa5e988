"""The benchmarks' harness: it must notice a contender that is wrong. No time is judged here."""

import os
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from support.kernels import EXAMPLES, compiled

from mpiopt.runner.launch import available_cores
from mpiopt.runner.problem import pose

pytestmark = pytest.mark.skipif(sys.platform != "linux" or available_cores() < 2, reason="needs Linux and two cores")


@pytest.fixture(autouse=True)
def benchmarks_on_the_path(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES.parent)
    monkeypatch.setattr("benchmarks.arena.confine_to", lambda _: None)
    monkeypatch.setattr(os, "environ", os.environ.copy())


def test_a_wrong_rival_fails_its_contest_and_is_left_out(tmp_path, monkeypatch):
    from benchmarks.contest import GENERATED, Contest, Rules, c_entrant, hold, ratios
    from benchmarks.limits import Limit
    from benchmarks.report import Report

    program = compiled(EXAMPLES / "jacobi_2d.mlir", opt_level=0)
    problem = pose(program, {"N": 37, "TSTEPS": 2}, check=False)
    baseline = EXAMPLES.parent / "benchmarks" / "baselines" / "jacobi_2d_mpi.c"
    wrong = tmp_path / "wrong.c"
    wrong.write_text(baseline.read_text().replace("0.2", "0.2000001"))

    def against(source):
        rival = replace(program, source=source, flags=(), manifest=replace(program.manifest, workspace_bytes="99999"))
        return Contest(source.stem, problem, [c_entrant(GENERATED, program, 2), c_entrant("hand-written", rival, 2)])

    # A mode that never returns is left out, and the jobs that its server held are taken up by a new one.
    monkeypatch.setattr("benchmarks.contest._LEAST_PATIENCE_SECONDS", 2)
    stuck = tmp_path / "stuck.c"
    stuck.write_text("void jacobi_2d_mpi(void) { for (;;) {} }")
    right, failed = contests = [against(baseline), against(wrong)]
    failed.entrants.append(replace(against(stuck).entrants[1], mode="stuck"))
    assert list(hold(contests, Rules(2, 3, 60, wrap="env"))) == contests
    assert len(failed.skipped) == 1 and "(stuck) is left out: no answer" in failed.skipped[0]
    assert not right.faults and [len(entrant.seconds) for entrant in right.entrants] == [3, 3]
    assert len(failed.faults) == 1 and "hand-written" in failed.faults[0] and "differ from ours" in failed.faults[0]
    assert list(ratios(contests)["hand-written"]) == [right.name]

    rates = dict.fromkeys(("memory_read", "memory_update", "memory_copy", "fma_f32", "fma_f64"), 1e9)
    Report("a machine", rates, contests, {c.name: Limit(1, 1, "memory", 1e-6) for c in contests}).write(tmp_path)
    assert "wrong failed" in (tmp_path / "bench.md").read_text()
    assert right.name in "".join(ElementTree.parse(tmp_path / "bench.svg").getroot().itertext())
