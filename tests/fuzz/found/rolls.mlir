// Rolls by more than one, which may go twice round a tiny axis, and by a run-time amount.
func.func @roll(%x: tensor<?x?xf64> {mpiopt.shape=["N","M"]}, %s: index) -> (tensor<?x?xf64>, tensor<?x?xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %n = tensor.dim %x, %c0 : tensor<?x?xf64>
  %m = tensor.dim %x, %c1 : tensor<?x?xf64>
  %y = tensor.generate %n, %m {
  ^bb0(%i: index, %j: index):
    %a = affine.apply affine_map<(i)[n] -> ((i + 3) mod n)>(%i)[%n]
    %b = affine.apply affine_map<(i)[n] -> ((i - 2) mod n)>(%i)[%n]
    %u = tensor.extract %x[%a, %j] : tensor<?x?xf64>
    %v = tensor.extract %x[%b, %j] : tensor<?x?xf64>
    %w = arith.addf %u, %v : f64
    tensor.yield %w : f64
  } : tensor<?x?xf64>
  %z = tensor.generate %n, %m {
  ^bb0(%i: index, %j: index):
    %a = affine.apply affine_map<(i)[n, s] -> ((i + s) mod n)>(%i)[%n, %s]
    %u = tensor.extract %x[%a, %j] : tensor<?x?xf64>
    tensor.yield %u : f64
  } : tensor<?x?xf64>
  return %y, %z : tensor<?x?xf64>, tensor<?x?xf64>
}
