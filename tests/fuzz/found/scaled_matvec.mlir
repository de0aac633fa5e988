// Several rows at once touch more along the rows than along the columns, which must stay the inner loop all the same.
!vector = tensor<?xf64>
#row = affine_map<(i, j) -> (i)>
func.func @scaled(%a: tensor<?x?xf64> {mpiopt.shape=["M","N"]}, %v: !vector {mpiopt.shape=["N"], mpiopt.replicatable},
                  %p: !vector {mpiopt.shape=["M"]}, %q: !vector {mpiopt.shape=["M"]}) -> !vector {
  %y = linalg.generic {
    indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, #row, #row, #row],
    iterator_types = ["parallel", "reduction"]
  } ins(%a, %v, %p, %q : tensor<?x?xf64>, !vector, !vector, !vector) outs(%p : !vector) {
  ^bb0(%aij: f64, %vj: f64, %pi: f64, %qi: f64, %sum: f64):
    %shifted = arith.subf %aij, %pi : f64
    %scaled = arith.mulf %shifted, %qi : f64
    %term = arith.mulf %scaled, %vj : f64
    %next = arith.addf %sum, %term : f64
    linalg.yield %next : f64
  } -> !vector
  return %y : !vector
}
