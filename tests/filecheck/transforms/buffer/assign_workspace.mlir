// RUN: mpiopt %s --shard-partition --bind-contract --assign-buffers --assign-workspace | FileCheck %s

// A tile that the LOCAL size gives goes in the workspace, where two with separate lives share their bytes.
// The scalars of the sums are local variables.
// CHECK-LABEL: core.kernel ("shared"
// CHECK: tile.reserve (max(4 * N, 8 * N), workspace=True)
// CHECK-NOT: tile.reserve
// CHECK: workspace_bytes=
func.func @shared(%x: tensor<?xf32> {mpiopt.shape = ["N"]}, %y: tensor<?xf64> {mpiopt.shape = ["N"]})
    -> (tensor<f32>, tensor<f64>) {
  %narrow = arith.constant dense<0.0> : tensor<f32>
  %wide = arith.constant dense<0.0> : tensor<f64>
  %e = math.exp %x : tensor<?xf32>
  %first = linalg.reduce { arith.addf } ins(%e : tensor<?xf32>) outs(%narrow : tensor<f32>) dimensions = [0]
  %f = math.exp %y : tensor<?xf64>
  %second = linalg.reduce { arith.addf } ins(%f : tensor<?xf64>) outs(%wide : tensor<f64>) dimensions = [0]
  return %first, %second : tensor<f32>, tensor<f64>
}

// With N GLOBAL, the caller could bound a tile only by the whole array, so it is cached instead.
// CHECK-LABEL: core.kernel ("cached"
// CHECK: tile.reserve (4 * N * end - 4 * N * first) :
// CHECK-NOT: workspace_bytes=
func.func @cached(%x: tensor<?x?xf32> {mpiopt.shape = ["N", "N"]}) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %e = math.exp %x : tensor<?x?xf32>
  %sum = linalg.reduce { arith.addf } ins(%e : tensor<?x?xf32>) outs(%zero : tensor<f32>) dimensions = [0, 1]
  return %sum : tensor<f32>
}
