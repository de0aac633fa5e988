// The loops over the two whole axes become one. That is no read of the halo, which is still on its way.
shard.grid @collapsed_grid(shape = ?x?)
func.func @collapsed(
    %v0: tensor<?x5x7xf64> {mpiopt.name = "a0", mpiopt.shape = ["N + 1", 5, 7]},
    %v22: tensor<?x?xf32> {mpiopt.name = "a1", mpiopt.shape = ["M", "N"]},
    %v28: tensor<?x?xf32> {mpiopt.name = "a2", mpiopt.shape = ["N", "M"]})
    -> (tensor<?x5x7xf64> {mpiopt.name = "out0"}, tensor<?x?xf32> {mpiopt.name = "out1", mpiopt.replicatable}) attributes {mpiopt.kernel} {
  %v1 = arith.constant 0 : index
  %v2 = tensor.dim %v0, %v1 : tensor<?x5x7xf64>
  %v3 = arith.constant 1 : index
  %N = arith.subi %v2, %v3 : index
  %v23 = arith.constant 0 : index
  %v24 = tensor.dim %v22, %v23 : tensor<?x?xf32>
  %v25 = arith.constant 0 : index
  %M = arith.subi %v24, %v25 : index
  %v26 = shard.sharding @collapsed_grid split_axes = [[], [0, 1]] : !shard.sharding
  %v27 = shard.shard %v22 to %v26 : tensor<?x?xf32>
  %v29 = shard.sharding @collapsed_grid split_axes = [[], [0, 1]] : !shard.sharding
  %v30 = shard.shard %v28 to %v29 : tensor<?x?xf32>
  %v8 = arith.constant 1 : index
  %v9 = arith.addi %N, %v8 : index
  %v4 = tensor.generate %v9 {
    ^bb0(%v5: index, %v6: index, %v7: index):
    %v10 = arith.constant 1 : index
    %v11 = arith.addi %v5, %v10 : index
    %v12 = arith.constant 0 : index
    %v13 = arith.maxsi %v11, %v12 : index
    %v14 = arith.minsi %v13, %N : index
    %v15 = arith.constant 0 : index
    %v16 = arith.addi %v6, %v15 : index
    %v17 = arith.constant 0 : index
    %v18 = arith.maxsi %v16, %v17 : index
    %v19 = arith.constant 4 : index
    %v20 = arith.minsi %v18, %v19 : index
    %v21 = tensor.extract %v0[%v14, %v20, %v7] : tensor<?x5x7xf64>
    tensor.yield %v21 : f64
  } : tensor<?x5x7xf64>
  %v31 = arith.constant 0.0 : f32
  %v32 = tensor.empty(%M, %M) : tensor<?x?xf32>
  %v33 = linalg.fill ins(%v31 : f32) outs(%v32 : tensor<?x?xf32>) -> tensor<?x?xf32>
  %v34 = linalg.matmul ins(%v27, %v30 : tensor<?x?xf32>, tensor<?x?xf32>) outs(%v33 : tensor<?x?xf32>) -> tensor<?x?xf32>
  %v35 = shard.sharding @collapsed_grid split_axes = [[0, 1], []] : !shard.sharding
  %v36 = shard.shard %v34 to %v35 : tensor<?x?xf32>
  %v37 = tensor.empty(%M, %M) : tensor<?x?xf32>
  %v38 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%v36 : tensor<?x?xf32>) outs(%v37 : tensor<?x?xf32>) {
    ^bb0(%v39: f32, %v40: f32):
    %v41 = arith.constant 0.75 : f32
    %v42 = arith.mulf %v39, %v41 : f32
    linalg.yield %v42 : f32
  } -> (tensor<?x?xf32>)
  return %v4, %v38 : tensor<?x5x7xf64>, tensor<?x?xf32>
}
