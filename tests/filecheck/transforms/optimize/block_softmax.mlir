// RUN: mpiopt %S/../../../../benchmarks/kernels/attention.mlir --import-kernel --normalize-core --simplify-core --fuse-producers --shard-partition --bind-contract --block-softmax --ring-gathers | mpiopt | FileCheck %s

// The keys and the values go round a ring. The loop over their blocks carries the maximum and both sums, and the
// division by the sum comes after it.
// CHECK-COUNT-2: core.fetch {{.*}}"ring"
// CHECK: %{{\w+}}, %{{\w+}}, %{{\w+}} = scf.for
// CHECK: core.compute {{.*}}part=Range(key_lo, key_hi)
// CHECK: arith.divf {{.*}}, %keys
// CHECK-NOT: arith.divf
// CHECK: scf.yield
// CHECK: arith.divf
