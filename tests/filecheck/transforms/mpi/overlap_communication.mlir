// RUN: mpiopt %S/../Inputs/smooth.mlir --import-kernel --simplify-core --fuse-producers --shard-partition --bind-contract --assign-buffers --split-guards --convert-shard-to-mpi --overlap-communication | FileCheck %s

// The interior is computed while the halo travels, and the rim after it has arrived.
// CHECK: tile.connect %[[HALO:\w+]],
// CHECK: tile.start
// CHECK: tile.nest {{.*}}1000), part=Range([[LO:\w+]], [[HI:\w+]])
// CHECK-NOT: tile.nest
// CHECK: tile.wait
// CHECK: tile.nest {{.*}}, [[LO]])
// CHECK-NEXT: core.read %[[HALO]] ([i - 1, j])
// CHECK: tile.nest {{.*}}part=Range([[HI]],
