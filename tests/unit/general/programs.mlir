// Functions of two indices, which test_values.py runs before and after each pass.

func.func @divisions(%a: index, %b: index) -> (index, index, index, index, index) {
  %0 = affine.apply affine_map<(i) -> (i mod 3)>(%a)
  %1 = affine.apply affine_map<(i)[s] -> ((i + s) floordiv 4)>(%a)[%b]
  %2 = affine.apply affine_map<(i)[s] -> ((i - s * 2) ceildiv 4)>(%a)[%b]
  %3 = affine.min affine_map<(i)[s] -> (i, s + 1, 5)>(%a)[%b]
  %4 = affine.max affine_map<(i)[s] -> (i, -s)>(%a)[%b]
  return %0, %1, %2, %3, %4 : index, index, index, index, index
}

func.func @known_divisions(%a: index, %b: index) -> (index, index, index, index, index) {
  %x = arith.constant -7 : index
  %y = arith.constant 2 : index
  %r:5 = func.call @divisions(%x, %y) : (index, index) -> (index, index, index, index, index)
  return %r#0, %r#1, %r#2, %r#3, %r#4 : index, index, index, index, index
}

func.func @linearisation(%a: index, %b: index) -> (index, index, index, index) {
  %five = arith.constant 5 : index
  %flat = affine.linearize_index [%a, %b, %a] by (7, %five, 3) : index
  %r:3 = affine.delinearize_index %flat into (4, %five) : index, index, index
  return %flat, %r#0, %r#1, %r#2 : index, index, index, index
}

func.func @affine_loop(%a: index, %b: index) -> index {
  %cell = memref.alloca() : memref<4xindex>
  affine.store %a, %cell[2] : memref<4xindex>
  %r = affine.for %i = max affine_map<()[s] -> (s, -3)>()[%a] to min affine_map<()[s] -> (s + 4, 9)>()[%b] step 2
      iter_args(%sum = %b) -> (index) {
    %term = affine.if affine_set<(i)[s] : (i - s >= 0, i mod 4 - 1 == 0)>(%i)[%b] -> index {
      affine.yield %i : index
    } else {
      %x = affine.load %cell[2] : memref<4xindex>
      affine.yield %x : index
    }
    %next = arith.addi %sum, %term : index
    affine.store %next, %cell[2] : memref<4xindex>
    affine.yield %next : index
  }
  return %r : index
}

func.func @nest(%a: index, %b: index) -> (index, index) {
  %c3 = arith.constant 3 : index
  %r:3 = scf.for %i = %a to %b step %c3 iter_args(%x = %a, %y = %b, %idle = %c3) -> (index, index, index) {
    %z = scf.index_switch %i -> index
    case -2 {
      scf.yield %y : index
    }
    case 3 {
      %0 = arith.muli %x, %idle : index
      scf.yield %0 : index
    }
    default {
      %0 = func.call @distance(%x, %i) : (index, index) -> index
      scf.yield %0 : index
    }
    scf.yield %y, %z, %idle : index, index, index
  }
  %d = func.call @distance(%r#0, %r#2) : (index, index) -> index
  return %d, %r#1 : index, index
}

func.func private @distance(%a: index, %b: index) -> index {
  %less = arith.cmpi slt, %a, %b : index
  cf.cond_br %less, ^swap, ^keep
^swap:
  %0 = arith.subi %b, %a : index
  return %0 : index
^keep:
  %1 = arith.subi %a, %b : index
  return %1 : index
}

func.func @halving(%a: index, %b: index) -> (index, index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %r:2 = scf.while (%x = %a, %sum = %b) : (index, index) -> (index, index) {
    %more = arith.cmpi ne, %c0, %x : index
    scf.condition(%more) %sum, %x : index, index
  } do {
  ^bb0(%sum: index, %x: index):
    %positive = arith.cmpi slt, %c0, %x : index
    %next:3 = scf.if %positive -> (index, index, index) {
      %0 = arith.addi %sum, %x : index
      scf.yield %0, %0, %c2 : index, index, index
    } else {
      %0 = scf.execute_region -> index {
        %1 = arith.muli %sum, %x : index
        scf.yield %1 : index
      }
      scf.yield %x, %0, %c2 : index, index, index
    }
    %half = arith.divsi %x, %next#2 : index
    scf.yield %half, %next#1 : index, index
  }
  return %r#0, %r#1 : index, index
}

func.func @reduction(%a: index, %b: index) -> index {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %r = scf.parallel (%i, %j) = (%a, %b) to (%b, %c4) step (%c1, %c4) init (%a) -> index {
    %product = arith.muli %i, %j : index
    scf.reduce(%product : index) {
    ^bb0(%x: index, %y: index):
      %sum = arith.addi %x, %y : index
      scf.reduce.return %sum : index
    }
  }
  return %r : index
}
