// RUN: mpiopt %s -pass-pipeline='builtin.module(func.func(cse))' --mlir-print-ir-after-all 2>&1 | FileCheck %s --check-prefix=NESTED
// RUN: mpiopt %s -inline=default-pipeline= --cse -mlir-print-ir-before-all --mlir-timing -o /dev/null 2>&1 | FileCheck %s
// RUN: mpiopt %s -pass-pipeline='func.func(cse,inline{default-pipeline=""},canonicalize)' | FileCheck %s --check-prefix=WHOLE

// WHOLE-NOT: @two
// WHOLE: arith.constant 2

// NESTED: IR Dump After CSE (cse)
// NESTED-NEXT: func.func private @two
// NESTED: IR Dump After CSE (cse)
// NESTED-NEXT: func.func @main
// NESTED: module {

// CHECK: IR Dump Before Inline (inline)
// CHECK: call @two
// CHECK: IR Dump Before CSE (cse)
// CHECK-NOT: call
// CHECK: arith.addi
// CHECK: Execution time report
// CHECK: 1 inline
// CHECK-NEXT: 1 cse

func.func private @two() -> i32 {
  %one = arith.constant 1 : i32
  %two = arith.addi %one, %one : i32
  return %two : i32
}

func.func @main() -> i32 {
  %0 = call @two() : () -> i32
  return %0 : i32
}
