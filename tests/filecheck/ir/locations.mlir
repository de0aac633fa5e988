// RUN: mpiopt %s --mlir-print-debuginfo | mpiopt -mlir-print-debuginfo | FileCheck %s

// CHECK: @f(%a: i32 loc("A"), %b: i32 loc("{{.*}}locations.mlir":4:34))
func.func @f(%a: i32 loc(#name), %b: i32) {
  // CHECK-NEXT: loc("add"(callsite("model.py":3:11 at "model.py":9:4)))
  %0 = arith.addi %a, %b : i32 loc(#op)
  // CHECK-NEXT: loc("{{.*}}locations.mlir":8:8)
  %1 = arith.addi %a, %b : i32 loc(unknown)
  // CHECK-NEXT: loc("bare"("{{.*}}locations.mlir":10:8))
  %2 = arith.addi %a, %b : i32 loc("bare")
  // CHECK-NEXT: loc(fused<"why">["model.py":7:0, "A"])
  return loc(fused<"why">["model.py":7, #name])
}
#name = loc("A")
#inner = loc("model.py":3:11 to :20)
#outer = loc("model.py":9:4 to 10:2)
#op = loc("add"(callsite(#inner at #outer)))
