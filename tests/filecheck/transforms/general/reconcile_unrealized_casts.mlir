// RUN: mpiopt %s --reconcile-unrealized-casts | FileCheck %s

// CHECK-LABEL: @f
// CHECK-NEXT: %needed = builtin.unrealized_conversion_cast %a : i64 to f64
// CHECK-NEXT: return %a, %a, %b, %needed
func.func @f(%a: i64, %b: i8) -> (i64, i64, i8, f64) {
  %0 = builtin.unrealized_conversion_cast %a : i64 to index
  %1 = builtin.unrealized_conversion_cast %0 : index to i32
  %2 = builtin.unrealized_conversion_cast %1 : i32 to i64
  %pair = builtin.unrealized_conversion_cast %a, %b : i64, i8 to tuple<i64, i8>
  %3:2 = builtin.unrealized_conversion_cast %pair : tuple<i64, i8> to i64, i8
  %needed = builtin.unrealized_conversion_cast %a : i64 to f64
  return %2, %3#0, %3#1, %needed : i64, i64, i8, f64
}
