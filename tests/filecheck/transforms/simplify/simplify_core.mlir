// RUN: mpiopt %s --import-kernel --normalize-core --simplify-core | FileCheck %s

// Slices and transposes become the indices of reads.
// CHECK-LABEL: core.kernel ("moved"
// CHECK: core.compute
// CHECK-DAG: core.read %x ([i + 1, 2 * j])
// CHECK-DAG: core.read %y ([j, i])
// CHECK-NOT: core.compute
func.func @moved(%x: tensor<9x12xf32>, %y: tensor<6x8xf32>) -> tensor<8x6xf32> {
  %slice = tensor.extract_slice %x[1, 0] [8, 6] [1, 2] : tensor<9x12xf32> to tensor<8x6xf32>
  %turned = linalg.transpose ins(%y : tensor<6x8xf32>) outs(%slice : tensor<8x6xf32>) permutation = [1, 0]
  %sum = arith.addf %slice, %turned : tensor<8x6xf32>
  return %sum : tensor<8x6xf32>
}

// A pad becomes a guard around the read.
// CHECK-LABEL: core.kernel ("padded"
// CHECK: core.compute
// CHECK: core.when ([i >= 1])
// CHECK-NEXT: core.read %x ([i - 1])
// CHECK: math.exp
// CHECK-NOT: core.compute
func.func @padded(%x: tensor<8xf32>, %fill: f32) -> tensor<9xf32> {
  %wide = tensor.pad %x low[1] high[0] {
  ^bb0(%i: index):
    tensor.yield %fill : f32
  } : tensor<8xf32> to tensor<9xf32>
  %y = math.exp %wide : tensor<9xf32>
  return %y : tensor<9xf32>
}

// A reduction over a small window is unrolled into a stencil.
// CHECK-LABEL: core.kernel ("window"
// CHECK: core.compute ([Span(i, 62)], [Output([i])])
// CHECK-DAG: core.read %x ([i])
// CHECK-DAG: core.read %x ([i + 1])
// CHECK-DAG: core.read %x ([i + 2])
func.func @window(%x: tensor<64xf32>, %taps: tensor<3xf32>) -> tensor<62xf32> {
  %zeros = arith.constant dense<0.0> : tensor<62xf32>
  %y = linalg.conv_1d ins(%x, %taps : tensor<64xf32>, tensor<3xf32>) outs(%zeros : tensor<62xf32>) -> tensor<62xf32>
  return %y : tensor<62xf32>
}
