"""Runs memrefs.mlir, which checks itself, with the address sanitizer watching where there is one."""

from pathlib import Path

import pytest
from support.conversion import COMPILERS, c_source, run_c

PROGRAM = Path(__file__).with_name("memrefs.mlir").read_text()


@pytest.mark.parametrize("route", COMPILERS)
def test_views_and_storage(route, tmp_path):
    sanitizer = ["-fsanitize=address"] * (COMPILERS[route][0] == "gcc")
    run_c(c_source(PROGRAM, route), [*COMPILERS[route], *sanitizer], tmp_path)


def test_a_failed_assertion_stops_the_program(tmp_path):
    wrong = PROGRAM.replace("arith.constant 606", "arith.constant 607")
    with pytest.raises(AssertionError, match='a "memref" holds a wrong value'):
        run_c(c_source(wrong, "kernel"), COMPILERS["kernel"], tmp_path)
