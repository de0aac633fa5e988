// RUN: mpiopt %s --form-expressions --form-expressions | mpiopt | FileCheck %s

// CHECK-LABEL: @polynomial
// CHECK-NEXT: %square = emitc.expression %x : (f64) -> f64 {
// CHECK:      %y = emitc.expression %square, %x : (f64, f64) -> f64 {
// CHECK-NEXT:   %half = "emitc.constant"
// CHECK-NEXT:   %scaled = emitc.mul %half, %square
// CHECK-NEXT:   %rest = emitc.sub %x, %square
// CHECK-NEXT:   emitc.add %scaled, %rest
// CHECK-NEXT:   emitc.yield
// CHECK-NEXT: }
// CHECK-NEXT: emitc.return %y
emitc.func @polynomial(%x: f64) -> f64 {
  %square = mul %x, %x : (f64, f64) -> f64
  %half = "emitc.constant"() <{value = 0.5 : f64}> : () -> f64
  %scaled = mul %half, %square : (f64, f64) -> f64
  %rest = expression %x, %square : (f64, f64) -> f64 {
    %rest = sub %x, %square : (f64, f64) -> f64
    yield %rest : f64
  }
  %y = add %scaled, %rest : (f64, f64) -> f64
  return %y : f64
}

// A call does not move into an arm of `?:`, where it might not run, nor a load past a store.
// CHECK-LABEL: @effects
// CHECK:      %old = emitc.expression %cell
// CHECK:      %drawn = emitc.expression %c, %p
// CHECK:      emitc.assign
// CHECK-NEXT: %chosen = emitc.expression %c, %drawn, %old
emitc.func @effects(%c: i1, %p: !emitc.ptr<i32>, %k: i32) -> i32 {
  %cell = dereference %p : !emitc.ptr<i32>
  %old = load %cell : <i32>
  %drawn = call @effects(%c, %p, %k) : (i1, !emitc.ptr<i32>, i32) -> i32
  assign %k : i32 to %cell : <i32>
  %chosen = conditional %c, %drawn, %old : i32
  return %chosen : i32
}
