// RUN: mpiopt %s --cse --allow-unregistered-dialect | FileCheck %s

// CHECK-LABEL: @scopes
// CHECK-NEXT: %a = arith.addi
// CHECK-NEXT: scf.if
// CHECK-NEXT: %inner = arith.muli %a, %a
// CHECK: %after = arith.muli %a, %a
// CHECK-NEXT: %p = arith.constant 0.000000e+00
// CHECK-NEXT: %m = arith.constant -0.000000e+00
func.func @scopes(%c: i1, %x: i32, %y: i32) -> (i32, f32, f32) {
  %a = arith.addi %x, %y : i32
  scf.if %c {
    %b = arith.addi %y, %x : i32
    %inner = arith.muli %a, %b : i32
    "test.use"(%inner) : (i32) -> ()
  }
  %after = arith.muli %a, %a : i32
  %p = arith.constant 0.0 : f32
  %m = arith.constant -0.0 : f32
  return %after, %p, %m : i32, f32, f32
}

// CHECK-LABEL: @reads
// CHECK-NEXT: %a = memref.load
// CHECK-NEXT: scf.for
// CHECK-NEXT: %in_loop = memref.load
// CHECK-NEXT: arith.addf %in_loop, %a
// CHECK: %after = memref.load
// CHECK-NEXT: "test.use"(%after)
// CHECK-NEXT: %last = memref.load
func.func @reads(%m: memref<?xf32>, %i: index, %n: index) -> f32 {
  %a = memref.load %m[%i] : memref<?xf32>
  %b = memref.load %m[%i] : memref<?xf32>
  scf.for %j = %i to %n step %n {
    %in_loop = memref.load %m[%i] : memref<?xf32>
    %sum = arith.addf %in_loop, %b : f32
    memref.store %sum, %m[%j] : memref<?xf32>
  }
  %after = memref.load %m[%i] : memref<?xf32>
  "test.use"(%after) : (f32) -> ()
  %last = memref.load %m[%i] : memref<?xf32>
  return %last : f32
}

// CHECK-LABEL: @effects
// CHECK-COUNT-2: memref.alloc
// CHECK-COUNT-2: mpi.allreduce
func.func @effects(%comm: !mpi.comm) {
  %a = memref.alloc() : memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  %0 = mpi.allreduce(%a, %b, MPI_SUM, %comm) : memref<4xf32>, memref<4xf32> -> !mpi.retval
  %1 = mpi.allreduce(%a, %b, MPI_SUM, %comm) : memref<4xf32>, memref<4xf32> -> !mpi.retval
  return
}

// CHECK-LABEL: @regions
// CHECK: return %a, %a, %c
func.func @regions(%n: index) -> (index, index, index) {
  %a = scf.for %i = %n to %n step %n iter_args(%x = %n) -> (index) {
    %0 = arith.subi %x, %i : index
    scf.yield %0 : index
  }
  %b = scf.for %j = %n to %n step %n iter_args(%y = %n) -> (index) {
    %0 = arith.subi %y, %j : index
    scf.yield %0 : index
  }
  %c = scf.for %i = %n to %n step %n iter_args(%x = %n) -> (index) {
    %0 = arith.subi %i, %x : index
    scf.yield %0 : index
  }
  return %a, %b, %c : index, index, index
}
