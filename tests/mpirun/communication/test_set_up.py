"""Planning a neighbour exchange costs a rank the same however many ranks there are."""

from pathlib import Path

from mpiopt.runner.toolchain import find_compiler, output_of
from mpiopt.targets.helpers import RUNTIME


def test_a_plan_takes_the_same_work_and_memory_on_64_ranks_as_on_a_billion(tmp_path):
    program, source = tmp_path / "set_up", Path(__file__).with_name("set_up.c")
    output_of([*find_compiler().command, "-fsanitize-coverage=trace-pc", f"-I{RUNTIME}", source, "-o", program])
    (figures,) = {output_of([program, str(side)]) for side in (8, 32, 1024, 32768)}
    messages, blocks, size = map(int, figures.split())
    assert messages == 2 * 8
    assert blocks > 100
    assert size > 4 * 128 * 8
