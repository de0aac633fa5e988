"""The kinds of fault that the fuzzer and reviews have found."""

from pathlib import Path

import numpy as np
import pytest
from support.kernels import EXAMPLES, assert_right, cases, compiled, run

from fuzz.harness import FLAGS, TUNING
from mpiopt.ir.diagnostics import CompileError

FOUND = Path(__file__).parent / "found"
JACOBI = (EXAMPLES / "jacobi_2d.mlir").read_text()
KINDS = {
    "rolls": ([{"N": n, "M": 3, "s": s} for n, s in ((0, 1), (1, -3), (2, 5), (3, 0), (400, -3))], [1, 4]),
    "guarded_division": ([{"x_dim0": n, "k": k} for n, k in ((9, 0), (9, 2), (9, -2), (0, 0))], [3]),
    "shrinking_slices": ([{"N": n} for n in (0, 1, 7)], [1, 3]),
    "fewer_rows_than_ranks": ([{"B": b, "M": 9, "N": 7} for b in (1, 3)], [(2, 2)]),
    "one_argument_into_another": ([{"N": 5}], [(2, 2)]),
    "collapsed_interior": ([{"N": 9, "M": 4}], [4]),
    "read_through_a_halo": ([{"N": n, "n4": 4} for n in (0, 9)], [1, 3]),
    "empty_pattern": ([{"M": m, "N": 20} for m in (0, 3)], [2]),
}


@pytest.fixture(scope="module")
def outcomes():
    options = {"cflags": FLAGS, "tuning": TUNING}
    groups = {name: cases(FOUND / f"{name}.mlir", *trials, **options) for name, trials in KINDS.items()}
    groups["names"] = cases(JACOBI.replace('"N"', '"j_tail"'), [{"j_tail": 37, "TSTEPS": 3}], [2], **options)
    matrix, multiples = {"M": 100, "N": 9}, {"x": 49.0 * np.arange(12).reshape(2, 6), "width": 49.0}
    groups["inner_loop"] = cases(FOUND / "scaled_matvec.mlir", [matrix], [1], cflags=FLAGS, tuning=("register_rows=3",))
    groups["bins"] = cases(FOUND / "bins.mlir", [multiples], [1], tolerance=0, **options)
    results = iter(run(*groups.values()))
    return {name: [next(results) for _ in group] for name, group in groups.items()}


@pytest.mark.parametrize("name", [*KINDS, "names", "inner_loop", "bins"])
def test_kind(outcomes, name):
    assert_right(outcomes[name])


def test_a_roll_receives_only_the_rows_that_it_lacks(outcomes):
    rows, row_bytes = 3 + 2 + 3, 3 * 8
    for traffic in outcomes["rolls"][-1].traffic:
        assert traffic.received // row_bytes == rows


def test_more_axes_than_the_helpers_serve_are_refused():
    def kernel(grid: str, array: str, split: str) -> str:
        return f"""
            shard.grid @grid(shape = {grid})
            func.func @move(%x: {array}) -> {array} {{
              %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
              %other = shard.sharding @grid split_axes = {split} : !shard.sharding
              %a = shard.shard %x to %rows : {array}
              %b = arith.addf %a, %a : {array}
              %c = shard.shard %b to %other : {array}
              return %c : {array}
            }}"""

    with pytest.raises(CompileError, match="array of 9 axes"):
        compiled(kernel("?", f"tensor<{'2x' * 9}f32>", "[[], [0]]"))
    with pytest.raises(CompileError, match="grid has 9 dimensions"):
        compiled(kernel("x".join("?" * 9), "tensor<4xf32>", "[[0]]"))
