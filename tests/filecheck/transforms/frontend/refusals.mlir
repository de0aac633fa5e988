// RUN: mpiopt %s --split-input-file --import-kernel --verify-diagnostics

// expected-error @below {{unknown attribute 'mpiopt.kernal'}}
func.func @f(%x: tensor<4xf32>) -> (tensor<4xf32>) attributes {mpiopt.kernal} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{unknown attribute 'mpiopt.shapes'}}
func.func @f(%x: tensor<4xf32> {mpiopt.shapes = [4]}) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{holds a C identifier}}
func.func @f(%x: tensor<4xf32> {mpiopt.name = "a b"}) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{two arguments are named 'x'}}
func.func @f(%x: tensor<4xf32>, %y: f32 {mpiopt.name = "x"}) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{'comm' is taken}}
func.func @f(%x: tensor<4xf32>, %comm: i32) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{one entry for each of the 1 axes}}
func.func @f(%x: tensor<4xf32> {mpiopt.shape = [4, 4]}) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{gives N for axis 0}}
func.func @f(%x: tensor<4xf32> {mpiopt.shape = ["N"]}) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{not a well-formed expression}}
func.func @f(%x: tensor<4xf32>, %y: tensor<?xf32> {mpiopt.shape = ["N -"]}) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{'x' names both an array and a size}}
func.func @f(%x: tensor<4xf32>, %y: tensor<?xf32> {mpiopt.shape = ["x"]}) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{'s' is used as a size, but is a f32}}
func.func @f(%x: tensor<4xf32>, %s: f32, %y: tensor<?xf32> {mpiopt.shape = ["s"]}) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{must list block widths}}
func.func @f(%x: tensor<4xf32> {mpiopt.cyclic = [-1]}) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{takes no value}}
func.func @f(%x: tensor<4xf32> {mpiopt.replicatable = false}) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{has another element type or rank}}
func.func @f(%x: tensor<4xf32>, %out: tensor<4xf64>) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{cannot hold a value of the type tensor<4xcomplex<f32>>}}
func.func @f(%x: tensor<4xf32>, %z: tensor<4xcomplex<f32>>) -> (tensor<4xf32>) attributes {mpiopt.kernel} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{declared shape of out must agree, but the extents are N and N + 1}}
func.func @f(%x: tensor<?xf32> {mpiopt.shape = ["N"]}) -> (tensor<?xf32> {mpiopt.shape = ["N + 1"]}) attributes {mpiopt.kernel} {
  return %x : tensor<?xf32>
}

// -----

// expected-error @below {{only known while the kernel runs}}
func.func @f(%x: tensor<index>) -> tensor<?xf32> attributes {mpiopt.kernel} {
  %n = tensor.extract %x[] : tensor<index>
  %0 = tensor.empty(%n) : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> attributes {mpiopt.kernel} {
  // expected-error @below {{@f calls itself}}
  %0 = call @f(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func private @g(tensor<4xf32>) -> tensor<4xf32>
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> attributes {mpiopt.kernel} {
  // expected-error @below {{@g has no body}}
  %0 = call @g(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> attributes {mpiopt.kernel} {
  // expected-error @below {{'memref.alloc' cannot be part of a kernel}}
  %m = memref.alloc() : memref<4xf32>
  return %x : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<4xf32>) -> f32 attributes {mpiopt.kernel} {
  %c4 = arith.constant 4 : index
  // expected-error @below {{tensor.extract is out of bounds}}
  %0 = tensor.extract %x[%c4] : tensor<4xf32>
  return %0 : f32
}

// -----

func.func @f(%x: tensor<?xf32> {mpiopt.shape = ["N"]}, %n: index) -> tensor<?xf32> attributes {mpiopt.kernel} {
  // expected-error @below {{has the shape [N] on one path through scf.for and [2 * N] on another}}
  %0 = scf.for %i = %n to %n step %n iter_args(%t = %x) -> tensor<?xf32> {
    %1 = tensor.concat dim(0) %t, %t : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %1 : tensor<?xf32>
  }
  return %0 : tensor<?xf32>
}

// -----

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> attributes {mpiopt.kernel} {
  %0 = tensor.generate {
  ^bb0(%i: index):
  // expected-error @below {{makes a tensor inside the body}}
    %1 = arith.negf %x : tensor<4xf32>
    %2 = tensor.extract %1[%i] : tensor<4xf32>
    tensor.yield %2 : f32
  } : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

shard.grid @g(shape = 2)
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> attributes {mpiopt.kernel} {
  // expected-error @below {{'halo_sizes' is not supported}}
  %s = shard.sharding @g split_axes = [[0]] halo_sizes = [1, 1] : !shard.sharding
  %0 = shard.shard %x to %s : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

shard.grid @g(shape = 2)
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> attributes {mpiopt.kernel} {
  // expected-error @below {{'sharded_dims_offsets' asks for an irregular split}}
  %s = shard.sharding @g split_axes = [[0]] sharded_dims_offsets = [0, 1, 4] : !shard.sharding
  %0 = shard.shard %x to %s : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

shard.grid @g(shape = 2)
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> attributes {mpiopt.kernel} {
  %s = shard.sharding @g split_axes = [[], [0]] : !shard.sharding
  // expected-error @below {{the sharding splits axis 1}}
  %0 = shard.shard %x to %s : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

shard.grid @g(shape = 2)
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> attributes {mpiopt.kernel} {
  // expected-error @below {{speaks of one rank's part}}
  %0 = shard.all_reduce %x on @g grid_axes = [0] : tensor<4xf32> -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

shard.grid @g(shape = 2)
// expected-error @below {{axis 0 of x has a block width}}
func.func @f(%x: tensor<4xf32> {mpiopt.cyclic = [2]}) -> tensor<4xf32> attributes {mpiopt.kernel} {
  %s = shard.sharding @g split_axes = [[]] : !shard.sharding
  %0 = shard.shard %x to %s : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// The last place may lie outside, so the guard cannot become a choice between the new element and the old.
func.func @f(%x: tensor<4xf32>, %n: index, %v: f32) -> tensor<4xf32> attributes {mpiopt.kernel} {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  // expected-warning @below {{runs one element at a time}}
  %0 = scf.for %i = %c1 to %n step %c1 iter_args(%t = %x) -> tensor<4xf32> {
    %inside = arith.cmpi slt, %i, %c4 : index
    %1 = scf.if %inside -> tensor<4xf32> {
      %2 = tensor.insert %v into %t[%i] : tensor<4xf32>
      scf.yield %2 : tensor<4xf32>
    } else {
      scf.yield %t : tensor<4xf32>
    }
    scf.yield %1 : tensor<4xf32>
  }
  return %0 : tensor<4xf32>
}
