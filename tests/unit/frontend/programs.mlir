// Each public function is a kernel. `test.forms` lists the core forms that it must use, other than plain maps.
#i = affine_map<(i) -> (i)>
#ij = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>
!v = tensor<?xf64>
!m = tensor<?x?xf64>
!iv = tensor<?xi64>
!im = tensor<?x?xi64>

func.func private @rows(%x: !m) -> index {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !m
  return %n : index
}
func.func private @columns(%x: !m) -> index {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c1 : !m
  return %n : index
}
func.func private @length(%x: !v) -> index {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !v
  return %n : index
}

// Moving elements

func.func @strided_slices(%x: !m {mpiopt.shape = ["2 * M + 1", "N + 1"]}, %y: !m {mpiopt.shape = ["M", "N"]}) -> (!m, !v, !m, !m) {
  %m = call @rows(%y) : (!m) -> index
  %n = call @columns(%y) : (!m) -> index
  %odd = tensor.extract_slice %x[1, 1] [%m, %n] [2, 1] : !m to !m
  %line = tensor.extract_slice %x[%m, 0] [1, %n] [1, 1] : !m to !v
  %reversed = tensor.insert_slice %y into %x[0, %n] [%m, %n] [2, -1] : !m into !m
  %top = tensor.insert_slice %line into %x[0, 1] [1, %n] [1, 1] : !v into !m
  return %odd, %line, %reversed, %top : !m, !v, !m, !m
}

func.func @pad_and_concat(%x: !m, %y: !m) -> !m {
  %n = call @rows(%y) : (!m) -> index
  %padded = tensor.pad %x low[%n, 0] high[2, 0] {
  ^bb0(%i: index, %j: index):
    %k = affine.apply affine_map<(i, j)[n] -> (i * n + j mod 2)>(%i, %j)[%n]
    %integer = index.casts %k : index to i32
    %value = arith.sitofp %integer : i32 to f64
    tensor.yield %value : f64
  } : !m to !m
  %all = tensor.concat dim(0) %y, %padded, %x : (!m, !m, !m) -> !m
  return %all : !m
}

func.func @reshapes(%x: tensor<?x6xf64>) -> (!v, tensor<?x2x3xf64>, !m, tensor<2x2xindex>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %n = tensor.dim %x, %c0 : tensor<?x6xf64>
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x6xf64> into !v
  %split = tensor.expand_shape %x [[0], [1, 2]] output_shape [%n, 2, 3] : tensor<?x6xf64> into tensor<?x2x3xf64>
  %twice = index.add %n, %n
  %shape = tensor.from_elements %c3, %twice : tensor<2xindex>
  %other = tensor.reshape %x(%shape) : (tensor<?x6xf64>, tensor<2xindex>) -> !m
  %rank = tensor.rank %split : tensor<?x2x3xf64>
  %list = tensor.from_elements %c3, %twice, %rank, %n : tensor<2x2xindex>
  return %flat, %split, %other, %list : !v, tensor<?x2x3xf64>, !m, tensor<2x2xindex>
}

func.func @roll_and_triangle(%x: !m) -> !m {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %m = call @rows(%x) : (!m) -> index
  %n = call @columns(%x) : (!m) -> index
  %rolled = tensor.generate %m, %n {
  ^bb0(%i: index, %j: index):
    %next = arith.addi %i, %c1 : index
    %wrapped = arith.remui %next, %m : index
    %left = arith.subi %j, %c2 : index
    %inside = arith.cmpi ult, %left, %n : index
    %diagonal = arith.cmpi ne, %i, %j : index
    %both = arith.andi %inside, %diagonal : i1
    %value = scf.if %both -> f64 {
      %element = tensor.extract %x[%wrapped, %left] : !m
      scf.yield %element : f64
    } else {
      %half = arith.divsi %left, %c2 : index
      %sign = arith.remsi %left, %c2 : index
      %sum = arith.addi %half, %sign : index
      %back = arith.maxsi %sum, %i : index
      %row = arith.remsi %back, %m : index
      %element = tensor.extract %x[%row, %j] : !m
      scf.yield %element : f64
    }
    tensor.yield %value : f64
  } : !m
  return %rolled : !m
}

func.func @gather_and_scatter(%x: tensor<5x?xf64>, %y: tensor<3x?xf64>) -> (tensor<3x1x?xf64>, tensor<5x?xf64>) attributes {test.forms = "scatter"} {
  %at = arith.constant dense<[[4], [0], [2]]> : tensor<3x1xi32>
  %picked = tensor.gather %x[%at] gather_dims([0]) : (tensor<5x?xf64>, tensor<3x1xi32>) -> tensor<3x1x?xf64>
  %placed = tensor.scatter %y into %x[%at] scatter_dims([0]) unique : (tensor<3x?xf64>, tensor<5x?xf64>, tensor<3x1xi32>) -> tensor<5x?xf64>
  return %picked, %placed : tensor<3x1x?xf64>, tensor<5x?xf64>
}

func.func @single_elements(%x: !v {mpiopt.shape = ["N + 2"]}, %s: f64) -> (!v, f64, tensor<2x3xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %second = tensor.extract %x[%c1] : !v
  %product = arith.mulf %second, %s : f64
  %y = tensor.insert %product into %x[%c0] : !v
  %splat = tensor.splat %product : tensor<2x3xf64>
  return %y, %product, %splat : !v, f64, tensor<2x3xf64>
}

// Where the guard holds, `divsi` is a floor division. Where it does not, it must still round towards zero.
func.func @division_under_a_guard(%x: !v {mpiopt.shape = ["N + 3"]}) -> !v {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %n = call @length(%x) : (!v) -> index
  %0 = tensor.generate %n {
  ^bb0(%i: index):
    %shifted = arith.subi %i, %c3 : index
    %half = arith.divsi %shifted, %c2 : index
    %ahead = arith.cmpi sge, %shifted, %c0 : index
    %value = scf.if %ahead -> f64 {
      %element = tensor.extract %x[%half] : !v
      scf.yield %element : f64
    } else {
      %at = arith.addi %half, %c2 : index
      %element = tensor.extract %x[%at] : !v
      scf.yield %element : f64
    }
    tensor.yield %value : f64
  } : !v
  return %0 : !v
}

func.func @hashed_and_delinearised(%x: tensor<4x?xf64>) -> !v {
  %c1 = arith.constant 1 : index
  %c62 = arith.constant 62 : index
  %golden = arith.constant -7046029254386353131 : index
  %n = tensor.dim %x, %c1 : tensor<4x?xf64>
  %count = affine.apply affine_map<()[n] -> (4 * n)>()[%n]
  %0 = tensor.generate %count {
  ^bb0(%i: index):
    %at:2 = affine.delinearize_index %i into (4, %n) : index, index
    %turned = affine.linearize_index [%at#1, %at#0] by (4) : index
    %hash = arith.muli %turned, %golden : index
    %row = arith.shrui %hash, %c62 : index
    %column = affine.max affine_map<(j) -> (j - 1, 0)>(%at#1)
    %element = tensor.extract %x[%row, %column] : tensor<4x?xf64>
    tensor.yield %element : f64
  } : !v
  return %0 : !v
}

func.func @constants(%x: tensor<f64>) -> (tensor<3xi1>, tensor<2xui8>, tensor<0xf32>, tensor<1x1xf64>, tensor<2x3xf64>) {
  %flags = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %bytes = arith.constant dense<200> : tensor<2xui8>
  %nothing = arith.constant dense<> : tensor<0xf32>
  %boxed = tensor.expand_shape %x [] output_shape [1, 1] : tensor<f64> into tensor<1x1xf64>
  %low = arith.constant -1.0 : f64
  %high = tensor.extract %x[] : tensor<f64>
  %seed = arith.constant 7 : i32
  %empty = tensor.empty() : tensor<2x3xf64>
  %random = linalg.fill_rng_2d ins(%low, %high, %seed : f64, f64, i32) outs(%empty : tensor<2x3xf64>) -> tensor<2x3xf64>
  return %flags, %bytes, %nothing, %boxed, %random : tensor<3xi1>, tensor<2xui8>, tensor<0xf32>, tensor<1x1xf64>, tensor<2x3xf64>
}

// Linalg

func.func @elementwise(%x: !m, %y: !m, %b: tensor<?xf32>) -> (!m, !m, tensor<?x?xi1>) {
  %less = arith.cmpf olt, %x, %y : !m
  %lower = arith.select %less, %x, %y : tensor<?x?xi1>, !m
  %t = linalg.elementwise kind=#linalg.elementwise_kind<max_signed> indexing_maps = [#ij, #ij, #ij] ins(%lower, %y : !m, !m) outs(%x : !m) -> !m
  %wide = arith.extf %b : tensor<?xf32> to !v
  %spread = linalg.broadcast ins(%wide : !v) outs(%x : !m) dimensions = [0]
  %sum = linalg.add ins(%t, %spread : !m, !m) outs(%x : !m) -> !m
  return %sum, %lower, %less : !m, !m, tensor<?x?xi1>
}

func.func @transposes(%x: tensor<?x?x?xf64>, %y: tensor<?x?x?xf64>) -> tensor<?x?x?xf64> {
  %t = linalg.transpose ins(%x : tensor<?x?x?xf64>) outs(%y : tensor<?x?x?xf64>) permutation = [1, 2, 0]
  return %t : tensor<?x?x?xf64>
}

func.func @products(%a: !m, %b: !m, %c: !m {mpiopt.name = "c"}) -> (!m {mpiopt.name = "c"}) attributes {test.forms = "reduce"} {
  %0 = linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m) -> !m
  return %0 : !m
}

func.func @convolution(%x: tensor<1x?x2xf64> {mpiopt.shape = [1, "2 * W + 4", 2]}, %w: tensor<3x2x2xf64>, %y: tensor<1x?x2xf64> {mpiopt.shape = [1, "W", 2]}) -> (tensor<1x?x2xf64>, tensor<1x?x2xf64>) attributes {test.forms = "reduce"} {
  %0 = linalg.conv_1d_nwc_wcf {strides = dense<2> : tensor<1xi64>, dilations = dense<2> : tensor<1xi64>} ins(%x, %w : tensor<1x?x2xf64>, tensor<3x2x2xf64>) outs(%y : tensor<1x?x2xf64>) -> tensor<1x?x2xf64>
  %window = tensor.empty() : tensor<3xf64>
  %1 = linalg.pooling_nwc_max ins(%x, %window : tensor<1x?x2xf64>, tensor<3xf64>) outs(%y : tensor<1x?x2xf64>) -> tensor<1x?x2xf64>
  return %0, %1 : tensor<1x?x2xf64>, tensor<1x?x2xf64>
}

func.func @softmax(%x: !m) -> !m attributes {test.forms = "reduce"} {
  %y = linalg.softmax dimension(0) ins(%x : !m) outs(%x : !m) -> !m
  return %y : !m
}

func.func @row_and_column_sums(%x: !m, %r: !v, %c: !v) -> (!v, !v, !m) attributes {test.forms = "reduce"} {
  %zero = arith.constant 0.0 : f64
  %0:3 = linalg.generic {indexing_maps = [#ij, #row, #column, #ij], iterator_types = ["reduction", "reduction"]} ins(%x : !m) outs(%r, %c, %x : !v, !v, !m) {
  ^bb0(%v: f64, %a: f64, %b: f64, %old: f64):
    %less = arith.subf %a, %v : f64
    %more = arith.addf %old, %less : f64
    %twice = arith.addf %v, %more : f64
    %positive = arith.cmpf ogt, %v, %zero : f64
    %added = arith.addf %b, %v : f64
    %masked = arith.select %positive, %added, %b : f64
    %square = arith.mulf %old, %v : f64
    linalg.yield %twice, %masked, %square : f64, f64, f64
  } -> (!v, !v, !m)
  return %0#0, %0#1, %0#2 : !v, !v, !m
}

func.func @horner(%x: !m, %y: !v) -> !v attributes {test.forms = "fold"} {
  %0 = linalg.reduce ins(%x : !m) outs(%y : !v) dimensions = [0] (%v: f64, %a: f64) {
    %doubled = arith.addf %a, %a : f64
    %next = arith.addf %doubled, %v : f64
    linalg.yield %next : f64
  }
  return %0 : !v
}

func.func @irregular_outputs(%x: !m {mpiopt.shape = ["M", "N"]}, %s: !v {mpiopt.shape = ["M + N"]}, %d: !m {mpiopt.shape = ["M", "M"]}) -> (!v, !v, !m) attributes {test.forms = "scatter"} {
  %0:3 = linalg.generic {indexing_maps = [#ij, affine_map<(i, j) -> (i + j)>, affine_map<(i, j) -> (i + j)>, affine_map<(i, j) -> (i, i)>], iterator_types = ["reduction", "reduction"]} ins(%x : !m) outs(%s, %s, %d : !v, !v, !m) {
  ^bb0(%v: f64, %a: f64, %b: f64, %c: f64):
    %sum = arith.addf %a, %v : f64
    linalg.yield %sum, %v, %v : f64, f64, f64
  } -> (!v, !v, !m)
  return %0#0, %0#1, %0#2 : !v, !v, !m
}

func.func @running_maximum(%x: !m, %y: !v) -> (!m, !v) attributes {test.forms = "reduce scan"} {
  %0:2 = linalg.generic {indexing_maps = [#ij, #ij, #row], iterator_types = ["parallel", "reduction"]} ins(%x : !m) outs(%x, %y : !m, !v) {
  ^bb0(%v: f64, %unused: f64, %a: f64):
    %top = arith.maximumf %a, %v : f64
    linalg.yield %top, %top : f64, f64
  } -> (!m, !v)
  return %0#0, %0#1 : !m, !v
}

// Loops over elements

func.func @prefix_sums(%x: !v) -> (!v, !v, f64) attributes {test.forms = "reduce scan"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f64
  %n = call @length(%x) : (!v) -> index
  %0:3 = scf.for %i = %c0 to %n step %c1 iter_args(%with = %x, %without = %x, %sum = %one) -> (!v, !v, f64) {
    %v = tensor.extract %x[%i] : !v
    %next = arith.addf %sum, %v : f64
    %a = tensor.insert %next into %with[%i] : !v
    %b = tensor.insert %sum into %without[%i] : !v
    scf.yield %a, %b, %next : !v, !v, f64
  }
  return %0#0, %0#1, %0#2 : !v, !v, f64
}

func.func @backward_recurrence(%x: !v {mpiopt.name = "x"}) -> (!v {mpiopt.name = "x"}) attributes {test.forms = "scan"} {
  %c1 = arith.constant 1 : index
  %half = arith.constant 0.5 : f64
  %n = call @length(%x) : (!v) -> index
  %0 = scf.for %k = %c1 to %n step %c1 iter_args(%t = %x) -> !v {
    %after = arith.subi %n, %k : index
    %i = arith.subi %after, %c1 : index
    %previous = tensor.extract %t[%after] : !v
    %own = tensor.extract %t[%i] : !v
    %next = math.fma %previous, %half, %own : f64
    %u = tensor.insert %next into %t[%i] : !v
    scf.yield %u : !v
  }
  return %0 : !v
}

func.func @scan_of_each_row(%x: !m, %start: !v {mpiopt.shape = ["x_dim0"]}) -> !m attributes {test.forms = "scan"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = call @rows(%x) : (!m) -> index
  %0 = scf.for %i = %c0 to %m step %c1 iter_args(%t = %x) -> !m {
    %n = func.call @columns(%x) : (!m) -> index
    %first = tensor.extract %start[%i] : !v
    %1:2 = scf.for %j = %c0 to %n step %c1 iter_args(%sum = %first, %u = %t) -> (f64, !m) {
      %v = tensor.extract %u[%i, %j] : !m
      %next = arith.addf %sum, %v : f64
      %w = tensor.insert %next into %u[%i, %j] : !m
      scf.yield %next, %w : f64, !m
    }
    scf.yield %1#1 : !m
  }
  return %0 : !m
}

func.func @histogram(%bins: tensor<?xi32> {mpiopt.shape = ["N"]}, %w: !v {mpiopt.shape = ["N"]}, %h: tensor<4xf64>) -> (tensor<4xf64>, tensor<4xf64>) attributes {test.forms = "scatter"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %mask = arith.constant 3 : i32
  %n = call @length(%w) : (!v) -> index
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%sums = %h, %last = %h) -> (tensor<4xf64>, tensor<4xf64>) {
    %key = tensor.extract %bins[%i] : tensor<?xi32>
    %low = arith.andi %key, %mask : i32
    %bin = arith.index_cast %low : i32 to index
    %weight = tensor.extract %w[%i] : !v
    %old = tensor.extract %sums[%bin] : tensor<4xf64>
    %new = arith.addf %old, %weight : f64
    %a = tensor.insert %new into %sums[%bin] : tensor<4xf64>
    %b = tensor.insert %weight into %last[%bin] : tensor<4xf64>
    scf.yield %a, %b : tensor<4xf64>, tensor<4xf64>
  }
  return %0#0, %0#1 : tensor<4xf64>, tensor<4xf64>
}

func.func @guarded_updates(%bins: tensor<?xi8>, %h: tensor<3xi32>) -> (tensor<3xi32>, tensor<?xi8>) attributes {test.forms = "scatter"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i8
  %n = tensor.dim %bins, %c0 : tensor<?xi8>
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%counts = %h, %marked = %bins) -> (tensor<3xi32>, tensor<?xi8>) {
    %key = tensor.extract %bins[%i] : tensor<?xi8>
    %valid = arith.cmpi ult, %key, %three : i8
    %a = scf.if %valid -> tensor<3xi32> {
      %bin = arith.index_cast %key : i8 to index
      %old = tensor.extract %counts[%bin] : tensor<3xi32>
      %new = arith.addi %old, %one : i32
      %next = tensor.insert %new into %counts[%bin] : tensor<3xi32>
      scf.yield %next : tensor<3xi32>
    } else {
      scf.yield %counts : tensor<3xi32>
    }
    %b = scf.if %valid -> tensor<?xi8> {
      %next = tensor.insert %three into %marked[%i] : tensor<?xi8>
      scf.yield %next : tensor<?xi8>
    } else {
      scf.yield %marked : tensor<?xi8>
    }
    scf.yield %a, %b : tensor<3xi32>, tensor<?xi8>
  }
  return %0#0, %0#1 : tensor<3xi32>, tensor<?xi8>
}

func.func @matvec_by_hand(%a: !m {mpiopt.shape = ["M", "N"]}, %x: !v {mpiopt.shape = ["N"]}, %y: !v {mpiopt.shape = ["M"]}) -> !v attributes {test.forms = "reduce"} {
  %zero = arith.constant 0.0 : f64
  %m = call @rows(%a) : (!m) -> index
  %n = call @columns(%a) : (!m) -> index
  %0 = affine.for %i = 0 to %m step 2 iter_args(%t = %y) -> !v {
    %dot = affine.for %j = 0 to %n iter_args(%sum = %zero) -> f64 {
      %p = tensor.extract %a[%i, %j] : !m
      %q = tensor.extract %x[%j] : !v
      %product = arith.mulf %p, %q : f64
      %next = arith.addf %sum, %product : f64
      affine.yield %next : f64
    }
    %u = tensor.insert %dot into %t[%i] : !v
    affine.yield %u : !v
  }
  return %0 : !v
}

func.func @loop_of_varying_length(%x: !v) -> !v attributes {test.forms = "reduce"} {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %0 = linalg.generic {indexing_maps = [#i], iterator_types = ["parallel"]} outs(%x : !v) {
  ^bb0(%own: f64):
    %i = linalg.index 0 : index
    %sum = scf.for %j = %c0 to %i step %c2 iter_args(%a = %own) -> f64 {
      %v = tensor.extract %x[%j] : !v
      %b = arith.addf %a, %v : f64
      scf.yield %b : f64
    }
    linalg.yield %sum : f64
  } -> !v
  return %0 : !v
}

func.func @while_in_a_body(%x: !iv) -> !iv attributes {test.forms = "loop reduce"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %0 = linalg.map ins(%x : !iv) outs(%x : !iv) (%v: i64, %unused: i64) {
    %1:2 = scf.while (%rest = %v, %bits = %zero) : (i64, i64) -> (i64, i64) {
      %more = arith.cmpi sgt, %rest, %zero : i64
      scf.condition(%more) %bits, %rest : i64, i64
    } do {
    ^bb0(%bits: i64, %rest: i64):
      %half = arith.shrsi %rest, %one : i64
      %next = arith.addi %bits, %one : i64
      scf.yield %half, %next : i64, i64
    }
    linalg.yield %1#0 : i64
  }
  return %0 : !iv
}

func.func @loops_within_loops(%x: !m) -> (!v, f64) attributes {test.forms = "fold reduce"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = arith.constant 1 : i32
  %end = arith.constant 4 : i32
  %zero = arith.constant 0.0 : f64
  %m = call @rows(%x) : (!m) -> index
  %n = call @columns(%x) : (!m) -> index
  %empty = tensor.empty(%m) : !v
  %0:2 = scf.for %i = %c0 to %m step %c1 iter_args(%t = %empty, %total = %zero) -> (!v, f64) {
    %row = scf.for %k = %first to %end step %first iter_args(%a = %zero) -> f64 : i32 {
      %weight = arith.sitofp %k : i32 to f64
      %sum = scf.for %j = %c0 to %n step %c1 iter_args(%b = %weight) -> f64 {
        %v = tensor.extract %x[%i, %j] : !m
        %c = math.fma %v, %weight, %b : f64
        scf.yield %c : f64
      }
      %next = arith.subf %sum, %a : f64
      scf.yield %next : f64
    }
    %u = tensor.insert %row into %t[%i] : !v
    %more = arith.addf %total, %row : f64
    scf.yield %u, %more : !v, f64
  }
  return %0#0, %0#1 : !v, f64
}

// The rows differ in length, so the outer loop stays and each row is one map.
func.func @triangular(%x: !m {mpiopt.shape = ["N", "N"]}) -> !m attributes {test.forms = "loop"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = call @rows(%x) : (!m) -> index
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x) -> !m {
    %1 = scf.for %j = %c0 to %i step %c1 iter_args(%u = %t) -> !m {
      %v = tensor.extract %x[%j, %i] : !m
      %w = tensor.insert %v into %u[%i, %j] : !m
      scf.yield %w : !m
    }
    scf.yield %1 : !m
  }
  return %0 : !m
}

func.func @argmin_by_hand(%x: !v) -> (index, f64) attributes {test.forms = "reduce"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %none = arith.constant -1 : index
  %start = arith.constant -5.0 : f64
  %n = call @length(%x) : (!v) -> index
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%at = %none, %least = %start) -> (index, f64) {
    %v = tensor.extract %x[%i] : !v
    %less = arith.cmpf olt, %v, %least : f64
    %a = arith.select %less, %i, %at : index
    %b = arith.select %less, %v, %least : f64
    scf.yield %a, %b : index, f64
  }
  return %0#0, %0#1 : index, f64
}

func.func @compaction(%x: !v) -> (!v, index) attributes {test.forms = "loop"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %n = call @length(%x) : (!v) -> index
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x, %count = %c0) -> (!v, index) {
    %v = tensor.extract %x[%i] : !v
    %u = tensor.insert %v into %t[%count] : !v
    %keep = arith.cmpf ogt, %v, %zero : f64
    %step = arith.index_castui %keep : i1 to index
    %next = arith.addi %count, %step : index
    scf.yield %u, %next : !v, index
  }
  return %0#0, %0#1 : !v, index
}

// It reads both an element that has been written and one that has not, so it has to run as it stands.
func.func @gauss_seidel(%x: !v) -> !v attributes {test.forms = "loop"} {
  %c1 = arith.constant 1 : index
  %n = call @length(%x) : (!v) -> index
  %last = arith.subi %n, %c1 : index
  %0 = scf.for %i = %c1 to %last step %c1 iter_args(%t = %x) -> !v {
    %before = arith.subi %i, %c1 : index
    %after = arith.addi %i, %c1 : index
    %a = tensor.extract %t[%before] : !v
    %b = tensor.extract %t[%after] : !v
    %sum = arith.addf %a, %b : f64
    %u = tensor.insert %sum into %t[%i] : !v
    scf.yield %u : !v
  }
  return %0 : !v
}

// Control flow

func.func @halve_until_small(%x: !v) -> !v attributes {test.forms = "loop reduce"} {
  %limit = arith.constant 0.3 : f64
  %start = arith.constant dense<0.0> : tensor<f64>
  %half = arith.constant 0.5 : f64
  %0 = scf.while (%t = %x) : (!v) -> !v {
    %norm = linalg.dot ins(%t, %t : !v, !v) outs(%start : tensor<f64>) -> tensor<f64>
    %value = tensor.extract %norm[] : tensor<f64>
    %large = arith.cmpf ogt, %value, %limit : f64
    scf.condition(%large) %t : !v
  } do {
  ^bb0(%t: !v):
    %n = func.call @length(%t) : (!v) -> index
    %halves = tensor.splat %half[%n] : !v
    %u = arith.mulf %t, %halves : !v
    scf.yield %u : !v
  }
  return %0 : !v
}

func.func @branches(%x: !v, %y: !v, %flag: i1) -> !v {
  %n = call @length(%x) : (!v) -> index
  %0 = scf.index_switch %n -> !v
  case 1 {
    scf.yield %y : !v
  }
  case 4 {
    %negated = arith.negf %x : !v
    scf.yield %negated : !v
  }
  default {
    %1 = scf.if %flag -> !v {
      %sum = arith.addf %x, %y : !v
      scf.yield %sum : !v
    } else {
      scf.yield %x : !v
    }
    scf.yield %1 : !v
  }
  return %0 : !v
}
