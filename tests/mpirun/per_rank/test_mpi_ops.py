"""Every op of the mpi dialect on real ranks, through C and through LLVM, against both families of libraries."""

import re

import pytest
from support.per_rank import PROGRAMS, build, launch, toolchain_named

from mpiopt.ir.dialects import mpi
from mpiopt.runner.toolchain import MPICH, OPEN_MPI, output_of
from mpiopt.transforms.llvm.abi import ABIS

TEXT = (PROGRAMS / "mpi_ops.mlir").read_text()
LIBRARIES = pytest.mark.parametrize("mpicc", ["mpicc", "mpicc.mpich"])


def test_the_program_uses_every_op():
    assert {op.name for op in mpi.DIALECT.operations} <= set(re.findall(r"mpi\.\w+", TEXT))


@LIBRARIES
@pytest.mark.parametrize("route", ["c", "llvm"])
def test_every_op_gives_the_right_values(tmp_path, route, mpicc):
    toolchain = toolchain_named(mpicc)
    ranks = 2 if toolchain.compiler.family == MPICH else 3
    status, output = launch(build(TEXT, route, toolchain, tmp_path, PROGRAMS / "mpi_ops.c"), toolchain, ranks)
    assert status == 0 and output.count("passed") == ranks, output


@LIBRARIES
def test_the_abi_table_agrees_with_the_library(tmp_path, mpicc):
    compiler = toolchain_named(mpicc).compiler
    abi = ABIS["OpenMPI" if compiler.family == OPEN_MPI else "MPICH"]
    assert set(mpi.ERROR_CLASSES) <= set(abi.numbers)
    # A later release may add error classes, which also moves the last code.
    numbers = {
        name: n for name, n in abi.numbers.items() if name != "MPI_ERR_LASTCODE" and (n >= 0 or "ERR" not in name)
    }
    facts = {name: f"&{value}" if isinstance(value, str) else value for name, value in abi.handles.items()}
    checks = "".join(
        f'if ((intptr_t){name} != (intptr_t){value}) puts("{name}");\n'
        for name, value in {**facts, **abi.pointers, **numbers}.items()
    )
    includes = "#include <mpi.h>\n#include <stdint.h>\n#include <stdio.h>\n"
    (tmp_path / "abi.c").write_text(f'{includes}int main(void) {{\n{checks}puts("agreed");\n}}\n')
    output_of([*compiler.command, tmp_path / "abi.c", "-o", tmp_path / "abi"])
    assert output_of([tmp_path / "abi"]) == "agreed\n"
