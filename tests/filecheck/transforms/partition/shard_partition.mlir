// RUN: mpiopt %s --pass-pipeline='builtin.module(func.func(shard-partition))' | FileCheck %s
shard.grid @grid(shape = ?)

// CHECK-LABEL: core.kernel ("pointwise"
// CHECK-NOT: core.{{fetch|combine|place}}
func.func @pointwise(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = math.exp %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// A neighbour comes by a halo, and a sum over the split axis ends in a combine.
// CHECK-LABEL: core.kernel ("neighbours"
// CHECK: %[[HALO:\w+]] = core.fetch %x ({{.*}}, "halo") : {{.*}}fetched="halo"
// CHECK: %[[PARTIAL:\w+]] = core.compute
// CHECK: core.read %[[HALO]]
// CHECK: core.combine %[[PARTIAL]] ("addf", [0])
func.func @neighbours(%x: tensor<100xf32>) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %left = tensor.extract_slice %x[0] [99] [1] : tensor<100xf32> to tensor<99xf32>
  %right = tensor.extract_slice %x[1] [99] [1] : tensor<100xf32> to tensor<99xf32>
  %sum = linalg.dot ins(%left, %right : tensor<99xf32>, tensor<99xf32>) outs(%zero : tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}

// A change of layout is called by the collective that it is.
// CHECK-LABEL: core.kernel ("relaid"
// CHECK-DAG: core.fetch %x ({{.*}}, "all-to-all") : !core.array<f32 ([40, 60], layout=[None, Split([0], 60)])>
// CHECK-DAG: core.fetch %x ({{.*}}, "allgather") : !core.array<f32 ([40, 60], layout=[None, None])>
// CHECK-NOT: core.place
func.func @relaid(%x: tensor<40x60xf32>) -> (tensor<40x60xf32>, tensor<40x60xf32> {mpiopt.replicatable}) {
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %columns = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %whole = shard.sharding @grid split_axes = [[]] : !shard.sharding
  %in = shard.shard %x to %rows : tensor<40x60xf32>
  %turned = shard.shard %in to %columns : tensor<40x60xf32>
  %gathered = shard.shard %in to %whole : tensor<40x60xf32>
  return %turned, %gathered : tensor<40x60xf32>, tensor<40x60xf32>
}
