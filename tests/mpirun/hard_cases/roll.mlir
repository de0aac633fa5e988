// The rows of x, rolled one way and the other.
shard.grid @grid(shape = ?)
!matrix = tensor<?x3xf64>

func.func @roll(%x: !matrix {mpiopt.shape = ["N", 3]}) -> (!matrix {mpiopt.name = "down"}, !matrix {mpiopt.name = "up"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %v = shard.shard %x to %rows : !matrix
  %n = tensor.dim %v, %c0 : !matrix
  %m = arith.subi %n, %c1 : index
  %front = tensor.extract_slice %v[0, 0] [%m, 3] [1, 1] : !matrix to !matrix
  %last = tensor.extract_slice %v[%m, 0] [1, 3] [1, 1] : !matrix to tensor<1x3xf64>
  %first = tensor.extract_slice %v[0, 0] [1, 3] [1, 1] : !matrix to tensor<1x3xf64>
  %back = tensor.extract_slice %v[1, 0] [%m, 3] [1, 1] : !matrix to !matrix
  %down = tensor.concat dim(0) %last, %front : (tensor<1x3xf64>, !matrix) -> !matrix
  %up = tensor.concat dim(0) %back, %first : (!matrix, tensor<1x3xf64>) -> !matrix
  return %down, %up : !matrix, !matrix
}
