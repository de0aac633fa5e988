// RUN: mpiopt %s --split-input-file --verify-diagnostics --lower-affine --convert-scf-to-cf

func.func @single_block(%n: index, %c: i1) -> tensor<?xindex> {
  %t = tensor.generate %n {
  ^bb0(%i: index):
    // expected-error @below {{'scf.if' cannot become branches inside 'tensor.generate'}}
    %x = scf.if %c -> (index) {
      scf.yield %i : index
    } else {
      scf.yield %n : index
    }
    tensor.yield %x : index
  } : tensor<?xindex>
  return %t : tensor<?xindex>
}

// -----

func.func @negative_divisor(%i: index) -> index {
  // expected-error @below {{positive}}
  %0 = affine.apply affine_map<(i) -> (i mod -2)>(%i)
  return %0 : index
}
