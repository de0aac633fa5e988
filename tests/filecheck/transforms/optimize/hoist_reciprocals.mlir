// RUN: mpiopt %s --import-kernel --normalize-core --simplify-core --hoist-reciprocals | FileCheck %s
!matrix = tensor<500x500xf32>

// CHECK-LABEL: core.kernel ("by_row"
// CHECK: %[[DIVISOR:\w+]] = core.read %d ([i])
// CHECK: %[[RECIPROCAL:\w+]] = arith.divf %{{\w+}}, %[[DIVISOR]]
// CHECK: arith.mulf %{{\w+}}, %[[RECIPROCAL]]
func.func @by_row(%x: !matrix, %d: tensor<500xf32>) -> !matrix {
  %wide = linalg.broadcast ins(%d : tensor<500xf32>) outs(%x : !matrix) dimensions = [1]
  %y = arith.divf %x, %wide : !matrix
  return %y : !matrix
}

// A divisor that changes with each element stays one.
// CHECK-LABEL: core.kernel ("by_element"
// CHECK: arith.divf
// CHECK-NOT: arith.mulf
func.func @by_element(%x: !matrix, %d: !matrix) -> !matrix {
  %y = arith.divf %x, %d : !matrix
  return %y : !matrix
}
