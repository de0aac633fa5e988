// RUN: mpiopt %s --split-input-file --verify-diagnostics

emitc.func @f(%a: !emitc.ptr<f32>, %x: f64) {
  // expected-error @+1 {{an integer to add to a pointer}}
  %0 = add %a, %x : (!emitc.ptr<f32>, f64) -> !emitc.ptr<f32>
  return
}

// -----

emitc.func @f(%x: f64) {
  // expected-error @+1 {{needs an integer or an opaque type}}
  %0 = rem %x, %x : (f64, f64) -> f64
  return
}

// -----

emitc.func @f(%x: i7) {
  // expected-error @+1 {{a type that C can spell}}
  %0 = unary_minus %x : (i7) -> i7
  return
}

// -----

emitc.func @f(%a: !emitc.array<2x2xi8>) {
  // expected-error @+1 {{cannot convert}}
  %0 = cast %a : !emitc.array<2x2xi8> to !emitc.ptr<i8>
  return
}

// -----

emitc.func @f(%a: !emitc.array<2x2xi8>, %i: i64) {
  // expected-error @+1 {{has 1 indices}}
  %0 = subscript %a[%i] : (!emitc.array<2x2xi8>, i64) -> !emitc.lvalue<i8>
  return
}

// -----

emitc.func @f(%a: !emitc.ptr<!emitc.opaque<"const double">>, %i: i64) {
  // expected-error @+1 {{not of f32}}
  %0 = subscript %a[%i] : (!emitc.ptr<!emitc.opaque<"const double">>, i64) -> !emitc.lvalue<f32>
  return
}

// -----

emitc.func @f() {
  // expected-error @+1 {{has a value of type f32 where f64 is needed}}
  %0 = "emitc.constant"() <{value = 1.5 : f32}> : () -> f64
  return
}

// -----

emitc.func @f(%x: i32) {
  // expected-error @+1 {{has no operand 1 to pass}}
  call_opaque "g"(%x) {args = [1 : index]} : (i32) -> ()
  return
}

// -----

emitc.func @f(%x: i32) {
  // expected-error @+1 {{has 2 placeholders for 1 operands}}
  verbatim "{} = {};" args %x : i32
  return
}

// -----

emitc.func @f(%x: i32) {
  // expected-error @+1 {{has a lone}}
  verbatim "if ({}) { " args %x : i32
  return
}

// -----

emitc.func @f() {
  // expected-error @+1 {{but @f has}}
  %0 = call @f() : () -> i32
  return
}

// -----

emitc.func @f() {
  // expected-error @+1 {{which is no emitc.global}}
  %0 = get_global @f : !emitc.lvalue<i32>
  return
}

// -----

emitc.func @f(%x: i32) {
  // expected-error @+1 {{two cases with the same value}}
  switch %x : i32 case 4 { yield } case 4 { yield } default {}
  return
}

// -----

emitc.func @f() {
  // expected-error @+1 {{would repeat the side effects}}
  %0 = expression : () -> i32 {
    %1 = call_opaque "draw"() : () -> i32
    %2 = unary_minus %1 : (i32) -> i32
    %3 = mul %2, %2 : (i32, i32) -> i32
    yield %3 : i32
  }
  return
}

// -----

emitc.func @f(%x: i32) {
  // expected-error @+1 {{must declare its block's arguments}}
  %0 = expression %x, %x : (i32, i32) -> i32 {
    %1 = literal "0" : i32
    yield %1 : i32
  }
  return
}
