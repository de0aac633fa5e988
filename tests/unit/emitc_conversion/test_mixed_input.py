"""EmitC ops that are already in the input get C types too, and keep their meaning."""

import pytest
from support.conversion import COMPILERS, c_source, run_c

PROGRAM = """
emitc.global static @steps : !emitc.array<2xindex> = dense<[-3, 5]>

// 256 + 1 is 256 in bf16, and the sum of the bits would be something else again.
emitc.func @rounded(%n: i32) -> i32 {
  %one = "emitc.constant"() <{value = 1.0 : bf16}> : () -> bf16
  %x = emitc.cast %n : i32 to bf16
  %sum = emitc.expression %x, %one : (bf16, bf16) -> bf16 {
    %s = emitc.add %x, %one : (bf16, bf16) -> bf16
    emitc.yield %s : bf16
  }
  %r = emitc.cast %sum : bf16 to i32
  emitc.return %r : i32
}

// The condition of an emitc.do reads a value that an scf.for carries.
func.func @counted() -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %steps = emitc.get_global @steps : !emitc.array<2xindex>
  %place = emitc.subscript %steps[%c0] : (!emitc.array<2xindex>, index) -> !emitc.lvalue<index>
  %start = emitc.load %place : !emitc.lvalue<index>
  %total = scf.for %t = %c0 to %c3 step %c1 iter_args(%limit = %c3) -> (index) {
    %k = "emitc.variable"() <{value = 0 : index}> : () -> !emitc.lvalue<index>
    emitc.assign %start : index to %k : !emitc.lvalue<index>
    emitc.do {
      %old = emitc.load %k : !emitc.lvalue<index>
      %new = arith.addi %old, %c1 : index
      emitc.assign %new : index to %k : !emitc.lvalue<index>
    } while {
      %more = emitc.expression %k, %limit : (!emitc.lvalue<index>, index) -> i1 {
        %now = emitc.load %k : !emitc.lvalue<index>
        %less = emitc.cmp le, %now, %limit : (index, index) -> i1
        emitc.yield %less : i1
      }
      emitc.yield %more : i1
    }
    %reached = emitc.load %k : !emitc.lvalue<index>
    scf.yield %reached : index
  }
  %unset = ub.poison : index
  %true = arith.constant true
  %r = arith.select %true, %total, %unset : index
  return %r : index
}

func.func @clamped(%x: f32) -> f32 {
  %low = arith.constant -1.0 : f32
  %high = arith.constant 0.5 : f32
  %sine, %cosine = math.sincos %x : f32
  %sum = arith.subf %cosine, %sine : f32
  %r = math.clampf %sum to [%low, %high] : f32
  return %r : f32
}
"""
MAIN = """
#include <stdio.h>
int main(void) { printf("%d %d %d %g", rounded(256), rounded(7), (int)counted(), clamped(0)); }
"""


@pytest.mark.parametrize("route", COMPILERS)
def test_index_and_bf16_in_emitc_ops(route, tmp_path):
    assert run_c(c_source(PROGRAM, route) + MAIN, COMPILERS[route], tmp_path) == "256 8 6 0.5"
