// RUN: mpiopt %s --kernel-pipeline=profile=true --emit=c | FileCheck %s
// RUN: mpiopt %s --emit=c | FileCheck %s --check-prefix=PLAIN

// Computing and waiting are phases apart, each with its line, and the last mark stops the clock.
// CHECK: void f_mpi(
// CHECK: mpiopt_mark_phase({{[0-9]+}}, "compute", "{{.*}}", "mark_phases.mlir:15");
// CHECK: mpiopt_mark_phase({{[0-9]+}}, "wait", "allreduce of {{.*}}", "mark_phases.mlir:15");
// CHECK: mpiopt_mark_phase(-1,
// CHECK-NOT: mpiopt_mark_phase

// PLAIN-NOT: mpiopt_mark_phase
// PLAIN: void f_mpi(
func.func @f(%x: tensor<?xf64>) -> tensor<f64> {
  %zero = arith.constant dense<0.0> : tensor<f64>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<?xf64>) outs(%zero : tensor<f64>) dimensions = [0]
  return %sum : tensor<f64>
}
