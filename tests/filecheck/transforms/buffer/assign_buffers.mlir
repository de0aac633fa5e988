// RUN: mpiopt %S/../Inputs/smooth.mlir --import-kernel --simplify-core --fuse-producers --shard-partition --bind-contract --assign-buffers | FileCheck %s --check-prefix=SWAP
// RUN: mpiopt %s --shard-partition --bind-contract --assign-buffers | FileCheck %s

// A stencil in a loop gets one spare buffer, swaps with it, and settles into the caller's array at the end.
// SWAP: %[[SPARE:\w+]] = tile.alloc
// SWAP-NOT: tile.{{alloc|nest}}
// SWAP: scf.for {{.*}} iter_args(%[[OLD:\w+]] = %x, %[[NEW:\w+]] = %[[SPARE]])
// SWAP: tile.nest %[[NEW]] (
// SWAP-NOT: tile.nest
// SWAP: scf.yield %[[NEW]], %[[OLD]] :
// SWAP: tile.settle %{{\w+}}, %x

// A chain of maps runs in the result, and leaves the input alone.
// CHECK-LABEL: core.kernel ("chain"
// CHECK-NOT: tile.alloc
// CHECK: %[[OUT:\w+]] = tile.output
// CHECK-NOT: tile.alloc
// CHECK: tile.nest %[[OUT]] (
// CHECK: tile.nest %[[OUT]] (
func.func @chain(%x: tensor<?xf32>) -> tensor<?xf32> {
  %e = math.exp %x : tensor<?xf32>
  %y = math.sin %e : tensor<?xf32>
  return %y : tensor<?xf32>
}
