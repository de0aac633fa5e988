// A loop around a stencil whose rows are split: the input of the tests of several passes.
func.func @smooth(%x: tensor<1000x1000xf64>, %n: index) -> (tensor<1000x1000xf64> {mpiopt.name = "x"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %t = %c0 to %n step %c1 iter_args(%u = %x) -> tensor<1000x1000xf64> {
    %north = tensor.extract_slice %u[0, 0] [998, 1000] [1, 1] : tensor<1000x1000xf64> to tensor<998x1000xf64>
    %south = tensor.extract_slice %u[2, 0] [998, 1000] [1, 1] : tensor<1000x1000xf64> to tensor<998x1000xf64>
    %sum = arith.addf %north, %south : tensor<998x1000xf64>
    %next = tensor.insert_slice %sum into %u[1, 0] [998, 1000] [1, 1] : tensor<998x1000xf64> into tensor<1000x1000xf64>
    scf.yield %next : tensor<1000x1000xf64>
  }
  return %last : tensor<1000x1000xf64>
}
