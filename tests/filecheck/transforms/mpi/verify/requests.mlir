// RUN: mpiopt %s --verify-mpi --split-input-file --verify-diagnostics -o %t
// Requests that are lost or reused, and buffers in flight. Each faulty program is followed by its corrected twin.

// A request is dropped.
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
  // expected-error @below {{is never waited for}}
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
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

// Only some ranks wait.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %is_root = arith.cmpi eq, %rank, %zero : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  // expected-error @below {{is still outstanding when @main returns}}
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  scf.if %is_root {
    mpi.wait(%in) : !mpi.request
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
  %is_other = arith.cmpi ne, %rank, %zero : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  scf.if %is_root {
    mpi.wait(%in) : !mpi.request
  }
  scf.if %is_other {
    mpi.wait(%in) : !mpi.request
  }
  return
}

// -----

// The wait comes after the end of MPI.
func.func @main() {
  %zero = arith.constant 0 : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  mpi.init
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  // expected-error @below {{is still outstanding at 'mpi.finalize'}}
  %in = mpi.irecv(%b, %zero, %rank, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %rank, %world) : memref<8xf64>, i32, i32
  mpi.finalize
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// Corrected.
func.func @main() {
  %zero = arith.constant 0 : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  mpi.init
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %in = mpi.irecv(%b, %zero, %rank, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %rank, %world) : memref<8xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  mpi.finalize
  return
}

// -----

// One request is waited for in place of another.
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
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  // expected-note @below {{it was completed here}}
  mpi.wait(%in) : !mpi.request
  // expected-error @below {{a request that was already waited for}}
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
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.wait(%in) : !mpi.request
  mpi.wait(%out) : !mpi.request
  return
}

// -----

// The wait is in a loop, and the start is not.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  scf.for %i = %c0 to %c3 step %c1 {
    // expected-error @below {{a request that was already waited for}}
    mpi.wait(%in) : !mpi.request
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
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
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
  scf.for %i = %c0 to %c3 step %c1 {
  }
  return
}

// -----

// A request is carried round a loop, and the last one is forgotten.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %first = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  %final = scf.for %i = %c0 to %c3 step %c1 iter_args(%pending = %first) -> (!mpi.request) {
    mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
    mpi.wait(%pending) : !mpi.request
    // expected-error @below {{is still outstanding}}
    %fresh = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
    scf.yield %fresh : !mpi.request
  }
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
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %first = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  %final = scf.for %i = %c0 to %c3 step %c1 iter_args(%pending = %first) -> (!mpi.request) {
    mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
    mpi.wait(%pending) : !mpi.request
    %fresh = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
    scf.yield %fresh : !mpi.request
  }
  mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  mpi.wait(%final) : !mpi.request
  return
}

// -----

// Requests are kept in an array, and the loop that waits skips one.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %requests = memref.alloca() : memref<3x!mpi.request>
  scf.for %i = %c0 to %c3 step %c1 {
    // expected-error @below {{is still outstanding}}
    %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
    memref.store %out, %requests[%i] : memref<3x!mpi.request>
    mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  }
  scf.for %i = %c1 to %c3 step %c1 {
    %kept = memref.load %requests[%i] : memref<3x!mpi.request>
    mpi.wait(%kept) : !mpi.request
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
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %requests = memref.alloca() : memref<3x!mpi.request>
  scf.for %i = %c0 to %c3 step %c1 {
    %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
    memref.store %out, %requests[%i] : memref<3x!mpi.request>
    mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  }
  scf.for %i = %c0 to %c3 step %c1 {
    %kept = memref.load %requests[%i] : memref<3x!mpi.request>
    mpi.wait(%kept) : !mpi.request
  }
  return
}

// -----

// The callee has waited already.
func.func private @finish(%request: !mpi.request) {
  mpi.wait(%request) : !mpi.request
  return
}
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
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  func.call @finish(%in) : (!mpi.request) -> ()
  // expected-error @below {{a request that was already waited for}}
  mpix.waitall(%out, %in)
  return
}

// -----

// Corrected.
func.func private @finish(%request: !mpi.request) {
  mpi.wait(%request) : !mpi.request
  return
}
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
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  func.call @finish(%in) : (!mpi.request) -> ()
  mpix.waitall(%out)
  return
}

// -----

// The receive buffer is read too early.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c0 = arith.constant 0 : index
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  // expected-note @below {{the receive starts here}}
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  // expected-error @below {{reads a buffer that a receive is still using}}
  %x = memref.load %b[%c0] : memref<8xf64>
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
  %c0 = arith.constant 0 : index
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
  %x = memref.load %b[%c0] : memref<8xf64>
  return
}

// -----

// The send buffer is overwritten. Reading it is allowed.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %f0 = arith.constant 0.0 : f64
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  // expected-error @below {{writes to a buffer that a send is still using}}
  linalg.fill ins(%f0 : f64) outs(%a : memref<8xf64>)
  mpi.wait(%out) : !mpi.request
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
  memref.copy %a, %b : memref<8xf64> to memref<8xf64>
  mpi.wait(%out) : !mpi.request
  return
}

// -----

// The interior of an array is updated while its ghost cell arrives, and the loop goes one too far.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %f0 = arith.constant 0.0 : f64
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %ghost = memref.subview %b[7] [1] [1] : memref<8xf64> to memref<1xf64, strided<[1], offset: 7>>
  %edge = memref.subview %a[0] [1] [1] : memref<8xf64> to memref<1xf64, strided<[1]>>
  %in = mpi.irecv(%ghost, %zero, %next, %world) : memref<1xf64, strided<[1], offset: 7>>, i32, i32 -> !mpi.request
  mpi.send(%edge, %zero, %previous, %world) : memref<1xf64, strided<[1]>>, i32, i32
  scf.for %i = %c0 to %c8 step %c1 {
    // expected-error @below {{writes to a buffer that a receive is still using}}
    memref.store %f0, %b[%i] : memref<8xf64>
  }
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
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %f0 = arith.constant 0.0 : f64
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %ghost = memref.subview %b[7] [1] [1] : memref<8xf64> to memref<1xf64, strided<[1], offset: 7>>
  %edge = memref.subview %a[0] [1] [1] : memref<8xf64> to memref<1xf64, strided<[1]>>
  %in = mpi.irecv(%ghost, %zero, %next, %world) : memref<1xf64, strided<[1], offset: 7>>, i32, i32 -> !mpi.request
  mpi.send(%edge, %zero, %previous, %world) : memref<1xf64, strided<[1]>>, i32, i32
  scf.for %i = %c0 to %c7 step %c1 {
    memref.store %f0, %b[%i] : memref<8xf64>
  }
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// Two receives share their cells. The even and the odd cells are apart.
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
  %b = memref.alloc() : memref<8xf64>
  %even = memref.subview %b[0] [4] [2] : memref<8xf64> to memref<4xf64, strided<[2]>>
  %odd = memref.subview %b[1] [4] [2] : memref<8xf64> to memref<4xf64, strided<[2], offset: 1>>
  %half = memref.alloc() : memref<4xf64>
  %left = mpi.irecv(%even, %zero, %previous, %world) : memref<4xf64, strided<[2]>>, i32, i32 -> !mpi.request
  // expected-error @below {{writes to a buffer that a receive is still using}}
  %right = mpi.irecv(%even, %zero, %next, %world) : memref<4xf64, strided<[2]>>, i32, i32 -> !mpi.request
  mpi.send(%half, %zero, %next, %world) : memref<4xf64>, i32, i32
  mpi.send(%half, %zero, %previous, %world) : memref<4xf64>, i32, i32
  mpix.waitall(%left, %right)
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
  %b = memref.alloc() : memref<8xf64>
  %even = memref.subview %b[0] [4] [2] : memref<8xf64> to memref<4xf64, strided<[2]>>
  %odd = memref.subview %b[1] [4] [2] : memref<8xf64> to memref<4xf64, strided<[2], offset: 1>>
  %half = memref.alloc() : memref<4xf64>
  %left = mpi.irecv(%even, %zero, %previous, %world) : memref<4xf64, strided<[2]>>, i32, i32 -> !mpi.request
  %right = mpi.irecv(%odd, %zero, %next, %world) : memref<4xf64, strided<[2], offset: 1>>, i32, i32 -> !mpi.request
  mpi.send(%half, %zero, %next, %world) : memref<4xf64>, i32, i32
  mpi.send(%half, %zero, %previous, %world) : memref<4xf64>, i32, i32
  mpix.waitall(%left, %right)
  return
}

// -----

// Double buffering without the swap overwrites what the last step is still sending.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1000 = arith.constant 1000 : index
  %f0 = arith.constant 0.0 : f64
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %inbox = memref.alloc() : memref<8xf64>
  %first = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  %final:3 = scf.for %i = %c0 to %c1000 step %c1 iter_args(%pending = %first, %busy = %a, %free = %b)
      -> (!mpi.request, memref<8xf64>, memref<8xf64>) {
    // expected-error @below {{writes to a buffer that a send is still using}}
    memref.store %f0, %free[%c0] : memref<8xf64>
    mpi.recv(%inbox, %zero, %previous, %world) : memref<8xf64>, i32, i32
    mpi.wait(%pending) : !mpi.request
    %fresh = mpi.isend(%free, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
    scf.yield %fresh, %busy, %free : !mpi.request, memref<8xf64>, memref<8xf64>
  }
  mpi.recv(%inbox, %zero, %previous, %world) : memref<8xf64>, i32, i32
  mpi.wait(%final#0) : !mpi.request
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
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1000 = arith.constant 1000 : index
  %f0 = arith.constant 0.0 : f64
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %inbox = memref.alloc() : memref<8xf64>
  %first = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  %final:3 = scf.for %i = %c0 to %c1000 step %c1 iter_args(%pending = %first, %busy = %a, %free = %b)
      -> (!mpi.request, memref<8xf64>, memref<8xf64>) {
    memref.store %f0, %free[%c0] : memref<8xf64>
    mpi.recv(%inbox, %zero, %previous, %world) : memref<8xf64>, i32, i32
    mpi.wait(%pending) : !mpi.request
    %fresh = mpi.isend(%free, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
    scf.yield %fresh, %free, %busy : !mpi.request, memref<8xf64>, memref<8xf64>
  }
  mpi.recv(%inbox, %zero, %previous, %world) : memref<8xf64>, i32, i32
  mpi.wait(%final#0) : !mpi.request
  return
}

// -----

// The buffer is freed through another name.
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
  %alias = memref.cast %a : memref<8xf64> to memref<?xf64>
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  // expected-error @below {{is freed while a send is still using it}}
  memref.dealloc %alias : memref<?xf64>
  mpi.wait(%out) : !mpi.request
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
  %alias = memref.cast %a : memref<8xf64> to memref<?xf64>
  %out = mpi.isend(%a, %zero, %next, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.recv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32
  mpi.wait(%out) : !mpi.request
  memref.dealloc %alias : memref<?xf64>
  return
}

// -----

// The buffer is on the stack of a function that returns.
func.func private @post(%given: memref<8xf64>) -> !mpi.request {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  // expected-note @below {{allocated on the stack here}}
  %local = memref.alloca() : memref<8xf64>
  %in = mpi.irecv(%local, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  // expected-error @below {{goes out of scope while a receive is still using it}}
  return %in : !mpi.request
}
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = func.call @post(%b) : (memref<8xf64>) -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// Corrected.
func.func private @post(%given: memref<8xf64>) -> !mpi.request {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %in = mpi.irecv(%given, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  return %in : !mpi.request
}
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = func.call @post(%b) : (memref<8xf64>) -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// A test is taken for a wait. The twin polls until it succeeds.
func.func @main() {
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %size = mpi.comm_size(%world) : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c0 = arith.constant 0 : index
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  %rest, %done = mpix.test(%in)
  // expected-error @below {{reads a buffer that a receive is still using}}
  %x = memref.load %b[%c0] : memref<8xf64>
  mpi.wait(%rest) : !mpi.request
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
  %c0 = arith.constant 0 : index
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %a = memref.alloc() : memref<8xf64>
  %b = memref.alloc() : memref<8xf64>
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  %rest = scf.while (%pending = %in) : (!mpi.request) -> !mpi.request {
    %still, %done = mpix.test(%pending)
    %again = arith.cmpi eq, %done, %zero : i32
    scf.condition(%again) %still : !mpi.request
  } do {
  ^bb0(%same: !mpi.request):
    scf.yield %same : !mpi.request
  }
  %x = memref.load %b[%c0] : memref<8xf64>
  mpi.wait(%rest) : !mpi.request
  return
}

// -----

// A collective works on a buffer that is on its way.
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
  // expected-error @below {{reads a buffer that a receive is still using}}
  mpi.allreduce(%b, %b, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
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
  mpi.allreduce(%a, %a, MPI_SUM, %world) : memref<8xf64>, memref<8xf64>
  mpi.wait(%in) : !mpi.request
  return
}

// -----

// A library function knows neither its peer nor its buffer's size. It may hand the request to its caller.
func.func @post(%data: memref<?xf64>, %peer: i32) {
  %world = mpi.comm_world : !mpi.comm
  %zero = arith.constant 0 : i32
  // expected-error @below {{is never waited for}}
  %out = mpi.isend(%data, %zero, %peer, %world) : memref<?xf64>, i32, i32 -> !mpi.request
  return
}

// -----

// Corrected.
func.func @post(%data: memref<?xf64>, %peer: i32) -> !mpi.request {
  %world = mpi.comm_world : !mpi.comm
  %zero = arith.constant 0 : i32
  %out = mpi.isend(%data, %zero, %peer, %world) : memref<?xf64>, i32, i32 -> !mpi.request
  return %out : !mpi.request
}

// -----

// The wait hangs on an argument, which callers may always set.
func.func @exchange(%finish: i1) {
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
  // expected-warning @below {{is still outstanding}}
  %in = mpi.irecv(%b, %zero, %previous, %world) : memref<8xf64>, i32, i32 -> !mpi.request
  mpi.send(%a, %zero, %next, %world) : memref<8xf64>, i32, i32
  scf.if %finish {
    mpi.wait(%in) : !mpi.request
  }
  return
}

// -----

// Corrected.
func.func @exchange(%finish: i1) {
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

// Correct: a function that is only declared may wait.
func.func private @finish_in_c(!mpi.request)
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
  func.call @finish_in_c(%in) : (!mpi.request) -> ()
  memref.dealloc %b : memref<8xf64>
  return
}
