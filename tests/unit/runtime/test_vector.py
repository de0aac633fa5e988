"""Builds and runs the C programs that test the vector headers, at each vector width."""

import shutil
import subprocess
from pathlib import Path

import pytest

from mpiopt.targets.helpers import RUNTIME, helpers_for

HERE = Path(__file__).parent
STRICT = ["-Wall", "-Wextra", "-Werror"]
FAST = ["-march=native", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast"]

# A width that the CPU lacks still runs, on the portable code.
BUILDS = {
    "16-sanitized": ["gcc", "-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
    "32-unfused": ["gcc", "-O1", "-march=native", "-ffp-contract=off", "-DMPIOPT_VECTOR_BYTES=32"],
    "64": ["gcc", "-O2", *FAST, "-DMPIOPT_VECTOR_BYTES=64"],
    "clang": ["clang-22", "-O1", *FAST],
}


def run(*command: str | Path) -> None:
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def build_and_run(program: str, compiler: list[str], folder: Path) -> None:
    run(*compiler, "-std=c11", *STRICT, f"-I{RUNTIME}", HERE / f"{program}.c", "-lm", "-o", folder / program)
    run(folder / program)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("program", ["vector_lanes", "vector_math", "transpose", "gemm"])
def test_matches_scalar_code(program: str, build: str, tmp_path: Path) -> None:
    build_and_run(program, BUILDS[build], tmp_path)


def test_gemm_is_clean_on_this_cpus_own_instructions(tmp_path: Path) -> None:
    build_and_run("gemm", [*BUILDS["16-sanitized"], "-march=native"], tmp_path)


def test_gemm_describes_its_strides_to_blas(tmp_path: Path) -> None:
    build_and_run("gemm", ["gcc", "-DMPIOPT_BLAS", f"-I{HERE / 'mock_blas'}"], tmp_path)


@pytest.mark.parametrize("compiler", [["gcc", "-std=c11"], ["g++", "-std=c++17", "-xc++"]], ids=["c", "c++"])
def test_pasted_helpers_compile_alone(compiler: list[str], tmp_path: Path) -> None:
    code = """void f(float *x, uint16_t *y) {
      vf32_store_bf16(y, vf32_maximum(vf32_exp(vf32_load(x)), vf32_splat(1)));
      mpiopt_gemm_f32(1, 1, 1, x, 1, 1, x, 1, 1, x + 1, 1, false, x + 16);
    }"""
    includes, helpers = helpers_for(code)
    assert "vf32_tanh" not in helpers
    source = tmp_path / "pasted.c"
    source.write_text("".join(f"#include <{name}>\n" for name in includes) + helpers + code)
    run(*compiler, "-march=native", *STRICT, "-fsyntax-only", source)


@pytest.mark.parametrize("call", ["vf32_load_near((float *)x, 1)", "vf64_load_near((double *)x, -3)"])
def test_a_macro_brings_the_helpers_that_it_uses(call: str, tmp_path: Path) -> None:
    code = f"double f(void *x) {{ return {call}[0]; }}"
    includes, helpers = helpers_for(code)
    source = tmp_path / "pasted.c"
    source.write_text("".join(f"#include <{name}>\n" for name in includes) + helpers + code)
    run("gcc", "-march=native", *STRICT, "-fsyntax-only", source)
