// RUN: mpiopt %s --shard-partition --fuse-siblings | FileCheck %s

// Two reductions of one array take one sweep.
// CHECK-LABEL: core.kernel ("range"
// CHECK: core.compute ({{.*}}[Output([], combine="minimumf"), Output([], combine="maximumf")])
func.func @range(%x: tensor<?xf32>) -> (tensor<f32>, tensor<f32>) {
  %top = arith.constant dense<0x7F800000> : tensor<f32>
  %bottom = arith.constant dense<0xFF800000> : tensor<f32>
  %least = linalg.reduce { arith.minimumf } ins(%x : tensor<?xf32>) outs(%top : tensor<f32>) dimensions = [0]
  %most = linalg.reduce { arith.maximumf } ins(%x : tensor<?xf32>) outs(%bottom : tensor<f32>) dimensions = [0]
  return %least, %most : tensor<f32>, tensor<f32>
}

// An op that needs the finished reduction waits for it.
// CHECK-LABEL: core.kernel ("normalise"
// CHECK: core.compute ({{.*}}, [Output([], combine="addf")])
// CHECK: core.combine
// CHECK: core.compute ({{.*}}, [Output([i])])
func.func @normalise(%x: tensor<100xf32>) -> tensor<100xf32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<100xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  %sums = linalg.broadcast ins(%sum : tensor<f32>) outs(%x : tensor<100xf32>) dimensions = [0]
  %y = arith.divf %x, %sums : tensor<100xf32>
  return %y : tensor<100xf32>
}
