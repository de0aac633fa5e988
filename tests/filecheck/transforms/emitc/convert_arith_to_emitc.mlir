// RUN: mpiopt %s --convert-arith-to-emitc | FileCheck %s
// RUN: mpiopt %s --pass-pipeline='builtin.module(func.func(convert-arith-to-emitc))' | FileCheck %s

// Only the helpers that are called go into the module.
// CHECK: emitc.include <"math.h">
// CHECK: emitc.verbatim "{{.*}}static inline float mpiopt_maximumf(
// CHECK-NOT: emitc.verbatim

// CHECK-LABEL: func.func @wraps
// CHECK: emitc.cast %a : i32 to ui32
// CHECK: emitc.add {{.*}} : (ui32, ui32) -> ui32
// CHECK: %sum = emitc.cast {{.*}} : ui32 to i32
// CHECK-NEXT: %product = emitc.mul %sum, %b : (i32, i32) -> i32
func.func @wraps(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %product = arith.muli %sum, %b overflow<nsw> : i32
  return %product : i32
}

// The function is not converted, so casts stand where an index meets an int64_t.
// CHECK-LABEL: func.func @index_is_signed
// CHECK: builtin.unrealized_conversion_cast %n : index to i64
// CHECK: %half = emitc.div {{.*}} : (i64, i64) -> i64
// CHECK-NEXT: builtin.unrealized_conversion_cast %half : i64 to index
func.func @index_is_signed(%n: index) -> index {
  %two = index.constant 2
  %half = index.divs %n, %two
  return %half : index
}

// CHECK-LABEL: func.func @rounds_each_op
// CHECK: emitc.cast %x : f16 to f32
// CHECK: emitc.call_opaque "mpiopt_maximumf"({{.*}}) {mpiopt.pure} : (f32, f32) -> f32
// CHECK-NEXT: %larger = emitc.cast {{.*}} : f32 to f16
func.func @rounds_each_op(%x: f16, %y: f16) -> f16 {
  %larger = arith.maximumf %x, %y : f16
  return %larger : f16
}
