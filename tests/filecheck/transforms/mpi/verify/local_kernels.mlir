// RUN: mpiopt %s --verify-mpi --split-input-file --verify-diagnostics -o %t
// Faults that the kernel contract brings. Each faulty program is followed by its corrected twin.

// A kernel starts MPI, from a function that it calls.
func.func private @set_up() {
  // expected-error @below {{a kernel cannot run 'mpi.init'}}
  mpi.init
  return
}
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}) attributes {mpiopt.local} {
  func.call @set_up() : () -> ()
  return
}

// -----

// Corrected.
func.func private @set_up() {
  return
}
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}) attributes {mpiopt.local} {
  func.call @set_up() : () -> ()
  return
}

// -----

// A kernel ends MPI.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}) attributes {mpiopt.local} {
  %world = mpi.comm_world : !mpi.comm
  mpi.barrier(%world)
  // expected-error @below {{a kernel cannot run 'mpi.finalize'}}
  mpi.finalize
  return
}

// -----

// Corrected.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}) attributes {mpiopt.local} {
  %world = mpi.comm_world : !mpi.comm
  mpi.barrier(%world)
  return
}

// -----

// A collective runs once for each element of the tile.
// expected-note @below {{the extent of %N is LOCAL}}
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %N: index, %steps: index) attributes {mpiopt.local} {
  %world = mpi.comm_world : !mpi.comm
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = memref.alloca() : memref<f64>
  scf.for %i = %c0 to %N step %c1 {
    // expected-error @below {{a collective in a loop whose trip count depends on the rank}}
    mpi.allreduce(%sum, %sum, MPI_SUM, %world) : memref<f64>, memref<f64>
  }
  return
}

// -----

// Corrected.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %N: index, %steps: index) attributes {mpiopt.local} {
  %world = mpi.comm_world : !mpi.comm
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = memref.alloca() : memref<f64>
  scf.for %i = %c0 to %steps step %c1 {
    mpi.allreduce(%sum, %sum, MPI_SUM, %world) : memref<f64>, memref<f64>
  }
  return
}

// -----

// Ranks with an empty tile skip the reduction.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}) attributes {mpiopt.local} {
  %world = mpi.comm_world : !mpi.comm
  %c0 = arith.constant 0 : index
  %f0 = arith.constant 0.0 : f64
  %sum = memref.alloca() : memref<f64>
  %n = memref.dim %x, %c0 : memref<?xf64>
  %has_work = arith.cmpi sgt, %n, %c0 : index
  scf.if %has_work {
    memref.store %f0, %x[%c0] : memref<?xf64>
    // expected-error @below {{a collective under a branch that depends on the rank}}
    mpi.allreduce(%sum, %sum, MPI_SUM, %world) : memref<f64>, memref<f64>
  }
  return
}

// -----

// Corrected.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}) attributes {mpiopt.local} {
  %world = mpi.comm_world : !mpi.comm
  %c0 = arith.constant 0 : index
  %f0 = arith.constant 0.0 : f64
  %sum = memref.alloca() : memref<f64>
  %n = memref.dim %x, %c0 : memref<?xf64>
  %has_work = arith.cmpi sgt, %n, %c0 : index
  scf.if %has_work {
    memref.store %f0, %x[%c0] : memref<?xf64>
  }
  mpi.allreduce(%sum, %sum, MPI_SUM, %world) : memref<f64>, memref<f64>
  return
}

// -----

// Each rank tests its own residual. The tiles might agree, so this is only a suspicion.
// expected-note @below {{each rank has data of its own in %x}}
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %tolerance: f64) attributes {mpiopt.local} {
  %world = mpi.comm_world : !mpi.comm
  %c0 = arith.constant 0 : index
  %sum = memref.alloca() : memref<f64>
  %n = memref.dim %x, %c0 : memref<?xf64>
  scf.while : () -> () {
    linalg.dot ins(%x, %x : memref<?xf64>, memref<?xf64>) outs(%sum : memref<f64>)
    %residual = memref.load %sum[] : memref<f64>
    %goes_on = arith.cmpf ogt, %residual, %tolerance : f64
    scf.condition(%goes_on)
  } do {
    // expected-warning @below {{a collective in a loop whose trip count depends on the rank}}
    mpi.barrier(%world)
    scf.yield
  }
  return
}

// -----

// Corrected.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %tolerance: f64) attributes {mpiopt.local} {
  %world = mpi.comm_world : !mpi.comm
  %c0 = arith.constant 0 : index
  %sum = memref.alloca() : memref<f64>
  %n = memref.dim %x, %c0 : memref<?xf64>
  scf.while : () -> () {
    linalg.dot ins(%x, %x : memref<?xf64>, memref<?xf64>) outs(%sum : memref<f64>)
    mpi.allreduce(%sum, %sum, MPI_SUM, %world) : memref<f64>, memref<f64>
    %residual = memref.load %sum[] : memref<f64>
    %goes_on = arith.cmpf ogt, %residual, %tolerance : f64
    scf.condition(%goes_on)
  } do {
    mpi.barrier(%world)
    scf.yield
  }
  return
}

// -----

// Tiles are gathered as if all had one length.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %all: memref<?xf64> {mpiopt.shape = ["N"], mpiopt.replicatable})
    attributes {mpiopt.local} {
  %world = mpi.comm_world : !mpi.comm
  // expected-warning @below {{ranks disagree on the count}}
  mpi.allgather(%x, %all, %world) : memref<?xf64>, memref<?xf64>
  return
}

// -----

// Corrected.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %all: memref<?xf64> {mpiopt.shape = ["N"], mpiopt.replicatable})
    attributes {mpiopt.local} {
  %whole = shard.all_gather %x on @g grid_axes = [0] gather_axis = 0 : memref<?xf64> -> memref<?xf64>
  memref.copy %whole, %all : memref<?xf64> to memref<?xf64>
  return
}
shard.grid @g(shape = ?)

// -----

// A replicated output is cleared only as far as the tile is long.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %all: memref<?xf64> {mpiopt.shape = ["N"], mpiopt.replicatable})
    attributes {mpiopt.local} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %f0 = arith.constant 0.0 : f64
  %n = memref.dim %x, %c0 : memref<?xf64>
  // expected-note @below {{this is the loop}}
  scf.for %i = %c0 to %n step %c1 {
    // expected-error @below {{%all is replicated, but this loop over it ends at a LOCAL size}}
    memref.store %f0, %all[%i] : memref<?xf64>
  }
  return
}

// -----

// Corrected.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %all: memref<?xf64> {mpiopt.shape = ["N"], mpiopt.replicatable})
    attributes {mpiopt.local} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %f0 = arith.constant 0.0 : f64
  %n = memref.dim %all, %c0 : memref<?xf64>
  scf.for %i = %c0 to %n step %c1 {
    memref.store %f0, %all[%i] : memref<?xf64>
  }
  return
}

// -----

// A replicated input is read up to the LOCAL size of another array.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %w: memref<?xf64> {mpiopt.shape = ["M"], mpiopt.replicatable},
             %M: index, %N: index) attributes {mpiopt.local} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %N step %c1 {
    // expected-warning @below {{%w is replicated}}
    %weight = memref.load %w[%i] : memref<?xf64>
  }
  return
}

// -----

// Corrected.
func.func @k(%x: memref<?xf64> {mpiopt.shape = ["N"]}, %w: memref<?xf64> {mpiopt.shape = ["M"], mpiopt.replicatable},
             %M: index, %N: index) attributes {mpiopt.local} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %M step %c1 {
    %weight = memref.load %w[%i] : memref<?xf64>
  }
  return
}

// -----

// Correct: a halo exchange with ghost rows, overlapped with the interior, until the ranks agree to stop.
func.func @k(%u: memref<?x?xf64> {mpiopt.shape = ["M", "N"]}, %M: index, %N: index, %tolerance: f64)
    attributes {mpiopt.local} {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %f0 = arith.constant 0.0 : f64
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %sum = memref.alloca() : memref<f64>
  %rows = arith.addi %M, %c2 : index
  %end = arith.addi %M, %c1 : index
  %padded = memref.alloc(%rows, %N) : memref<?x?xf64>
  %ghost = memref.subview %padded[0, 0] [1, %N] [1, 1] : memref<?x?xf64> to memref<?xf64, strided<[1]>>
  %edge = memref.subview %padded[%M, 0] [1, %N] [1, 1] : memref<?x?xf64> to memref<?xf64, strided<[1], offset: ?>>
  scf.while : () -> () {
    %in = mpi.irecv(%ghost, %zero, %previous, %world) : memref<?xf64, strided<[1]>>, i32, i32 -> !mpi.request
    %out = mpi.isend(%edge, %zero, %next, %world) : memref<?xf64, strided<[1], offset: ?>>, i32, i32 -> !mpi.request
    %change = scf.for %i = %c2 to %end step %c1 iter_args(%outer = %f0) -> (f64) {
      %above = arith.subi %i, %c1 : index
      %row = scf.for %j = %c0 to %N step %c1 iter_args(%inner = %outer) -> (f64) {
        %north = memref.load %padded[%above, %j] : memref<?x?xf64>
        %old = memref.load %u[%above, %j] : memref<?x?xf64>
        memref.store %north, %u[%above, %j] : memref<?x?xf64>
        %larger = arith.cmpf ogt, %old, %inner : f64
        %most = scf.if %larger -> (f64) {
          scf.yield %old : f64
        } else {
          scf.yield %inner : f64
        }
        scf.yield %most : f64
      }
      scf.yield %row : f64
    }
    mpix.waitall(%in, %out)
    memref.store %change, %sum[] : memref<f64>
    mpi.allreduce(%sum, %sum, MPI_SUM, %world) : memref<f64>, memref<f64>
    %residual = memref.load %sum[] : memref<f64>
    %goes_on = arith.cmpf ogt, %residual, %tolerance : f64
    scf.condition(%goes_on)
  } do {
    scf.yield
  }
  return
}

// -----

// The loop is over the rows, which differ between the ranks of a column but not of a row.
shard.grid @g(shape = ?x?)
func.func @k(%A: memref<?x?xf64>) attributes {mpiopt.local} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = memref.alloc() : memref<8xf64>
  %rows = memref.dim %A, %c0 : memref<?x?xf64>
  scf.for %i = %c0 to %rows step %c1 {
    // expected-error @below {{a collective in a loop whose trip count depends on the rank}}
    %all = shard.all_reduce %a on @g grid_axes = [0] : memref<8xf64> -> memref<8xf64>
  }
  return
}

// -----

// Corrected.
shard.grid @g(shape = ?x?)
func.func @k(%A: memref<?x?xf64>) attributes {mpiopt.local} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = memref.alloc() : memref<8xf64>
  %rows = memref.dim %A, %c0 : memref<?x?xf64>
  scf.for %i = %c0 to %rows step %c1 {
    %all = shard.all_reduce %a on @g grid_axes = [1] : memref<8xf64> -> memref<8xf64>
  }
  return
}
