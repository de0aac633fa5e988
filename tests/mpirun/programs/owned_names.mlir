// Two kernels in one module. The first has names that C, C++, <math.h> and <complex.h> own.
shard.grid @grid(shape = ?)
!field = tensor<?x?xf64>

// `new` times, each row but the last becomes gamma times the row after it. Then all is added up.
func.func @owned_names(%y1: !field {mpiopt.shape = ["I", "NULL"]}, %gamma: f64, %new: index)
    -> (!field {mpiopt.name = "y1"}, tensor<f64> {mpiopt.name = "int"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant dense<0.0> : tensor<f64>
  %rows = tensor.dim %y1, %c0 : !field
  %n = tensor.dim %y1, %c1 : !field
  %m = arith.subi %rows, %c1 : index
  %last = scf.for %t = %c0 to %new step %c1 iter_args(%errno = %y1) -> !field {
    %below = tensor.extract_slice %errno[1, 0] [%m, %n] [1, 1] : !field to !field
    %weights = tensor.splat %gamma[%m, %n] : !field
    %scaled = arith.mulf %below, %weights : !field
    %class = tensor.insert_slice %scaled into %errno[0, 0] [%m, %n] [1, 1] : !field into !field
    scf.yield %class : !field
  }
  %MPI_SUM = linalg.reduce { arith.addf } ins(%last : !field) outs(%zero : tensor<f64>) dimensions = [0, 1]
  return %last, %MPI_SUM : !field, tensor<f64>
}

func.func @wrapping(%bytes: tensor<?xi8>) -> tensor<i8> {
  %zero = arith.constant dense<0> : tensor<i8>
  %sum = linalg.reduce { arith.addi } ins(%bytes : tensor<?xi8>) outs(%zero : tensor<i8>) dimensions = [0]
  return %sum : tensor<i8>
}
