// RUN: mpiopt %s --import-kernel --simplify-core --order-ops | FileCheck %s
!matrix = tensor<500x500xf32>
!vector = tensor<500xf32>

// Each matrix is summed, and so freed, before the next is made.
// CHECK: math.exp
// CHECK: combine="addf"
// CHECK: math.tanh
// CHECK: combine="addf"
// CHECK: math.sqrt
// CHECK: combine="addf"
func.func @three(%x: !matrix) -> (!vector, !vector, !vector) {
  %zero = arith.constant dense<0.0> : !vector
  %a = math.exp %x : !matrix
  %b = math.tanh %x : !matrix
  %c = math.sqrt %x : !matrix
  %p = linalg.reduce { arith.addf } ins(%a : !matrix) outs(%zero : !vector) dimensions = [1]
  %q = linalg.reduce { arith.addf } ins(%b : !matrix) outs(%zero : !vector) dimensions = [1]
  %r = linalg.reduce { arith.addf } ins(%c : !matrix) outs(%zero : !vector) dimensions = [1]
  return %p, %q, %r : !vector, !vector, !vector
}
