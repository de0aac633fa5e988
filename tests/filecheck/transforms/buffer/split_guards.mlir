// RUN: mpiopt %S/../Inputs/smooth.mlir --import-kernel --simplify-core --fuse-producers --shard-partition --bind-contract --assign-buffers --split-guards | FileCheck %s

// The nest that does the work has no guard. Each edge gets a nest of its own.
// CHECK: scf.for
// CHECK: tile.nest {{.*}}1000), part=Range([[LO:\w+]], [[HI:\w+]])
// CHECK-NOT: core.when
// CHECK: arith.addf
// CHECK: tile.nest {{.*}}part=Range(first, [[LO]])
// CHECK: tile.nest {{.*}}part=Range([[HI]], end)
// CHECK: scf.yield
