"""Follows the README and the tutorial as a reader would, block by block, in a folder that has only `examples`.

`sh` and `python` blocks are run. A block that opens with a comment holding only a file's name is saved as that file.
"""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mpiopt.runner.launch import environment
from mpiopt.runner.toolchain import find_toolchain

ROOT = Path(__file__).parents[2]
SETS_UP = re.compile(r"(pip|make|git|apt-get|python3? -m venv)\b")
FILE_NAME = re.compile(r"(?:#|//|/\*) *([\w-]+\.\w+) *(?:\*/)?\n")


@pytest.mark.parametrize("page", ["README.md", "docs/jax.md"])
def test_the_commands_work(page, tmp_path):
    has_jax = importlib.util.find_spec("jax") is not None
    if "jax" in page and not has_jax:
        pytest.skip("needs JAX")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    variables = environment(find_toolchain(), ranks=4)
    variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), variables["PATH"]])
    commands = []
    for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8")):
        if named := FILE_NAME.match(text):
            (tmp_path / named[1]).write_text(text, encoding="utf-8")
        elif language == "python" and (has_jax or "jax" not in text):
            commands.append([sys.executable, "-c", text])
        elif language == "sh":
            commands.append(["sh", "-ec", "\n".join(line for line in text.split("\n") if not SETS_UP.match(line))])
    assert commands
    for command in commands:
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
