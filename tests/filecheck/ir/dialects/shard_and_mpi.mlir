// RUN: mpiopt %s --mlir-print-op-generic | mpiopt | FileCheck %s

// CHECK: shard.grid @g(shape = 2x?)
shard.grid @g(shape = 2x?)

// CHECK-LABEL: @annotations
func.func @annotations(%a: tensor<6x8xf32>, %halo: i64, %i: index) {
  // CHECK: shard.sharding @g split_axes = {{\[\[}}], [1, 0]] halo_sizes = [1, %halo] : !shard.sharding
  %s = shard.sharding @g split_axes = [[], [1, 0]] halo_sizes = [1, %halo] : !shard.sharding
  // CHECK: sharded_dims_offsets = [0, 2, 6]
  %t = shard.sharding @g split_axes = [[0]] sharded_dims_offsets = [0, 2, 6] : !shard.sharding
  // CHECK: shard.shard %a to %s annotate_for_users : tensor<6x8xf32>
  %b = shard.shard %a to %s annotate_for_users : tensor<6x8xf32>
  // CHECK: shard.shard_shape dims = [6, %i] sharding = %s device = [1, %i] : index, index
  %e:2 = shard.shard_shape dims = [6, %i] sharding = %s device = [1, %i] : index, index
  return
}

// CHECK-LABEL: @collectives
func.func @collectives(%a: tensor<4xf32>, %m: memref<4xf32>, %i: index) {
  // Defaults are left out.
  // CHECK: shard.all_reduce %a on @g : tensor<4xf32> -> tensor<4xf64>
  %sum = shard.all_reduce %a on @g grid_axes = [] reduction = sum : tensor<4xf32> -> tensor<4xf64>
  // The later spelling is read, and the one that LLVM 22 knows is printed.
  // CHECK: reduction = max scatter_axis = 0 : memref<4xf32> -> memref<2xf32>
  %part = shard.reduce_scatter %m on @g grid_axes = [0] reduction = max scatter_dim = 0 : memref<4xf32> -> memref<2xf32>
  // CHECK: shard.scatter %a on @g grid_axes = [0] scatter_axis = 0 root = [1]
  %piece = "shard.scatter"(%a) <{grid = @g, grid_axes = array<i16: 0>, root = array<i64: 1>, scatter_dim = 0 : index}>
    : (tensor<4xf32>) -> tensor<2xf32>
  // CHECK: shard.recv %a on @g grid_axes = [1] : (tensor<4xf32>)
  %any = shard.recv %a on @g grid_axes = [1] : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK: shard.recv %a on @g grid_axes = [1] source = [%i] : (tensor<4xf32>, index)
  %one = shard.recv %a on @g grid_axes = [1] source = [%i] : (tensor<4xf32>, index) -> tensor<4xf32>
  // CHECK: shift_axis = 1 offset = -1 rotate
  %moved = shard.shift %a on @g grid_axes = [1] shift_axis = 1 offset = -1 rotate : tensor<4xf32> -> tensor<4xf32>
  return
}

// CHECK-LABEL: @calls
func.func @calls(%m: memref<4xf32>, %n: i32, %comm: !mpi.comm, %status: !mpi.status) {
  // CHECK: mpi.irecv(%m, %n, %n, %comm) : memref<4xf32>, i32, i32 -> !mpi.retval, !mpi.request
  %code, %request = mpi.irecv(%m, %n, %n, %comm) : memref<4xf32>, i32, i32 -> !mpi.retval, !mpi.request
  // CHECK: mpi.retval_check %code = <MPI_ERR_TRUNCATE> : i1
  %cut = mpi.retval_check %code = <MPI_ERR_TRUNCATE> : i1
  // CHECK: mpi.reduce_scatter_block(%m, %m, MPI_PROD, %comm) : memref<4xf32>, memref<4xf32>
  mpi.reduce_scatter_block(%m, %m, MPI_PROD, %comm) : memref<4xf32>, memref<4xf32>
  // CHECK: mpix.reduce MPI_MIN(%m, %m, %n, %comm) : memref<4xf32>, memref<4xf32>, i32, !mpi.comm
  mpix.reduce MPI_MIN(%m, %m, %n, %comm) : memref<4xf32>, memref<4xf32>, i32, !mpi.comm
  // CHECK: mpix.grid_size(%comm) axis 1 of [2, 0]
  %size = mpix.grid_size(%comm) axis 1 of [2, 0]
  return
}
