// RUN: mpiopt-translate --mlir-to-cpp --declare-variables-at-top %s | FileCheck %s
// RUN: not mpiopt-translate --mlir-to-cpp %s 2>&1 | FileCheck %s --check-prefix=REFUSED

// REFUSED: error: this function has several blocks
// REFUSED: --declare-variables-at-top

// CHECK:      label2:
// CHECK-NEXT:   if (v2) {
// CHECK-NEXT:     {
// CHECK-NEXT:       float mpiopt_next_v4 = v3;
// CHECK-NEXT:       v3 = v4;
// CHECK-NEXT:       v4 = mpiopt_next_v4;
// CHECK-NEXT:     }
// CHECK-NEXT:     goto label2;
func.func @swap(%x: f32, %again: i1) -> f32 {
  cf.br ^turn(%x, %x : f32, f32)
^turn(%left: f32, %right: f32):
  cf.cond_br %again, ^turn(%right, %left : f32, f32), ^end
^end:
  return %left : f32
}
