// RUN: mpiopt %s --one-shot-bufferize --convert-linalg-to-loops --canonicalize | FileCheck %s

// The argument is borrowed, so it is copied once. The loop then works in place.
// CHECK-LABEL: @in_place(%a: memref<8xf32>
// CHECK:       %[[OWN:.*]] = memref.alloc()
// CHECK-NEXT:  memref.copy %a, %[[OWN]]
// CHECK-NOT:   memref.alloc
// CHECK:       memref.store
// CHECK-NOT:   memref.dealloc
// CHECK:       return
func.func @in_place(%a: tensor<8xf32>, %x: f32, %n: index) -> tensor<8xf32> {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%t = %a) -> tensor<8xf32> {
    %u = tensor.insert %x into %t[%i] : tensor<8xf32>
    scf.yield %u : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// CHECK-LABEL: @freed_after_its_last_use
// CHECK:       %empty = memref.alloc(%n)
// CHECK:       scf.for
// CHECK-NEXT:    memref.store %x, %empty
// CHECK:       memref.load %empty
// CHECK-NEXT:  memref.dealloc %empty
func.func @freed_after_its_last_use(%x: f32, %n: index, %i: index) -> f32 {
  %empty = tensor.empty(%n) : tensor<?xf32>
  %full = linalg.fill ins(%x : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %y = tensor.extract %full[%i] : tensor<?xf32>
  %z = arith.addf %y, %y : f32
  return %z : f32
}
