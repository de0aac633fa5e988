// Each op reads back as it was printed, in custom and in generic form.
// RUN: mpiopt %s --mlir-print-op-generic | mpiopt | mpiopt | FileCheck %s

// CHECK: emitc.include <"math.h">
emitc.include <"math.h">
// CHECK: emitc.global static const @weights : !emitc.array<2xf32> = dense<[0xFF800000, -0.000000e+00]>
emitc.global static const @weights : !emitc.array<2xf32> = dense<[0xFF800000, -0.0]>
// CHECK: emitc.global @top : f64 = 0x7FF0000000000000
emitc.global @top : f64 = 0x7FF0000000000000
// CHECK: emitc.global @ready : i1 = true
emitc.global @ready : i1 = true
// CHECK: emitc.declare_func @steps
emitc.declare_func @steps
// CHECK: emitc.func private @tick(i32) -> i32 attributes {specifiers = ["extern"]}
emitc.func private @tick(i32) -> i32 attributes {specifiers = ["extern"]}

// CHECK:      emitc.func @steps(%n: i32 {mpiopt.const}, %p: !emitc.ptr<i32>) -> i32 {
// CHECK-NEXT:   %one = emitc.literal "1" : i32
// CHECK-NEXT:   %cell = emitc.dereference %p : !emitc.ptr<i32>
// CHECK-NEXT:   emitc.for %i = %one to %n step %one : i32 {
// CHECK-NEXT:     %odd = emitc.logical_not %i : i32
// CHECK-NEXT:     emitc.if %odd {
// CHECK-NEXT:       emitc.assign %i : i32 to %cell : <i32>
// CHECK-NEXT:     } else {
// CHECK-NEXT:       emitc.verbatim "{}--;" args %cell : !emitc.lvalue<i32>
// CHECK-NEXT:     }
// CHECK-NEXT:   } {mpiopt.comment = "Count."}
// CHECK-NEXT:   emitc.switch %n : i32
// CHECK-NEXT:   case -3 {
// CHECK-NEXT:     %t = emitc.call @tick(%n) : (i32) -> i32
// CHECK-NEXT:     emitc.yield
// CHECK-NEXT:   }
// CHECK-NEXT:   default {
// CHECK-NEXT:   }
// CHECK-NEXT:   emitc.do {
// CHECK-NEXT:   } while {
// CHECK-NEXT:     %more = emitc.expression %cell, %n noinline : (!emitc.lvalue<i32>, i32) -> i1 {
// CHECK-NEXT:       %now = emitc.load %cell : <i32>
// CHECK-NEXT:       %less = emitc.cmp lt, %now, %n : (i32, i32) -> i1
emitc.func @steps(%n: i32 {mpiopt.const}, %p: !emitc.ptr<i32>) -> i32 {
  %one = literal "1" : i32
  %cell = dereference %p : !emitc.ptr<i32>
  for %i = %one to %n step %one : i32 {
    %odd = logical_not %i : i32
    if %odd {
      assign %i : i32 to %cell : !emitc.lvalue<i32>
    } else {
      verbatim "{}--;" args %cell : !emitc.lvalue<i32>
    }
  } {mpiopt.comment = "Count."}
  switch %n : i32
  case -3 {
    %t = call @tick(%n) : (i32) -> i32
    yield
  }
  default {}
  do {} while {
    %more = expression %cell, %n noinline : (!emitc.lvalue<i32>, i32) -> i1 {
      %now = load %cell : <i32>
      %less = cmp lt, %now, %n : (i32, i32) -> i1
      yield %less : i1
    }
    yield %more : i1
  }
  return %n : i32
}

// The spellings of later LLVM versions.
// CHECK:      emitc.class union final @Bits {
// CHECK-NEXT:   emitc.field @word : ui32 = 7
emitc.class union final @Bits {
  emitc.field @word : ui32 = 7
}
// CHECK:      emitc.expression %k, %v, %k : (i32, !emitc.ptr<i32>, i32) -> i32 {
// CHECK-NEXT: ^bb0(%a: i32, %b: !emitc.ptr<i32>, %c: i32):
// CHECK:      emitc.member_call_opaque %log "put"(%picked) : !emitc.opaque<"Log">, (i32) -> ()
emitc.func @later(%k: i32, %v: !emitc.ptr<i32>, %log: !emitc.opaque<"Log">) {
  %picked = expression %k, %v, %k : (i32, !emitc.ptr<i32>, i32) -> i32 {
  ^bb0(%a: i32, %b: !emitc.ptr<i32>, %c: i32):
    %place = subscript %b[%a] : (!emitc.ptr<i32>, i32) -> !emitc.lvalue<i32>
    %element = load %place : <i32>
    %sum = add %element, %c : (i32, i32) -> i32
    yield %sum : i32
  }
  member_call_opaque %log "put"(%picked) : !emitc.opaque<"Log">, (i32) -> ()
  return
}
