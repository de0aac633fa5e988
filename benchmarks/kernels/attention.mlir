// softmax(q k) v, with the queries, the keys and the values all split along the sequence.
shard.grid @grid(shape = ?)
!matrix = tensor<?x?xf32>

func.func @attention(%q: !matrix {mpiopt.shape = ["N", "E"]}, %k: !matrix {mpiopt.shape = ["E", "M"]},
                     %v: !matrix {mpiopt.shape = ["M", "E"]}) -> !matrix {
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %columns = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %queries = shard.shard %q to %rows : !matrix
  %keys = shard.shard %k to %columns : !matrix
  %values = shard.shard %v to %rows : !matrix
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %q, %c0 : !matrix
  %m = tensor.dim %k, %c1 : !matrix
  %empty = tensor.empty(%n, %m) : !matrix
  %no_scores = linalg.fill ins(%zero : f32) outs(%empty : !matrix) -> !matrix
  %no_sums = linalg.fill ins(%zero : f32) outs(%queries : !matrix) -> !matrix
  %scores = linalg.matmul ins(%queries, %keys : !matrix, !matrix) outs(%no_scores : !matrix) -> !matrix
  %weights = linalg.softmax dimension(1) ins(%scores : !matrix) outs(%empty : !matrix) -> !matrix
  %sums = linalg.matmul ins(%weights, %values : !matrix, !matrix) outs(%no_sums : !matrix) -> !matrix
  %out = shard.shard %sums to %rows : !matrix
  return %out : !matrix
}
