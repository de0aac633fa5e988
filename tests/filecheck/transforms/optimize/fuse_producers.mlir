// RUN: mpiopt %s --import-kernel --normalize-core --simplify-core --fuse-producers | FileCheck %s

// A map with one user is computed there.
// CHECK-LABEL: core.kernel ("once"
// CHECK: core.compute ({{.*}}combine="addf"
// CHECK: math.exp
func.func @once(%x: tensor<?xf32>) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %e = math.exp %x : tensor<?xf32>
  %sum = linalg.reduce { arith.addf } ins(%e : tensor<?xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  return %sum : tensor<f32>
}

// A costly map whose elements are each read many times is stored.
// CHECK-LABEL: core.kernel ("reused"
// CHECK: %[[E:\w+]] = core.compute
// CHECK: math.exp
// CHECK: core.compute ({{.*}}combine="addf"
// CHECK: core.read %[[E]] (
// CHECK-NOT: math.exp
func.func @reused(%A: tensor<500x500xf32>, %x: tensor<500xf32>) -> tensor<500xf32> {
  %zeros = arith.constant dense<0.0> : tensor<500xf32>
  %e = math.exp %x : tensor<500xf32>
  %y = linalg.matvec ins(%A, %e : tensor<500x500xf32>, tensor<500xf32>) outs(%zeros : tensor<500xf32>) -> tensor<500xf32>
  return %y : tensor<500xf32>
}
