"""The projects in examples/projects, each copied out of the checkout, built by its own build system, and run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mpiopt.runner.launch import environment
from mpiopt.runner.toolchain import find_toolchain

PROJECTS = Path(__file__).parents[2] / "examples" / "projects"
CONFIGURE = 'cmake -B build -Dmpiopt_DIR="$(mpiopt --cmake-dir)"'


def shell(command: str, folder: Path) -> str:
    variables = environment(find_toolchain(), 3)
    variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), variables["PATH"]])
    done = subprocess.run(command, shell=True, cwd=folder, env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copied(project: str, tmp_path: Path, *tools: str) -> Path:
    if missing := [tool for tool in ("make", *tools) if not shutil.which(tool)]:
        pytest.skip(f"needs {' and '.join(missing)}")
    return shutil.copytree(PROJECTS / project, tmp_path / "a project é", ignore=shutil.ignore_patterns("build"))


def test_make(tmp_path):
    folder = copied("make", tmp_path)
    assert shell("make -j2 CFLAGS='-O1 -Wall -Wextra -Werror'", folder).count("--emit=c") == 1
    assert shell("make -q && mpirun -n 3 ./rod", folder) == "the wave decays to 0.883932; 0 points are wrong\n"


def test_cmake_links_two_kernels_and_rebuilds_only_what_changed(tmp_path):
    folder = copied("cmake", tmp_path, "cmake")
    shell(f"{CONFIGURE} && cmake --build build", folder)
    assert "is 288.674990, and should be 288.674990" in shell("mpirun -n 3 build/deviation", folder)
    rebuilt = shell("touch norm.mlir && cmake --build build", folder)
    assert "kernels of norm" in rebuilt and "kernels of center" not in rebuilt


def test_cmake_in_a_project_without_c(tmp_path):
    folder = copied("cmake", tmp_path, "cmake", "c++", "mpicxx")
    (folder / "main.cpp").write_text((folder / "main.c").read_text().replace("norm_mpi", "length_mpi"))
    text = (folder / "CMakeLists.txt").read_text().replace("deviation C)", "deviation CXX)")
    text = text.replace("main.c", "main.cpp").replace("norm.mlir", "norm.mlir SHARED NAME length")
    (folder / "CMakeLists.txt").write_text(text)
    shell(f"{CONFIGURE} && cmake --build build", folder)
    assert "is 288.674990," in shell("mpirun -n 2 build/deviation", folder)


def test_fortran(tmp_path):
    folder = copied("fortran", tmp_path, "cmake", "gfortran", "mpifort")
    shell(f"{CONFIGURE} && cmake --build build", folder)
    assert shell("mpirun -n 3 build/multiply", folder) == "y(1) is 168.0; 0 elements are wrong\n"
