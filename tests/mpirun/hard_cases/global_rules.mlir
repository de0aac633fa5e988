// Rules that go wrong if each rank applies them to its tile. The second grid dimension splits nothing.
shard.grid @grid(shape = ?x?)
#id = affine_map<(i) -> (i)>
#all = affine_map<(i) -> ()>
!vector = tensor<?xf64>

func.func @global_rules(%x: !vector {mpiopt.shape = ["N"]}, %patch: tensor<3xf64> {mpiopt.replicatable}, %start: index)
    -> (tensor<3xf64> {mpiopt.name = "slice"}, !vector {mpiopt.name = "updated"}, tensor<?xindex> {mpiopt.name = "position"},
        tensor<index> {mpiopt.name = "argmax"}, f64 {mpiopt.name = "mean"}) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %blocks = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %v = shard.shard %x to %blocks : !vector
  %n = tensor.dim %v, %c0 : !vector

  %latest = arith.subi %n, %c3 : index
  %raised = arith.maxsi %start, %c0 : index
  %at = arith.minsi %raised, %latest : index
  %slice = tensor.extract_slice %v[%at] [3] [1] : !vector to tensor<3xf64>
  %updated = tensor.insert_slice %patch into %v[%at] [3] [1] : tensor<3xf64> into !vector

  %position = tensor.generate %n {
  ^bb0(%i: index):
    tensor.yield %i : index
  } : tensor<?xindex>

  %lowest = arith.constant dense<-1.0e300> : tensor<f64>
  %nowhere = arith.constant dense<-1> : tensor<index>
  %best:2 = linalg.generic {indexing_maps = [#id, #all, #all], iterator_types = ["reduction"]}
      ins(%v : !vector) outs(%lowest, %nowhere : tensor<f64>, tensor<index>) {
  ^bb0(%value: f64, %top: f64, %where: index):
    %i = linalg.index 0 : index
    %better = arith.cmpf ogt, %value, %top : f64
    %new_top = arith.select %better, %value, %top : f64
    %new_where = arith.select %better, %i, %where : index
    linalg.yield %new_top, %new_where : f64, index
  } -> (tensor<f64>, tensor<index>)

  %zero = arith.constant dense<0.0> : tensor<f64>
  %sums = linalg.reduce { arith.addf } ins(%v : !vector) outs(%zero : tensor<f64>) dimensions = [0]
  %sum = tensor.extract %sums[] : tensor<f64>
  %whole = arith.index_cast %n : index to i64
  %count = arith.sitofp %whole : i64 to f64
  %mean = arith.divf %sum, %count : f64
  return %slice, %updated, %position, %best#1, %mean : tensor<3xf64>, !vector, tensor<?xindex>, tensor<index>, f64
}
