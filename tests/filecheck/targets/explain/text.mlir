// RUN: mpiopt %s --emit=c -o %t.c --explain | FileCheck %s --match-full-lines
shard.grid @grid(shape = ?x?)

// CHECK: row_sums_mpi, on P x Q ranks
// CHECK: sums written f32 M_global, axis 0 in blocks over grid dimension 0
// CHECK-NEXT: x read f32 M_global x N_global, axis 0 in blocks over grid dimension 0, axis 1 in blocks over grid dimension 1
// CHECK: text.mlir:17 sum over the ranks of 'sums'
// CHECK-NEXT: MPI_Allreduce along Q, 4 * M bytes, once
// CHECK: workspace_bytes = 0
// CHECK: M this rank's part of M_global, about 1/P of it
func.func @row_sums(%x: tensor<?x?xf32> {mpiopt.shape = ["M", "N"]}) -> (tensor<?xf32> {mpiopt.name = "sums"}) {
  %c0 = arith.constant 0 : index
  %blocks = shard.sharding @grid split_axes = [[0], [1]] : !shard.sharding
  %in = shard.shard %x to %blocks : tensor<?x?xf32>
  %m = tensor.dim %in, %c0 : tensor<?x?xf32>
  %zeros = tensor.empty(%m) : tensor<?xf32>
  %sums = linalg.reduce { arith.addf } ins(%in : tensor<?x?xf32>) outs(%zeros : tensor<?xf32>) dimensions = [1]
  return %sums : tensor<?xf32>
}

// CHECK: pointwise_mpi, on P x Q ranks
// CHECK: none: each rank works on what it owns
func.func @pointwise(%x: tensor<?xf32>) -> tensor<?xf32> {
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %in = shard.shard %x to %rows : tensor<?xf32>
  %y = math.exp %in : tensor<?xf32>
  return %y : tensor<?xf32>
}
