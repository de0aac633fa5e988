// y = alpha x + y, with both vectors dealt out in blocks of 8.
shard.grid @grid(shape = ?)

func.func @cyclic_axpy(
    %alpha: f64,
    %x: tensor<?xf64> {mpiopt.shape = ["N"], mpiopt.cyclic = [8]},
    %y: tensor<?xf64> {mpiopt.shape = ["N"], mpiopt.cyclic = [8]})
    -> (tensor<?xf64> {mpiopt.name = "y"}) attributes {mpiopt.kernel} {
  %dealt = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %xs = shard.shard %x to %dealt : tensor<?xf64>
  %ys = shard.shard %y to %dealt : tensor<?xf64>
  %sum = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%xs : tensor<?xf64>) outs(%ys : tensor<?xf64>) {
  ^bb0(%a: f64, %b: f64):
    %scaled = arith.mulf %alpha, %a : f64
    %new = arith.addf %scaled, %b : f64
    linalg.yield %new : f64
  } -> tensor<?xf64>
  return %sum : tensor<?xf64>
}
