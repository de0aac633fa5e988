// RUN: mpiopt %S/../Inputs/smooth.mlir --import-kernel --simplify-core --fuse-producers --shard-partition --bind-contract --assign-buffers --split-guards --convert-shard-to-mpi --assign-workspace --convert-tile-to-loops | FileCheck %s

// Each nest is a private function of vector loops. The entry point has the set-up, the messages and the calls.
// CHECK-NOT: {{core|tile}}.{{kernel|nest}}
// CHECK: func.func private @[[NEST:compute_\w+]](
// CHECK: scf.for
// CHECK: call_opaque "vf64_load"
// CHECK: func.func @smooth_mpi(
// CHECK: call_opaque "mpiopt_enter"
// CHECK: call_opaque "mpiopt_plan_commit"
// CHECK: scf.for
// CHECK: call_opaque "mpiopt_start"
// CHECK: call_opaque "mpiopt_wait"
// CHECK: call @[[NEST]](
// CHECK: call_opaque "mpiopt_settle"
// CHECK: func.func @smooth_mpi_workspace_bytes(
