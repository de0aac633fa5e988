// Nothing may divide by the pattern's length where the guard has found that it is 0.
func.func @tile(%pattern: tensor<?xf32> {mpiopt.shape=["M"], mpiopt.replicatable}, %x: tensor<?xf32> {mpiopt.shape=["N"]})
    -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %pattern, %c0 : tensor<?xf32>
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %some = arith.cmpi sgt, %m, %c0 : index
  %y = tensor.generate %n {
  ^bb0(%i: index):
    %own = tensor.extract %x[%i] : tensor<?xf32>
    %value = scf.if %some -> f32 {
      %place = arith.remui %i, %m : index
      %term = tensor.extract %pattern[%place] : tensor<?xf32>
      %sum = arith.addf %own, %term : f32
      scf.yield %sum : f32
    } else {
      scf.yield %own : f32
    }
    tensor.yield %value : f32
  } : tensor<?xf32>
  return %y : tensor<?xf32>
}
