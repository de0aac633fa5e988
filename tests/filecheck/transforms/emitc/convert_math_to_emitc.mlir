// RUN: mpiopt %s --convert-math-to-emitc=language-target=c99 | FileCheck %s --check-prefix=C
// RUN: mpiopt %s --convert-to-emitc='filter-dialects=math lower-to-cpp=false' | FileCheck %s --check-prefix=C
// RUN: mpiopt %s --convert-math-to-emitc | FileCheck %s --check-prefix=CXX

// C: emitc.include <"math.h">
// C: emitc.call_opaque "expf"(%x)
// C: emitc.call_opaque "erf"(%y)
// C: arith.negf
// CXX: emitc.include <"cmath">
// CXX: emitc.call_opaque "std::exp"(%x)
// CXX: emitc.call_opaque "std::erf"(%y)
func.func @unused_results_stay(%x: f32, %y: f64) {
  %0 = math.exp %x : f32
  %1 = math.erf %y : f64
  %2 = arith.negf %x : f32
  return
}
