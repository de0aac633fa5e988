// RUN: mpiopt %s --shard-partition --bind-contract --route-lookups | mpiopt | FileCheck %s
shard.grid @grid(shape = ?)
!matrix = tensor<?x?xf32>

// The keys are gathered, and the rows go straight to the result.
// CHECK: core.fetch %ids {{.*}}"allgather"
// CHECK: %[[ROWS:\w+]] = core.lookup %table, %keys
// CHECK-NEXT: core.yield %[[ROWS]]
func.func @embed(%ids: tensor<?xi64> {mpiopt.shape = ["T"]}, %table: !matrix {mpiopt.shape = ["V", "E"]}) -> !matrix {
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %my_ids = shard.shard %ids to %rows : tensor<?xi64>
  %my_table = shard.shard %table to %rows : !matrix
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %t = tensor.dim %ids, %c0 : tensor<?xi64>
  %e = tensor.dim %table, %c1 : !matrix
  %found = tensor.generate %t, %e {
  ^bb0(%i: index, %j: index):
    %id = tensor.extract %my_ids[%i] : tensor<?xi64>
    %row = arith.index_cast %id : i64 to index
    %element = tensor.extract %my_table[%row, %j] : !matrix
    tensor.yield %element : f32
  } : !matrix
  %out = shard.shard %found to %rows : !matrix
  return %out : !matrix
}
