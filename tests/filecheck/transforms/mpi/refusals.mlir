// RUN: mpiopt %s --split-input-file --verify-diagnostics --lower-per-rank-code

// expected-note @below {{the grid is declared here}}
shard.grid @g(shape = 2)
func.func @axis_outside_the_grid() {
  // expected-error @below {{@g has no axis 1}}
  %s = shard.sharding @g split_axes = [[1]] : !shard.sharding
  return
}

// -----

shard.grid @g(shape = 3)
func.func @wrong_result(%a: tensor<2xf32>) {
  // expected-error @below {{axis 0 of the result should be 6, not 4}}
  %b = shard.all_gather %a on @g grid_axes = [0] gather_axis = 0 : tensor<2xf32> -> tensor<4xf32>
  return
}

// -----

shard.grid @g(shape = 3)
func.func @uneven(%a: tensor<7xf32>) {
  // expected-error @below {{3 ranks cannot share the 7 elements of axis 0 evenly}}
  %b = shard.all_slice %a on @g grid_axes = [0] slice_axis = 0 : tensor<7xf32> -> tensor<?xf32>
  return
}

// -----

shard.grid @g(shape = 3)
func.func @no_such_root(%a: tensor<2xf32>) {
  // expected-error @below {{no rank has coordinate 3 along grid axis 0}}
  %b = shard.broadcast %a on @g grid_axes = [0] root = [3] : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

shard.grid @g(shape = 3)
func.func @unknown_reduction(%a: tensor<2xf32>) {
  // expected-error @+2 {{does not say how to combine two values}}
  // expected-note @+1 {{use one of sum}}
  %b = shard.all_reduce %a on @g grid_axes = [0] reduction = generic : tensor<2xf32> -> tensor<2xf32>
  return
}

// -----

shard.grid @g(shape = 3)
func.func @bits_of_floats(%a: tensor<2xf32>) {
  // expected-error @below {{needs integers, not f32}}
  %b = shard.all_reduce %a on @g grid_axes = [0] reduction = bitwise_or : tensor<2xf32> -> tensor<2xf32>
  return
}

// -----

shard.grid @g(shape = 3)
func.func @wide_halo(%a: memref<7xf32>) {
  // expected-error @below {{a halo of axis 0 is wider than the tile}}
  %b = shard.update_halo %a on @g split_axes = [[0]] halo_sizes = [3, 2] : memref<7xf32>
  return
}

// -----

func.func @unknown_sharding(%s: !shard.sharding) {
  // expected-error @+2 {{needs a sharding that is known at compile time}}
  // expected-note @+1 {{let it come from a 'shard.sharding'}}
  %n = shard.shard_shape dims = [8] sharding = %s device = [0] : index
  return
}

// -----

func.func @tensor_across_blocks(%a: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+2 {{a tensor cannot pass from one block to another}}
  // expected-note @+1 {{use scf}}
  cf.br ^next(%a : tensor<2xf32>)
^next(%b: tensor<2xf32>):
  return %b : tensor<2xf32>
}
