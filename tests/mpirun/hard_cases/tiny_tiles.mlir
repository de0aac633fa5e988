// A neighbour, a sum and a running sum, for tiles of any size. The second grid dimension splits nothing.
shard.grid @grid(shape = ?x?)
!vector = tensor<?xi64>

func.func @tiny_tiles(%x: !vector {mpiopt.shape = ["N"]})
    -> (!vector {mpiopt.name = "step"}, !vector {mpiopt.name = "running"}, i64 {mpiopt.name = "total"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %blocks = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %v = shard.shard %x to %blocks : !vector
  %n = tensor.dim %v, %c0 : !vector
  %padded = tensor.pad %v low[1] high[0] {
  ^bb0(%i: index):
    tensor.yield %zero : i64
  } : !vector to !vector
  %before = tensor.extract_slice %padded[0] [%n] [1] : !vector to !vector
  %step = arith.subi %v, %before : !vector
  %scan:2 = scf.for %i = %c0 to %n step %c1 iter_args(%sums = %v, %sum = %zero) -> (!vector, i64) {
    %term = tensor.extract %v[%i] : !vector
    %next = arith.addi %sum, %term : i64
    %stored = tensor.insert %next into %sums[%i] : !vector
    scf.yield %stored, %next : !vector, i64
  }
  return %step, %scan#0, %scan#1 : !vector, !vector, i64
}
