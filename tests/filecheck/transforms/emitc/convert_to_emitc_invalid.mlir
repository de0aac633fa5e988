// RUN: mpiopt %s --convert-to-emitc --split-input-file --verify-diagnostics

// expected-error @+1 {{the type vector<4xf32> has no counterpart in C}}
func.func @vector(%v: vector<4xf32>) {
  return
}

// -----

func.func @wide(%a: i64) {
  // expected-error @+1 {{the type i128 has no counterpart in C}}
  %wide = arith.extsi %a : i64 to i128
  return
}

// -----

func.func @elementwise(%t: tensor<4xf32>) {
  // expected-error @+1 {{expected a scalar here, not tensor<4xf32>}}
  %sum = arith.addf %t, %t : tensor<4xf32>
  return
}

// -----

// expected-error @+1 {{is not written as strided<...>}}
func.func @tiled(%A: memref<8xf32, affine_map<(i) -> (i floordiv 2)>>) {
  return
}

// -----

func.func @no_pairs(%A: memref<4xf32>, %B: memref<4xf32>) {
  %world = mpi.comm_world : !mpi.comm
  // expected-error @+1 {{MPI_MINLOC cannot reduce a memref<4xf32>}}
  mpi.allreduce(%A, %B, MPI_MINLOC, %world) : memref<4xf32>, memref<4xf32>
  return
}

// -----

// expected-warning @+1 {{the C calls the library's exp, whose place @exp takes}}
func.func @exp(%x: f64) -> f64 {
  %y = math.exp %x : f64
  return %y : f64
}
