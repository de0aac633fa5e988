// out = A x, with the rows of A, x and out all dealt out in blocks of 8.
shard.grid @grid(shape = ?)

func.func @cyclic_matvec(
    %A: tensor<?x?xf64> {mpiopt.shape = ["M", "N"], mpiopt.cyclic = [8, 0]},
    %x: tensor<?xf64> {mpiopt.shape = ["N"], mpiopt.cyclic = [8]})
    -> (tensor<?xf64> {mpiopt.shape = ["M"], mpiopt.cyclic = [8]}) attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %dealt = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %rows = shard.shard %A to %dealt : tensor<?x?xf64>
  %xs = shard.shard %x to %dealt : tensor<?xf64>
  %m = tensor.dim %A, %c0 : tensor<?x?xf64>
  %empty = tensor.empty(%m) : tensor<?xf64>
  %zeros = linalg.fill ins(%zero : f64) outs(%empty : tensor<?xf64>) -> tensor<?xf64>
  %product = linalg.matvec ins(%rows, %xs : tensor<?x?xf64>, tensor<?xf64>) outs(%zeros : tensor<?xf64>) -> tensor<?xf64>
  %out = shard.shard %product to %dealt : tensor<?xf64>
  return %out : tensor<?xf64>
}
