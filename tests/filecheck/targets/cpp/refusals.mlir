// RUN: mpiopt-translate --mlir-to-cpp --split-input-file --verify-diagnostics %s

// expected-error @+1 {{C has no type for memref<?xf64>}}
func.func private @takes_memref(memref<?xf64>)

// -----

func.func @not_lowered(%x: f32) {
  // expected-error @+1 {{'arith.negf' has no form in C}}
  %0 = arith.negf %x : f32
  return
}

// -----

// expected-error @+1 {{'a.b' is not a name that C accepts}}
emitc.global @a.b : i32

// -----

emitc.func @odd_argument() {
  // expected-error @+1 {{C has no spelling for the attribute "text"}}
  call_opaque "puts"() {args = ["text"]} : () -> ()
  return
}
