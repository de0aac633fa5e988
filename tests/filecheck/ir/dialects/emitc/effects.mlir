// RUN: mpiopt %s --cse --canonicalize | FileCheck %s

// Plain operators merge. Calls, variables, overloadable operators and loads around a store do not.
// CHECK-LABEL: @merging
// CHECK-NEXT: %first = "emitc.variable"
// CHECK-NEXT: %second = "emitc.variable"
// CHECK-NEXT: %a = emitc.add
// CHECK-NEXT: %before = emitc.load %first
// CHECK-NEXT: emitc.assign %a
// CHECK-NEXT: %after = emitc.load %first
// CHECK-NEXT: emitc.call_opaque "draw"
// CHECK-NEXT: emitc.call_opaque "draw"
// CHECK-NEXT: emitc.bitwise_left_shift
// CHECK-NEXT: emitc.verbatim "use({}, {}, {}, {});" args %a, %before, %after, %second
emitc.func @merging(%x: i32, %stream: !emitc.opaque<"Stream">) {
  %first = "emitc.variable"() <{value = 0 : i32}> : () -> !emitc.lvalue<i32>
  %second = "emitc.variable"() <{value = 0 : i32}> : () -> !emitc.lvalue<i32>
  %a = add %x, %x : (i32, i32) -> i32
  %b = add %x, %x : (i32, i32) -> i32
  %before = load %first : <i32>
  assign %a : i32 to %first : <i32>
  %after = load %first : <i32>
  %0 = call_opaque "draw"() : () -> i32
  %1 = call_opaque "draw"() : () -> i32
  %2 = call_opaque "measure"() {mpiopt.pure} : () -> i32
  %3 = bitwise_left_shift %stream, %x : (!emitc.opaque<"Stream">, i32) -> !emitc.opaque<"Stream">
  verbatim "use({}, {}, {}, {});" args %b, %before, %after, %second : i32, i32, i32, !emitc.lvalue<i32>
  return
}
