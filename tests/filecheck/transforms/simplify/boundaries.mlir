// RUN: mpiopt %s --import-kernel --simplify-core | FileCheck %s

// The last element is a copy of the one before. Only where i is N + 1 is it read, so it is read as a neighbour.
// CHECK: core.when ([i >= N + 1])
// CHECK-NEXT: core.read %u ([i - 1])
func.func @outflow(%u: tensor<?xf64> {mpiopt.shape = ["N + 2"]}) -> tensor<?xf64> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %u, %c0 : tensor<?xf64>
  %last = affine.apply affine_map<()[n] -> (n - 1)>()[%n]
  %before = affine.apply affine_map<()[n] -> (n - 2)>()[%n]
  %copy = tensor.extract_slice %u[%before] [1] [1] : tensor<?xf64> to tensor<1xf64>
  %v = tensor.insert_slice %copy into %u[%last] [1] [1] : tensor<1xf64> into tensor<?xf64>
  return %v : tensor<?xf64>
}
