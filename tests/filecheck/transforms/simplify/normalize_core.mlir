// RUN: mpiopt %s --import-kernel --normalize-core | FileCheck %s

// A loop carries neither what it never changes nor what nothing uses.
// CHECK-LABEL: core.kernel ("idle"
// CHECK: %{{\w+}} = scf.for {{.*}} iter_args(%{{\w+}} = %x) ->
func.func @idle(%x: tensor<8xf32>, %c: tensor<8xf32>, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:3 = scf.for %t = %c0 to %n step %c1 iter_args(%u = %x, %same = %c, %unused = %c)
      -> (tensor<8xf32>, tensor<8xf32>, tensor<8xf32>) {
    %next = arith.addf %u, %same : tensor<8xf32>
    %more = arith.mulf %u, %u : tensor<8xf32>
    scf.yield %next, %same, %more : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
  }
  return %r#0 : tensor<8xf32>
}

// A while that computes before it tests is rotated: the work comes once before it, and again at the end of its body.
// CHECK-LABEL: core.kernel ("rotated"
// CHECK: core.compute
// CHECK: scf.while
// CHECK-NEXT: scf.condition
// CHECK: } do {
// CHECK: core.compute
func.func @rotated(%x: tensor<8xf32>, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.while (%u = %x, %k = %c0) : (tensor<8xf32>, index) -> (tensor<8xf32>, index) {
    %square = arith.mulf %u, %u : tensor<8xf32>
    %again = arith.cmpi slt, %k, %n : index
    scf.condition(%again) %square, %k : tensor<8xf32>, index
  } do {
  ^bb0(%u: tensor<8xf32>, %k: index):
    %next = arith.addi %k, %c1 : index
    scf.yield %u, %next : tensor<8xf32>, index
  }
  return %r#0 : tensor<8xf32>
}
