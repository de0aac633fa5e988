// RUN: mpiopt %s --convert-to-emitc='helpers=true lower-to-cpp=false' | FileCheck %s

// For kernels: no includes, plain index arithmetic, C types inside EmitC ops too, and the annotations kept.
// CHECK-NOT: emitc.include
// CHECK: emitc.func @next(%A: !emitc.ptr<!emitc.opaque<"bf16">> {mpiopt.restrict}, %i: i64, %k: i32) -> i32
// CHECK-SAME: specifiers = ["static", "inline"]
// CHECK: %after = emitc.add %i, %c1 : (i64, i64) -> i64
// CHECK-NEXT: subscript %A[%after] : (!emitc.ptr<!emitc.opaque<"bf16">>, i64) -> !emitc.lvalue<!emitc.opaque<"bf16">>
// CHECK: call_opaque "mpiopt_add32"(%k, %k) {{.*}}mpiopt.comment = "twice"
func.func private @next(%A: !emitc.ptr<bf16> {mpiopt.restrict}, %i: index, %k: i32) -> i32 attributes {mpiopt.inline} {
  %c1 = arith.constant 1 : index
  %after = arith.addi %i, %c1 : index
  %place = emitc.subscript %A[%after] : (!emitc.ptr<bf16>, index) -> !emitc.lvalue<bf16>
  %one = arith.constant 1.0 : bf16
  emitc.assign %one : bf16 to %place : !emitc.lvalue<bf16>
  %twice = arith.addi %k, %k {mpiopt.comment = "twice"} : i32
  return %twice : i32
}

// A prototype precedes the first call, and main returns a status.
// CHECK: emitc.verbatim "typedef struct { float* field0; int64_t field1; } return_ptr_f32_i64;"
// CHECK-NEXT: emitc.declare_func @make
// CHECK-NEXT: emitc.declare_func @take
// CHECK-NEXT: emitc.func @main() -> i32
func.func @main() {
  %B = call @make() : () -> memref<?xf32>
  call @take(%B) : (memref<?xf32>) -> ()
  return
}

// CHECK: emitc.func {{.*}}@make() -> !emitc.opaque<"return_ptr_f32_i64"> attributes {specifiers = ["extern"]}
func.func private @make() -> memref<?xf32>

// CHECK: emitc.func @take(%B: !emitc.ptr<f32>, %B_size0: i64)
func.func @take(%B: memref<?xf32>) {
  return
}
