// Five-point Jacobi relaxation on an N x N field, split both ways over a 2-D grid. The border stays fixed.
shard.grid @grid(shape = ?x?)

#id = affine_map<(i, j) -> (i, j)>

func.func private @sweep(%src: tensor<?x?xf64>, %dst: tensor<?x?xf64>) -> tensor<?x?xf64> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %fifth = arith.constant 0.2 : f64
  %n = tensor.dim %src, %c0 : tensor<?x?xf64>
  %m = arith.subi %n, %c2 : index
  %centre = tensor.extract_slice %src[1, 1] [%m, %m] [1, 1] : tensor<?x?xf64> to tensor<?x?xf64>
  %west = tensor.extract_slice %src[1, 0] [%m, %m] [1, 1] : tensor<?x?xf64> to tensor<?x?xf64>
  %east = tensor.extract_slice %src[1, 2] [%m, %m] [1, 1] : tensor<?x?xf64> to tensor<?x?xf64>
  %south = tensor.extract_slice %src[2, 1] [%m, %m] [1, 1] : tensor<?x?xf64> to tensor<?x?xf64>
  %north = tensor.extract_slice %src[0, 1] [%m, %m] [1, 1] : tensor<?x?xf64> to tensor<?x?xf64>
  %empty = tensor.empty(%m, %m) : tensor<?x?xf64>
  %inner = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%centre, %west, %east, %south, %north : tensor<?x?xf64>, tensor<?x?xf64>, tensor<?x?xf64>, tensor<?x?xf64>, tensor<?x?xf64>)
      outs(%empty : tensor<?x?xf64>) {
  ^bb0(%c: f64, %w: f64, %e: f64, %s: f64, %u: f64, %unused: f64):
    %0 = arith.addf %c, %w : f64
    %1 = arith.addf %0, %e : f64
    %2 = arith.addf %1, %s : f64
    %3 = arith.addf %2, %u : f64
    %4 = arith.mulf %fifth, %3 : f64
    linalg.yield %4 : f64
  } -> tensor<?x?xf64>
  %next = tensor.insert_slice %inner into %dst[1, 1] [%m, %m] [1, 1] : tensor<?x?xf64> into tensor<?x?xf64>
  return %next : tensor<?x?xf64>
}

func.func @jacobi_blocks(
    %A: tensor<?x?xf64> {mpiopt.name = "A", mpiopt.shape = ["N", "N"]},
    %B: tensor<?x?xf64> {mpiopt.name = "B", mpiopt.shape = ["N", "N"]},
    %STEPS: index {mpiopt.name = "STEPS"})
    -> (tensor<?x?xf64> {mpiopt.name = "A"}, tensor<?x?xf64> {mpiopt.name = "B"})
    attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = shard.sharding @grid split_axes = [[0], [1]] : !shard.sharding
  %a0 = shard.shard %A to %blocks : tensor<?x?xf64>
  %b0 = shard.shard %B to %blocks : tensor<?x?xf64>
  %final:2 = scf.for %t = %c0 to %STEPS step %c1 iter_args(%a = %a0, %b = %b0) -> (tensor<?x?xf64>, tensor<?x?xf64>) {
    %b1 = func.call @sweep(%a, %b) : (tensor<?x?xf64>, tensor<?x?xf64>) -> tensor<?x?xf64>
    %a1 = func.call @sweep(%b1, %a) : (tensor<?x?xf64>, tensor<?x?xf64>) -> tensor<?x?xf64>
    scf.yield %a1, %b1 : tensor<?x?xf64>, tensor<?x?xf64>
  }
  return %final#0, %final#1 : tensor<?x?xf64>, tensor<?x?xf64>
}
