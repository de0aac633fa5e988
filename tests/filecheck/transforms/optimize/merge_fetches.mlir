// RUN: mpiopt %s --shard-partition --merge-fetches | FileCheck %s

// Both halos of an array that the loop does not change come in one fetch, before the loop.
// CHECK: core.fetch %c (
// CHECK-NOT: core.fetch
// CHECK: scf.for
// CHECK-NOT: core.fetch
func.func @invariant(%x: tensor<100xf32>, %c: tensor<100xf32>, %n: index) -> tensor<100xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %wide = tensor.pad %c low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<100xf32> to tensor<102xf32>
  %last = scf.for %t = %c0 to %n step %c1 iter_args(%u = %x) -> tensor<100xf32> {
    %left = tensor.extract_slice %wide[0] [100] [1] : tensor<102xf32> to tensor<100xf32>
    %right = tensor.extract_slice %wide[2] [100] [1] : tensor<102xf32> to tensor<100xf32>
    %half = arith.addf %u, %left : tensor<100xf32>
    %next = arith.mulf %half, %right : tensor<100xf32>
    scf.yield %next : tensor<100xf32>
  }
  return %last : tensor<100xf32>
}
