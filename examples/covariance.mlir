// The D x D covariance of M samples of D features. The samples are split, and so are the rows of the result.
// The means take an allreduce. Each rank then multiplies its own samples, and a reduce-scatter adds up the products.
shard.grid @grid(shape = ?)

#id = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
!matrix = tensor<?x?xf64>
!vector = tensor<?xf64>

func.func @covariance(%samples: !matrix {mpiopt.shape = ["M", "D"]})
    -> (!matrix {mpiopt.name = "out", mpiopt.shape = ["D", "D"]}) attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %x = shard.shard %samples to %rows : !matrix
  %m = tensor.dim %x, %c0 : !matrix
  %d = tensor.dim %x, %c1 : !matrix
  %whole = arith.index_cast %m : index to i64
  %count = arith.sitofp %whole : i64 to f64

  %no_sums = tensor.splat %zero[%d] : !vector
  %sums = linalg.reduce { arith.addf } ins(%x : !matrix) outs(%no_sums : !vector) dimensions = [0]
  %centred = linalg.generic {indexing_maps = [#column, #id], iterator_types = ["parallel", "parallel"]}
      ins(%sums : !vector) outs(%x : !matrix) {
  ^bb0(%sum: f64, %value: f64):
    %mean = arith.divf %sum, %count : f64
    %deviation = arith.subf %value, %mean : f64
    linalg.yield %deviation : f64
  } -> !matrix

  %empty = tensor.empty(%d, %m) : !matrix
  %features = linalg.transpose ins(%centred : !matrix) outs(%empty : !matrix) permutation = [1, 0]
  %zeros = tensor.splat %zero[%d, %d] : !matrix
  %products = linalg.matmul ins(%features, %centred : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  %counts = tensor.splat %count[%d, %d] : !matrix
  %covariance = arith.divf %products, %counts : !matrix
  %out = shard.shard %covariance to %rows : !matrix
  return %out : !matrix
}
