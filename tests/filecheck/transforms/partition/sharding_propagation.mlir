// RUN: mpiopt %s --sharding-propagation | FileCheck %s
shard.grid @grid(shape = ?)
!matrix = tensor<?x?xf32>

// An annotation on the result reaches the argument, backwards through a loop and a transposition.
// CHECK-LABEL: core.kernel ("backwards"
// CHECK-NEXT: %x: !core.array<f32 ([M, N], layout=[None, Split([0], N)])>
// CHECK: scf.for {{.*}} -> (!core.array<f32 ([M, N], layout=[None, Split([0], N)])>)
func.func @backwards(%x: !matrix {mpiopt.shape = ["M", "N"]}, %steps: index) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %t = %c0 to %steps step %c1 iter_args(%u = %x) -> !matrix {
    %next = math.exp %u : !matrix
    scf.yield %next : !matrix
  }
  %m = tensor.dim %x, %c0 : !matrix
  %n = tensor.dim %x, %c1 : !matrix
  %empty = tensor.empty(%n, %m) : !matrix
  %turned = linalg.transpose ins(%last : !matrix) outs(%empty : !matrix) permutation = [1, 0]
  %rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %out = shard.shard %turned to %rows : !matrix
  return %out : !matrix
}

// A slice is computed where its elements already are.
// CHECK-LABEL: core.kernel ("aligned"
// CHECK: core.compute ([Span(i, 60, split=Split([0], 100, offset=40))], [Output([], combine="addf")])
func.func @aligned(%x: tensor<100xf32>) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %tail = tensor.extract_slice %x[40] [60] [1] : tensor<100xf32> to tensor<60xf32>
  %sum = linalg.reduce { arith.addf } ins(%tail : tensor<60xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  return %sum : tensor<f32>
}

// What nothing constrains is split on its first axis.
// CHECK-LABEL: core.kernel ("unconstrained"
// CHECK-NEXT: %x: !core.array<f32 ([M, N], layout=[Split([0], M), None])>
func.func @unconstrained(%x: !matrix {mpiopt.shape = ["M", "N"]}) -> !matrix {
  %y = math.exp %x : !matrix
  return %y : !matrix
}
