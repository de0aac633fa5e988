// Nothing may divide by k before the branch has made sure that it is not 0.
func.func @div(%x: tensor<?xf32>, %k: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %p = arith.cmpi ne, %k, %c0 : index
  %r = scf.if %p -> tensor<?xf32> {
    %y = tensor.generate %n {
    ^bb0(%i: index):
      %a = arith.divsi %i, %k : index
      %b = arith.muli %a, %a : index
      %c = arith.remui %b, %n : index
      %d = arith.floordivsi %n, %k : index
      %f = arith.index_cast %d : index to i32
      %g = arith.sitofp %f : i32 to f32
      %e = tensor.extract %x[%c] : tensor<?xf32>
      %h = arith.addf %e, %g : f32
      tensor.yield %h : f32
    } : tensor<?xf32>
    scf.yield %y : tensor<?xf32>
} else { scf.yield %x : tensor<?xf32> }
  return %r : tensor<?xf32>
}
