// RUN: mpiopt %S/../Inputs/smooth.mlir --import-kernel --simplify-core --fuse-producers --shard-partition --bind-contract --assign-buffers --convert-shard-to-mpi | FileCheck %s

// The plan is made once, outside the loop, with storage for two rows. Each step names the buffer that it sends from.
// CHECK: %[[STORAGE:\w+]] = tile.alloc : !core.array<f64 ([2000]
// CHECK: %[[PLAN:\w+]], %[[HALO:\w+]] = tile.plan %[[STORAGE]] ("halo",
// CHECK: scf.for {{.*}} iter_args(%[[NOW:\w+]] = %x,
// CHECK-NEXT: tile.connect %[[HALO]], %[[NOW]]
// CHECK-NEXT: tile.start %[[PLAN]]
// CHECK-NEXT: tile.wait %[[PLAN]]
// CHECK: core.read %[[HALO]] ([i - 1, j])
// CHECK-NOT: core.fetch
