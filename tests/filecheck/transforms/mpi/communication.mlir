// RUN: mpiopt %s --import-kernel --simplify-core --fuse-producers --shard-partition --bind-contract --merge-reductions --ring-gathers --assign-buffers --ring-scatters --plan-messages --overlap-reductions --select-gemms --poll-requests --verify-mpi --assign-workspace -o %t
// RUN: FileCheck %s < %t
// RUN: mpiopt %t | FileCheck %s

shard.grid @grid(shape = ?)
!matrix = tensor<?x?xf32>
!vector = tensor<?xf32>

func.func private @product(%a: !matrix, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %a, %c0 : !matrix
  %n = tensor.dim %b, %c1 : !matrix
  %zeros = tensor.splat %zero[%m, %n] : !matrix
  %product = linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  return %product : !matrix
}

func.func private @sum(%a: !vector) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%a : !vector) outs(%zero : tensor<f32>) dimensions = [0]
  return %sum : tensor<f32>
}

// Both collectives around two products become rings, with no buffer for the whole of x or of the sums.
// CHECK-LABEL: core.kernel ("two_layers"
// CHECK: tile.alloc
// CHECK-NOT: tile.alloc
// CHECK: %[[IN:\w+]] = tile.ring
// CHECK: scf.for
// CHECK: %[[BLOCK:\w+]] = tile.pass %[[IN]], %x
// CHECK: scf.for
// CHECK: tile.gemm %{{\w+}}, %[[BLOCK]], %up
// CHECK-NEXT: tile.poll %[[IN]]
// CHECK: tile.finish %[[IN]]
// CHECK: %[[OUT:\w+]] = tile.ring {{.*}}sums=True
// CHECK: %[[SUMS:\w+]] = tile.pass %[[OUT]], %y
// CHECK: tile.gemm %[[SUMS]], {{.*}}overwrites=True, unless=
// CHECK: tile.finish %[[OUT]]
// CHECK-NOT: tile.reduce
func.func @two_layers(%x: !matrix {mpiopt.shape = ["M", "D"]}, %up: !matrix {mpiopt.shape = ["D", "H"]},
                      %down: !matrix {mpiopt.shape = ["H", "D"]})
    -> (!matrix {mpiopt.name = "y"}) attributes {mpiopt.kernel} {
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %columns = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %whole = shard.sharding @grid split_axes = [[]] : !shard.sharding
  %0 = shard.shard %x to %rows : !matrix
  %1 = shard.shard %up to %columns : !matrix
  %2 = shard.shard %down to %rows : !matrix
  %3 = shard.shard %0 to %whole : !matrix
  %4 = func.call @product(%3, %1) : (!matrix, !matrix) -> !matrix
  %5 = func.call @product(%4, %2) : (!matrix, !matrix) -> !matrix
  %6 = shard.shard %5 to %rows : !matrix
  return %6 : !matrix
}

// Two sums share a call, which the product hides.
// CHECK-LABEL: core.kernel ("hidden"
// CHECK: %[[REQUEST:\w+]] = tile.allreduce %{{\w+}}, %{{\w+}} ("addf", [0])
// CHECK: tile.gemm
// CHECK-NEXT: tile.poll %[[REQUEST]]
// CHECK: tile.finish %[[REQUEST]]
func.func @hidden(%a: !vector, %b: !vector, %x: !matrix {mpiopt.shape = ["M", "K"]},
                  %w: !matrix {mpiopt.shape = ["K", "N"], mpiopt.replicatable})
    -> (tensor<f32>, tensor<f32>, !matrix) attributes {mpiopt.kernel} {
  %whole = shard.sharding @grid split_axes = [[]] : !shard.sharding
  %weights = shard.shard %w to %whole : !matrix
  %0 = func.call @sum(%a) : (!vector) -> tensor<f32>
  %1 = func.call @sum(%b) : (!vector) -> tensor<f32>
  %2 = func.call @product(%x, %weights) : (!matrix, !matrix) -> !matrix
  return %0, %1, %2 : tensor<f32>, tensor<f32>, !matrix
}

// The second sum needs the first, and nothing can hide either: both block.
// CHECK-LABEL: core.kernel ("dependent"
// CHECK-NOT: tile.allreduce
// CHECK: {{^ *}}tile.reduce
// CHECK-NOT: tile.allreduce
// CHECK: {{^ *}}tile.reduce
func.func @dependent(%a: !vector) -> tensor<f32> attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %0 = func.call @sum(%a) : (!vector) -> tensor<f32>
  %total = tensor.extract %0[] : tensor<f32>
  %n = tensor.dim %a, %c0 : !vector
  %totals = tensor.splat %total[%n] : !vector
  %1 = arith.maximumf %a, %totals : !vector
  %2 = func.call @sum(%1) : (!vector) -> tensor<f32>
  return %2 : tensor<f32>
}
