// RUN: mpiopt %S/../Inputs/smooth.mlir --import-kernel --simplify-core --fuse-producers --shard-partition --bind-contract --assign-buffers --tile-time | FileCheck %s

// One deep exchange serves several steps, and the steps are the innermost loop around the nest.
// CHECK-NOT: core.fetch
// The first region is the interior, so the wait comes before the second, and what is sent is a copy.
// CHECK: %[[PLAN:\w+]], {{.*}} = tile.plan ("deep halo", {{.*}}below=-depth, above=depth{{.*}}buffered=True
// CHECK: scf.for
// CHECK: tile.start %[[PLAN]]
// CHECK: core.let {{.*}}(region)
// CHECK: scf.if
// CHECK-NEXT: tile.wait %[[PLAN]]
// CHECK: scf.for
// CHECK: scf.for
// CHECK-NOT: tile.start
// CHECK: tile.nest
// CHECK-NOT: {{tile.start|core.fetch}}
