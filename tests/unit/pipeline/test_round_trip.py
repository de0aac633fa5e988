"""The pipeline is only a list of passes: nothing travels between two of them that the printed IR does not hold."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.kernels import EXAMPLES

from mpiopt.ir.parser import parse_module
from mpiopt.ir.printer import print_module
from mpiopt.ir.verifier import verify
from mpiopt.ir.xdsl_private import set_exact_name
from mpiopt.targets import kernel_file
from mpiopt.transforms.pipeline import KernelPipeline

HARD_CASES = Path(__file__).parents[2] / "mpirun" / "hard_cases"
PROGRAMS = [
    *(EXAMPLES / f"{name}.mlir" for name in ("jacobi_2d", "softmax_bf16", "covariance", "power_iteration")),
    HARD_CASES / "start_values.mlir",
]


def drop_suffixes(module):
    """The printer numbers values that share a name, and the parser keeps the numbers, which would show in the C."""
    for op in module.walk():
        for value in (*op.results, *(a for region in op.regions for block in region.blocks for a in block.args)):
            if value.name_hint:
                set_exact_name(value, re.sub(r"(_\d+)+$", "", value.name_hint))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_the_ir_after_every_pass_parses_back_and_gives_the_same_c(path):
    direct, reread = (parse_module(path.read_text(), path.name) for _ in range(2))
    last = ""
    for stage in KernelPipeline(explain=True).passes():
        stage.run(direct)
        stage.run(reread)
        if (text := print_module(reread)) != last:
            reread, last = parse_module(print_module(reread, debuginfo=True), "printed.mlir"), text
            verify(reread)
            assert print_module(reread) == text, f"after {stage.name}"
        drop_suffixes(direct)
        drop_suffixes(reread)
    assert kernel_file.source(reread) == kernel_file.source(direct)
    assert kernel_file.manifest(reread) == kernel_file.manifest(direct)


def test_a_new_process_reads_every_record(tmp_path):
    module = parse_module((EXAMPLES / "covariance.mlir").read_text())
    for stage in KernelPipeline(explain=True).passes():
        stage.run(module)
        if stage.name == "describe-kernel":
            break
    command = [sys.executable, "-c", "from mpiopt.cli import opt; opt()", "-"]
    done = subprocess.run(command, input=print_module(module), capture_output=True, text=True, check=False)
    assert (done.stderr, done.stdout) == ("", print_module(module))
