"""Print EmitC in every style, compile it under UBSan, and run it."""

import shutil
import subprocess
from pathlib import Path

import pytest
from xdsl.dialects.builtin import ModuleOp

from mpiopt.ir.verifier import verify
from mpiopt.targets.cpp import emit_readable, translate
from mpiopt.transforms.emitc.form_expressions import FormExpressions

_INCLUDES = "".join(f"#include <{name}.h>\n" for name in ("math", "stdbool", "stddef", "stdint", "stdio", "string"))
_COMPILERS = {"gcc": ("gcc",), "clang": ("clang-22", "clang")}

# For each style: whether expressions are formed first, how it is printed, and the language.
STYLES = {
    "upstream": (False, translate, "c++"),
    "upstream-expressions": (True, translate, "c++"),
    "upstream-at-top": (True, lambda module: translate(module, declare_variables_at_top=True), "c++"),
    "readable-c": (False, lambda module: emit_readable(module, "c"), "c"),
    "readable-c++-expressions": (True, lambda module: emit_readable(module, "c++"), "c++"),
}


def source_in(style: str, module: ModuleOp) -> str:
    forms_expressions, emit, _ = STYLES[style]
    if forms_expressions:
        module = module.clone()
        FormExpressions().run(module)
    verify(module)
    return emit(module)


def output_of(source: str, language: str, folder: Path, *flags: str, compiler: str = "gcc") -> list[str]:
    """The lines that a program prints. Undefined behaviour fails the test."""
    program = next(filter(None, map(shutil.which, _COMPILERS[compiler])), None)
    if program is None:
        pytest.skip(f"{compiler} is not installed")
    path, binary = folder / "program.txt", folder / "program"
    path.write_text(_INCLUDES + source)
    checks = ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error", "-ffp-contract=off", "-fno-exceptions"]
    built = subprocess.run(
        [program, "-x", language, path, *checks, *flags, "-o", binary], capture_output=True, text=True
    )
    if language == "c++" and "cc1plus" in built.stderr and "cannot execute" in built.stderr:
        pytest.skip("gcc has no C++ front end here")
    assert built.returncode == 0, built.stderr[:3000]
    ran = subprocess.run([binary], capture_output=True, text=True, timeout=20)
    assert ran.returncode == 0, f"exit status {ran.returncode} after {ran.stdout[-200:]!r}"
    return ran.stdout.splitlines()
