// Pointwise work on two buffers that change places in each step.
shard.grid @grid(shape = ?x?)
!matrix = tensor<?x?xi32>

func.func @swaps(%a: !matrix {mpiopt.shape = ["M", "N"]}, %b: !matrix {mpiopt.shape = ["M", "N"]},
                 %c: !matrix {mpiopt.shape = ["M", "N"]}, %d: !matrix {mpiopt.shape = ["M", "N"]}, %STEPS: index)
    -> (!matrix {mpiopt.name = "a"}, !matrix {mpiopt.name = "b"}, !matrix {mpiopt.name = "c"}, !matrix {mpiopt.name = "d"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = shard.sharding @grid split_axes = [[0], [1]] : !shard.sharding
  %a0 = shard.shard %a to %blocks : !matrix
  %b0 = shard.shard %b to %blocks : !matrix
  %c00 = shard.shard %c to %blocks : !matrix
  %d0 = shard.shard %d to %blocks : !matrix
  %final:4 = scf.for %t = %c0 to %STEPS step %c1 iter_args(%older = %a0, %newer = %b0, %left = %c00, %right = %d0)
      -> (!matrix, !matrix, !matrix, !matrix) {
    %sum = arith.addi %older, %newer : !matrix
    scf.yield %newer, %sum, %right, %left : !matrix, !matrix, !matrix, !matrix
  }
  return %final#0, %final#1, %final#2, %final#3 : !matrix, !matrix, !matrix, !matrix
}
