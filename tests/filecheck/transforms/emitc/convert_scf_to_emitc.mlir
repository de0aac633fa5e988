// RUN: mpiopt %s --convert-scf-to-emitc | FileCheck %s

// The inner loop, the loop after it and the branch all work on the outer loop's one variable.
// CHECK-LABEL: func.func @one_variable
// CHECK: %sum = "emitc.variable"
// CHECK-NEXT: emitc.assign %x : f32 to %sum
// CHECK-NOT: emitc.variable
// CHECK: emitc.for %i
// CHECK-NEXT: emitc.for %j
// CHECK-NOT: emitc.variable
// CHECK: emitc.if %flag
// CHECK-NOT: else
// CHECK: return
func.func @one_variable(%lo: i32, %hi: i32, %x: f32, %flag: i1) -> f32 {
  %total = scf.for %i = %lo to %hi step %hi iter_args(%sum = %x) -> (f32) : i32 {
    %inner = scf.for %j = %lo to %hi step %hi iter_args(%part = %sum) -> (f32) : i32 {
      %next = emitc.add %part, %x : (f32, f32) -> f32
      scf.yield %next : f32
    }
    %chosen = scf.if %flag -> (f32) {
      scf.yield %x : f32
    } else {
      scf.yield %inner : f32
    }
    scf.yield %chosen : f32
  }
  return %total : f32
}

// A swap takes one temporary; passing a value along takes none.
// CHECK-LABEL: func.func @swap
// CHECK: emitc.do
// CHECK: verbatim "break;"
// CHECK: [[U:%.*]] = {{.*}}load %u
// CHECK-NEXT: assign [[U]] : f32 to %w
// CHECK-NEXT: %old_u = {{.*}}load %u
// CHECK-NEXT: [[V:%.*]] = {{.*}}load %v
// CHECK-NEXT: assign [[V]] : f32 to %u
// CHECK-NEXT: assign %old_u : f32 to %v
// CHECK-NEXT: } while
func.func @swap(%x: f32, %y: f32, %flag: i1) -> f32 {
  %r:3 = scf.while (%u = %x, %v = %y, %w = %y) : (f32, f32, f32) -> (f32, f32, f32) {
    scf.condition(%flag) %u, %v, %w : f32, f32, f32
  } do {
  ^bb0(%a: f32, %b: f32, %c: f32):
    scf.yield %b, %a, %a : f32, f32, f32
  }
  return %r#2 : f32
}
