// STEPS steps of diffusion along a rod of N points, whose two ends stay fixed.
func.func @diffuse(%u: tensor<?xf64> {mpiopt.shape = ["N"]}, %rate: f64, %STEPS: index)
    -> (tensor<?xf64> {mpiopt.name = "u"}) attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = tensor.dim %u, %c0 : tensor<?xf64>
  %m = arith.subi %n, %c2 : index
  %final = scf.for %step = %c0 to %STEPS step %c1 iter_args(%now = %u) -> (tensor<?xf64>) {
    %left = tensor.extract_slice %now[0] [%m] [1] : tensor<?xf64> to tensor<?xf64>
    %here = tensor.extract_slice %now[1] [%m] [1] : tensor<?xf64> to tensor<?xf64>
    %right = tensor.extract_slice %now[2] [%m] [1] : tensor<?xf64> to tensor<?xf64>
    %inner = linalg.map ins(%left, %here, %right : tensor<?xf64>, tensor<?xf64>, tensor<?xf64>) outs(%here : tensor<?xf64>)
        (%l: f64, %h: f64, %r: f64, %unused: f64) {
      %from_left = arith.subf %l, %h : f64
      %from_right = arith.subf %r, %h : f64
      %inflow = arith.addf %from_left, %from_right : f64
      %change = arith.mulf %rate, %inflow : f64
      %new = arith.addf %h, %change : f64
      linalg.yield %new : f64
    }
    %next = tensor.insert_slice %inner into %now[1] [%m] [1] : tensor<?xf64> into tensor<?xf64>
    scf.yield %next : tensor<?xf64>
  }
  return %final : tensor<?xf64>
}
