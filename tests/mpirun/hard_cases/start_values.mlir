// Reductions over a split axis that do not start from their identity. The second grid dimension splits nothing.
shard.grid @grid(shape = ?x?)
#id = affine_map<(i, j) -> (i, j)>
#all = affine_map<(i, j) -> ()>
!matrix = tensor<?x?xi64>
!vector = tensor<?xi64>

func.func @start_values(%x: !matrix {mpiopt.shape = ["M", "N"]}, %bias: !vector {mpiopt.shape = ["N"]})
    -> (!vector {mpiopt.name = "columns"}, tensor<i64> {mpiopt.name = "sum"}, tensor<i64> {mpiopt.name = "product"},
        tensor<i64> {mpiopt.name = "hash"}) {
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %v = shard.shard %x to %rows : !matrix
  %b = shard.shard %bias to %rows : !vector
  %seven = arith.constant dense<7> : tensor<i64>
  %prime = arith.constant 31 : i64
  %columns = linalg.reduce { arith.addi } ins(%v : !matrix) outs(%b : !vector) dimensions = [0]
  %sum = linalg.reduce { arith.addi } ins(%v : !matrix) outs(%seven : tensor<i64>) dimensions = [0, 1]
  %product = linalg.reduce { arith.muli } ins(%v : !matrix) outs(%seven : tensor<i64>) dimensions = [0, 1]
  %hash = linalg.generic {indexing_maps = [#id, #all], iterator_types = ["reduction", "reduction"]}
      ins(%v : !matrix) outs(%seven : tensor<i64>) {
  ^bb0(%value: i64, %so_far: i64):
    %0 = arith.muli %so_far, %prime : i64
    %1 = arith.addi %0, %value : i64
    linalg.yield %1 : i64
  } -> tensor<i64>
  %split = shard.shard %columns to %rows : !vector
  return %split, %sum, %product, %hash : !vector, tensor<i64>, tensor<i64>, tensor<i64>
}
