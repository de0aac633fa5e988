// Checks itself: each call of @expect aborts unless its two arguments are equal.
// @numbered gives a matrix whose element (i, j) is 100 * i + j.

!matrix = memref<?x?xi64>
!any = memref<?x?xi64, strided<[?, ?], offset: ?>>
!line = memref<?xi64, strided<[?], offset: ?>>

func.func @main() {
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %A = call @numbered(%c4, %c6) : (index, index) -> !matrix
  call @subviews(%A) : (!matrix) -> ()
  call @reshapes(%A) : (!matrix) -> ()
  call @copies(%A) : (!matrix) -> ()
  call @carried(%A) : (!matrix) -> ()
  call @storage(%c6) : (index) -> ()
  call @globals() : () -> ()
  call @regions(%A) : (!matrix) -> ()
  memref.dealloc %A : !matrix
  return
}

func.func private @expect(%got: i64, %want: i64) {
  %same = arith.cmpi eq, %got, %want : i64
  cf.assert %same, "a \"memref\" holds a wrong value"
  return
}

func.func private @expect_index(%got: index, %want: i64) {
  %number = arith.index_cast %got : index to i64
  call @expect(%number, %want) : (i64, i64) -> ()
  return
}

func.func private @numbered(%rows: index, %columns: index) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c100 = arith.constant 100 : index
  %A = memref.alloc(%rows, %columns) {alignment = 128} : !matrix
  scf.parallel (%i, %j) = (%c0, %c0) to (%rows, %columns) step (%c1, %c1) {
    %hundreds = arith.muli %i, %c100 : index
    %number = arith.addi %hundreds, %j : index
    %element = arith.index_cast %number : index to i64
    memref.store %element, %A[%i, %j] : !matrix
    scf.reduce
  }
  return %A : !matrix
}

// The sum of all elements, and the greatest.
func.func private @totals(%A: !any) -> (i64, i64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %rows = memref.dim %A, %c0 : !any
  %columns = memref.dim %A, %c1 : !any
  %sum, %greatest = scf.parallel (%i, %j) = (%c0, %c0) to (%rows, %columns) step (%c1, %c1) init (%zero, %zero) -> (i64, i64) {
    %x = memref.load %A[%i, %j] : !any
    scf.reduce(%x, %x : i64, i64) {
    ^bb0(%a: i64, %b: i64):
      %s = arith.addi %a, %b : i64
      scf.reduce.return %s : i64
    }, {
    ^bb0(%a: i64, %b: i64):
      %m = arith.maxsi %a, %b : i64
      scf.reduce.return %m : i64
    }
  }
  return %sum, %greatest : i64, i64
}

func.func private @expect_totals(%A: !any, %sum: i64, %greatest: i64) {
  %got:2 = call @totals(%A) : (!any) -> (i64, i64)
  call @expect(%got#0, %sum) : (i64, i64) -> ()
  call @expect(%got#1, %greatest) : (i64, i64) -> ()
  return
}

func.func private @subviews(%A: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %k2 = arith.constant 2 : i64
  %k7 = arith.constant 7 : i64
  %k12 = arith.constant 12 : i64
  %k105 = arith.constant 105 : i64
  %k303 = arith.constant 303 : i64
  %k305 = arith.constant 305 : i64
  %k1218 = arith.constant 1218 : i64
  %odd = memref.subview %A[%c1, %c1] [%c2, 3] [%c2, %c2] : !matrix to memref<?x3xi64, strided<[?, ?], offset: ?>>
  %erased = memref.cast %odd : memref<?x3xi64, strided<[?, ?], offset: ?>> to !any
  call @expect_totals(%erased, %k1218, %k305) : (!any, i64, i64) -> ()
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %erased : !any -> memref<i64>, index, index, index, index, index
  call @expect_index(%offset, %k7) : (index, i64) -> ()
  call @expect_index(%sizes#0, %k2) : (index, i64) -> ()
  call @expect_index(%strides#0, %k12) : (index, i64) -> ()
  %flipped = memref.reinterpret_cast %base to offset: [%offset], sizes: [%sizes#1, %sizes#0], strides: [%strides#1, %strides#0] : memref<i64> to !any
  %corner = memref.load %flipped[%c2, %c0] : !any
  call @expect(%corner, %k105) : (i64, i64) -> ()
  %turned = memref.transpose %erased (i, j) -> (j, i) : !any to !any
  %same = memref.load %turned[%c2, %c0] : !any
  call @expect(%same, %k105) : (i64, i64) -> ()
  %column = memref.subview %erased[0, %c1] [%c2, 1] [1, 1] : !any to !line
  %cell = memref.subview %column[1] [1] [1] : !line to memref<i64, strided<[], offset: ?>>
  %x = memref.load %cell[] : memref<i64, strided<[], offset: ?>>
  call @expect(%x, %k303) : (i64, i64) -> ()
  %axis = arith.subi %sizes#0, %c2 : index
  %rows = memref.dim %erased, %axis : !any
  call @expect_index(%rows, %k2) : (index, i64) -> ()
  return
}

func.func private @reshapes(%A: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c13 = arith.constant 13 : index
  %k201 = arith.constant 201 : i64
  %k302 = arith.constant 302 : i64
  %flat = memref.collapse_shape %A [[0, 1]] : !matrix into memref<?xi64>
  %x = memref.load %flat[%c13] : memref<?xi64>
  call @expect(%x, %k201) : (i64, i64) -> ()
  %cube = memref.expand_shape %flat [[0, 1, 2]] output_shape [%c2, 4, 3] : memref<?xi64> into memref<?x4x3xi64>
  %y = memref.load %cube[%c1, %c0, %c1] : memref<?x4x3xi64>
  call @expect(%y, %k201) : (i64, i64) -> ()
  %tall = memref.subview %A[%c0, %c2] [%c4, %c1] [%c1, %c1] : !matrix to !any
  %column = memref.collapse_shape %tall [[0, 1]] : !any into !line
  %square = memref.expand_shape %column [[0, 1]] output_shape [%c2, %c2] : !line into !any
  %z = memref.load %square[%c1, %c1] : !any
  call @expect(%z, %k302) : (i64, i64) -> ()
  %shape = memref.alloca() : memref<2xindex>
  %c12 = arith.constant 12 : index
  memref.store %c2, %shape[%c0] : memref<2xindex>
  memref.store %c12, %shape[%c1] : memref<2xindex>
  %wide = memref.reshape %A(%shape) : (!matrix, memref<2xindex>) -> !matrix
  %w = memref.load %wide[%c1, %c1] : !matrix
  call @expect(%w, %k201) : (i64, i64) -> ()
  %short = memref.alloc() : memref<2xi64>
  memref.store %w, %short[%c1] : memref<2xi64>
  %long = memref.realloc %short(%c13) {alignment = 64} : memref<2xi64> to memref<?xi64>
  memref.store %z, %long[%c12] : memref<?xi64>
  %kept = memref.load %long[%c1] : memref<?xi64>
  call @expect(%kept, %k201) : (i64, i64) -> ()
  memref.dealloc %long : memref<?xi64>
  return
}

func.func private @copies(%A: !matrix) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %k305 = arith.constant 305 : i64
  %k1218 = arith.constant 1218 : i64
  %odd = memref.subview %A[1, 1] [2, 3] [2, 2] : !matrix to memref<2x3xi64, strided<[?, 2], offset: ?>>
  %dense = memref.alloca() : memref<2x3xi64>
  memref.copy %odd, %dense : memref<2x3xi64, strided<[?, 2], offset: ?>> to memref<2x3xi64>
  %larger = memref.alloc() : memref<5x3xi64>
  %rows = memref.subview %larger[3, 0] [2, 3] [1, 1] : memref<5x3xi64> to memref<2x3xi64, strided<[3, 1], offset: 9>>
  memref.copy %dense, %rows : memref<2x3xi64> to memref<2x3xi64, strided<[3, 1], offset: 9>>
  %padded = memref.alloc() : memref<2x3xi64, strided<[8, 2], offset: 5>>
  memref.copy %rows, %padded : memref<2x3xi64, strided<[3, 1], offset: 9>> to memref<2x3xi64, strided<[8, 2], offset: 5>>
  %erased = memref.cast %padded : memref<2x3xi64, strided<[8, 2], offset: 5>> to !any
  call @expect_totals(%erased, %k1218, %k305) : (!any, i64, i64) -> ()
  memref.dealloc %erased : !any
  memref.dealloc %larger : memref<5x3xi64>
  %empty = call @numbered(%c0, %c2) : (index, index) -> !matrix
  %void = call @numbered(%c0, %c2) : (index, index) -> !matrix
  memref.copy %empty, %void : !matrix to !matrix
  memref.dealloc %empty : !matrix
  memref.dealloc %void : !matrix
  return
}

// Two buffers of different shapes change places three times.
func.func private @carried(%A: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %k2 = arith.constant 2 : i64
  %k3 = arith.constant 3 : i64
  %k305 = arith.constant 305 : i64
  %k3660 = arith.constant 3660 : i64
  %whole = memref.cast %A : !matrix to !any
  %part = memref.subview %A[%c0, %c0] [%c1, %c3] [%c1, %c1] : !matrix to !any
  %first, %second = scf.for %t = %c0 to %c3 step %c1 iter_args(%u = %whole, %v = %part) -> (!any, !any) {
    scf.yield %v, %u : !any, !any
  }
  call @expect_totals(%first, %k3, %k2) : (!any, i64, i64) -> ()
  %rows = memref.dim %first, %c0 : !any
  %is_thin = arith.cmpi eq, %rows, %c1 : index
  %larger = arith.select %is_thin, %second, %first : !any
  call @expect_totals(%larger, %k3660, %k305) : (!any, i64, i64) -> ()
  return
}

func.func private @storage(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %k0 = arith.constant 0 : i64
  %k1 = arith.constant 1 : i64
  %bytes = memref.alloca() {alignment = 64} : memref<64xi8>
  %address = memref.extract_aligned_pointer_as_index %bytes : memref<64xi8> -> index
  %misalignment = arith.remui %address, %c64 : index
  call @expect_index(%misalignment, %k0) : (index, i64) -> ()
  %words = memref.view %bytes[%c8][%n] : memref<64xi8> to memref<?xi64>
  memref.store %k1, %words[%c0] : memref<?xi64>
  %low = memref.load %bytes[%c8] : memref<64xi8>
  %wide = arith.extsi %low : i8 to i64
  call @expect(%wide, %k1) : (i64, i64) -> ()
  %stack = memref.alloca(%n) : memref<?xindex>
  memref.store %c1, %stack[%c3] : memref<?xindex>
  %one = memref.load %stack[%c3] : memref<?xindex>
  call @expect_index(%one, %k1) : (index, i64) -> ()
  // Each turn's alloca is storage of its own, and outlives the turn.
  %start = memref.alloca() : memref<index>
  %last, %before = scf.for %t = %c0 to %c3 step %c1 iter_args(%new = %start, %old = %start) -> (memref<index>, memref<index>) {
    %cell = memref.alloca() : memref<index>
    memref.store %t, %cell[] : memref<index>
    scf.yield %cell, %new : memref<index>, memref<index>
  }
  %turn = memref.load %before[] : memref<index>
  call @expect_index(%turn, %k1) : (index, i64) -> ()
  return
}

func.func private @globals() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %k = arith.constant -3 : i64
  %table = memref.get_global @table : memref<2x2xindex>
  %x = memref.load %table[%c1, %c0] : memref<2x2xindex>
  call @expect_index(%x, %k) : (index, i64) -> ()
  %halves = memref.get_global @halves : memref<2xbf16>
  %half = memref.load %halves[%c1] : memref<2xbf16>
  %whole = arith.fptosi %half : bf16 to i64
  %counter = memref.get_global @counter : memref<i64>
  memref.store %whole, %counter[] : memref<i64>
  %again = memref.get_global @counter : memref<i64>
  %y = memref.load %again[] : memref<i64>
  call @expect(%y, %k) : (i64, i64) -> ()
  return
}

memref.global "private" constant @table : memref<2x2xindex> = dense<[[1, 2], [-3, 4]]> {alignment = 64}
memref.global "private" constant @halves : memref<2xbf16> = dense<[1.0, -3.5]>
memref.global @counter : memref<i64> = uninitialized

// A loop of blocks inside an execute_region walks down the diagonal; a switch follows.
func.func private @regions(%A: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %k0 = arith.constant 0 : i64
  %k606 = arith.constant 606 : i64
  %trace = scf.execute_region -> i64 {
    %rows = memref.dim %A, %c0 : !matrix
    cf.br ^test(%c0, %k0 : index, i64)
  ^done:
    scf.yield %sum : i64
  ^test(%i: index, %sum: i64):
    %next = arith.addi %i, %c1 : index
    %more = arith.cmpi slt, %i, %rows : index
    cf.cond_br %more, ^add, ^done
  ^add:
    %x = memref.load %A[%i, %i] : !matrix
    %larger = arith.addi %sum, %x : i64
    cf.br ^test(%next, %larger : index, i64)
  }
  cf.switch %trace : i64, [default: ^end(%k0, %A : i64, !matrix), 5: ^end(%k0, %A : i64, !matrix), 606: ^end(%trace, %A : i64, !matrix)]
^end(%chosen: i64, %B: !matrix):
  %origin = memref.load %B[%c0, %c0] : !matrix
  %total = arith.addi %chosen, %origin : i64
  call @expect(%total, %k606) : (i64, i64) -> ()
  return
}
