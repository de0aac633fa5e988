// RUN: mpiopt %s --split-input-file --convert-to-llvm | FileCheck %s

// MPICH's handles are integers, and its ABI is the default. A memref argument is its descriptor's fields.
// CHECK:       llvm.func @MPI_Allreduce(!llvm.ptr, !llvm.ptr, i32, i32, i32, i32) -> i32
// CHECK-LABEL: llvm.func @sum(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: i64, %{{.*}}: i64, %{{.*}}: i64)
// CHECK:       %world = llvm.mlir.constant(1140850688 : i32)
// CHECK:       llvm.call @MPI_Allreduce
// CHECK-LABEL: llvm.func @_mlir_ciface_sum(%{{.*}}: !llvm.ptr)
func.func @sum(%a: memref<4xf32>) attributes {llvm.emit_c_interface} {
  %world = mpi.comm_world : !mpi.comm
  mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<4xf32>, memref<4xf32>
  return
}

// -----

// Open MPI's are the addresses of its globals.
// CHECK-LABEL: module attributes
// CHECK-DAG:   llvm.mlir.global external @ompi_mpi_op_sum()
// CHECK-DAG:   llvm.mlir.global external @ompi_mpi_float()
// CHECK-DAG:   %world = llvm.mlir.addressof @ompi_mpi_comm_world
module attributes {dlti.map = #dlti.map<"MPI:Implementation" = "OpenMPI">} {
  func.func @sum(%a: memref<4xf32>) {
    %world = mpi.comm_world : !mpi.comm
    mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<4xf32>, memref<4xf32>
    return
  }
}
