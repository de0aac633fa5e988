// RUN: mpiopt %s --shard-partition --bind-contract --assign-buffers --stream-memory | FileCheck %s

// Only a result that the kernel never reads may bypass the cache.
// CHECK: tile.nest %read ({{.*}}"compute_e")
// CHECK: tile.nest %unread ({{.*}}streams=True)
func.func @f(%x: tensor<?xf32>) -> (tensor<?xf32> {mpiopt.name = "read"}, tensor<?xf32> {mpiopt.name = "unread"}) {
  %e = math.exp %x : tensor<?xf32>
  %y = arith.addf %e, %x : tensor<?xf32>
  return %e, %y : tensor<?xf32>, tensor<?xf32>
}
