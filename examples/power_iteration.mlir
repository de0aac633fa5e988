// The dominant eigenvalue of an N x N matrix, by magnitude, and its eigenvector. Rows are split, and so is the vector.
// The loop ends when the norm settles: every rank must leave it in the same step, whatever its allreduce rounded.
shard.grid @grid(shape = ?)

!matrix = tensor<?x?xf64>
!vector = tensor<?xf64>

func.func private @norm(%x: !vector) -> f64 {
  %zero = arith.constant dense<0.0> : tensor<f64>
  %squares = linalg.dot ins(%x, %x : !vector, !vector) outs(%zero : tensor<f64>) -> tensor<f64>
  %sum = tensor.extract %squares[] : tensor<f64>
  %norm = math.sqrt %sum : f64
  return %norm : f64
}

func.func @power_iteration(
    %A: !matrix {mpiopt.shape = ["N", "N"]}, %x: !vector {mpiopt.shape = ["N"]}, %tolerance: f64, %LIMIT: index)
    -> (!vector {mpiopt.name = "x"}, f64 {mpiopt.name = "eigenvalue"}, index {mpiopt.name = "steps"})
    attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %infinity = arith.constant 0x7FF0000000000000 : f64
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %matrix = shard.shard %A to %rows : !matrix
  %guess = shard.shard %x to %rows : !vector
  %n = tensor.dim %guess, %c0 : !vector

  %final:3 = scf.while (%v = %guess, %estimate = %zero, %change = %infinity, %k = %c0)
      : (!vector, f64, f64, index) -> (!vector, f64, index) {
    %moving = arith.cmpf ogt, %change, %tolerance : f64
    %allowed = arith.cmpi slt, %k, %LIMIT : index
    %again = arith.andi %moving, %allowed : i1
    scf.condition(%again) %v, %estimate, %k : !vector, f64, index
  } do {
  ^bb0(%v: !vector, %estimate: f64, %k: index):
    %zeros = tensor.splat %zero[%n] : !vector
    %image = linalg.matvec ins(%matrix, %v : !matrix, !vector) outs(%zeros : !vector) -> !vector
    %length = func.call @norm(%image) : (!vector) -> f64
    %lengths = tensor.splat %length[%n] : !vector
    %unit = arith.divf %image, %lengths : !vector
    %difference = arith.subf %length, %estimate : f64
    %change = math.absf %difference : f64
    %next = arith.addi %k, %c1 : index
    scf.yield %unit, %length, %change, %next : !vector, f64, f64, index
  }
  return %final#0, %final#1, %final#2 : !vector, f64, index
}
