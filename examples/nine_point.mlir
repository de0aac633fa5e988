// Diffusion by the isotropic nine-point Laplacian on an M x N field, split both ways over a 2-D grid.
// The border stays fixed. A rank needs one row or column from each side, and one element from each corner.
shard.grid @grid(shape = ?x?)

#id = affine_map<(i, j) -> (i, j)>
!field = tensor<?x?xf64>

// The interior of %u, moved by (%i - 1, %j - 1).
func.func private @neighbour(%u: !field, %i: index, %j: index) -> !field {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %rows = tensor.dim %u, %c0 : !field
  %columns = tensor.dim %u, %c1 : !field
  %m = arith.subi %rows, %c2 : index
  %n = arith.subi %columns, %c2 : index
  %moved = tensor.extract_slice %u[%i, %j] [%m, %n] [1, 1] : !field to !field
  return %moved : !field
}

func.func private @sum(%a: !field, %b: !field, %c: !field, %d: !field) -> !field {
  %ab = arith.addf %a, %b : !field
  %cd = arith.addf %c, %d : !field
  %sum = arith.addf %ab, %cd : !field
  return %sum : !field
}

func.func @nine_point(%u: !field {mpiopt.shape = ["M", "N"]}, %rate: f64, %STEPS: index)
    -> (!field {mpiopt.name = "u"}) attributes {mpiopt.kernel} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %four = arith.constant 4.0 : f64
  %six = arith.constant 6.0 : f64
  %twenty = arith.constant 20.0 : f64
  %weight = arith.divf %rate, %six : f64
  %blocks = shard.sharding @grid split_axes = [[0], [1]] : !shard.sharding
  %start = shard.shard %u to %blocks : !field

  %final = scf.for %t = %c0 to %STEPS step %c1 iter_args(%now = %start) -> !field {
    %centre = func.call @neighbour(%now, %c1, %c1) : (!field, index, index) -> !field
    %north = func.call @neighbour(%now, %c0, %c1) : (!field, index, index) -> !field
    %south = func.call @neighbour(%now, %c2, %c1) : (!field, index, index) -> !field
    %west = func.call @neighbour(%now, %c1, %c0) : (!field, index, index) -> !field
    %east = func.call @neighbour(%now, %c1, %c2) : (!field, index, index) -> !field
    %nw = func.call @neighbour(%now, %c0, %c0) : (!field, index, index) -> !field
    %ne = func.call @neighbour(%now, %c0, %c2) : (!field, index, index) -> !field
    %sw = func.call @neighbour(%now, %c2, %c0) : (!field, index, index) -> !field
    %se = func.call @neighbour(%now, %c2, %c2) : (!field, index, index) -> !field
    %sides = func.call @sum(%north, %south, %west, %east) : (!field, !field, !field, !field) -> !field
    %corners = func.call @sum(%nw, %ne, %sw, %se) : (!field, !field, !field, !field) -> !field

    // centre + rate (4 sides + corners - 20 centre) / 6
    %inner = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
        ins(%sides, %corners : !field, !field) outs(%centre : !field) {
    ^bb0(%side: f64, %corner: f64, %here: f64):
      %0 = arith.mulf %four, %side : f64
      %1 = arith.addf %0, %corner : f64
      %2 = arith.mulf %twenty, %here : f64
      %3 = arith.subf %1, %2 : f64
      %4 = arith.mulf %weight, %3 : f64
      %5 = arith.addf %here, %4 : f64
      linalg.yield %5 : f64
    } -> !field
    %m = tensor.dim %inner, %c0 : !field
    %n = tensor.dim %inner, %c1 : !field
    %next = tensor.insert_slice %inner into %now[1, 1] [%m, %n] [1, 1] : !field into !field
    scf.yield %next : !field
  }
  return %final : !field
}
