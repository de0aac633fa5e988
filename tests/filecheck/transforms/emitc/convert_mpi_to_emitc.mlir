// RUN: mpiopt %s --convert-to-emitc --form-expressions | mpiopt-translate --mlir-to-cpp | FileCheck %s

// CHECK: #include <mpi.h>

// CHECK-LABEL: void dense(
// CHECK: MPI_Send(v1, {{.*}}, MPI_FLOAT, v2, v2, MPI_COMM_WORLD);
// CHECK: MPI_Allreduce(MPI_IN_PLACE, {{.*}}MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
func.func @dense(%A: memref<4x4xf32>, %peer: i32) {
  %world = mpi.comm_world : !mpi.comm
  mpi.send(%A, %peer, %peer, %world) : memref<4x4xf32>, i32, i32
  mpi.allreduce(%A, %A, MPI_SUM, %world) : memref<4x4xf32>, memref<4x4xf32>
  return
}

// A count that may not fit an int is checked, never truncated.
// CHECK-LABEL: void long_messages(
// CHECK: mpiopt_count(
// CHECK: MPI_Send(
// CHECK: 4294967297
// CHECK: MPI_Recv(
func.func @long_messages(%A: memref<?xi8>, %B: memref<4294967297xi8>, %peer: i32) {
  %world = mpi.comm_world : !mpi.comm
  mpi.send(%A, %peer, %peer, %world) : memref<?xi8>, i32, i32
  mpi.recv(%B, %peer, %peer, %world) : memref<4294967297xi8>, i32, i32
  return
}
