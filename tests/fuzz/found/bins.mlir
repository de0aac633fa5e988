// A quotient that is rounded to an integer must be exact: 49 * (1 / 49) is below 1.
func.func @bins(%x: tensor<?x?xf64> {mpiopt.shape=["M","N"]}, %width: f64) -> tensor<?x?xf64> {
  %widths = linalg.fill ins(%width : f64) outs(%x : tensor<?x?xf64>) -> tensor<?x?xf64>
  %quotient = arith.divf %x, %widths : tensor<?x?xf64>
  %bin = math.floor %quotient : tensor<?x?xf64>
  return %bin : tensor<?x?xf64>
}
