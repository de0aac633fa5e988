// RUN: mpiopt %s --shard-partition --bind-contract --block-rows | FileCheck %s
shard.grid @grid(shape = ?)
!matrix = tensor<?x?xf32>

// Both reductions of a softmax and their collectives run inside one loop over blocks of rows, on whose size all agree.
// CHECK: core.agree
// CHECK-NOT: core.compute
// CHECK: core.blocks
// CHECK: core.combine {{.*}}"max
// CHECK: core.combine {{.*}}"addf"
// CHECK: arith.divf
// CHECK: core.yield
// CHECK: core.yield
// CHECK-NEXT: } : !core.array<f32 ([M, N]
// CHECK-NOT: core.compute
func.func @softmax(%x: !matrix {mpiopt.shape = ["M", "N"]}) -> !matrix {
  %columns = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %in = shard.shard %x to %columns : !matrix
  %y = linalg.softmax dimension(1) ins(%in : !matrix) outs(%in : !matrix) -> !matrix
  return %y : !matrix
}
