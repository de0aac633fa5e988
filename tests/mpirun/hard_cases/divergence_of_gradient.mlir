// u += div(k grad u), where k never changes. It is f32 and u is f64, so the bytes say which of them was sent.
shard.grid @grid(shape = ?)
!field = tensor<?xf64>
!constant = tensor<?xf32>

func.func @divergence_of_gradient(%u: !field {mpiopt.shape = ["N"]}, %k: !constant {mpiopt.shape = ["N"]}, %STEPS: index)
    -> (!field {mpiopt.name = "u"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %blocks = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %start = shard.shard %u to %blocks : !field
  %cells = shard.shard %k to %blocks : !constant
  %n = tensor.dim %start, %c0 : !field
  %faces = arith.subi %n, %c1 : index
  %inner = arith.subi %n, %c2 : index
  %final = scf.for %t = %c0 to %STEPS step %c1 iter_args(%now = %start) -> !field {
    %k_left = tensor.extract_slice %cells[0] [%faces] [1] : !constant to !constant
    %k_right = tensor.extract_slice %cells[1] [%faces] [1] : !constant to !constant
    %k_face = arith.mulf %k_left, %k_right : !constant
    %conductance = arith.extf %k_face : !constant to !field
    %left = tensor.extract_slice %now[0] [%faces] [1] : !field to !field
    %right = tensor.extract_slice %now[1] [%faces] [1] : !field to !field
    %gradient = arith.subf %right, %left : !field
    %flux = arith.mulf %conductance, %gradient : !field
    %in = tensor.extract_slice %flux[0] [%inner] [1] : !field to !field
    %out = tensor.extract_slice %flux[1] [%inner] [1] : !field to !field
    %divergence = arith.subf %out, %in : !field
    %old = tensor.extract_slice %now[1] [%inner] [1] : !field to !field
    %new = arith.addf %old, %divergence : !field
    %next = tensor.insert_slice %new into %now[1] [%inner] [1] : !field into !field
    scf.yield %next : !field
  }
  return %final : !field
}
