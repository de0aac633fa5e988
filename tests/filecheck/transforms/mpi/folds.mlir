// RUN: mpiopt %s --shard-simplify --canonicalize --cse | FileCheck %s

module attributes {mpi.dlti = #dlti.map<"MPI:comm_world_rank" = 3, "MPI:comm_world_size" = 8>} {
  shard.grid @g(shape = 4x?)

  // Only the world's rank and size are stated.
  // CHECK-LABEL: @stated
  // CHECK-DAG:   %rank = arith.constant 3 : i32
  // CHECK-DAG:   %size = arith.constant 8 : i32
  // CHECK:       %place = mpi.comm_rank(%team)
  func.func @stated(%team: !mpi.comm) -> (i32, i32, i32) {
    %world = mpi.comm_world : !mpi.comm
    %code, %rank = mpi.comm_rank(%world) : !mpi.retval, i32
    %size = mpi.comm_size(%world) : i32
    %place = mpi.comm_rank(%team) : i32
    return %rank, %size, %place : i32, i32, i32
  }

  // CHECK-LABEL: @cast
  // CHECK-NEXT:  mpi.send(%a, %n, %n, %comm) : memref<4xf32>
  func.func @cast(%a: memref<4xf32>, %n: i32, %comm: !mpi.comm) {
    %b = memref.cast %a : memref<4xf32> to memref<?xf32>
    mpi.send(%b, %n, %n, %comm) : memref<?xf32>, i32, i32
    return
  }

  // Other ranks count on these, so none is merged or dropped.
  // CHECK-LABEL:   @communication_stays
  // CHECK-COUNT-2: mpi.comm_split
  // CHECK-COUNT-2: shard.all_reduce
  // CHECK-NEXT:    return
  func.func @communication_stays(%a: tensor<4xf32>, %n: i32, %comm: !mpi.comm) {
    %first = mpi.comm_split(%comm, %n, %n) : !mpi.comm
    %second = mpi.comm_split(%comm, %n, %n) : !mpi.comm
    %x = shard.all_reduce %a on @g grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
    %y = shard.all_reduce %a on @g grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
    %alone = shard.all_reduce %a on @g : tensor<4xf32> -> tensor<4xf32>
    %local = shard.all_slice %a on @g grid_axes = [0] slice_axis = 0 : tensor<4xf32> -> tensor<1xf32>
    return
  }

  // CHECK-LABEL: @constants
  // CHECK-NEXT:  %[[FOUR:.*]] = arith.constant 4 : index
  // CHECK:       halo_sizes = [2, 1]
  // CHECK:       return %[[FOUR]],
  func.func @constants() -> (index, index, !shard.sharding) {
    %two = arith.constant 2 : i64
    %size:2 = shard.grid_shape @g : index, index
    %s = shard.sharding @g split_axes = [[0]] halo_sizes = [%two, 1] : !shard.sharding
    return %size#0, %size#1, %s : index, index, !shard.sharding
  }

  // CHECK-LABEL: @one_reduction
  // CHECK-NEXT:  %[[LOCAL:.*]] = arith.addf %a, %b
  // CHECK-NEXT:  shard.all_reduce %[[LOCAL]]
  // CHECK-NEXT:  return
  func.func @one_reduction(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
    %x = shard.all_reduce %a on @g grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
    %y = shard.all_reduce %b on @g grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
    %z = arith.addf %x, %y : tensor<4xf32>
    return %z : tensor<4xf32>
  }

  // A product of sums is no sum of products.
  // CHECK-LABEL:   @two_reductions
  // CHECK-COUNT-2: shard.all_reduce
  func.func @two_reductions(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
    %x = shard.all_reduce %a on @g grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
    %y = shard.all_reduce %b on @g grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
    %z = arith.mulf %x, %y : tensor<4xf32>
    return %z : tensor<4xf32>
  }
}
