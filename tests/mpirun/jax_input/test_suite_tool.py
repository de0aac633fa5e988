"""tools/stablehlo_suite.py tells right from wrong, refused and skipped."""

import subprocess
import sys
from pathlib import Path

TOOL = Path(__file__).parents[3] / "tools" / "stablehlo_suite.py"
CASE = """
func.func @halves() {{
  %x = stablehlo.constant dense<[3, 8, -5]> : tensor<3x{type}>
  %two = stablehlo.constant dense<2> : tensor<3x{type}>
  %y = stablehlo.divide %x, %two : tensor<3x{type}>
  check.expect_eq_const %y, dense<[1, 4, {last}]> : tensor<3x{type}>
  func.return
}}
"""


def test_verdicts(tmp_path):
    chunks = [CASE.format(type=type, last=last) for type, last in (("i32", -2), ("i16", -3), ("i5", -2))]
    (tmp_path / "divide.mlir").write_text("\n// -----\n".join([*chunks, "func.func @nothing() { func.return }"]))
    done = subprocess.run([sys.executable, TOOL, tmp_path, "-n", "2"], capture_output=True, text=True)
    assert "divide.mlir:1:halves: wrong: the C on 2 ranks gives [1, 4, -2]" in done.stdout, done.stderr
    assert done.stdout.endswith("1 right, 1 wrong, 0 failed, 1 refused, 1 skipped\n")
    assert done.returncode == 1
