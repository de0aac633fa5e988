"""A kernel means the same after `import-kernel` as before, and comes out in the forms that can be distributed."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from support.core_semantics import CoreInterpreter, evaluate_kernel

from mpiopt.ir.dialects import core
from mpiopt.ir.parser import parse_module
from mpiopt.ir.printer import print_module
from mpiopt.ir.symbols import symbols_in
from mpiopt.runner.interpreter.core import dtype_of, evaluate
from mpiopt.transforms.frontend.import_kernel import ImportKernel


class Imported:
    def __init__(self, text: str) -> None:
        self.source, module = parse_module(text), parse_module(text)
        ImportKernel().run(module)
        self.module = parse_module(print_module(module))
        self.kernels = {op.spec.name: op for op in self.module.walk() if isinstance(op, core.KernelOp)}

    def compare(self, name: str, extents, draw) -> None:
        kernel = self.kernels[name]
        sizes = dict(zip(map(str, kernel.spec.sizes), itertools.cycle(extents), strict=False))
        place = CoreInterpreter(self.module, sizes).place
        arguments = [
            dtype_of(type.element).cast(draw(place(type.shape), type.element))
            if isinstance(type, core.ArrayType)
            else dtype_of(type).cast(draw((), type))
            for type in kernel.body.arg_types
        ]
        expected = evaluate(self.source, name, arguments)
        actual = evaluate_kernel(self.module, kernel, sizes, arguments)
        for got, wanted in zip(actual, expected, strict=True):
            assert got.shape == wanted.shape
            np.testing.assert_allclose(got.view(wanted.dtype), wanted, rtol=1e-12, err_msg=f"{sizes} {arguments}")

    def forms(self, name: str) -> set[str]:
        found = set()
        for op in self.kernels[name].walk():
            if isinstance(op, core.FoldOp):
                found.add("scan" if op.spec.scan else "fold")
            elif isinstance(op, core.ComputeOp) and (output := op.spec.outputs[0]).combine:
                regular = len(set(output.at)) == len(output.at) and set(output.at) <= {s.index for s in op.domain}
                found.add("reduce" if regular else "scatter")
            elif op.name in ("scf.for", "scf.while"):
                found.add("loop")
        return found


TEXT = (Path(__file__).parent / "programs.mlir").read_text()


@pytest.fixture(scope="module")
def programs() -> Imported:
    return Imported(TEXT)


@pytest.mark.parametrize("name", re.findall(r"func\.func @(\w+)", TEXT))
def test_program(programs, name):
    random = np.random.default_rng(0)
    for extents in ((0,), (1,), (3, 0), (4, 3, 2), (5, 6, 1)):
        programs.compare(name, extents, lambda shape, _: random.integers(-9, 10, shape))
    forms = symbols_in(programs.source)[name].attributes.get("test.forms")
    assert programs.forms(name) == set(forms.data.split() if forms else ())


SEARCH = """
func.func @search(%x: tensor<?x?x2xT>, %best: tensor<?xT>, %at: tensor<?xi32>) -> (tensor<?xT>, tensor<?xi32>) {
  %0:2 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (i)>, affine_map<(i, j, k) -> (i)>],
      iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%x : tensor<?x?x2xT>) outs(%best, %at : tensor<?xT>, tensor<?xi32>) {
  ^bb0(%new: T, %old: T, %place: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    BODY
    %position = arith.select %take, %here, %place : i32
    linalg.yield %value, %position : T, i32
  } -> (tensor<?xT>, tensor<?xi32>)
  return %0#0, %0#1 : tensor<?xT>, tensor<?xi32>
}
"""
SELECT = "\n%value = arith.select %take, %new, %old : T"
LIKE_NUMPY = """
    %better = arith.cmpf ogt, %new, %old : T
    %new_nan = arith.cmpf une, %new, %new : T
    %old_number = arith.cmpf ord, %old, %old : T
    %first_nan = arith.andi %new_nan, %old_number : i1
    %take = arith.ori %better, %first_nan : i1"""
LOWEST_ON_TIES = """
    %better = arith.cmpf olt, %new, %old : T
    %same = arith.cmpf oeq, %new, %old : T
    %lower = arith.cmpi slt, %here, %place : i32
    %tie = arith.andi %same, %lower : i1
    %take = arith.ori %better, %tie : i1"""
SEARCHES = [
    ("f32", "%take = arith.cmpf ogt, %new, %old : T" + SELECT, "reduce"),
    ("f16", "%take = arith.cmpf oge, %old, %new : T" + SELECT, "reduce"),
    ("f64", "%take = arith.cmpf ogt, %new, %old : T\n%value = arith.maximumf %new, %old : T", "reduce"),
    ("f32", "%take = arith.cmpf ole, %new, %old : T\n%value = arith.minimumf %old, %new : T", "reduce"),
    ("f32", LIKE_NUMPY + SELECT, "reduce"),
    ("f32", LOWEST_ON_TIES + SELECT, "reduce"),
    ("i8", "%take = arith.cmpi sge, %new, %old : T" + SELECT, "reduce"),
    ("i8", "%take = arith.cmpi ult, %new, %old : T\n%value = arith.minui %old, %new : T", "reduce"),
    ("f32", "%take = arith.cmpf ugt, %new, %old : T" + SELECT, "fold"),
    ("i8", "%take = arith.cmpi ugt, %new, %old : T\n%value = arith.maxsi %old, %new : T", "fold reduce"),
]


@pytest.mark.parametrize(("element", "body", "forms"), SEARCHES, ids=range(len(SEARCHES)))
def test_search_keeps_ties_nans_and_the_initial_value(element, body, forms):
    search, random = Imported(SEARCH.replace("BODY", body).replace("T", element)), np.random.default_rng(0)
    floats, integers = [-np.inf, -1, -0.0, 0.0, 1, 1, np.inf, np.nan], [-128, -1, 0, 1, 2, 127]

    def draw(shape, type):
        return random.choice(floats if dtype_of(type).is_float else integers, shape)

    for extents in ((4, 0), (30, 1), (30, 3)):
        search.compare("search", extents, draw)
    assert search.forms("search") == set(forms.split())


PACKING = """
func.func @tiles(%x: tensor<?x?xi8>, %tiles: tensor<?x?x2x3xi8>) -> (tensor<?x?x2x3xi8>, tensor<?x?xi8>) {
  %pad = arith.constant -1 : i8
  %0 = linalg.pack %x padding_value(%pad : i8) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 3]
    into %tiles : tensor<?x?xi8> -> tensor<?x?x2x3xi8>
  %1 = linalg.unpack %0 outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 3]
    into %x : tensor<?x?x2x3xi8> -> tensor<?x?xi8>
  return %0, %1 : tensor<?x?x2x3xi8>, tensor<?x?xi8>
}
"""


def test_pack_pads_and_unpack_undoes_it():
    packing, x = Imported(PACKING), np.arange(20, dtype=np.int8).reshape(4, 5)
    wanted = np.pad(x, [(0, 2), (0, 1)], constant_values=-1).reshape(2, 3, 3, 2).transpose(2, 0, 3, 1)
    packed, plain = evaluate_kernel(
        packing.module, packing.kernels["tiles"], {"x_dim0": 4, "x_dim1": 5}, [x, 0 * wanted]
    )
    np.testing.assert_array_equal(packed, wanted)
    np.testing.assert_array_equal(plain, x)


def test_the_manual_s_example():
    text = (Path(__file__).parents[3] / "docs" / "input.md").read_text()
    Imported(re.search(r"```mlir(.*?)```", text, re.DOTALL)[1]).compare(
        "difference", (5,), lambda shape, _: np.indices(shape)[0] ** 2
    )
