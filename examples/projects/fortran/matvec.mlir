// y = A x, with the rows of A and the elements of x and y split over the ranks.
func.func @matvec(%A: tensor<?x?xf64> {mpiopt.shape = ["M", "N"]}, %x: tensor<?xf64> {mpiopt.shape = ["N"]})
    -> (tensor<?xf64> {mpiopt.name = "y", mpiopt.shape = ["M"]}) attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %matrix = shard.shard %A to %rows : tensor<?x?xf64>
  %vector = shard.shard %x to %rows : tensor<?xf64>
  %m = tensor.dim %A, %c0 : tensor<?x?xf64>
  %empty = tensor.empty(%m) : tensor<?xf64>
  %cleared = linalg.fill ins(%zero : f64) outs(%empty : tensor<?xf64>) -> tensor<?xf64>
  %y = linalg.matvec ins(%matrix, %vector : tensor<?x?xf64>, tensor<?xf64>) outs(%cleared : tensor<?xf64>) -> tensor<?xf64>
  %result = shard.shard %y to %rows : tensor<?xf64>
  return %result : tensor<?xf64>
}

shard.grid @grid(shape = ?)
