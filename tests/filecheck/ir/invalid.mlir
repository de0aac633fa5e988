// RUN: mpiopt %s --split-input-file --verify-diagnostics

func.func @f(%x: f32) {
  // expected-error @below {{unknown operation 'arith.adf'; did you mean 'arith.addf'?}}
  %0 = arith.adf %x, %x : f32
  return
}

// -----

// expected-error @below {{there is no dialect 'airth'; did you mean 'arith'?}}
%0 = airth.constant 1 : i32

// -----

// expected-error @below {{unknown operation 'mesh.mesh'}}
// expected-note @below {{renamed the 'mesh' dialect to 'shard'}}
mesh.mesh @old(shape = 2)

// -----

func.func @f() {
  // expected-error @below {{%nowhere is not defined here}}
  %0 = arith.negf %nowhere : f32
  return
}

// -----

func.func @f() {
  // expected-error @below {{%b is used where its definition does not dominate}}
  %a = arith.negf %b : f32
  // expected-note @below {{defined here}}
  %b = arith.constant 1.0 : f32
  return
}

// -----

func.func @f(%c: i1) -> f32 {
  cf.cond_br %c, ^left, ^join
^left:
  %x = arith.constant 1.0 : f32
  cf.br ^join
^join:
  // expected-error @below {{%x is used where its definition does not dominate}}
  return %x : f32
}

// -----

%outer = arith.constant 1.0 : f32
func.func @f() -> f32 {
  // expected-error @below {{%outer is defined outside the 'func.func' that uses it}}
  return %outer : f32
}

// -----

// expected-note @below {{first defined here}}
func.func private @twice()
// expected-error @below {{@twice is defined twice}}
func.func private @twice()

// -----

func.func @f() {
  // expected-error @below {{this region has no block ^missing}}
  cf.br ^missing
}

// -----

func.func @f() {
  cf.br ^a
^a:
  return
// expected-error @below {{the block ^a is defined twice}}
^a:
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{must end in a terminator, not 'arith.negf'}}
  %0 = arith.negf %x : f32
}

// -----

// The verifier cites this file, whatever the op's location says.
func.func @f(%x: i32) {
  // expected-error-re @below {{'arith.negf' op{{.*}}i32}}
  %0 = arith.negf %x : i32 loc("model.py":1:1)
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{expected ':'}}
  %0 = arith.negf %x

  return
}

// -----

// expected-error @below {{this string has no closing quote}}
module attributes {a = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa} {}

// -----

// expected-error @below {{this constant has shape [3], but its type is tensor<2xi8>}}
%0 = arith.constant dense<[1, 2, 3]> : tensor<2xi8>

// -----

// expected-error @below {{this integer does not fit in i8}}
%0 = arith.constant dense<256> : tensor<2xi8>

// -----

// expected-error @below {{a hexadecimal float gives the 16 bits of its f16}}
%0 = arith.constant dense<0xFF800000> : tensor<2xf16>

// -----

// expected-error @below {{the constants take more than 256 MiB}}
%0 = arith.constant dense<0.0> : tensor<100000x100000xf32>

// -----

module {} loc(#loop)
// expected-error @below {{the location '#loop' is not defined, or only through itself}}
#loop = loc("a"(#loop))
