// RUN: mpiopt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @identities
// CHECK-NEXT: %[[C:.*]] = arith.constant 5 : i32
// CHECK-NEXT: %[[SUM:.*]] = arith.addi %x, %[[C]] : i32
// CHECK-NEXT: return %[[SUM]], %x, %f
func.func @identities(%x: i32, %y: i32, %f: f32) -> (i32, i32, f32) {
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %a = arith.muli %c1, %x : i32
  %b = arith.addi %c2, %a overflow<nsw> : i32
  %c = arith.addi %b, %c3 overflow<nsw> : i32
  %d = arith.subi %x, %y : i32
  %e = arith.addi %y, %d : i32
  %minus_zero = arith.constant -0.0 : f32
  %g = arith.addf %f, %minus_zero : f32
  return %c, %e, %g : i32, i32, f32
}

// CHECK-LABEL: @tempting_but_wrong
// CHECK: arith.addf
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.divsi
// CHECK-NEXT: arith.index_cast
// CHECK-NEXT: arith.index_cast
// CHECK-NEXT: arith.cmpf
func.func @tempting_but_wrong(%f: f32, %n: index) -> (f32, f32, i32, index, i1) {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : i32
  %0 = arith.addf %f, %zero : f32
  %1 = arith.mulf %f, %zero : f32
  %2 = arith.divsi %c0, %c0 : i32
  %3 = arith.index_cast %n : index to i8
  %4 = arith.index_cast %3 : i8 to index
  %5 = arith.cmpf oeq, %f, %f : f32
  return %0, %1, %2, %4, %5 : f32, f32, i32, index, i1
}

// CHECK-LABEL: @signed_zeros
// CHECK-DAG: %[[MINUS:.*]] = arith.constant -0.0
// CHECK-DAG: %[[PLUS:.*]] = arith.constant 0.0
// CHECK: return %[[MINUS]], %[[PLUS]]
func.func @signed_zeros() -> (f32, f32) {
  %plus = arith.constant 0.0 : f32
  %minus = arith.constant -0.0 : f32
  %0 = arith.minimumf %plus, %minus : f32
  %1 = arith.maximumf %minus, %plus : f32
  return %0, %1 : f32, f32
}

// CHECK-LABEL: @tensors
// CHECK-DAG: dense<[11, 12]> : tensor<2xi8>
// CHECK-DAG: %[[FOUR:.*]] = arith.constant 4 : index
// CHECK-DAG: %[[TWO:.*]] = arith.constant 2 : i8
// CHECK-NEXT: return %{{.*}}, %[[FOUR]], %n, %[[TWO]]
func.func @tensors(%n: index) -> (tensor<2xi8>, index, index, i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = arith.constant dense<[1, 2]> : tensor<2xi8>
  %b = arith.constant dense<10> : tensor<2xi8>
  %sum = arith.addi %a, %b : tensor<2xi8>
  %t = tensor.empty(%n) : tensor<4x?xf32>
  %u = tensor.cast %t : tensor<4x?xf32> to tensor<?x?xf32>
  %rows = tensor.dim %u, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %u, %c1 : tensor<?x?xf32>
  %second = tensor.extract %a[%c1] : tensor<2xi8>
  return %sum, %rows, %columns, %second : tensor<2xi8>, index, index, i8
}

// CHECK-LABEL: @memrefs
// CHECK-NEXT: %[[X:.*]] = memref.load %m[%i] : memref<4xf32>
// CHECK-NEXT: memref.store %[[X]], %m[%i] : memref<4xf32>
// CHECK-NEXT: return
func.func @memrefs(%m: memref<4xf32>, %i: index) {
  %any = memref.cast %m : memref<4xf32> to memref<?xf32>
  %unused = memref.load %m[%i] : memref<4xf32>
  %x = memref.load %any[%i] : memref<?xf32>
  memref.store %x, %any[%i] : memref<?xf32>
  return
}

// CHECK-LABEL: @loops
// CHECK: %[[R:.*]] = scf.for %{{.*}} iter_args(%acc = %x) -> (index) {
// CHECK-NEXT: arith.muli %acc, %n
// CHECK: %[[ONCE:.*]] = arith.subi %[[R]], %n
// CHECK-NEXT: return %[[ONCE]], %n
func.func @loops(%n: index, %x: index) -> (index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %x, %same = %n) -> (index, index) {
    %next = arith.muli %acc, %same : index
    scf.yield %next, %same : index, index
  }
  %once = scf.for %i = %c0 to %c1 step %c1 iter_args(%acc = %r#0) -> (index) {
    %next = arith.subi %acc, %n : index
    scf.yield %next : index
  }
  %never = scf.for %i = %c1 to %c0 step %c1 iter_args(%acc = %r#1) -> (index) {
    scf.yield %i : index
  }
  return %once, %never : index, index
}

// CHECK-LABEL: @branches
// CHECK-NEXT: %[[R:.*]] = arith.select %c, %a, %b
// CHECK-NEXT: return %[[R]]
func.func @branches(%c: i1, %a: i32, %b: i32) -> i32 {
  %true = arith.constant true
  cf.assert %true, "holds"
  cf.cond_br %true, ^taken(%a : i32), ^dead
^taken(%x: i32):
  %r = scf.if %c -> (i32) {
    scf.yield %x : i32
  } else {
    scf.yield %b : i32
  }
  return %r : i32
^dead:
  return %b : i32
}
