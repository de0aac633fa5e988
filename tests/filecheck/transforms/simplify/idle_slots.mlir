// RUN: mpiopt %s --import-kernel --normalize-core --simplify-core | FileCheck %s

// %b goes round the loop, but nothing else depends on it. %c is not returned either, but %a needs it.
// CHECK: scf.for {{.*}} iter_args(%a = %x, %c = %x) ->
// CHECK-NOT: arith.mulf
func.func @idle(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:3 = scf.for %t = %c0 to %n step %c1 iter_args(%a = %x, %b = %x, %c = %x)
      -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
    %next_a = arith.addf %a, %c : tensor<?xf32>
    %next_b = arith.mulf %a, %b : tensor<?xf32>
    %next_c = arith.negf %c : tensor<?xf32>
    scf.yield %next_a, %next_b, %next_c : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
  }
  return %r#0 : tensor<?xf32>
}
