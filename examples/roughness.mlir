// The squared differences between neighbours, summed: the smallest program with a halo and a reduction.
shard.grid @grid(shape = ?)

#each = affine_map<(i) -> (i)>
#all = affine_map<(i) -> ()>

func.func @roughness(%u: tensor<?xf64> {mpiopt.shape = ["N"]}) -> tensor<f64> attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %v = shard.shard %u to %blocks : tensor<?xf64>
  %n = tensor.dim %v, %c0 : tensor<?xf64>
  %m = arith.subi %n, %c1 : index
  %left = tensor.extract_slice %v[0] [%m] [1] : tensor<?xf64> to tensor<?xf64>
  %right = tensor.extract_slice %v[1] [%m] [1] : tensor<?xf64> to tensor<?xf64>
  %step = arith.subf %right, %left : tensor<?xf64>
  %zero = arith.constant dense<0.0> : tensor<f64>
  %sum = linalg.generic {indexing_maps = [#each, #all], iterator_types = ["reduction"]}
      ins(%step : tensor<?xf64>) outs(%zero : tensor<f64>) {
  ^bb0(%d: f64, %total: f64):
    %square = arith.mulf %d, %d : f64
    %next = arith.addf %total, %square : f64
    linalg.yield %next : f64
  } -> tensor<f64>
  return %sum : tensor<f64>
}
