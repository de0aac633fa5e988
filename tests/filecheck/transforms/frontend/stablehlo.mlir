// RUN: mpiopt %s --split-input-file --mlir-print-debuginfo | mpiopt --split-input-file --import-kernel | filecheck %s

// A loop that counts is an scf.for, a gather of one window is a slice, and a scatter of one is a guarded read.
// Shape arithmetic leaves no op behind, and the assertion proves that no start needs clamping.
// CHECK:      core.kernel ("shift", [None], [u_dim0], [Parameter("u", split=[{{\[}}0]]), Parameter("steps")], [Parameter("u"
// CHECK:        core.require ([u_dim0 >= 2]
// CHECK:        scf.for {{.*}} iter_args(%[[U:.*]] = %u) -> (!core.array<f64 ([u_dim0])>)
// CHECK-NEXT:     %[[TAIL:.*]] = core.compute ([Span(i, u_dim0 - 1)]
// CHECK-NEXT:       core.read %[[U]] ([i + 1])
// CHECK:          core.when ([u_dim0 >= i + 2])
// CHECK-NEXT:       core.read %[[TAIL]] ([i])
// CHECK-NOT:  sdy.mesh
module @jit_shift {
  func.func public @main(%arg0: tensor<?xf64> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>, tf.aliasing_output = 0 : i32} loc("u"),
                         %arg1: tensor<i32> loc("steps")) -> tensor<?xf64> {
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %one = stablehlo.constant dense<1> : tensor<i32>
    %n = stablehlo.get_dimension_size %arg0, dim = 0 : (tensor<?xf64>) -> tensor<i32>
    %long = stablehlo.compare GT, %n, %one, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%long) {error_message = "too short"} : (tensor<i1>) -> ()
    %rest = stablehlo.subtract %n, %one : tensor<i32>
    %size = stablehlo.reshape %rest : (tensor<i32>) -> tensor<1xi32>
    %end:2 = stablehlo.while(%t = %zero, %u = %arg0) : tensor<i32>, tensor<?xf64>
    cond {
      %more = stablehlo.compare LT, %t, %arg1 : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %from = stablehlo.broadcast_in_dim %one, dims = [] : (tensor<i32>) -> tensor<1xi32>
      %to = stablehlo.constant dense<0> : tensor<1xi32>
      %tail = "stablehlo.dynamic_gather"(%u, %from, %size) <{dimension_numbers = #stablehlo.gather<offset_dims = [0], start_index_map = [0]>}> : (tensor<?xf64>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xf64>
      %moved = "stablehlo.scatter"(%u, %to, %tail) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], scatter_dims_to_operand_dims = [0]>}> ({
      ^bb0(%old: tensor<f64>, %new: tensor<f64>):
        stablehlo.return %new : tensor<f64>
      }) : (tensor<?xf64>, tensor<1xi32>, tensor<?xf64>) -> tensor<?xf64>
      %next = stablehlo.add %t, %one : tensor<i32>
      stablehlo.return %next, %moved : tensor<i32>, tensor<?xf64>
    }
    return %end#1 : tensor<?xf64>
  }
  sdy.mesh @mesh = <["x"=4]>
}

// -----

// A product of bf16 is summed in f32 and rounded once. A window that is as long as its axis is a scan.
// CHECK-LABEL: core.kernel ("running"
// CHECK:       core.compute ({{.*}} [Output([i], combine="addf")])
// CHECK-COUNT-2: arith.extf
// CHECK-NEXT:    arith.mulf {{.*}} : f32
// CHECK:       arith.truncf
// CHECK:       core.fold {{.*}} scan=True, reverse=True
func.func @running(%a: tensor<5x3xbf16>, %x: tensor<3xbf16>) -> tensor<5xbf16> {
  %y = stablehlo.dot_general %a, %x, contracting_dims = [1] x [0] : (tensor<5x3xbf16>, tensor<3xbf16>) -> tensor<5xbf16>
  %least = stablehlo.constant dense<0xFF80> : tensor<bf16>
  %best = "stablehlo.reduce_window"(%y, %least) <{window_dimensions = array<i64: 5>, padding = dense<[[0, 4]]> : tensor<1x2xi64>}> ({
  ^bb0(%p: tensor<bf16>, %q: tensor<bf16>):
    %larger = stablehlo.maximum %p, %q : tensor<bf16>
    stablehlo.return %larger : tensor<bf16>
  }) : (tensor<5xbf16>, tensor<bf16>) -> tensor<5xbf16>
  return %best : tensor<5xbf16>
}

// -----

// The body of a shard_map gets a leading axis over the devices, and an all_reduce sums over it.
// CHECK-LABEL: core.kernel ("total"
// CHECK:       core.read {{.*}} ([3 * i + j])
// CHECK:       core.place {{.*}} ([{{\[}}0], []]) : !core.array<i32 ([2, 3])>
// CHECK-NEXT:  core.compute ([Span(i, 2), Span(j, 3)], [Output([j], combine="addi")])
sdy.mesh @mesh = <["x"=2]>
func.func @total(%x: tensor<6xi32>) -> tensor<3xi32> {
  %sum = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{}]>] manual_axes={"x"} (%tile: tensor<3xi32>) {
    %all = "stablehlo.all_reduce"(%tile) <{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}> ({
    ^bb0(%p: tensor<i32>, %q: tensor<i32>):
      %both = stablehlo.add %p, %q : tensor<i32>
      stablehlo.return %both : tensor<i32>
    }) : (tensor<3xi32>) -> tensor<3xi32>
    sdy.return %all : tensor<3xi32>
  } : (tensor<6xi32>) -> tensor<3xi32>
  return %sum : tensor<3xi32>
}
