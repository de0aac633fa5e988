"""The programs that cover the input language, compiled with default layouts and run on real ranks."""

import itertools
import re
from pathlib import Path

import pytest
from support.kernels import assert_right, cases, compiled, run

PROGRAMS = Path(__file__).parents[1] / "unit" / "frontend" / "programs.mlir"
SHARED, *FUNCTIONS = re.split(r"(?m)^(?=func\.func @)", PROGRAMS.read_text())
SOURCES = {re.match(r"func\.func @(\w+)", text)[1]: SHARED + text for text in FUNCTIONS}


def cases_of(name: str):
    program = compiled(SOURCES[name], name)
    sizes = [argument.name for argument in program.manifest.by_value if argument.kind == "size"]
    return cases(
        program, [dict(zip(sizes, itertools.cycle(row), strict=False)) for row in ((7, 5, 4), (1, 2), (0,))], (1, 3)
    )


@pytest.fixture(scope="module")
def outcomes():
    groups = {name: cases_of(name) for name in SOURCES}
    results = iter(run(*groups.values()))
    return {name: list(itertools.islice(results, len(group))) for name, group in groups.items()}


@pytest.mark.parametrize("name", SOURCES)
def test_program(outcomes, name):
    assert_right(outcomes[name])
