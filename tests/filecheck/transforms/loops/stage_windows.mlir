// RUN: mpiopt %s --shard-partition --bind-contract --assign-buffers --stage-windows | FileCheck %s

// With the channels last, the lines of a small image share a strip, and each pixel gets a row.
// CHECK-LABEL: core.kernel ("small"
// CHECK: tile.alloc {{.*}}held=[Range(i_from, i_from + 1), Range(j_from, min(j_from + 12, 30)), Range(0, 30), Range(0, 3), Range(0, 3), Range(0, 8)]
// CHECK: "stage_factor"
func.func @small(%x: tensor<2x32x32x8xf32>, %w: tensor<3x3x8x16xf32>, %y: tensor<2x30x30x16xf32>) -> tensor<2x30x30x16xf32> {
  %0 = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<2x32x32x8xf32>, tensor<3x3x8x16xf32>) outs(%y : tensor<2x30x30x16xf32>) -> tensor<2x30x30x16xf32>
  return %0 : tensor<2x30x30x16xf32>
}

// A long line is a product by itself.
// CHECK-LABEL: core.kernel ("wide"
// CHECK-NOT: stage_factor
func.func @wide(%x: tensor<2x32x602x8xf32>, %w: tensor<3x3x8x16xf32>, %y: tensor<2x30x600x16xf32>) -> tensor<2x30x600x16xf32> {
  %0 = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<2x32x602x8xf32>, tensor<3x3x8x16xf32>) outs(%y : tensor<2x30x600x16xf32>) -> tensor<2x30x600x16xf32>
  return %0 : tensor<2x30x600x16xf32>
}

// With the channels first, the windows are the columns.
// CHECK-LABEL: core.kernel ("channels_first"
// CHECK: tile.alloc {{.*}}held=[Range(i_from, i_from + 1), Range(0, 8), Range(0, 3), Range(0, 3),
// CHECK: "stage_factor"
func.func @channels_first(%x: tensor<2x8x32x32xf32>, %w: tensor<16x8x3x3xf32>, %y: tensor<2x16x30x30xf32>) -> tensor<2x16x30x30xf32> {
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<2x8x32x32xf32>, tensor<16x8x3x3xf32>) outs(%y : tensor<2x16x30x30xf32>) -> tensor<2x16x30x30xf32>
  return %0 : tensor<2x16x30x30xf32>
}
