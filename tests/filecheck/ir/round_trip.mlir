// RUN: mpiopt %s | mpiopt --mlir-print-op-generic | mpiopt | FileCheck %s

// CHECK-LABEL: module {
// CHECK-NEXT: func.func @floats(%A_1: f32, %A: f32, %A_2: f32)
func.func @floats(%A_1: f32, %A: f32, %A_2: f32) {
  // CHECK-NEXT: dense<0xFF800000> : tensor<2xf32>
  %0 = arith.constant dense<0xFF800000> : tensor<2xf32>
  // CHECK-NEXT: dense<[0xFF80, 1.000000e+00]> : tensor<2xbf16>
  %1 = arith.constant dense<[0xFF80, 0x3F80]> : tensor<2xbf16>
  // CHECK-NEXT: dense<[0.000000e+00, -0.000000e+00]> : tensor<2xf64>
  %2 = arith.constant dense<[0.0, -0.0]> : tensor<2xf64>
  // A signalling NaN keeps its payload.
  // CHECK-NEXT: 0x7FA00001 : f32
  %3 = arith.constant 0x7FA00001 : f32
  // CHECK-NEXT: dense<[0xFD01, 0x7C00]> : tensor<2xf16>
  %4 = arith.constant dense<[0xFD01, 1.0e9]> : tensor<2xf16>
  // CHECK-NEXT: dense<(1.000000e+00,0xFF800000)> : tensor<2xcomplex<f32>>
  %5 = arith.constant dense<(1.0, 0xFF800000)> : tensor<2xcomplex<f32>>
  // CHECK-NEXT: dense<[true, false, false, false, false, false, false, false, false, true]>
  %6 = arith.constant dense<"0x0102"> : tensor<10xi1>
  // CHECK-NEXT: dense<> : tensor<2x0xi8>
  %7 = arith.constant dense<> : tensor<2x0xi8>
  // CHECK-NEXT: {{^ *}}return
  return
}

// CHECK: func.func private @declared(f32 {mpiopt.name = "caf\C3\A9"}, i32)
func.func private @declared(f32 {mpiopt.name = "café"}, i32)

// A block may use a value from one that follows it in the text.
// CHECK-LABEL: @blocks
// CHECK: return %late
func.func @blocks() -> i32 {
  cf.br ^2
^1:
  return %late : i32
^2:
  %late = arith.constant 1 : i32
  cf.br ^1
}
