// RUN: mpiopt %s --inline | FileCheck %s
// RUN: mpiopt %s --symbol-dce | FileCheck %s --check-prefix=DCE

// DCE-NOT: @orphan
// DCE: func.func private @square
// DCE-NOT: @orphan
// CHECK-NOT: @square
func.func private @orphan() {
  call @orphan() : () -> ()
  return
}

func.func private @square(%x: i32) -> i32 {
  %y = arith.muli %x, %x : i32
  return %y : i32
}

// CHECK: func.func private @forever
// CHECK-NEXT: arith.muli
// CHECK-NEXT: call @forever
func.func private @forever(%x: i32) -> i32 {
  %0 = call @square(%x) : (i32) -> i32
  %1 = call @forever(%0) : (i32) -> i32
  return %1 : i32
}

// CHECK: func.func @main
// CHECK-NEXT: %y = arith.muli %a, %a
// CHECK-NEXT: call @forever(%y)
func.func @main(%a: i32) -> i32 {
  %0 = call @square(%a) : (i32) -> i32
  %1 = call @forever(%0) : (i32) -> i32
  return %1 : i32
}

// DCE: module @library
// DCE-NEXT: func.func private @used
// DCE-NEXT: }
module @library {
  func.func private @used()
  func.func private @unused()
}
func.func private @kernel() attributes {mpiopt.local, calls = [@library::@used]} {
  return
}
