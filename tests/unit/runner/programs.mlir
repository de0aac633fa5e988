// Programs on which the interpreter must agree with LLVM. A dynamic extent is 5, 7 or 4 by its axis, and an index is 2.
#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!m = tensor<?x?xf64>

func.func @slices(%x: !m, %k: index) -> (!m, tensor<3xf64>, !m) {
  %a = tensor.extract_slice %x[1, %k] [%k, 3] [%k, 2] : !m to tensor<?x3xf64>
  %row = tensor.extract_slice %x[%k, 1] [1, 3] [1, 2] : !m to tensor<3xf64>
  %b = tensor.insert_slice %a into %x[0, 1] [%k, 3] [3, 1] : tensor<?x3xf64> into !m
  %c = tensor.insert_slice %row into %b[1, 6] [3, 1] [1, 1] : tensor<3xf64> into !m
  %d = tensor.cast %a : tensor<?x3xf64> to !m
  return %c, %row, %d : !m, tensor<3xf64>, !m
}

func.func @pad_concat_reshape(%x: !m, %k: index) -> (!m, tensor<?xf64>, tensor<?x2x?xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %p = tensor.pad %x low[%k, 0] high[1, %k] {
  ^bb0(%i: index, %j: index):
    %0 = affine.apply affine_map<(i, j) -> (10 * i - j)>(%i, %j)
    %1 = arith.index_cast %0 : index to i32
    %2 = arith.sitofp %1 : i32 to f64
    tensor.yield %2 : f64
  } : !m to !m
  %c = tensor.concat dim(0) %x, %x : (!m, !m) -> !m
  %flat = tensor.collapse_shape %c [[0, 1]] : !m into tensor<?xf64>
  %m = tensor.dim %x, %c0 : !m
  %n = tensor.dim %x, %c1 : !m
  %e = tensor.expand_shape %c [[0, 1], [2]] output_shape [%m, 2, %n] : !m into tensor<?x2x?xf64>
  return %p, %flat, %e : !m, tensor<?xf64>, tensor<?x2x?xf64>
}

func.func @elements(%x: !m, %k: index) -> (!m, tensor<2xf64>, tensor<?x3xf64>, tensor<?xindex>) {
  %v = tensor.extract %x[%k, %k] : !m
  %n = arith.negf %v : f64
  %c0 = arith.constant 0 : index
  %y = tensor.insert %n into %x[%c0, %k] : !m
  %pair = tensor.from_elements %v, %n : tensor<2xf64>
  %splat = tensor.splat %v[%k] : tensor<?x3xf64>
  %c9 = arith.constant 9 : index
  %g = tensor.generate %c9 {
  ^bb0(%i: index):
    %0 = affine.apply affine_map<(i)[k] -> ((i - 5) floordiv 2 + (i - 4) mod 3 * 10 + (i - 6) ceildiv 4 * 3 + k)>(%i)[%k]
    %1 = affine.max affine_map<(i, j) -> (i, j - 3)>(%0, %i)
    %2 = affine.min affine_map<(i) -> (i, 18)>(%1)
    %3:2 = affine.delinearize_index %i into (%k) : index, index
    %4 = affine.linearize_index [%2, %3#0, %3#1] by (7, %k) : index
    %5 = index.cmp sgt(%4, %c9)
    %6 = index.rems %4, %c9
    %7 = arith.select %5, %4, %6 : index
    tensor.yield %7 : index
  } : tensor<?xindex>
  return %y, %pair, %splat, %g : !m, tensor<2xf64>, tensor<?x3xf64>, tensor<?xindex>
}

func.func @argmax(%x: tensor<5x7xi8>, %top: tensor<5xi8>, %at: tensor<5xi64>) -> (tensor<5xi8>, tensor<5xi64>) {
  %r:2 = linalg.generic {indexing_maps = [#id, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<5x7xi8>) outs(%top, %at : tensor<5xi8>, tensor<5xi64>) {
  ^bb0(%v: i8, %best: i8, %where: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %more = arith.cmpi sgt, %v, %best : i8
    %0 = arith.maxsi %v, %best : i8
    %1 = arith.select %more, %here, %where : i64
    linalg.yield %0, %1 : i8, i64
  } -> (tensor<5xi8>, tensor<5xi64>)
  return %r#0, %r#1 : tensor<5xi8>, tensor<5xi64>
}

func.func @reductions(%x: tensor<5x7x4xi8>, %a: tensor<7xi8>, %y: tensor<5x7xf32>, %b: tensor<f32>, %f: tensor<5x7xi1>,
                      %c: tensor<5xi1>) -> (tensor<7xi8>, tensor<7xi8>, tensor<f32>, tensor<f32>, tensor<5xi1>) {
  %0 = linalg.reduce { arith.addi } ins(%x : tensor<5x7x4xi8>) outs(%a : tensor<7xi8>) dimensions = [0, 2]
  %1 = linalg.reduce { arith.minui } ins(%x : tensor<5x7x4xi8>) outs(%a : tensor<7xi8>) dimensions = [0, 2]
  %2 = linalg.reduce { arith.maximumf } ins(%y : tensor<5x7xf32>) outs(%b : tensor<f32>) dimensions = [0, 1]
  %3 = linalg.reduce { arith.subf } ins(%y : tensor<5x7xf32>) outs(%b : tensor<f32>) dimensions = [0, 1]
  %4 = linalg.reduce { arith.addi } ins(%f : tensor<5x7xi1>) outs(%c : tensor<5xi1>) dimensions = [1]
  return %0, %1, %2, %3, %4 : tensor<7xi8>, tensor<7xi8>, tensor<f32>, tensor<f32>, tensor<5xi1>
}

// The output's index depends on a reduced loop, and the input's repeats a loop.
func.func @overlapping(%x: tensor<5x5xf64>, %w: tensor<3xf64>, %y: tensor<11xf64>) -> tensor<11xf64> {
  %r = linalg.generic {iterator_types = ["reduction", "reduction"], indexing_maps =
      [affine_map<(i, j) -> (i, i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (2 * i + j)>]}
      ins(%x, %w : tensor<5x5xf64>, tensor<3xf64>) outs(%y : tensor<11xf64>) {
  ^bb0(%a: f64, %b: f64, %c: f64):
    %0 = arith.mulf %a, %b : f64
    %1 = arith.addf %c, %0 : f64
    linalg.yield %1 : f64
  } -> tensor<11xf64>
  return %r : tensor<11xf64>
}

func.func @named(%a: tensor<5x7xi8>, %b: tensor<7x4xi8>, %c: tensor<5x4xi32>, %image: tensor<2x9x8x3xf32>,
                 %filter: tensor<3x2x3x4xf32>, %out: tensor<2x4x5x4xf32>, %window: tensor<2x3xf32>,
                 %pooled: tensor<2x4x3x3xf32>, %t: tensor<3x2x9x8xf32>, %wide: tensor<2x6x3xf32>)
    -> (tensor<5x4xi32>, tensor<2x4x5x4xf32>, tensor<2x4x3x3xf32>, tensor<3x2x9x8xf32>, tensor<2x6x3xf32>) {
  %0 = linalg.matmul ins(%a, %b : tensor<5x7xi8>, tensor<7x4xi8>) outs(%c : tensor<5x4xi32>) -> tensor<5x4xi32>
  %1 = linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 3]> : tensor<2xi64>}
      ins(%image, %filter : tensor<2x9x8x3xf32>, tensor<3x2x3x4xf32>) outs(%out : tensor<2x4x5x4xf32>)
      -> tensor<2x4x5x4xf32>
  %2 = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%image, %window : tensor<2x9x8x3xf32>, tensor<2x3xf32>) outs(%pooled : tensor<2x4x3x3xf32>)
      -> tensor<2x4x3x3xf32>
  %3 = linalg.transpose ins(%image : tensor<2x9x8x3xf32>) outs(%t : tensor<3x2x9x8xf32>) permutation = [3, 0, 1, 2]
  %4 = linalg.broadcast ins(%window : tensor<2x3xf32>) outs(%wide : tensor<2x6x3xf32>) dimensions = [1]
  return %0, %1, %2, %3, %4
      : tensor<5x4xi32>, tensor<2x4x5x4xf32>, tensor<2x4x3x3xf32>, tensor<3x2x9x8xf32>, tensor<2x6x3xf32>
}

// Each point takes its own branch and its own number of trips, and only a branch keeps its load in bounds.
func.func @lanes(%x: !m) -> !m {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f64
  %r = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]} outs(%x : !m) {
  ^bb0(%v: f64):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %inside = arith.cmpi sgt, %i, %c0 : index
    %above = scf.if %inside -> f64 {
      %up = arith.subi %i, %c1 : index
      %0 = tensor.extract %x[%up, %j] : !m
      scf.yield %0 : f64
    } else {
      scf.yield %v : f64
    }
    %prefix = scf.for %k = %c0 to %j step %c1 iter_args(%sum = %above) -> f64 {
      %0 = tensor.extract %x[%i, %k] : !m
      %1 = arith.addf %sum, %0 : f64
      scf.yield %1 : f64
    }
    %grown = scf.while (%a = %prefix) : (f64) -> f64 {
      %0 = math.absf %a : f64
      %small = arith.cmpf olt, %0, %one : f64
      scf.condition(%small) %a : f64
    } do {
    ^bb0(%b: f64):
      %0 = arith.addf %b, %b : f64
      scf.yield %0 : f64
    }
    %chosen = scf.index_switch %j -> f64
    case 2 { scf.yield %one : f64 }
    default { scf.yield %grown : f64 }
    linalg.yield %chosen : f64
  } -> !m
  return %r : !m
}

// A body that makes a tensor for each point.
func.func @pointwise(%x: tensor<5x7xf64>, %y: tensor<5xf64>) -> tensor<5xf64> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%y : tensor<5xf64>) {
  ^bb0(%v: f64):
    %i = linalg.index 0 : index
    %row = tensor.extract_slice %x[%i, 1] [1, 6] [1, 1] : tensor<5x7xf64> to tensor<6xf64>
    %0 = tensor.extract %row[%i] : tensor<6xf64>
    linalg.yield %0 : f64
  } -> tensor<5xf64>
  return %r : tensor<5xf64>
}

func.func @constants() -> (tensor<3xbf16>, tensor<2xf16>, tensor<3xi1>, tensor<2x2xi16>, f32, i8, i1) {
  %0 = arith.constant dense<[0.1, 0xFF80, -0.0]> : tensor<3xbf16>
  %1 = arith.constant dense<0.3> : tensor<2xf16>
  %2 = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %3 = arith.constant dense<[[1, -2], [40000, 4]]> : tensor<2x2xi16>
  %4 = arith.constant 0xFF800000 : f32
  %5 = arith.constant 200 : i8
  %6 = arith.constant true
  return %0, %1, %2, %3, %4, %5, %6 : tensor<3xbf16>, tensor<2xf16>, tensor<3xi1>, tensor<2x2xi16>, f32, i8, i1
}

func.func @affine_control(%x: tensor<9xf64>, %k: index) -> f64 {
  %one = arith.constant 1.0 : f64
  %r = affine.for %i = max affine_map<()[k] -> (k - 1, 0)>()[%k] to min affine_map<()[k] -> (k * 4, 9)>()[%k] step 2
      iter_args(%sum = %one) -> f64 {
    %v = tensor.extract %x[%i] : tensor<9xf64>
    %next = affine.if affine_set<(i)[k] : (i - k >= 0, (i + 1) mod 4 == 0)>(%i)[%k] -> f64 {
      %0 = arith.mulf %sum, %v : f64
      affine.yield %0 : f64
    } else {
      %0 = arith.addf %sum, %v : f64
      affine.yield %0 : f64
    }
    affine.yield %next : f64
  }
  return %r : f64
}
