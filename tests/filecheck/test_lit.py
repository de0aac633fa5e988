"""Each .mlir file under this folder is a lit test, and pytest reports it as one of its own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
TESTS = [str(path.relative_to(FOLDER)) for path in sorted(FOLDER.rglob("*.mlir")) if "Inputs" not in path.parts]


@pytest.mark.parametrize("name", TESTS)
def test_lit(name: str, tmp_path: Path) -> None:
    lit = [sys.executable, "-c", "from lit.main import main; main()", "-v", "-j1", f"-Dscratch={tmp_path}"]
    done = subprocess.run([*lit, FOLDER / name], capture_output=True, text=True, timeout=300)
    if "UNSUPPORTED: " in done.stdout:
        pytest.skip("needs " + ", ".join(re.findall(r"REQUIRES: *(.*)", (FOLDER / name).read_text())))
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
