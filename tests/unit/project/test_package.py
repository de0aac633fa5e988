"""The direction of imports, and what a wheel must hold. .ci/check-install tries real installations."""

import ast
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[3]
PACKAGE = ROOT / "mpiopt"
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())

LEVELS = {"ir": 0, "analysis": 1, "targets": 2, "transforms": 3, "runner": 4, "api": 5, "cli": 6}


def imported_by(path: Path) -> Iterator[tuple[int, str]]:
    """Also what is imported inside functions, or only for types."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}:{node.lineno}: a relative import"
            yield from ((node.lineno, f"{node.module}.{alias.name}") for alias in node.names)


def test_imports_point_down():
    upward = []
    for path in PACKAGE.glob("*/**/*.py"):
        level = LEVELS[path.relative_to(PACKAGE).parts[0]]
        for line, name in imported_by(path):
            package, layer, *_ = f"{name}.".split(".")
            if package == "mpiopt" and LEVELS.get(layer, len(LEVELS)) > level:
                upward.append(f"{path.relative_to(ROOT)}:{line}: {name}")
    assert not upward


def test_every_file_of_the_package_is_shipped():
    patterns = SETTINGS["tool"]["setuptools"]["package-data"]["mpiopt"]
    listed = {path for pattern in patterns for path in PACKAGE.glob(pattern)}
    files = {path for path in PACKAGE.rglob("[!.]*") if path.is_file() and path.suffix not in (".py", ".pyc")}
    assert files == listed


def test_the_cmake_package_has_the_project_s_version():
    text = (PACKAGE / "cmake" / "mpioptConfigVersion.cmake").read_text()
    assert re.findall(r"set\(PACKAGE_VERSION (.*)\)", text) == [SETTINGS["project"]["version"]]
