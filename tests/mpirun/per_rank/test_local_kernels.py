"""`mpiopt.local` functions, called through the contract like any other kernel."""

import numpy as np
import pytest
from support.kernels import cases, check, compiled

from mpiopt.ir.diagnostics import CompileError

# The sum is taken in a callee, on `mpi.comm_world`, which must mean the kernel's communicator there too.
NORMALIZE = """
func.func private @everywhere(%part: memref<f64>) {
  %world = mpi.comm_world : !mpi.comm
  %zero = arith.constant 0 : i32
  %same = mpi.comm_split(%world, %zero, %zero) : !mpi.comm
  mpi.allreduce(%part, %part, MPI_SUM, %same) : memref<f64>, memref<f64>
  return
}
func.func @scale(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %y: memref<?xf64> {mpiopt.shape = ["N"]}, %alpha: f64)
    -> (f64 {mpiopt.name = "total"}) attributes {mpiopt.local} {
  %zero = arith.constant 0.0 : f64
  %sum = memref.alloca() : memref<f64>
  memref.store %zero, %sum[] : memref<f64>
  linalg.dot ins(%x, %x : memref<?xf64>, memref<?xf64>) outs(%sum : memref<f64>)
  func.call @everywhere(%sum) : (memref<f64>) -> ()
  %total = memref.load %sum[] : memref<f64>
  %factor = arith.mulf %total, %alpha : f64
  linalg.map ins(%x : memref<?xf64>) outs(%y : memref<?xf64>) (%a: f64, %old: f64) {
    %b = arith.mulf %a, %factor : f64
    linalg.yield %b : f64
  }
  return %total : f64
}"""

MATVEC = """
shard.grid @g(shape = ?x?)
func.func @matvec(%A: memref<?x?xf32> {mpiopt.shape = ["M", "N"]},
                  %x: memref<?xf32> {mpiopt.shape = ["N"], mpiopt.split = [[1]]},
                  %y: memref<?xf32> {mpiopt.shape = ["M"], mpiopt.replicatable}, %M: index) attributes {mpiopt.local} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = memref.dim %A, %c0 : memref<?x?xf32>
  %part = memref.alloc(%rows) : memref<?xf32>
  linalg.fill ins(%zero : f32) outs(%part : memref<?xf32>)
  linalg.matvec ins(%A, %x : memref<?x?xf32>, memref<?xf32>) outs(%part : memref<?xf32>)
  %mine = shard.all_reduce %part on @g grid_axes = [1] : memref<?xf32> -> memref<?xf32>
  %all = shard.all_gather %mine on @g grid_axes = [0] gather_axis = 0 : memref<?xf32> -> memref<?xf32>
  memref.copy %all, %y : memref<?xf32> to memref<?xf32>
  memref.dealloc %part : memref<?xf32>
  return
}"""

# The extent of `b` is an expression of a LOCAL size, and `c` is block-cyclic. Each gets its owner's rank added.
OWNERS = """
func.func private @add_rank(%tile: memref<?xi32>) {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  linalg.map ins(%tile : memref<?xi32>) outs(%tile : memref<?xi32>) (%a: i32, %old: i32) {
    %b = arith.addi %a, %rank : i32
    linalg.yield %b : i32
  }
  return
}
func.func @owners(%a: memref<?xbf16> {mpiopt.shape = ["N"]}, %b: memref<?xi32> {mpiopt.shape = ["2 * N - 1"]},
                  %c: memref<?xi32> {mpiopt.shape = ["N + 4"], mpiopt.cyclic = [2]}) attributes {mpiopt.local} {
  func.call @add_rank(%b) : (memref<?xi32>) -> ()
  func.call @add_rank(%c) : (memref<?xi32>) -> ()
  return
}"""


def with_owners(a, b, c):
    blocks = np.concatenate([np.full(len(part), rank) for rank, part in enumerate(np.array_split(b, 3))])
    return [b + blocks, c + np.arange(len(c)) // 2 % 3]


def test_local_functions_follow_the_contract():
    outcomes = check(
        cases(NORMALIZE, [{"N": 11}, {"N": 2}], [1, 3], reference=lambda x, y, alpha: [x @ x, x * (x @ x) * alpha]),
        cases(MATVEC, [{"M": 7, "N": 5}, {"M": 1, "N": 2}], [(2, 3), (3, 1)], reference=lambda A, x, y: [A @ x]),
        cases(OWNERS, [{"N": 7}, {"N": 1}], [3], reference=with_owners),
    )
    assert len(outcomes) == 10


def test_the_signature_says_what_is_written_and_which_sizes_are_local():
    arguments = compiled(MATVEC).manifest.arguments
    assert [(a.name, a.written, a.local) for a in arguments] == [
        ("A", False, False),
        ("x", False, False),
        ("y", True, False),
        ("M", False, False),
        ("N", False, True),
    ]


@pytest.mark.parametrize(
    ("arguments", "body", "message"),
    [
        ("%x: memref<4xf32>", "", "not on the allowlist"),
        ("%x: tensor<?xf32>", "", "cannot take or return tensor"),
        ("%x: memref<?xf32> {mpiopt.split = [[1]]}", "", "dimensions of the 1-D grid"),
        ("%x: memref<?x4xf32> {mpiopt.split = [[], [0]]}", "", "must be '[?]'"),
        ('%x: memref<?xf32> {mpiopt.shape = ["N"]}, %N: f32', "", "must be an index"),
        ("%x: memref<?xf32>", "mpi.init", "cannot run 'mpi.init'"),
    ],
)
def test_refusals(arguments, body, message):
    with pytest.raises(CompileError, match=message):
        compiled(f"func.func @f({arguments}) attributes {{mpiopt.local}} {{\n{body}\nreturn\n}}")
