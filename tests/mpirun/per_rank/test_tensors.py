"""Tensors in per-rank code: buffers give the same values, never overwrite what is still needed, and are all freed."""

import numpy as np
import pytest
from support.per_rank import Script, Step, toolchain_named

X = np.arange(12.0).reshape(3, 4)
T, D = "tensor<3x4xf64>", "tensor<?x?xf64>"

FUNCTIONS = f"""
func.func private @both(%a: {T}) -> ({T}, {T}) {{
  return %a, %a : {T}, {T}
}}"""


def with_corner(array, value):
    return np.where(X == 0, value, array)


def softmax(array):
    return np.exp(array) / np.exp(array).sum(1, keepdims=True)


CASES = [
    # The operand of an insert is read again afterwards.
    (
        f"""%v = arith.constant 50.0 : f64
        %a = tensor.insert %v into %x[%c0, %c0] : {T}
        %y = arith.addf %a, %x : {T}""",
        with_corner(X, 50) + X,
    ),
    # Carried values swap, and the loop's body reads the tensor that it starts from.
    (
        f"""%a, %y = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %x, %q = %x) -> ({T}, {T}) {{
          %sum = linalg.add ins(%p, %x : {T}, {T}) outs(%p : {T}) -> {T}
          scf.yield %q, %sum : {T}, {T}
        }}""",
        3 * X,
    ),
    (
        f"""%y, %n = scf.while (%a = %x, %i = %c0) : ({T}, index) -> ({T}, index) {{
          %more = arith.cmpi slt, %i, %c2 : index
          scf.condition(%more) %a, %i : {T}, index
        }} do {{
        ^body(%b: {T}, %j: index):
          %next = arith.addi %j, %c1 : index
          %squared = arith.mulf %b, %b : {T}
          scf.yield %squared, %next : {T}, index
        }}""",
        X**4,
    ),
    (
        f"""%a, %b = func.call @both(%x) : ({T}) -> ({T}, {T})
        %v = arith.constant -1.0 : f64
        %c = tensor.insert %v into %a[%c0, %c0] : {T}
        %y = arith.subf %c, %b : {T}""",
        with_corner(0, -1),
    ),
    # A constant is never written to.
    (
        f"""%table = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf64>
        %start = arith.constant dense<[[1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0]]> : tensor<2x4xf64>
        %y = linalg.matmul ins(%table, %x : tensor<2x3xf64>, {T}) outs(%start : tensor<2x4xf64>) -> tensor<2x4xf64>""",
        np.arange(1, 7).reshape(2, 3) @ X + np.eye(1, 8).reshape(2, 4),
    ),
    (
        f"""%column = tensor.extract_slice %x[0, 1] [2, 1] [2, 1] : {T} to tensor<2xf64>
        %y = tensor.insert_slice %column into %x[%c1, 0] [1, 2] [1, 3] : tensor<2xf64> into {T}""",
        np.where(X == 4, 1, np.where(X == 7, 9, X)),
    ),
    (
        f"""%d = tensor.cast %x : {T} to {D}
        %v = arith.constant 7.0 : f64
        %padded = tensor.pad %d low[%c1, 0] high[0, 2] {{
        ^at(%i: index, %j: index):
          tensor.yield %v : f64
        }} : {D} to {D}
        %twice = tensor.concat dim(1) %padded, %padded : ({D}, {D}) -> {D}
        %flat = tensor.collapse_shape %twice [[0, 1]] : {D} into tensor<?xf64>
        %c16 = arith.constant 16 : index
        %folded = tensor.expand_shape %flat [[0, 1]] output_shape [%c16, 3] : tensor<?xf64> into tensor<?x3xf64>
        %y = tensor.cast %folded : tensor<?x3xf64> to tensor<16x3xf64>""",
        np.tile(np.pad(X, [(1, 0), (0, 2)], constant_values=7), 2).reshape(16, 3),
    ),
    (
        f"""%empty = tensor.empty() : tensor<3x2xf64>
        %y = linalg.generic {{
          indexing_maps = [affine_map<(i, j) -> (i, 2 * j + 1)>, affine_map<(i, j) -> (i, j)>],
          iterator_types = ["parallel", "parallel"]
        }} ins(%x : {T}) outs(%empty : tensor<3x2xf64>) {{
        ^at(%a: f64, %unused: f64):
          %j = linalg.index 1 : index
          %b = tensor.extract %x[%j, %j] : {T}
          %sum = arith.addf %a, %b : f64
          linalg.yield %sum : f64
        }} -> tensor<3x2xf64>""",
        X[:, 1::2] + X.diagonal()[:2],
    ),
    (
        f"""%y = tensor.generate {{
        ^at(%i: index, %j: index):
          %a = tensor.extract %x[%j, %i] : {T}
          tensor.yield %a : f64
        }} : tensor<4x3xf64>""",
        X.T,
    ),
    (f"%y = linalg.softmax dimension(1) ins(%x : {T}) outs(%x : {T}) -> {T}", softmax(X)),
]


@pytest.mark.parametrize("route", ["c", "llvm"])
def test_buffers_keep_the_meaning_of_tensors(tmp_path, route):
    steps = [Step(ops, T, "tensor<{}x{}xf64>".format(*result.shape), [X], [result]) for ops, result in CASES]
    Script(FUNCTIONS, steps).check(route, toolchain_named("mpicc"), tmp_path)
