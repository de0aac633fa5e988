// The annotation before the return is that of %a, and says nothing of the array that it overwrites.
shard.grid @grid(shape = ?x?)

func.func @copy(%a: tensor<?xi8> {mpiopt.shape = ["N"]}, %b: tensor<?xi8> {mpiopt.shape = ["N"]})
    -> (tensor<?xi8> {mpiopt.name = "b"}) {
  %forwards = shard.sharding @grid split_axes = [[0, 1]] : !shard.sharding
  %backwards = shard.sharding @grid split_axes = [[1, 0]] : !shard.sharding
  %from = shard.shard %a to %forwards : tensor<?xi8>
  %to = shard.shard %b to %backwards : tensor<?xi8>
  return %from : tensor<?xi8>
}
