// Each step changes the top left 2 x 2 only, from its neighbours and from the opposite corner. Most ranks have no work.
shard.grid @grid(shape = ?x?)
!field = tensor<?x?xf64>

func.func @one_corner(%u: !field {mpiopt.shape = ["M", "N"]}, %STEPS: index) -> (!field {mpiopt.name = "u"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %blocks = shard.sharding @grid split_axes = [[0], [1]] : !shard.sharding
  %start = shard.shard %u to %blocks : !field
  %m = tensor.dim %start, %c0 : !field
  %n = tensor.dim %start, %c1 : !field
  %i = arith.subi %m, %c2 : index
  %j = arith.subi %n, %c2 : index
  %final = scf.for %t = %c0 to %STEPS step %c1 iter_args(%now = %start) -> !field {
    %near = tensor.extract_slice %now[1, 1] [2, 2] [1, 1] : !field to tensor<2x2xf64>
    %far = tensor.extract_slice %now[%i, %j] [2, 2] [1, 1] : !field to tensor<2x2xf64>
    %sum = arith.addf %near, %far : tensor<2x2xf64>
    %next = tensor.insert_slice %sum into %now[0, 0] [2, 2] [1, 1] : tensor<2x2xf64> into !field
    scf.yield %next : !field
  }
  return %final : !field
}
