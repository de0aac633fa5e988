// Every op of the mpi dialect, and mpix's on messages, checking its own results. It needs at least 2 ranks.
// The functions that it only declares are in mpi_ops.c.

func.func private @errors_return()
func.func private @passed()

func.func private @expect(%got: i32, %wanted: i32) {
  %same = arith.cmpi eq, %got, %wanted : i32
  cf.assert %same, "wrong value"
  return
}

// Element k of rank r is 100 r + k.
func.func private @numbered(%rank: i32, %length: index) -> memref<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c100 = arith.constant 100 : i32
  %buffer = memref.alloc(%length) : memref<?xi32>
  %first = arith.muli %rank, %c100 : i32
  scf.for %k = %c0 to %length step %c1 {
    %offset = arith.index_cast %k : index to i32
    %value = arith.addi %first, %offset : i32
    memref.store %value, %buffer[%k] : memref<?xi32>
  }
  return %buffer : memref<?xi32>
}

func.func private @expect_at(%buffer: memref<?xi32>, %at: index, %rank: i32, %k: i32) {
  %c100 = arith.constant 100 : i32
  %first = arith.muli %rank, %c100 : i32
  %wanted = arith.addi %first, %k : i32
  %got = memref.load %buffer[%at] : memref<?xi32>
  func.call @expect(%got, %wanted) : (i32, i32) -> ()
  return
}

func.func private @messages(%world: !mpi.comm, %rank: i32, %size: i32) {
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %six = arith.constant 6 : i32
  %tag = arith.constant 42 : i32
  %after = arith.addi %rank, %one : i32
  %next = arith.remsi %after, %size : i32
  %last = arith.subi %size, %one : i32
  %before = arith.addi %rank, %last : i32
  %previous = arith.remsi %before, %size : i32
  %mine = func.call @numbered(%rank, %c4) : (i32, index) -> memref<?xi32>
  %theirs = func.call @numbered(%rank, %c8) : (i32, index) -> memref<?xi32>

  %posted, %arrival = mpi.irecv(%theirs, %tag, %previous, %world) : memref<?xi32>, i32, i32 -> !mpi.retval, !mpi.request
  %sent = mpi.send(%mine, %tag, %next, %world) : memref<?xi32>, i32, i32 -> !mpi.retval
  %waited = mpi.wait(%arrival) : !mpi.request -> !mpi.retval
  %fine = mpi.retval_check %waited = <MPI_SUCCESS> : i1
  cf.assert %fine, "the wait failed"
  func.call @expect_at(%theirs, %c3, %previous, %three) : (memref<?xi32>, index, i32, i32) -> ()

  // The other way round, into the odd elements of a longer buffer.
  %long = func.call @numbered(%rank, %c8) : (i32, index) -> memref<?xi32>
  %odd = memref.subview %long[1] [4] [2] : memref<?xi32> to memref<4xi32, strided<[2], offset: 1>>
  %departure = mpi.isend(%mine, %tag, %previous, %world) : memref<?xi32>, i32, i32 -> !mpi.request
  mpi.recv(%odd, %tag, %next, %world) : memref<4xi32, strided<[2], offset: 1>>, i32, i32
  mpi.wait(%departure) : !mpi.request
  func.call @expect_at(%long, %c7, %next, %three) : (memref<?xi32>, index, i32, i32) -> ()
  func.call @expect_at(%long, %c6, %rank, %six) : (memref<?xi32>, index, i32, i32) -> ()

  mpix.sendrecv(%mine, %previous, %theirs, %next, %tag, %world) : memref<?xi32>, i32, memref<?xi32>, i32, i32, !mpi.comm
  func.call @expect_at(%theirs, %c3, %next, %three) : (memref<?xi32>, index, i32, i32) -> ()

  // Nothing is sent before the barrier, so the test must fail.
  %zero = arith.constant 0 : i32
  %in = mpi.irecv(%theirs, %tag, %previous, %world) : memref<?xi32>, i32, i32 -> !mpi.request
  %pending, %done = mpix.test(%in)
  func.call @expect(%done, %zero) : (i32, i32) -> ()
  mpi.barrier(%world)
  %out = mpi.isend(%long, %tag, %next, %world) : memref<?xi32>, i32, i32 -> !mpi.request
  mpix.waitall(%pending, %out)
  func.call @expect_at(%theirs, %c6, %previous, %six) : (memref<?xi32>, index, i32, i32) -> ()
  memref.dealloc %mine : memref<?xi32>
  memref.dealloc %theirs : memref<?xi32>
  memref.dealloc %long : memref<?xi32>
  return
}

func.func private @collectives(%world: !mpi.comm, %rank: i32, %size: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %last = arith.subi %size, %one : i32
  %ranks = arith.index_cast %size : i32 to index
  %length = arith.muli %ranks, %c2 : index
  %end = arith.subi %length, %c1 : index
  %pair = func.call @numbered(%rank, %c2) : (i32, index) -> memref<?xi32>
  %all = func.call @numbered(%rank, %length) : (i32, index) -> memref<?xi32>

  mpi.reduce_scatter_block(%all, %pair, MPI_MAX, %world) : memref<?xi32>, memref<?xi32>
  %start = arith.muli %rank, %two : i32
  func.call @expect_at(%pair, %c0, %last, %start) : (memref<?xi32>, index, i32, i32) -> ()

  %gathered = mpi.allgather(%pair, %all, %world) : memref<?xi32>, memref<?xi32> -> !mpi.retval
  %highest = arith.index_cast %end : index to i32
  func.call @expect_at(%all, %end, %last, %highest) : (memref<?xi32>, index, i32, i32) -> ()

  mpi.allreduce(%pair, %pair, MPI_MIN, %world) : memref<?xi32>, memref<?xi32>
  func.call @expect_at(%pair, %c1, %last, %one) : (memref<?xi32>, index, i32, i32) -> ()

  %half = arith.constant 0.5 : f64
  %part = memref.alloca() : memref<f64>
  %sum = memref.alloca() : memref<f64>
  memref.store %half, %part[] : memref<f64>
  mpi.allreduce(%part, %sum, MPI_SUM, %world) : memref<f64>, memref<f64>
  %total = memref.load %sum[] : memref<f64>
  %halves = arith.divf %total, %half : f64
  %count = arith.fptosi %halves : f64 to i32
  func.call @expect(%count, %size) : (i32, i32) -> ()

  // A sum of bytes wraps, also where there are enough of them for a library's vector code.
  %c64 = arith.constant 64 : index
  %hundred = arith.constant 100 : i8
  %bytes = memref.alloca() : memref<64xi8>
  scf.for %k = %c0 to %c64 step %c1 {
    memref.store %hundred, %bytes[%k] : memref<64xi8>
  }
  mpi.allreduce(%bytes, %bytes, MPI_SUM, %world) : memref<64xi8>, memref<64xi8>
  %wrapped = memref.load %bytes[%c0] : memref<64xi8>
  %times = arith.trunci %size : i32 to i8
  %product = arith.muli %hundred, %times : i8
  %wraps = arith.cmpi eq, %wrapped, %product : i8
  cf.assert %wraps, "a sum of bytes did not wrap"

  // The ranks of each parity, in reverse order.
  %parity = arith.remsi %rank, %two : i32
  %key = arith.subi %zero, %rank : i32
  %team = mpi.comm_split(%world, %parity, %key) : !mpi.comm
  %place = mpi.comm_rank(%team) : i32
  %above = arith.subi %last, %rank : i32
  %expected = arith.divsi %above, %two : i32
  func.call @expect(%place, %expected) : (i32, i32) -> ()
  mpi.barrier(%team)
  memref.dealloc %pair : memref<?xi32>
  memref.dealloc %all : memref<?xi32>
  return
}

func.func private @errors(%world: !mpi.comm, %size: i32) {
  func.call @errors_return() : () -> ()
  %tag = arith.constant 0 : i32
  %buffer = memref.alloca() : memref<1xf32>
  %code = mpi.send(%buffer, %tag, %size, %world) : memref<1xf32>, i32, i32 -> !mpi.retval
  %class = mpi.error_class %code : !mpi.retval
  %no_such_rank = mpi.retval_check %class = <MPI_ERR_RANK> : i1
  cf.assert %no_such_rank, "a send to a rank that does not exist gave another error"
  %success = mpi.retval_check %code = <MPI_SUCCESS> : i1
  %false = arith.constant false
  %failed = arith.cmpi eq, %success, %false : i1
  cf.assert %failed, "a send to a rank that does not exist succeeded"
  return
}

func.func @main() {
  %started = mpi.init : !mpi.retval
  %world = mpi.comm_world : !mpi.comm
  %asked, %rank = mpi.comm_rank(%world) : !mpi.retval, i32
  %size = mpi.comm_size(%world) : i32
  func.call @messages(%world, %rank, %size) : (!mpi.comm, i32, i32) -> ()
  func.call @collectives(%world, %rank, %size) : (!mpi.comm, i32, i32) -> ()
  func.call @errors(%world, %size) : (!mpi.comm, i32) -> ()
  %met = mpi.barrier(%world) -> !mpi.retval
  mpi.finalize
  func.call @passed() : () -> ()
  return
}
