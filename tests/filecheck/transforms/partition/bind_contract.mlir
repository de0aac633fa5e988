// RUN: mpiopt %s --shard-partition --bind-contract | FileCheck %s

// Where no rank needs its place along an axis, the split is dropped and the LOCAL size is all that it takes.
// CHECK-LABEL: core.kernel ("anywhere"
// CHECK-NOT: core.global_sizes
// CHECK: core.compute ([Span(i, N)],
// CHECK: Argument("N", "size", "i64", layout=[Split([0], N)])
func.func @anywhere(%x: tensor<?xf32> {mpiopt.shape = ["N"]}) -> tensor<?xf32> {
  %y = math.exp %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// A position is global, which costs one collective.
// CHECK-LABEL: core.kernel ("positions"
// CHECK: core.global_sizes ([GlobalSize(N_global, N,
// CHECK: core.compute ([Span(i, N_global, split=Split([0], N_global))],
func.func @positions(%x: tensor<?xindex> {mpiopt.shape = ["N"]}) -> tensor<?xindex> {
  %y = linalg.map ins(%x : tensor<?xindex>) outs(%x : tensor<?xindex>) (%value: index, %unused: index) {
    %i = linalg.index 0 : index
    %sum = arith.addi %value, %i : index
    linalg.yield %sum : index
  }
  return %y : tensor<?xindex>
}

// A size that some axis holds whole is GLOBAL already.
// CHECK-LABEL: core.kernel ("square"
// CHECK-NOT: core.global_sizes
// CHECK: Argument("N", "size", "i64")]
func.func @square(%x: tensor<?x?xf32> {mpiopt.shape = ["N", "N"]}) -> tensor<?x?xf32> {
  %y = math.exp %x : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
