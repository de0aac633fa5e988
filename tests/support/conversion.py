"""Turns MLIR into a C program by `convert-to-emitc`, in each of the ways that a user can, and runs it."""

import shutil
import subprocess
from pathlib import Path

import pytest

from mpiopt.ir.parser import parse_module
from mpiopt.ir.verifier import verify
from mpiopt.targets.cpp import emit_readable, translate
from mpiopt.targets.helpers import helpers_for
from mpiopt.transforms import find_pass

STRICT = ["-Wall", "-Wextra", "-Werror", "-ffp-contract=off"]
_AS_C = ["gcc", "-std=c11", "-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
_AS_CXX = ["clang-22", "-x", "c++", "-std=c++17", "-fsanitize=undefined", "-fsanitize-trap=all"]

_DEAD_CODE = ["-Wno-unused", "-Wno-unused-parameter"]  # Upstream's style prints what the IR does not use.

COMPILERS = {"kernel": _AS_C, "whole": _AS_CXX + _DEAD_CODE, "stepwise": _AS_C + _DEAD_CODE}
"""The routes to C: the kernel pipeline's, `convert-to-emitc` with expressions, and one dialect at a time."""


def c_source(text: str, route: str) -> str:
    """A C file that needs nothing else."""
    module = parse_module(text, "test.mlir")
    verify(module)
    if route == "kernel":
        passes = [find_pass("convert-to-emitc")(lower_to_cpp=False, helpers=True)]
    elif route == "whole":
        passes = [find_pass("convert-to-emitc")(), find_pass("form-expressions")()]
    else:
        passes = [find_pass("convert-math-to-emitc")(language_target="c99")]
        passes += [find_pass(f"convert-{name}-to-emitc")() for name in ("scf", "mpi", "memref", "arith", "func")]
    for step in passes:
        step.run(module)
        verify(module)
    if route != "kernel":
        return translate(module, declare_variables_at_top="cf.br" in text)
    code = emit_readable(module, "c")
    includes, helpers = helpers_for(code)
    return "".join(f"#include <{header}>\n" for header in includes) + helpers + code


def run_c(source: str, command: list[str], folder: Path, stdin: str = "") -> str:
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    (folder / "test.c").write_text(source)
    for step in ([command[0], *STRICT, *command[1:], "test.c", "-lm", "-o", "test"], ["./test"]):
        done = subprocess.run(step, cwd=folder, input=stdin, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr[:3000] or done.stdout[-300:]
    return done.stdout
