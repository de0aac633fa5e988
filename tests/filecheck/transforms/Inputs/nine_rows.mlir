// One sweep of a stencil that reads nine rows, into a result too large for the cache.
!field = tensor<2048x1600xf64>
!inside = tensor<2040x1598xf64>

func.func @nine_rows(%x: !field) -> !field {
  %r0 = tensor.extract_slice %x[0, 1] [2040, 1598] [1, 1] : !field to !inside
  %r1 = tensor.extract_slice %x[1, 1] [2040, 1598] [1, 1] : !field to !inside
  %r2 = tensor.extract_slice %x[2, 1] [2040, 1598] [1, 1] : !field to !inside
  %r3 = tensor.extract_slice %x[3, 1] [2040, 1598] [1, 1] : !field to !inside
  %r4 = tensor.extract_slice %x[4, 2] [2040, 1598] [1, 1] : !field to !inside
  %r5 = tensor.extract_slice %x[5, 1] [2040, 1598] [1, 1] : !field to !inside
  %r6 = tensor.extract_slice %x[6, 1] [2040, 1598] [1, 1] : !field to !inside
  %r7 = tensor.extract_slice %x[7, 1] [2040, 1598] [1, 1] : !field to !inside
  %r8 = tensor.extract_slice %x[8, 1] [2040, 1598] [1, 1] : !field to !inside
  %s1 = arith.addf %r0, %r1 : !inside
  %s2 = arith.addf %s1, %r2 : !inside
  %s3 = arith.addf %s2, %r3 : !inside
  %s4 = arith.addf %s3, %r4 : !inside
  %s5 = arith.addf %s4, %r5 : !inside
  %s6 = arith.addf %s5, %r6 : !inside
  %s7 = arith.addf %s6, %r7 : !inside
  %s8 = arith.addf %s7, %r8 : !inside
  %zero = arith.constant 0.0 : f64
  %y = tensor.pad %s8 low[4, 1] high[4, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f64
  } : !inside to !field
  return %y : !field
}
