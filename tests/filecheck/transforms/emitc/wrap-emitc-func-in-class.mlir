// RUN: mpiopt %s --wrap-emitc-func-in-class | mpiopt-translate --mlir-to-cpp | FileCheck %s --check-prefix=CXX
// RUN: mpiopt %s --wrap-emitc-func-in-class=func-name=run | FileCheck %s

// A function that has callers stays free.
// CHECK: emitc.func @twice(%x: f32)
emitc.func @twice(%x: f32) -> f32 {
  %0 = add %x, %x : (f32, f32) -> f32
  return %0 : f32
}

// CHECK:      emitc.class @layerClass {
// CHECK-NEXT:   emitc.field @fieldName0 : f32 {emitc.name_hint = "gain"}
// CHECK-NEXT:   emitc.field @fieldName1 : !emitc.array<3xf32>
// CHECK-NEXT:   emitc.func @run() -> f32 {

// CXX:      class layerClass {
// CXX:        float operator()() {
// CXX-NEXT:     float v1 = twice(fieldName0);
emitc.func @layer(%gain: f32 {emitc.name_hint = "gain"}, %taps: !emitc.array<3xf32>) -> f32 {
  %0 = call @twice(%gain) : (f32) -> f32
  return %0 : f32
}
