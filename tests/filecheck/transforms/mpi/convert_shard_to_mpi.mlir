// RUN: mpiopt %s --split-input-file --convert-shard-to-mpi --canonicalize | FileCheck %s

shard.grid @g(shape = 2x3)

// One communicator serves both reductions, and is made outside the loop.
// CHECK-LABEL: @in_a_loop
// CHECK:       %group = mpi.comm_split({{.*}}) {mpix.group = {axes = array<i16: 1>, shape = array<i64: 2, 3>}}
// CHECK-NOT:   comm_split
// CHECK:       scf.for
// CHECK-NEXT:    %sum = memref.alloc()
// CHECK-NEXT:    mpi.allreduce(%a, %sum, MPI_SUM, %group)
// CHECK-NEXT:    %product = memref.alloc()
// CHECK-NEXT:    mpi.allreduce(%sum, %product, MPI_PROD, %group)
// CHECK-NEXT:    memref.dealloc %sum
// CHECK-NEXT:    memref.dealloc %product
func.func @in_a_loop(%a: memref<8xf32>, %n: index) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    %sum = shard.all_reduce %a on @g grid_axes = [1] : memref<8xf32> -> memref<8xf32>
    %product = shard.all_reduce %sum on @g grid_axes = [1] reduction = product : memref<8xf32> -> memref<8xf32>
  }
  return
}

// The whole grid needs no communicator of its own, and the outermost axis no packing.
// CHECK-LABEL: @whole_grid
// CHECK-NEXT:  %world = mpi.comm_world
// CHECK-NEXT:  %all = memref.alloc() : memref<12x4xf32>
// CHECK-NEXT:  mpi.allgather(%a, %all, %world)
// CHECK-NEXT:  return %all
func.func @whole_grid(%a: memref<2x4xf32>) -> memref<12x4xf32> {
  %all = shard.all_gather %a on @g grid_axes = [0, 1] gather_axis = 0 : memref<2x4xf32> -> memref<12x4xf32>
  return %all : memref<12x4xf32>
}

// CHECK-LABEL: @sharding_as_data
// CHECK-SAME:  -> (tensor<?x?xi16>, tensor<?x?xi64>, tensor<?x?xi64>)
func.func private @sharding_as_data() -> !shard.sharding {
  %s = shard.sharding @g split_axes = [[1], [0]] halo_sizes = [1, 2, 3, 4] : !shard.sharding
  return %s : !shard.sharding
}

// CHECK-LABEL: @sharding_handed_on
// CHECK:       call @sharding_as_data() : () -> (tensor<?x?xi16>, tensor<?x?xi64>, tensor<?x?xi64>)
func.func @sharding_handed_on(%given: !shard.sharding) -> (!shard.sharding, !shard.sharding) {
  %s = func.call @sharding_as_data() : () -> !shard.sharding
  return %s, %given : !shard.sharding, !shard.sharding
}

// -----

module attributes {mpi.dlti = #dlti.map<"MPI:comm_world_rank" = 5, "MPI:comm_world_size" = 12>} {
  shard.grid @g(shape = ?x3)
  shard.grid @line(shape = 3)

  // CHECK-LABEL: @known_rank
  // CHECK-DAG:   %[[ROW:.*]] = arith.constant 1 : index
  // CHECK-DAG:   %[[COLUMN:.*]] = arith.constant 2 : index
  // CHECK-DAG:   %[[ROWS:.*]] = arith.constant 4 : index
  // CHECK-DAG:   %[[NONE:.*]] = arith.constant -1 : index
  // CHECK:       return %[[ROW]], %[[COLUMN]], %[[ROWS]], %[[ROWS]], %[[NONE]]
  func.func @known_rank() -> (index, index, index, index, index) {
    %at:2 = shard.process_multi_index on @g : index, index
    %rows = shard.grid_shape @g axes = [0] : index
    %near:2 = shard.neighbors_linear_indices on @g[%at#0, %at#1] split_axes = [1] : index, index
    return %at#0, %at#1, %rows, %near#0, %near#1 : index, index, index, index, index
  }

  // CHECK-LABEL: @given_offsets
  // CHECK-NEXT:  arith.constant 7 : index
  func.func @given_offsets() -> index {
    %s = shard.sharding @line split_axes = [[0]] sharded_dims_offsets = [0, 1, 8, 10] : !shard.sharding
    %n = shard.shard_shape dims = [10] sharding = %s device = [1] : index
    return %n : index
  }
}
