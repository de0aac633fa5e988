// RUN: mpiopt %s --split-input-file --import-kernel --import-kernel | filecheck %s

// Annotations on an argument and on a result go into the signature. Others stay where they are.
// The grid and the inlined function are gone.
// CHECK-NOT: func.func
// CHECK-NOT: shard.grid
// CHECK:      core.kernel ("layouts", [2, None], [N],
// CHECK-SAME:   [Parameter("A", split=[{{\[}}0], []], cyclic=[4, 0]), Parameter("w", replicatable=True)],
// CHECK-SAME:   [Parameter("out", split=[{{\[}}], [1, 0]])])
// CHECK-NEXT: ^bb0(%A: !core.array<f32 ([N, N + 1])>, %w: !core.array<f32 ([3])>):
// CHECK-NEXT:   %[[SUM:.*]] = core.compute
// CHECK:        core.place %[[SUM]] ([{{\[}}0], []])
// CHECK-NOT:    core.place
shard.grid @grid(shape = 2x?)
func.func private @double(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %sum = arith.addf %x, %x : tensor<?x?xf32>
  return %sum : tensor<?x?xf32>
}
func.func @layouts(%x: tensor<?x?xf32> {mpiopt.name = "A", mpiopt.shape = ["N", "N + 1"], mpiopt.cyclic = [4, 0]},
                   %w: tensor<3xf32> {mpiopt.replicatable}) -> tensor<?x?xf32> attributes {mpiopt.kernel} {
  %rows = shard.sharding @grid split_axes = [[0]] halo_sizes = [0, 0] : !shard.sharding
  %columns = shard.sharding @grid split_axes = [[], [1, 0]] : !shard.sharding
  %0 = shard.shard %x to %rows : tensor<?x?xf32>
  %1 = call @double(%0) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %2 = shard.shard %1 to %rows : tensor<?x?xf32>
  %3 = call @double(%2) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %4 = shard.shard %3 to %columns : tensor<?x?xf32>
  return %4 : tensor<?x?xf32>
}

// -----

// Sizes without a name are derived from earlier ones where they can be. Named ones are compared at run time.
// CHECK-LABEL: core.kernel ("unnamed", [None], [a_dim0],
// CHECK-NEXT:  ^bb0(%a: !core.array<f64 ([a_dim0])>, %b_1: !core.array<f64 ([2 * a_dim0])>):
func.func @unnamed(%a: tensor<?xf64>, %b_1: tensor<?xf64>) -> tensor<?xf64> {
  %0 = tensor.concat dim(0) %a, %a : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  %1 = arith.addf %0, %b_1 : tensor<?xf64>
  return %1 : tensor<?xf64>
}
// CHECK-LABEL: core.kernel ("named", [None], [M],
// CHECK:         core.let %N (N)
// CHECK:         core.require ([M >= N, N >= M], "line {{[0-9]+}}: the operands of arith.addf must agree
func.func @named(%a: tensor<?xf64> {mpiopt.shape = ["M"]}, %b: tensor<?xf64> {mpiopt.shape = ["N"]}, %N: index) -> tensor<?xf64> {
  %0 = arith.addf %a, %b : tensor<?xf64>
  return %0 : tensor<?xf64>
}

// -----

// A run-time offset is checked, and the boundaries of equal blocks are accepted.
// CHECK-LABEL: core.kernel ("window", [3], [], [Parameter("x", split=[{{\[}}0]]), Parameter("start")]
// CHECK:         core.require ([start >= 0, start <= 9, start >= -3, start <= 6], "line {{[0-9]+}}: tensor.extract_slice is out of bounds")
// CHECK:         core.read %x ([i + start])
shard.grid @grid(shape = 3)
func.func @window(%x: tensor<10xi8>, %start: index) -> tensor<4xi8> {
  %blocks = shard.sharding @grid split_axes = [[0]] sharded_dims_offsets = [0, 4, 7, 10] : !shard.sharding
  %0 = shard.shard %x to %blocks : tensor<10xi8>
  %1 = tensor.extract_slice %0[%start] [4] [1] : tensor<10xi8> to tensor<4xi8>
  return %1 : tensor<4xi8>
}

// -----

// Per-rank code is left alone.
// CHECK-LABEL: func.func @mine
func.func @mine(%x: tensor<4xf32>) -> tensor<4xf32> attributes {mpiopt.local} {
  return %x : tensor<4xf32>
}
