// y = x w, with x split by rows and w by columns: every rank needs all of x.
shard.grid @grid(shape = ?)

!matrix = tensor<?x?xf32>

func.func @gather_product(%x: !matrix {mpiopt.shape = ["M", "K"]}, %w: !matrix {mpiopt.shape = ["K", "N"]})
    -> (!matrix {mpiopt.name = "y"}) attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %columns = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %left = shard.shard %x to %rows : !matrix
  %right = shard.shard %w to %columns : !matrix
  %m = tensor.dim %left, %c0 : !matrix
  %n = tensor.dim %right, %c1 : !matrix
  %zeros = tensor.splat %zero[%m, %n] : !matrix
  %product = linalg.matmul ins(%left, %right : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  %y = shard.shard %product to %columns : !matrix
  return %y : !matrix
}
