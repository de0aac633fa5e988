"""Tuning files, the tuner's decisions, and the schedule and the buffers of `--dump-to`."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.kernels import EXAMPLES, compiled

from mpiopt.cli import opt, run
from mpiopt.runner import tuner
from mpiopt.runner.batch import Case, Outcome
from mpiopt.runner.job import Settings
from mpiopt.runner.problem import pose
from mpiopt.runner.tuning_file import Tuning, read_tuning
from mpiopt.transforms.pipeline import KernelPipeline

SOFTMAX = str(EXAMPLES / "softmax_f32.mlir")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def call(command, *arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def test_a_file_gives_the_c_of_its_options():
    tuning = Tuning({"block_bytes": 12345}, ("stream-memory",))
    Path("t.json").write_text(tuning.to_json({"kernel": "any"}))
    assert read_tuning("t.json") == tuning
    done = call(opt, SOFTMAX, "--emit=c", "--tuning", "t.json", "--disable", "hoist-reciprocals")
    options = {"tuning": ("block_bytes=12345",), "disable": ("stream-memory", "hoist-reciprocals")}
    assert done.stdout == compiled(Path(SOFTMAX), **options).source != compiled(Path(SOFTMAX)).source


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "cannot be read: No such file"),
        (b"", "is not JSON"),
        (b"\xff\xfe\x00", "is not JSON"),
        (b"[" * 100_000, "is not JSON"),
        ([1], 'has no "format"'),
        ({"format": 2}, "has format 2, and this mpiopt reads 1"),
        ({"format": True}, "has format true"),
        ({"format": 1, "option": {}}, "unknown key 'option'; did you mean 'options'?"),
        ({"format": 1, "options": []}, 'needs an object for "options"'),
        ({"format": 1, "options": {"halo_dept": 1}}, "did you mean 'halo_depth'?"),
        *(({"format": 1, "options": {"halo_depth": v}}, "must be an integer") for v in (0, 1.5, "4", True, 2**31)),
        ({"format": 1, "disable": "tile-time"}, "needs a list of passes"),
        ({"format": 1, "disable": ["import-kernel"]}, "unknown optional pass 'import-kernel'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_by_both_commands(contents, message):
    if contents is not None:
        Path("t.json").write_bytes(contents if isinstance(contents, bytes) else json.dumps(contents).encode())
    for done in (call(opt, SOFTMAX, "--emit=c", "--tuning=t.json"), call(run, SOFTMAX, "--tuning=t.json")):
        assert done.exit_code == 2 and "the tuning file 't.json'" in done.stderr and message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--tune --profile", "--tune does not go with --profile"),
        ("--tune -O0", "nothing to choose"),
        ("--tune --repeat 2", "at least 3"),
        ("--tune notes.txt", "would overwrite 'notes.txt'"),
        ("--tune missing/t.json", "cannot write in"),
        ("--profile --repeat 0", "needs timed calls"),
        ("--profile --source notes.txt", "neither --source"),
    ],
)
def test_what_cannot_work_is_refused_before_it_starts(arguments, message):
    Path("notes.txt").write_text("mine")
    done = call(run, SOFTMAX, *arguments.split())
    assert done.exit_code == 2 and message in done.stderr


def test_only_a_steady_and_sizeable_gain_is_beyond_noise():
    assert tuner.is_beyond_noise([1.1, 1.2, 1.05, 1.1, 0.9, 1.1, 1.1])
    assert not tuner.is_beyond_noise([1.02] * 7)
    assert not tuner.is_beyond_noise([1.5, 1.5, 1.5, 1.5, 0.9, 0.9, 0.9])


@pytest.mark.parametrize("is_confirmed", [True, False])
def test_the_fastest_right_candidate_wins_if_it_does_so_twice(monkeypatch, is_confirmed):
    """The smallest block would be fastest but is wrong, the next crashes the launch, and the largest gains a little."""
    program, said = compiled(Path(SOFTMAX)), []
    wrong, crashing, slower, faster = 11, 12, 13, 14
    sources = {compiled(Path(SOFTMAX), tuning=(f"block_bytes={n * 1001}",)).source: n for n in (11, 12, 13, 14)}

    def run_cases(cases, settings, _toolchain):
        blocks = [sources.get(case.problem.program.source) for case in cases]
        times = {wrong: 0.1, slower: 0.9, faster: 0.8 if is_confirmed or settings.repeat == 5 else 1}
        outcomes = [
            Outcome(case, seconds=[times.get(n, 1)] * settings.repeat) for case, n in zip(cases, blocks, strict=True)
        ]
        for outcome, block in zip(outcomes, blocks, strict=True):
            outcome.faults = ["crashed"] if crashing in blocks else ["out[0] is 1"] * (block == wrong)
        return outcomes

    monkeypatch.setattr(tuner, "run_cases", run_cases)
    monkeypatch.setattr(tuner, "values_to_try", lambda _: [n * 1001 for n in sources.values()])
    monkeypatch.setattr(tuner, "OPTIONAL", ())
    case = Case(pose(program, {}), (2,))
    tuned = tuner.Tuner(case, KernelPipeline(), Settings(repeat=5), None, said.append).search()
    assert tuned.best.tuning == Tuning({"block_bytes": 14014} if is_confirmed else {})
    assert tuned.gain == (1.25 if is_confirmed else 1)
    log = "\n".join(said)
    assert re.search(r"=11011 +REJECTED: out\[0\] is 1", log) and re.search("=12012 +REJECTED: crashed", log)
    assert "halo_depth" not in log, "its pass does nothing to this kernel"


def test_a_dump_has_the_schedule_and_the_buffers():
    assert call(opt, str(EXAMPLES / "cg.mlir"), "--emit=c", "--dump-to", "d").exit_code == 0
    before, after = (Path(f"d/{when}-optimisation.mlir").read_text() for when in ("before", "after"))
    assert "core.kernel" in before and "tile.nest" not in before and "tile.nest" in after
    loop = Path("d/schedule.txt").read_text().partition("in 0..ITERS:")[2]
    assert re.search(r"cg\.mlir:\d+ +post halo of p\n.* run .* wait for halo of p\n.* allreduce", loop, re.DOTALL)
    buffers = Path("d/buffers.txt").read_text()
    assert re.search(r"#0 +workspace +8 \* M \* N bytes", buffers) and re.search(r"loop +r +p", buffers)
