// RUN: mpiopt %S/../Inputs/smooth.mlir --import-kernel --simplify-core --fuse-producers --shard-partition --bind-contract --assign-buffers --split-guards --block-registers=register-rows=3 | FileCheck %s

// The stencil takes three rows at a time.
// CHECK: tile.nest {{.*}}steps=[3, 1])
// CHECK: arith.addf
