// RUN: mpiopt %s --shard-partition --bind-contract --assign-buffers --select-gemms | FileCheck %s
shard.grid @grid(shape = ?)

// A transposed operand is no obstacle, and a product that starts from zero overwrites its result.
// CHECK-LABEL: core.kernel ("product"
// CHECK-NOT: tile.nest
// CHECK: tile.gemm %out, %a, %b, {{.*}}[i, j], [i, k], [j, k], overwrites=True)
func.func @product(%a: tensor<300x200xf32>, %b: tensor<100x200xf32> {mpiopt.replicatable}) -> tensor<300x100xf32> {
  %zeros = arith.constant dense<0.0> : tensor<300x100xf32>
  %empty = tensor.empty() : tensor<200x100xf32>
  %whole = shard.sharding @grid split_axes = [[]] : !shard.sharding
  %weights = shard.shard %b to %whole : tensor<100x200xf32>
  %turned = linalg.transpose ins(%weights : tensor<100x200xf32>) outs(%empty : tensor<200x100xf32>) permutation = [1, 0]
  %c = linalg.matmul ins(%a, %turned : tensor<300x200xf32>, tensor<200x100xf32>) outs(%zeros : tensor<300x100xf32>)
      -> tensor<300x100xf32>
  return %c : tensor<300x100xf32>
}

// A matrix-vector product reuses nothing, and stays a nest.
// CHECK-LABEL: core.kernel ("matvec"
// CHECK-NOT: tile.gemm
func.func @matvec(%a: tensor<300x300xf32>, %x: tensor<300xf32>) -> tensor<300xf32> {
  %zeros = arith.constant dense<0.0> : tensor<300xf32>
  %y = linalg.matvec ins(%a, %x : tensor<300x300xf32>, tensor<300xf32>) outs(%zeros : tensor<300xf32>) -> tensor<300xf32>
  return %y : tensor<300xf32>
}
