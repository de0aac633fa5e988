// Halves x while its maximum exceeds 1, which a NaN ends at once; and adds up bytes, which wrap.
shard.grid @grid(shape = ?)
!vector = tensor<?xf64>

func.func @mpi_arithmetic(%x: !vector {mpiopt.shape = ["N"]}, %bytes: tensor<?x64xi8> {mpiopt.shape = ["N", 64]})
    -> (f64 {mpiopt.name = "top"}, index {mpiopt.name = "steps"}, tensor<64xi8> {mpiopt.name = "sums", mpiopt.replicatable}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f64
  %half = arith.constant 0.5 : f64
  %lowest = arith.constant dense<0xFFF0000000000000> : tensor<f64>
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %start = shard.shard %x to %rows : !vector
  %n = tensor.dim %start, %c0 : !vector
  %final:3 = scf.while (%v = %start, %k = %c0) : (!vector, index) -> (!vector, f64, index) {
    %tops = linalg.reduce { arith.maximumf } ins(%v : !vector) outs(%lowest : tensor<f64>) dimensions = [0]
    %top = tensor.extract %tops[] : tensor<f64>
    %again = arith.cmpf ogt, %top, %one : f64
    scf.condition(%again) %v, %top, %k : !vector, f64, index
  } do {
  ^bb0(%v: !vector, %top: f64, %k: index):
    %halves = tensor.splat %half[%n] : !vector
    %halved = arith.mulf %v, %halves : !vector
    %next = arith.addi %k, %c1 : index
    scf.yield %halved, %next : !vector, index
  }
  %split = shard.shard %bytes to %rows : tensor<?x64xi8>
  %zeros = arith.constant dense<0> : tensor<64xi8>
  %sums = linalg.reduce { arith.addi } ins(%split : tensor<?x64xi8>) outs(%zeros : tensor<64xi8>) dimensions = [0]
  return %final#1, %final#2, %sums : f64, index, tensor<64xi8>
}
