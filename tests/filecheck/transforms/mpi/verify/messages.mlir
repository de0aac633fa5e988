// RUN: mpiopt %s --verify-mpi --split-input-file --verify-diagnostics -o %t
// Sends and receives that do not meet. Each faulty program is followed by its corrected twin.

// All ranks of a ring send first. In the twin, even ranks send while odd ones receive.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  // expected-error @below {{ranks block in sends before any posts the receive}}
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %parity = arith.remsi %rank, %two : i32
  %is_even = arith.cmpi eq, %parity, %zero : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  scf.if %is_even {
    mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
    mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  } else {
    mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
    mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  }
  return
}

// -----

// A non-blocking send that is waited for at once is no better.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  // expected-error @below {{ranks block in sends before any posts the receive}}
  mpi.wait(%out) : !mpi.request
  mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  mpi.wait(%out) : !mpi.request
  return
}

// -----

// All ranks receive first.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  // expected-error @below {{ranks block in receives before any posts the send}}
  mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  mpix.sendrecv(%a, %next, %b, %previous, %zero, %world) : memref<8xf64>, i32, memref<8xf64>, i32, i32, !mpi.comm
  return
}

// -----

// A program for exactly two ranks, which both send first.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %is_pair = arith.cmpi eq, %size, %two : i32
  cf.assert %is_pair, "needs two ranks"
  scf.if %is_root {
    // expected-error @below {{ranks block in sends before any posts the receive}}
    mpi.send(%a, %zero, %one, %world) : memref<8xf64>, i32, i32
    mpi.recv(%b, %zero, %one, %world) : memref<8xf64>, i32, i32
  } else {
    // expected-note @below {{meanwhile rank 1 is in this 'mpi.send'}}
    mpi.send(%a, %zero, %zero, %world) : memref<8xf64>, i32, i32
    mpi.recv(%b, %zero, %zero, %world) : memref<8xf64>, i32, i32
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %is_pair = arith.cmpi eq, %size, %two : i32
  cf.assert %is_pair, "needs two ranks"
  scf.if %is_root {
    mpi.send(%a, %zero, %one, %world) : memref<8xf64>, i32, i32
    mpi.recv(%b, %zero, %one, %world) : memref<8xf64>, i32, i32
  } else {
    mpi.recv(%b, %zero, %zero, %world) : memref<8xf64>, i32, i32
    mpi.send(%a, %zero, %zero, %world) : memref<8xf64>, i32, i32
  }
  return
}

// -----

// The peers are arguments, and could be null at the ends of a line.
func.func @shift(%up: i32, %down: i32) {
  %world = mpi.comm_world : !mpi.comm
  %zero = arith.constant 0 : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  // expected-warning @below {{ranks block in sends before any posts the receive}}
  mpi.send(%a, %zero, %up, %world) : memref<8xf64>, i32, i32
  mpi.recv(%b, %zero, %down, %world) : memref<8xf64>, i32, i32
  return
}

// -----

// Corrected.
func.func @shift(%up: i32, %down: i32) {
  %world = mpi.comm_world : !mpi.comm
  %zero = arith.constant 0 : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = mpi.irecv(%b, %zero, %down, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %up, %world) : memref<8xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// The same with the shard dialect.
shard.grid @g(shape = 2)
func.func @main() {
  %c1 = arith.constant 1 : index
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %here = shard.process_linear_index on @g : index
  %there = arith.subi %c1, %here : index
  // expected-error @below {{ranks block in sends before any posts the receive}}
  %sent = shard.send %a on @g grid_axes = [0] destination = [%there] : (memref<8xf64>, index) -> memref<8xf64>
  %got = shard.recv %b on @g grid_axes = [0] source = [%there] : (memref<8xf64>, index) -> memref<8xf64>
  return
}

// -----

// Corrected.
shard.grid @g(shape = 2)
func.func @main() {
  %c1 = arith.constant 1 : index
  %a = memref.alloc() : memref<8xf64>
  %here = shard.process_linear_index on @g : index
  %there = arith.subi %c1, %here : index
  %got = shard.shift %a on @g grid_axes = [0] shift_axis = 0 offset = 1 rotate : memref<8xf64> -> memref<8xf64>
  return
}

// -----

// The element types differ.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %inbox = memref.alloc() : memref<8xf32>
  // expected-error @below {{expects f32, but the message holds f64}}
  %in = mpi.irecv(%inbox, %zero, %previous, %world) : memref<8xf32>, i32, i32 -> !mpi.request
  // expected-note @below {{sends the message}}
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// The message is longer than the buffer.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %inbox = memref.alloc() : memref<4xf64>
  // expected-error @below {{has room for 4 elements, but the message holds 8}}
  %in = mpi.irecv(%inbox, %zero, %previous, %world) : memref<4xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %inbox = memref.alloc() : memref<2x4xf64>
  %in = mpi.irecv(%inbox, %zero, %previous, %world) : memref<2x4xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// The message is shorter, which MPI allows.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %inbox = memref.alloc() : memref<16xf64>
  // expected-warning @below {{has room for 16 elements, but the message holds 8}}
  %in = mpi.irecv(%inbox, %zero, %previous, %world) : memref<16xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// The receiver sizes its buffer by its own rank. In the twin the length travels first.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %me = arith.index_cast %rank : i32 to index
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %mine = memref.alloc(%me) : memref<?xf64>
  %theirs = memref.alloc(%me) : memref<?xf64>
  // expected-error @below {{has room for 0 elements, but the message holds 1}}
  %in = mpi.irecv(%theirs, %zero, %previous, %world) : memref<?xf64>, i32, i32 -> !mpi.request
  mpi.send(%mine, %zero, %next, %world) : memref<?xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %me = arith.index_cast %rank : i32 to index
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %mine = memref.alloc(%me) : memref<?xf64>
  %told = memref.alloca() : memref<i32>
  %heard = memref.alloca() : memref<i32>
  memref.store %rank, %told[] : memref<i32>
  mpix.sendrecv(%told, %next, %heard, %previous, %zero, %world) : memref<i32>, i32, memref<i32>, i32, i32, !mpi.comm
  %number = memref.load %heard[] : memref<i32>
  %length = arith.index_cast %number : i32 to index
  %theirs = memref.alloc(%length) : memref<?xf64>
  %in = mpi.irecv(%theirs, %zero, %previous, %world) : memref<?xf64>, i32, i32 -> !mpi.request
  mpi.send(%mine, %zero, %next, %world) : memref<?xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// The tags differ.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %last = arith.subi %size, %one : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  scf.if %is_root {
    // expected-error @below {{meets no receive of rank 1}}
    mpi.send(%a, %one, %last, %world) : memref<8xf64>, i32, i32
  }
  %is_last = arith.cmpi eq, %rank, %last : i32
  scf.if %is_last {
    // expected-note @below {{this receive has the tag 0, not 1}}
    mpi.recv(%b, %zero, %zero, %world) : memref<8xf64>, i32, i32
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %last = arith.subi %size, %one : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  scf.if %is_root {
    mpi.send(%a, %zero, %last, %world) : memref<8xf64>, i32, i32
  }
  %is_last = arith.cmpi eq, %rank, %last : i32
  scf.if %is_last {
    mpi.recv(%b, %zero, %zero, %world) : memref<8xf64>, i32, i32
  }
  return
}

// -----

// The root's loop misses the last sender.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %last = arith.subi %size, %one : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  scf.if %is_root {
    scf.for %from = %one to %last step %one : i32 {
      mpi.recv(%b, %zero, %from, %world) : memref<8xf64>, i32, i32
    }
  } else {
    // expected-error @below {{meets no receive of rank 0}}
    mpi.send(%a, %zero, %zero, %world) : memref<8xf64>, i32, i32
  }
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  scf.if %is_root {
    scf.for %from = %one to %size step %one : i32 {
      mpi.recv(%b, %zero, %from, %world) : memref<8xf64>, i32, i32
    }
  } else {
    mpi.send(%a, %zero, %zero, %world) : memref<8xf64>, i32, i32
  }
  return
}

// -----

// Correct: on a line all ranks may send first, since the last sends to nobody.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %after = arith.addi %rank, %one : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %nobody = arith.constant -2 : i32
  %is_last = arith.cmpi eq, %rank, %last : i32
  %up = arith.select %is_last, %nobody, %after : i32
  %down = arith.select %is_root, %nobody, %previous : i32
  mpi.send(%a, %zero, %up, %world) : memref<8xf64>, i32, i32
  mpi.recv(%b, %zero, %down, %world) : memref<8xf64>, i32, i32
  return
}

// -----

// Correct on the two ranks that it is written for.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  scf.if %is_root {
    mpi.send(%a, %zero, %one, %world) : memref<8xf64>, i32, i32
  } else {
    mpi.recv(%b, %zero, %zero, %world) : memref<8xf64>, i32, i32
  }
  return
}

// -----

// Some peer does not exist, however many ranks there are. That does not hide the lost request.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  // expected-error @below {{is never waited for}}
  %out = mpi.isend(%a, %zero, %after, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// Corrected.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  %out = mpi.isend(%a, %zero, %after, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.wait(%in) : !mpi.request
  mpi.wait(%out) : !mpi.request
  return
}

// -----

// Correct: the other end of a library function's message is in another.
func.func @give() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.wait(%out) : !mpi.request
  return
}
func.func @take() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %b = memref.alloc() : memref<8xf64>
  mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  return
}

// -----

// Correct: the root takes a hundred messages from each of the others, in any order.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %last = arith.subi %size, %one : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %hundred = arith.constant 100 : i32
  scf.if %is_root {
    %all = arith.muli %last, %hundred : i32
    scf.for %i = %zero to %all step %one : i32 {
      mpix.recv_any(%b, %zero, %world) : memref<8xf64>, i32, !mpi.comm
    }
  } else {
    scf.for %i = %zero to %hundred step %one : i32 {
      mpi.send(%a, %zero, %zero, %world) : memref<8xf64>, i32, i32
    }
  }
  return
}

// -----

// Correct: a binomial tree, by recursion.
func.func private @gather(%stride: i32) {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %goes_on = arith.cmpi slt, %stride, %size : i32
  scf.if %goes_on {
    %bit = arith.andi %rank, %stride : i32
    %partner = arith.xori %rank, %stride : i32
    %sends = arith.cmpi ne, %bit, %zero : i32
    scf.if %sends {
      mpi.send(%a, %zero, %partner, %world) : memref<8xf64>, i32, i32
    } else {
      %exists = arith.cmpi slt, %partner, %size : i32
      scf.if %exists {
        mpi.recv(%b, %zero, %partner, %world) : memref<8xf64>, i32, i32
      }
      %double = arith.muli %stride, %two : i32
      func.call @gather(%double) : (i32) -> ()
    }
  }
  return
}
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %one = arith.constant 1 : i32
  func.call @gather(%one) : (i32) -> ()
  mpi.barrier(%world)
  return
}

// -----

// Correct: the root reads a count that nobody else knows, and broadcasts it.
func.func private @read_count() -> index
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %b = memref.alloc() : memref<8xf64>
  %cell = memref.alloca() : memref<index>
  scf.if %is_root {
    %read = func.call @read_count() : () -> index
    memref.store %read, %cell[] : memref<index>
  }
  mpix.bcast(%cell, %zero, %world) : memref<index>, i32, !mpi.comm
  %n = memref.load %cell[] : memref<index>
  cf.br ^test(%c0 : index)
  ^test(%i: index):
  %more = arith.cmpi slt, %i, %n : index
  cf.cond_br %more, ^step, ^end
  ^step:
  %data = memref.alloc(%n) : memref<?xf64>
  mpix.sendrecv(%data, %next, %b, %previous, %zero, %world) : memref<?xf64>, i32, memref<8xf64>, i32, i32, !mpi.comm
  mpi.allreduce(%data, %data, MPI_SUM, %world) : memref<?xf64>, memref<?xf64>
  %following = arith.addi %i, %c1 : index
  cf.br ^test(%following : index)
  ^end:
  return
}

// -----

// Correct: the caller gives each rank its role.
func.func @relay(%speaks: i1) {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  scf.if %speaks {
    mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  } else {
    mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  }
  return
}
