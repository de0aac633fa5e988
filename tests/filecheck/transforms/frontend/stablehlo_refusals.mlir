// RUN: mpiopt %s --split-input-file --import-kernel --verify-diagnostics

func.func @main(%x: tensor<4xf32>) -> tensor<3xcomplex<f32>> {
  // expected-error @below {{'stablehlo.fft' cannot be part of a kernel}}
  %y = stablehlo.fft %x, type = RFFT, length = [4] : (tensor<4xf32>) -> tensor<3xcomplex<f32>>
  return %y : tensor<3xcomplex<f32>>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{'stablehlo.custom_call' of @lapack_spotrf cannot}}
  %y = stablehlo.custom_call @lapack_spotrf(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4x!quant.uniform<i8:f32, 0.5:3>> {
  // expected-error @below {{'stablehlo.uniform_quantize' cannot}}
  %y = stablehlo.uniform_quantize %x : (tensor<4xf32>) -> tensor<4x!quant.uniform<i8:f32, 0.5:3>>
  return %y : tensor<4x!quant.uniform<i8:f32, 0.5:3>>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xi4> {
  // expected-error @below {{'stablehlo.convert' works on elements of the type i4}}
  %y = stablehlo.convert %x : (tensor<4xf32>) -> tensor<4xi4>
  return %y : tensor<4xi4>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<3xf32> {
  // expected-error @below {{a slice of 6 elements must fit in an axis of 4}}
  %y = stablehlo.slice %x [3:6] : (tensor<4xf32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<2x3xf32> {
  // expected-error @below {{the volumes before and after a reshape must agree}}
  %y = stablehlo.reshape %x : (tensor<4xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<9xf32> {
  // expected-error @below {{the computed and the declared shape must agree}}
  %y = stablehlo.concatenate %x, %x, dim = 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{[1] are not distinct axes of a tensor of rank 1}}
  %y = stablehlo.transpose %x, dims = [1] : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{it needs a valid 'dimensions'}}
  %y = "stablehlo.reverse"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{has 1 operands, but takes 2}}
  %y = "stablehlo.add"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{'stablehlo.popcnt' is malformed}}
  %y = stablehlo.popcnt %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{'stablehlo.xor' is malformed}}
  %y = stablehlo.xor %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{the mesh has no axis 'y'}}
  %y = sdy.sharding_constraint %x <mesh<["y"=2]>, [{"y"}]> : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<8xf32> {
  // expected-error @below {{must cover the mesh's devices}}
  %y = "stablehlo.all_gather"(%x) <{all_gather_dim = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> : (tensor<4xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
