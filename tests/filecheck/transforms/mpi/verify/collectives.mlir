// RUN: mpiopt %s --verify-mpi --split-input-file --verify-diagnostics -o %t
// Collectives that ranks do not enter alike. Each faulty program is followed by its corrected twin.

// Only the root enters.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %zero = arith.constant 0 : i32
  // expected-note @below {{the rank is read here}}
  %rank = mpi.comm_rank(%world) : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  // expected-note @below {{ranks 0 and 1 go different ways here}}
  scf.if %is_root {
    // expected-error @below {{a collective under a branch that depends on the rank}}
    mpi.barrier(%world)
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %zero = arith.constant 0 : i32
  %rank = mpi.comm_rank(%world) : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  scf.if %is_root {
    mpi.barrier(%world)
  } else {
    mpi.barrier(%world)
  }
  return
}

// -----

// The arms hold different collectives.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %a = memref.alloc() : memref<8xf64>
  scf.if %is_root {
    // expected-error @below {{a collective under a branch that depends on the rank}}
    mpi.barrier(%world)
  } else {
    mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  scf.if %is_root {
    mpi.allreduce(%b, %b, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  } else {
    mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  }
  return
}

// -----

// The rank is a loop's bound. The reduction after the loop is not at fault.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %me = arith.index_cast %rank : i32 to index
  %a = memref.alloc() : memref<8xf64>
  // expected-note @below {{trip count is 1 on rank 1 and 0 on rank 0}}
  scf.for %i = %c0 to %me step %c1 {
    // expected-error @below {{a collective in a loop whose trip count depends on the rank}}
    mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  }
  mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %me = arith.index_cast %rank : i32 to index
  %a = memref.alloc() : memref<8xf64>
  %end = arith.addi %me, %c3 : index
  scf.for %i = %me to %end step %c1 {
    mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  }
  mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  return
}

// -----

// The rank reaches the branch through memory and a call.
func.func private @synchronize(%really: i1) {
  %world = mpi.comm_world : !mpi.comm
  scf.if %really {
    // expected-error @below {{a collective under a branch that depends on the rank}}
    mpi.barrier(%world)
  }
  return
}
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %parity = arith.remsi %rank, %two : i32
  %cell = memref.alloca() : memref<i32>
  memref.store %parity, %cell[] : memref<i32>
  %flag = memref.load %cell[] : memref<i32>
  %really = arith.cmpi ne, %flag, %zero : i32
  func.call @synchronize(%really) : (i1) -> ()
  return
}

// -----

// Corrected.
func.func private @synchronize(%really: i1) {
  %world = mpi.comm_world : !mpi.comm
  scf.if %really {
    mpi.barrier(%world)
  }
  return
}
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %parity = arith.remsi %rank, %two : i32
  %cell = memref.alloca() : memref<i32>
  memref.store %parity, %cell[] : memref<i32>
  mpi.allreduce(%cell, %cell, MPI_MAX, %world) : memref<i32>, memref<i32>
  %flag = memref.load %cell[] : memref<i32>
  %really = arith.cmpi ne, %flag, %zero : i32
  func.call @synchronize(%really) : (i1) -> ()
  return
}

// -----

// Some ranks return early.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  // expected-note @below {{go different ways}}
  cf.cond_br %is_root, ^leave, ^stay
^leave:
  return
^stay:
  // expected-error @below {{a collective under a branch that depends on the rank}}
  mpi.barrier(%world)
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  mpi.barrier(%world)
  cf.cond_br %is_root, ^leave, ^stay
^leave:
  return
^stay:
  return
}

// -----

// The branch chooses a group, but the call names the world.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %parity = arith.remsi %rank, %two : i32
  %is_even = arith.cmpi eq, %parity, %zero : i32
  %team = mpi.comm_split(%world, %parity, %rank) : !mpi.comm
  scf.if %is_even {
    // expected-error @below {{a collective under a branch that depends on the rank}}
    mpi.barrier(%world)
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %parity = arith.remsi %rank, %two : i32
  %is_even = arith.cmpi eq, %parity, %zero : i32
  %team = mpi.comm_split(%world, %parity, %rank) : !mpi.comm
  scf.if %is_even {
    mpi.barrier(%team)
  }
  return
}

// -----

// A while loop counts down from the rank.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %final = scf.while (%left = %rank) : (i32) -> i32 {
    %more = arith.cmpi sgt, %left, %zero : i32
    scf.condition(%more) %left : i32
  } do {
  ^bb0(%now: i32):
    // expected-error @below {{a collective in a loop whose trip count depends on the rank}}
    mpi.barrier(%world)
    %less = arith.subi %now, %one : i32
    scf.yield %less : i32
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %final = scf.while (%left = %size) : (i32) -> i32 {
    %more = arith.cmpi sgt, %left, %zero : i32
    scf.condition(%more) %left : i32
  } do {
  ^bb0(%now: i32):
    mpi.barrier(%world)
    %less = arith.subi %now, %one : i32
    scf.yield %less : i32
  }
  return
}

// -----

// One case of a switch has no collective.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %me = arith.index_cast %rank : i32 to index
  scf.index_switch %me
  case 0 {
    scf.yield
  }
  default {
    // expected-error @below {{a collective under a branch that depends on the rank}}
    mpi.barrier(%world)
    scf.yield
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %me = arith.index_cast %rank : i32 to index
  scf.index_switch %me
  case 0 {
    mpi.barrier(%world)
    scf.yield
  }
  default {
    mpi.barrier(%world)
    scf.yield
  }
  return
}

// -----

// The branch is on the very grid axis that is reduced over.
shard.grid @g(shape = ?x?)
func.func @main() {
  %c0 = arith.constant 0 : index
  %a = memref.alloc() : memref<8xf64>
  %row, %column = shard.process_multi_index on @g : index, index
  %first_row = arith.cmpi eq, %row, %c0 : index
  scf.if %first_row {
    // expected-error @below {{a collective under a branch that depends on the rank}}
    %all = shard.all_reduce %a on @g grid_axes = [0] : memref<8xf64> -> memref<8xf64>
  }
  return
}

// -----

// Corrected.
shard.grid @g(shape = ?x?)
func.func @main() {
  %c0 = arith.constant 0 : index
  %a = memref.alloc() : memref<8xf64>
  %row, %column = shard.process_multi_index on @g : index, index
  %first_row = arith.cmpi eq, %row, %c0 : index
  scf.if %first_row {
    %all = shard.all_reduce %a on @g grid_axes = [1] : memref<8xf64> -> memref<8xf64>
  }
  return
}

// -----

// An affine loop has a bound that depends on the rank.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %me = arith.index_cast %rank : i32 to index
  affine.for %i = 0 to %me {
    // expected-error @below {{a collective in a loop whose trip count depends on the rank}}
    mpi.barrier(%world)
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %size = mpi.comm_size(%world) : i32
  %ranks = arith.index_cast %size : i32 to index
  affine.for %i = 0 to %ranks {
    mpi.barrier(%world)
  }
  return
}

// -----

// Each rank takes itself for the root.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %a = memref.alloc() : memref<8xf64>
  // expected-error @below {{ranks disagree on the root}}
  mpix.bcast(%a, %rank, %world) : memref<8xf64>, i32, !mpi.comm
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %size = mpi.comm_size(%world) : i32
  %one = arith.constant 1 : i32
  %last = arith.subi %size, %one : i32
  %a = memref.alloc() : memref<8xf64>
  mpix.bcast(%a, %last, %world) : memref<8xf64>, i32, !mpi.comm
  return
}

// -----

// The arms reduce differently.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  scf.if %is_root {
    // expected-error @below {{MPI_MAX on rank 0, MPI_SUM on rank 1}}
    mpi.allreduce(%a, %a, MPI_MAX, %world) : memref<8xf64>, memref<8xf64>
  } else {
    // expected-note @below {{rank 1 enters it here}}
    mpi.allreduce(%b, %b, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  scf.if %is_root {
    mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  } else {
    mpi.allreduce(%b, %b, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  }
  return
}

// -----

// The count depends on the rank.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %me = arith.index_cast %rank : i32 to index
  %mine = memref.alloc(%me) : memref<?xf64>
  // expected-error @below {{ranks disagree on the count}}
  mpi.allreduce(%mine, %mine, MPI_SUM, %world) : memref<?xf64>, memref<?xf64>
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %size = mpi.comm_size(%world) : i32
  %ranks = arith.index_cast %size : i32 to index
  %mine = memref.alloc(%ranks) : memref<?xf64>
  mpi.allreduce(%mine, %mine, MPI_SUM, %world) : memref<?xf64>, memref<?xf64>
  return
}

// -----

// Two communicators are used in opposite orders.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %copy = mpi.comm_split(%world, %zero, %rank) : !mpi.comm
  scf.if %is_root {
    // expected-error @below {{a collective under a branch that depends on the rank}}
    mpi.barrier(%copy)
    mpi.barrier(%world)
  } else {
    mpi.barrier(%world)
    mpi.barrier(%copy)
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %copy = mpi.comm_split(%world, %zero, %rank) : !mpi.comm
  scf.if %is_root {
    mpi.barrier(%world)
    mpi.barrier(%copy)
  } else {
    mpi.barrier(%world)
    mpi.barrier(%copy)
  }
  return
}

// -----

// A reduction on bf16 that is the bare MPI call.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %zero = arith.constant 0 : i32
  %x = memref.alloc() : memref<8xbf16>
  %y = memref.alloc() : memref<8xbf16>
  // expected-error @below {{reduces bf16}}
  mpix.reduce MPI_SUM(%x, %y, %zero, %world) : memref<8xbf16>, memref<8xbf16>, i32, !mpi.comm
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %zero = arith.constant 0 : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  mpix.reduce MPI_SUM(%a, %b, %zero, %world) : memref<8xf64>, memref<8xf64>, i32, !mpi.comm
  return
}

// -----

// A reduction on bf16 that the lowering to C widens.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %x = memref.alloc() : memref<8xbf16>
  // expected-warning @below {{reduces bf16}}
  mpi.allreduce(%x, %x, MPI_SUM, %world) : memref<8xbf16>, memref<8xbf16>
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %a = memref.alloc() : memref<8xf64>
  mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  return
}

// -----

// Correct: the two halves of one collective are in branches of their own.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %is_other = arith.cmpi ne, %rank, %zero : i32
  scf.if %is_root {
    mpi.barrier(%world)
  }
  scf.if %is_other {
    mpi.barrier(%world)
  }
  return
}

// -----

// Correct: the condition mentions the rank, but holds on all.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %exists = arith.cmpi slt, %rank, %size : i32
  scf.if %exists {
    mpi.barrier(%world)
  }
  return
}
