// RUN: mpiopt %s --import-kernel --simplify-core --order-axes | FileCheck %s

// The product is written the way round that its user reads it.
// CHECK-LABEL: core.kernel ("update"
// CHECK: %[[G:\w+]] = core.compute ({{.*}} [Output([j, i], combine="addf")])
// CHECK: !core.array<f32 ([30, 20])>
// CHECK: core.read %[[G]] ([i, j])
func.func @update(%a: tensor<20x50xf32>, %b: tensor<50x30xf32>, %w: tensor<30x20xf32>) -> tensor<30x20xf32> {
  %zero = arith.constant dense<0.0> : tensor<20x30xf32>
  %g = linalg.matmul ins(%a, %b : tensor<20x50xf32>, tensor<50x30xf32>) outs(%zero : tensor<20x30xf32>) -> tensor<20x30xf32>
  %t = linalg.transpose ins(%g : tensor<20x30xf32>) outs(%w : tensor<30x20xf32>) permutation = [1, 0]
  %r = arith.subf %w, %t : tensor<30x20xf32>
  return %r : tensor<30x20xf32>
}

// A result keeps the caller's order.
// CHECK-LABEL: core.kernel ("returned"
// CHECK: [Output([i, j], combine="addf")]
func.func @returned(%a: tensor<20x50xf32>, %b: tensor<50x30xf32>, %w: tensor<30x20xf32>)
    -> (tensor<20x30xf32>, tensor<30x20xf32>) {
  %zero = arith.constant dense<0.0> : tensor<20x30xf32>
  %g = linalg.matmul ins(%a, %b : tensor<20x50xf32>, tensor<50x30xf32>) outs(%zero : tensor<20x30xf32>) -> tensor<20x30xf32>
  %t = linalg.transpose ins(%g : tensor<20x30xf32>) outs(%w : tensor<30x20xf32>) permutation = [1, 0]
  %r = arith.subf %w, %t : tensor<30x20xf32>
  return %g, %r : tensor<20x30xf32>, tensor<30x20xf32>
}
