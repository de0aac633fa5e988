// y = x w, split along the sum, with y split by rows: every rank has a share of all of y.
shard.grid @grid(shape = ?)

!matrix = tensor<?x?xf32>

func.func @product_scatter(%x: !matrix {mpiopt.shape = ["M", "K"]}, %w: !matrix {mpiopt.shape = ["K", "N"]})
    -> (!matrix {mpiopt.name = "y"}) attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %columns = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %left = shard.shard %x to %columns : !matrix
  %right = shard.shard %w to %rows : !matrix
  %m = tensor.dim %left, %c0 : !matrix
  %n = tensor.dim %right, %c1 : !matrix
  %zeros = tensor.splat %zero[%m, %n] : !matrix
  %product = linalg.matmul ins(%left, %right : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  %y = shard.shard %product to %rows : !matrix
  return %y : !matrix
}
