// One kernel for each way in which a nest's loops can be laid out.
shard.grid @grid(shape = ?)

#id = affine_map<(i, j) -> (i, j)>
!matrix = tensor<?x?xf32>
!vector = tensor<?xf32>

// A mask in memory, and a guard that moves along the diagonal.
func.func @masked(%x: !matrix {mpiopt.shape = ["M", "N"]}, %keep: tensor<?x?xi1> {mpiopt.shape = ["M", "N"]})
    -> !matrix attributes {mpiopt.kernel} {
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%keep : tensor<?x?xi1>) outs(%x : !matrix) {
  ^bb0(%k: i1, %v: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %below = arith.cmpi sge, %i, %j : index
    %flag = arith.uitofp %k : i1 to f32
    %r = scf.if %below -> f32 {
      %kept = arith.select %k, %v, %zero : f32
      scf.yield %kept : f32
    } else {
      scf.yield %flag : f32
    }
    linalg.yield %r : f32
  } -> !matrix
  return %y : !matrix
}

func.func @transposed(%x: !matrix {mpiopt.shape = ["M", "N"]}, %y: !matrix {mpiopt.shape = ["N", "M"]})
    -> !matrix attributes {mpiopt.kernel} {
  %t = linalg.transpose ins(%x : !matrix) outs(%y : !matrix) permutation = [1, 0]
  return %t : !matrix
}

func.func @crossed(%x: !matrix {mpiopt.shape = ["M", "N"]}, %y: !matrix {mpiopt.shape = ["N", "M"]})
    -> !matrix attributes {mpiopt.kernel} {
  %t = linalg.transpose ins(%x : !matrix) outs(%y : !matrix) permutation = [1, 0]
  %sum = arith.addf %t, %y : !matrix
  return %sum : !matrix
}

// A total over the rows, which builds up from one block of rows to the next.
func.func @normal(%a: !matrix {mpiopt.shape = ["M", "N"]}, %x: !vector {mpiopt.shape = ["N"], mpiopt.replicatable})
    -> (!vector {mpiopt.replicatable}) attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %a, %c0 : !matrix
  %n = tensor.dim %a, %c1 : !matrix
  %rows = tensor.splat %zero[%m] : !vector
  %columns = tensor.splat %zero[%n] : !vector
  %t = linalg.matvec ins(%a, %x : !matrix, !vector) outs(%rows : !vector) -> !vector
  %y = linalg.vecmat ins(%t, %a : !vector, !matrix) outs(%columns : !vector) -> !vector
  return %y : !vector
}
