// RUN: mpiopt %s --shard-partition --bind-contract --assign-buffers --collapse-loops | FileCheck %s
!images = tensor<8x5x3xf32>

// The last two axes run as one. The first stays, since it picks the scale.
// CHECK-LABEL: core.kernel ("by_channel"
// CHECK: tile.nest %out ([Span(i, 8, {{.*}}), Span(k, 3, part=Range(0, 15))], [Output([i, 0, k])]
// CHECK: core.read %x ([i, 0, k])
func.func @by_channel(%x: !images, %scale: tensor<8xf32>) -> !images {
  %wide = linalg.broadcast ins(%scale : tensor<8xf32>) outs(%x : !images) dimensions = [1, 2]
  %y = arith.mulf %x, %wide : !images
  return %y : !images
}

// An operand that only the last index moves keeps the rows apart.
// CHECK-LABEL: core.kernel ("by_column"
// CHECK: tile.nest {{.*}} [Output([i, j, k])]
func.func @by_column(%x: !images, %scale: tensor<3xf32>) -> !images {
  %wide = linalg.broadcast ins(%scale : tensor<3xf32>) outs(%x : !images) dimensions = [0, 1]
  %y = arith.mulf %x, %wide : !images
  return %y : !images
}
