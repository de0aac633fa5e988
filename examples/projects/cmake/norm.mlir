// The Euclidean length of a vector, on every rank.
func.func @norm(%x: tensor<?xf64> {mpiopt.shape = ["N"]}) -> (f64 {mpiopt.name = "length"}) attributes {mpiopt.kernel} {
  %zero = arith.constant dense<0.0> : tensor<f64>
  %squares = linalg.dot ins(%x, %x : tensor<?xf64>, tensor<?xf64>) outs(%zero : tensor<f64>) -> tensor<f64>
  %sum = tensor.extract %squares[] : tensor<f64>
  %length = math.sqrt %sum : f64
  return %length : f64
}
