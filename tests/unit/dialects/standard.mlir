// One use of each piece of custom syntax in the dialects around ours.
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 0xFF800000]> {alignment = 16 : i64}
memref.global @scratch : memref<3xi8> = uninitialized
memref.global @elsewhere : memref<f64>
func.func private @declared(i32 {test.a}, f32) -> (f32 {test.b = 1 : i32})
func.func private @returns_a_function() -> ((i32) -> i32)

func.func @arithmetic(%i: i32, %n: index, %f: f32, %t: tensor<?xf32>, %v: vector<4xi8>) {
  %0 = arith.addi %i, %i overflow<nsw, nuw> : i32
  %1 = arith.divsi %i, %i exact : i32
  %2 = arith.remf %t, %t fastmath<nnan> : tensor<?xf32>
  %3 = arith.cmpf ult, %t, %t fastmath<fast> {test.a} : tensor<?xf32>
  %4 = arith.select %3, %t, %2 : tensor<?xi1>, tensor<?xf32>
  %5 = arith.truncf %t toward_zero fastmath<contract> : tensor<?xf32> to tensor<?xbf16>
  %6 = arith.extf %f fastmath<none> : f32 to f64
  %7 = arith.index_castui %v : vector<4xi8> to vector<4xindex>
  %8 = arith.trunci %i overflow<nsw> : i32 to i8
  %9:2 = arith.addui_extended %v, %v : vector<4xi8>, vector<4xi1>
  %10:2 = arith.mulsi_extended %i, %i : i32
  %11 = arith.constant {test.a} dense<[1, -2]> : tensor<2xi16>
  %12 = arith.negf %f : f32
  %13 = math.isnan %t : tensor<?xf32>
  %14 = math.clampf %f to [%f, %12] : f32
  %15:2 = math.sincos %f : f32
  %16 = math.fpowi %f, %i : f32, i32
  %17 = math.fma %f, %f, %f fastmath<afn> : f32
  %18 = math.ctlz %v : vector<4xi8>
  %19 = index.constant 3
  %20 = index.ceildivs %n, %19
  %21 = index.cmp ule(%n, %20)
  %22 = index.castu %n : index to i32
  %23 = index.sizeof
  %24 = index.bool.constant true
  %25 = ub.poison : f32
  cf.assert %21, "too large"
  return
}

func.func @loops(%n: index, %k: i32, %c: i1, %m: memref<?x?xf32>, %f: f32) {
  %0 = scf.for %i = %k to %k step %k iter_args(%a = %f) -> f32 : i32 {
    scf.yield %a : f32
  } {test.a}
  scf.if %c {
  } else {
  }
  scf.while : () -> () {
    scf.condition(%c)
  } do {
    scf.yield
  }
  scf.index_switch %n
  case 2 {
    scf.yield
  }
  default {
  }
  %1 = scf.parallel (%i, %j) = (%n, %n) to (%n, %n) step (%n, %n) init (%f) -> f32 {
    scf.reduce(%f : f32) {
    ^bb0(%a: f32, %b: f32):
      scf.reduce.return %a : f32
    }
  }
  scf.parallel (%i) = (%n) to (%n) step (%n) {
  }
  %2 = affine.for %i = max affine_map<()[n] -> (0, n - 4)>()[%n] to %n step 2 iter_args(%a = %f) -> f32 {
    %x = affine.load %m[%i * 2 - 1, (symbol(%n) - %i) floordiv 3] : memref<?x?xf32>
    affine.if affine_set<(i)[n] : (n - i - 1 >= 0, i == 0)>(%i)[%n] {
      affine.store %x, %m[0, %i mod 2] : memref<?x?xf32>
    }
    affine.yield %x : f32
  }
  affine.for %i = -2 to min affine_map<()[n] -> (7, n)>()[%n] {
  }
  %3 = affine.max affine_map<(i)[m, n] -> (m * n, i ceildiv n, i mod m)>(%n)[%n, %n]
  %4:3 = affine.delinearize_index %n into (%n, 4) : index, index, index
  %5 = affine.linearize_index disjoint [%4#0, %4#1] by (2, %n) : index
  cf.switch %k : i32, [
    default: ^bb1,
    4: ^bb2(%f : f32)
  ]
^bb1:
  cf.cond_br %c, ^bb1, ^bb2(%f : f32)
^bb2(%last: f32):
  return
}

func.func @memory(%n: index, %m: memref<4x6xf32>, %shape: memref<1xindex>, %t: tensor<4x6xf32>) {
  %0 = memref.alloc(%n) {alignment = 64 : i64} : memref<?xf32>
  %1 = memref.realloc %0(%n) : memref<?xf32> to memref<?xf32>
  %2 = memref.subview %m[1, 2] [1, 2] [1, 2] : memref<4x6xf32> to memref<2xf32, strided<[2], offset: 8>>
  %3 = memref.cast %2 : memref<2xf32, strided<[2], offset: 8>> to memref<?xf32, strided<[?], offset: ?>>
  memref.copy %3, %1 : memref<?xf32, strided<[?], offset: ?>> to memref<?xf32>
  %4 = memref.transpose %m (i, j) -> (j, i) : memref<4x6xf32> to memref<6x4xf32, strided<[1, 6]>>
  %5 = memref.reshape %m(%shape) : (memref<4x6xf32>, memref<1xindex>) -> memref<24xf32>
  %6 = memref.expand_shape %5 [[0, 1]] output_shape [2, 12] : memref<24xf32> into memref<2x12xf32>
  %7 = memref.rank %m : memref<4x6xf32>
  %8 = memref.dim {test.a} %m, %n : memref<4x6xf32>
  %9 = memref.extract_aligned_pointer_as_index %m : memref<4x6xf32> -> index
  %10 = memref.get_global @table : memref<2xf32>
  %11 = memref.load %10[%n] : memref<2xf32>
  memref.store %11, %1[%n] {nontemporal = true} : memref<?xf32>
  %12 = bufferization.to_tensor %m restrict writable : memref<4x6xf32> to tensor<4x6xf32>
  %13 = bufferization.to_buffer %t read_only : tensor<4x6xf32> to memref<4x6xf32, strided<[?, ?], offset: ?>>
  linalg.fill ins(%11 : f32) outs(%m : memref<4x6xf32>)
  return
}

func.func @nests(%a: tensor<4x4xf32>, %v: tensor<4xf32>, %b: tensor<4x4xi8>, %c: tensor<4x4xi1>) {
  %0 = linalg.map { arith.mulf {fastmath = #arith.fastmath<nnan>} } ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>)
  %1 = linalg.reduce { arith.subf } ins(%a : tensor<4x4xf32>) outs(%v : tensor<4xf32>) dimensions = [0] {test.a}
  %2:2 = linalg.reduce ins(%a, %0 : tensor<4x4xf32>, tensor<4x4xf32>) outs(%v, %1 : tensor<4xf32>, tensor<4xf32>) dimensions = [1]
    (%p: f32, %q: f32, %r: f32, %s: f32) {
    linalg.yield %q, %p : f32, f32
  }
  %3 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
    {cast = #linalg.type_fn<cast_unsigned>} ins(%b, %b : tensor<4x4xi8>, tensor<4x4xi8>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %4 = linalg.contract indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
    ins(%a, %v : tensor<4x4xf32>, tensor<4xf32>) outs(%v : tensor<4xf32>) -> tensor<4xf32>
  %5 = linalg.elementwise kind=#linalg.elementwise_kind<select> ins(%c, %a, %0 : tensor<4x4xi1>, tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %6 = linalg.generic {doc = "text", indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%v : tensor<4xf32>) attrs = {test.a} {
  ^bb0(%x: f32):
    linalg.yield %x : f32
  } -> tensor<4xf32>
  %tiles = tensor.empty() : tensor<2x4x3xf32>
  %zero = arith.constant 0.0 : f32
  %packed = linalg.pack %a padding_value(%zero : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [3]
    into %tiles {test.a} : tensor<4x4xf32> -> tensor<2x4x3xf32>
  %plain = linalg.unpack %packed outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [3] into %a : tensor<2x4x3xf32> -> tensor<4x4xf32>
  %7 = tensor.bitcast %b : tensor<4x4xi8> to tensor<4x4xui8>
  %8 = tensor.cast %a : tensor<4x4xf32> to tensor<*xf32>
  return
}
