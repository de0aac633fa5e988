// By blocks of rows, a rank that has no rows must still help to make the subgrid, and to agree on the blocks.
shard.grid @grid(shape = ?x?)

func.func @rows(%x: tensor<?x?x?xf64> {mpiopt.shape = ["B", "M", "N"]}) -> tensor<?x?x?xf64> {
  %layout = shard.sharding @grid split_axes = [[0], [], [1]] : !shard.sharding
  %a = shard.shard %x to %layout : tensor<?x?x?xf64>
  %y = linalg.softmax dimension(2) ins(%a : tensor<?x?x?xf64>) outs(%a : tensor<?x?x?xf64>) -> tensor<?x?x?xf64>
  return %y : tensor<?x?x?xf64>
}
