// The shapes of the temporaries change from trip to trip.
func.func @tri(%x: tensor<?x?xf64> {mpiopt.shape=["N","N"], mpiopt.name="x"}) -> (tensor<?x?xf64> {mpiopt.name="x"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?x?xf64>
  %r = scf.for %k = %c0 to %n step %c1 iter_args(%a = %x) -> tensor<?x?xf64> {
    %k1 = arith.addi %k, %c1 : index
    %m = arith.subi %n, %k1 : index
    %col = tensor.extract_slice %a[%k1, %k][%m, 1][1, 1] : tensor<?x?xf64> to tensor<?x1xf64>
    %row = tensor.extract_slice %a[%k, %k1][1, %m][1, 1] : tensor<?x?xf64> to tensor<1x?xf64>
    %sub = tensor.extract_slice %a[%k1, %k1][%m, %m][1, 1] : tensor<?x?xf64> to tensor<?x?xf64>
    %new = linalg.matmul ins(%col, %row : tensor<?x1xf64>, tensor<1x?xf64>) outs(%sub : tensor<?x?xf64>) -> tensor<?x?xf64>
    %t = math.tanh %new : tensor<?x?xf64>
    %b = tensor.insert_slice %t into %a[%k1, %k1][%m, %m][1, 1] : tensor<?x?xf64> into tensor<?x?xf64>
    scf.yield %b : tensor<?x?xf64>
}
  return %r : tensor<?x?xf64>
}
