// Subtracts the mean of a vector from each of its elements.
func.func @center(%x: tensor<?xf64> {mpiopt.shape = ["N"]}) -> (tensor<?xf64> {mpiopt.name = "x"})
    attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0.0> : tensor<f64>
  %reduced = linalg.reduce { arith.addf } ins(%x : tensor<?xf64>) outs(%zero : tensor<f64>) dimensions = [0]
  %sum = tensor.extract %reduced[] : tensor<f64>
  %n = tensor.dim %x, %c0 : tensor<?xf64>
  %length = arith.index_cast %n : index to i64
  %count = arith.sitofp %length : i64 to f64
  %mean = arith.divf %sum, %count : f64
  %centered = linalg.map ins(%x : tensor<?xf64>) outs(%x : tensor<?xf64>) (%value: f64, %unused: f64) {
    %difference = arith.subf %value, %mean : f64
    linalg.yield %difference : f64
  }
  return %centered : tensor<?xf64>
}
