"""The command line: wrong calls, messages, input as people save it, and outputs that are all or nothing."""

import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from mpiopt.cli import opt, translate
from mpiopt.cli.outputs import Output, write_outputs
from mpiopt.ir.diagnostics import CompileError, warn
from mpiopt.transforms.general.cse import CSE

PROGRAM = """// Déjà vu
func.func @f(%x: i32) -> i32 attributes {note = "café"} {
  %0 = arith.addi %x, %x : i32 loc("model.py":2:5)
  return %0 : i32
}
"""
MPIOPT = [sys.executable, "-c", "from mpiopt.cli import opt; opt()"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def mpiopt(*arguments, stdin=PROGRAM):
    return CliRunner().invoke(opt, arguments, input=stdin, catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--canonicalise", "did you mean '--canonicalize'?"),
        ("--manifets=x", "did you mean '--manifest'?"),
        ("--pass-pipeline=builtin.module(inlin)", "did you mean 'inline'?"),
        ("--pass-pipeline=builtin.module(cse", "missing )"),
        ("--pass-pipeline=cse(a=1)", "options go in braces"),
        ("--pass-pipeline=cse --cse", "not both"),
        ("--inline=default-pipelin=", "did you mean 'default-pipeline'?"),
        ("--inline=default-pipeline=cse", "takes one of canonicalize"),
        ("--cse --strict-fp", "--strict-fp needs the kernel pipeline"),
        ("--header k.h", "--header needs the kernel pipeline"),
        ("--emit=c --disable=nothing-like-it", "unknown pass"),
        ("--emit=c -o k.c --header ./k.c", "-o and --header both name"),
        ("k.mlir --emit=c -o k.mlir", "would overwrite the input"),
        ("--emit=fortran", "not one of"),
        ("-o", "requires an argument"),
    ],
)
def test_a_wrong_call_exits_with_2(arguments, message):
    done = mpiopt(*arguments.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_translate_needs_its_translation():
    assert CliRunner().invoke(translate, [], input=PROGRAM).exit_code == 2


def test_help_does_not_load_the_compiler():
    check = "import sys, mpiopt.cli; sys.exit(any(name in sys.modules for name in ('xdsl', 'numpy')))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_listings():
    assert "--inline " in (passes := mpiopt("--list-passes").stdout) and "default-pipeline=canonicalize" in passes
    assert ",shard," in mpiopt("-show-dialects").stdout


def test_an_error_shows_the_line_and_a_caret():
    done = mpiopt(stdin="func.func @f() {\n\t%0 = arith.negf %y : f32\n\treturn\n}")
    assert done.exit_code == 1
    assert (
        done.stderr == "<stdin>:2:18: error: %y is not defined here\n\t%0 = arith.negf %y : f32\n\t" + " " * 16 + "^\n"
    )


def test_a_warning_cites_the_python_line_and_werror_refuses(monkeypatch):
    Path("model.py").write_text("def f(x):\n    return x + x\n")
    monkeypatch.setattr(CSE, "run", lambda _, root: warn("slow", list(root.walk())[2], hint="try less"))
    done = mpiopt("--cse")
    assert (done.exit_code, done.stderr) == (
        0,
        "model.py:2:5: warning: slow\n    return x + x\n    ^\nnote: try less\n",
    )
    done = mpiopt("--cse", "-Werror", "-o", "out.mlir")
    assert done.exit_code == 1 and "error: slow [-Werror]" in done.stderr and not Path("out.mlir").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [(lambda _, root: 1 / 0, "ZeroDivisionError"), (lambda _, root: list(root.walk())[2].detach(), "left invalid IR")],
)
def test_an_internal_error_names_the_pass_and_saves_a_reproducer(monkeypatch, fault, message):
    monkeypatch.setattr(CSE, "run", fault)
    done = mpiopt("--cse")
    assert done.exit_code == 70 and "in pass 'cse'" in done.stderr and message in done.stderr
    assert "Traceback" not in done.stderr
    [reproducer] = Path().glob("*.mlir")
    assert reproducer.name in done.stderr and mpiopt(reproducer.name).stdout == mpiopt().stdout


def test_verify_diagnostics_reports_both_kinds_of_mismatch():
    done = mpiopt("--verify-diagnostics", stdin="// expected-error @+1 {{other}}\nnonsense")
    assert done.exit_code == 1
    assert (
        "2:1: error: unexpected error: unknown operation" in done.stderr and '"other" was not produced' in done.stderr
    )


def test_split_input_goes_on_after_an_error_and_keeps_line_numbers():
    done = mpiopt("--split-input-file", stdin=f"{PROGRAM}// -----\nnonsense\n// -----\n{PROGRAM}")
    assert done.exit_code == 1 and done.stderr.startswith("<stdin>:7:1: error")
    assert done.stdout.split("// -----\n") == [mpiopt().stdout] * 2


def test_dumps_are_numbered_and_read_back():
    done = mpiopt("--cse", "--canonicalize", "--dump-to", "a/b")
    assert sorted(os.listdir("a/b")) == ["00-input.mlir", "01-cse.mlir", "02-canonicalize.mlir"]
    assert mpiopt("a/b/02-canonicalize.mlir").stdout == done.stdout


@pytest.mark.parametrize(
    "saved",
    [
        *(PROGRAM.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")),
        *(PROGRAM.replace("\n", end).encode() for end in ("\r\n", "\r", "\r\r\n", " \t\n\n")),
        *(PROGRAM.replace("  ", indent).encode() for indent in ("\t", "\u00a0")),
        PROGRAM.rstrip().encode(),
        PROGRAM.encode() + b"\x1a",
    ],
    ids=lambda _: "",
)
def test_every_way_of_saving_gives_the_same_output(saved):
    Path("prêt à porter.mlir").write_bytes(saved)
    assert mpiopt("prêt à porter.mlir").stdout == mpiopt(stdin=saved).stdout == mpiopt().stdout != ""


def doubling(first, step):
    return "\n".join([first, *(step.format(n=n + 1, before=n) for n in range(40))])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ML\xefR\x0bMLIR22", "MLIR bytecode"),
        (b"\x7fELF\x02\x01\x01\0\0", "binary data"),
        (b" \r\n", "the input is empty"),
        ("module attributes {a = \u201cb\u201d} {}", "straight quotes"),
        ("module {" * 300, "nested more than 256 deep"),
        ("#a = " + "[" * 100_000, "nested more than 256 deep"),
        ("#a = dense<" + "[" * 100_000, "nested too deeply"),
        ("#a = affine_map<() -> (" + "(" * 100_000, "nested too deeply"),
        ("#a = " + "9" * 100_000, "too many digits"),
        ("!a = i999999999999", "at most 4096 bits"),
        (doubling("#a0 = 1", "#a{n} = [#a{before}, #a{before}]"), "longer than 64 MiB"),
        (
            doubling(
                "func.func @f0() { return }",
                "func.func @f{n}() {{ call @f{before}() : () -> () call @f{before}() : () -> () return }}",
            ),
            "inlining would add more than 200000 ops",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_refusal_names_the_cause(content, cause):
    done = mpiopt("--inline", stdin=content)
    assert done.exit_code == 1 and cause in done.stderr.splitlines()[0] and len(done.stderr) < 1000


def test_unreadable_input():
    assert "'.' is a folder" in mpiopt(".").stderr
    assert "cannot read 'missing.mlir': No such file" in mpiopt("missing.mlir").stderr
    assert "larger than 64 MiB" in mpiopt("/dev/zero").stderr


def test_the_deepest_allowed_nest_survives_the_passes():
    depth = 250
    body = "scf.if %c {\n" * depth + 'cf.assert %c, "deep"\n' + "}\n" * depth
    done = mpiopt("--inline", "--cse", "--convert-scf-to-cf", stdin=f"func.func @f(%c: i1) {{ {body} return }}")
    assert done.stdout.count("cf.cond_br") == depth


def test_a_refused_input_leaves_the_old_output():
    Path("out.mlir").write_text("old")
    assert mpiopt("-o", "out.mlir", stdin="nonsense").exit_code == 1
    assert Path("out.mlir").read_text() == "old"


@pytest.mark.parametrize("second", ["missing/k.h", ".", "/dev/full"])
def test_if_one_output_fails_no_file_changes(second):
    Path("k.c").write_text("old")
    with pytest.raises(CompileError, match="cannot write"):
        write_outputs([Output("k.c", "new"), Output("k.json", "new"), Output(second, "new")])
    assert os.listdir() == ["k.c"] and Path("k.c").read_text() == "old"


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_an_interrupt_leaves_nothing_behind(monkeypatch, failure):
    def fail(_descriptor):
        raise failure

    Path("out.mlir").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    assert mpiopt("-o", "out.mlir").exit_code in (1, 130)
    assert os.listdir() == ["out.mlir"] and Path("out.mlir").read_text() == "old"


def test_links_modes_and_devices_are_kept():
    target, link = Path("target"), Path("link")
    target.touch()
    target.chmod(0o640)
    link.symlink_to(target)
    write_outputs([Output("link", "new"), Output(os.devnull, "gone")])
    assert link.is_symlink() and target.read_text() == "new" and stat.S_IMODE(target.stat().st_mode) == 0o640
    assert Path(os.devnull).is_char_device()
    assert mpiopt("-o", "/dev/stdout").stdout == mpiopt().stdout


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(MPIOPT, input=PROGRAM.encode(), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
