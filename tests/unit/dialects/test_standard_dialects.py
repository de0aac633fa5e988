"""The dialects around ours read, print and refuse what LLVM 22 does."""

import itertools
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import linalg
from mpiopt.ir.dialects.linalg.named import DEFINITIONS
from mpiopt.ir.parser import parse_module
from mpiopt.ir.printer import print_module

needs_llvm = pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs mlir-opt-22")
HERE = Path(__file__).parent
FILES = [HERE / "standard.mlir", HERE.parent / "frontend" / "programs.mlir"]


def llvm(text: str, *flags: str) -> subprocess.CompletedProcess:
    return subprocess.run(["mlir-opt-22", *flags], input=text, capture_output=True, text=True)


def llvm_generic(text: str, *flags: str) -> str:
    done = llvm(text, "--mlir-print-op-generic", *flags)
    assert not done.returncode, done.stderr
    return done.stdout


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_both_forms_come_back(path):
    module = parse_module(path.read_text())
    custom = print_module(module)
    assert not re.search(r'"\w+\.\w+"\(', custom)
    for generic in (False, True):
        assert parse_module(print_module(module, generic)).is_structurally_equivalent(module)


@needs_llvm
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_llvm_sees_the_same_ir(path):
    wanted = llvm_generic(path.read_text())
    for source, generic in itertools.product((path.read_text(), wanted), (False, True)):
        assert llvm_generic(print_module(parse_module(source), generic)) == wanted


def named_op(name: str) -> str:
    """A function with one use of the op, on operands whose loops all have different lengths."""
    definition = DEFINITIONS[name]
    windows = len(definition.windows) * (name not in ("conv_1d", "conv_2d", "conv_3d"))
    steps = [[2, 3, 4][:windows], [3, 1, 2][:windows]] if windows else [[1] * len(definition.windows)] * 2
    maps = definition.maps(2, *steps)
    last = range(1, maps[0].num_dims + 1)
    integers = name.endswith(("_q", "unsigned")) or name.startswith("quantized")
    converts = "*" not in definition.indexing or name in ("fill", "copy")
    wide, narrow = ("i32", "i8") if integers else ("f32", "f16")
    elements = [narrow if converts else wide] * (len(maps) - 1) + [wide]
    elements[0] = "i1" if name == "select" else wide if name == "fill" else elements[0]
    if name == "fill_rng_2d":
        elements = ["f64", "f64", "i32", "f32"]
    types = [
        f"tensor<{''.join(f'{index + 1}x' for index in map.eval(last, []))}{element}>"
        if map.results or map is maps[-1]
        else element
        for map, element in zip(maps, elements, strict=True)
    ]
    strides = "{{strides = dense<{1}> : tensor<{0}xi64>, dilations = dense<{2}> : tensor<{0}xi64>}}".format(
        windows, *steps
    )
    *inputs, output = (f"%a{number}" for number in range(len(types)))
    return f"""func.func @{name}({", ".join(f"%a{n}: {type}" for n, type in enumerate(types))}) -> {types[-1]} {{
      %0 = linalg.{name} {strides * bool(windows)} ins({", ".join(inputs)} : {", ".join(types[:-1])})
        outs({output} : {types[-1]}) -> {types[-1]}
      return %0 : {types[-1]}
    }}"""


def meaning(op: linalg.StructuredOp):
    """Maps, iterators and body, with the loops numbered in the order in which the operands first use them."""
    order = list(dict.fromkeys(re.findall(r"d\d+", str([str(result) for map in op.maps() for result in map.results]))))
    maps = [
        re.sub(r"d\d+", lambda loop: str(order.index(loop[0])), str(result)) for m in op.maps() for result in m.results
    ]
    numbers = {argument: argument.index for argument in op.body.block.args}
    steps = []
    for step in op.body.ops:
        # LLVM folds constants and hoists them.
        if step.name == "linalg.index" or any(value in numbers for value in step.operands):
            operands = [numbers[value] for value in step.operands if value in numbers]
            steps.append((step.name, step.properties, operands, step.result_types))
            numbers |= dict.fromkeys(step.results, len(numbers))
    return maps, [op.iterators()[int(loop[1:])] for loop in order], steps


@needs_llvm
def test_named_ops_mean_what_llvm_generalises_them_to():
    text = "\n".join(named_op(name) for name in DEFINITIONS if name not in ("contract", "elementwise"))
    ours, theirs = parse_module(text), parse_module(llvm(text, "--linalg-generalize-named-ops").stdout)
    assert llvm_generic(print_module(ours, generic=True)) == llvm_generic(print_module(ours)) == llvm_generic(text)
    nests = ([op for op in module.walk() if isinstance(op, linalg.StructuredOp)] for module in (ours, theirs))
    for named, generic in zip(*nests, strict=True):
        assert isinstance(generic, linalg.GenericOp)
        assert meaning(named) == meaning(generic), named.name


ARGUMENTS = "%i: i32, %n: index, %f: f32, %v: tensor<4xf32>, %t: tensor<4x6xf32>, %m: memref<4x6xf32>, %c: i1"
V, T, M = "tensor<4xf32>", "tensor<4x6xf32>", "memref<4x6xf32>"
REFUSED = {
    "arith.addi %f, %f : f32": "works on signless integers",
    "math.exp %i : i32": "works on floats",
    "arith.extsi %i : i32 to i16": "must be wider",
    f"arith.fptosi %v : {V} to tensor<5xi32>": "shape must stay",
    "arith.index_cast %i : i32 to i64": "exactly one side",
    "arith.cmpi less, %i, %i : i32": "unknown predicate",
    f"tensor.empty(%n) : {V}": "one size for each",
    f"tensor.extract %t[%n] : {T}": "takes 2 indices",
    f"tensor.extract_slice %t[0, 0] [2, 3] [1, 1] : {T} to tensor<3x2xf32>": "another shape",
    f"tensor.extract_slice %v[1] [3] [2] : {V} to tensor<3xf32>": "reaches index 5",
    f"tensor.collapse_shape %t [[0, 1]] : {T} into tensor<25xf32>": "not the product",
    f"tensor.concat dim(0) %v, %v : ({V}, {V}) -> tensor<9xf32>": "do not fit",
    f"tensor.cast %v : {V} to tensor<?xf64>": "cannot cast",
    "tensor.from_elements %f : tensor<2xf32>": "do not make",
    f"linalg.matvec ins(%t, %v : {T}, {V}) outs(%v : {V}) -> {V}": "disagree on the trip count",
    f"linalg.conv_1d ins(%v, %v : {V}, {V}) outs(%v : {V}) -> {V}": "out of bounds",
    f"linalg.add ins(%v : {V}) outs(%v : {V}) -> {V}": "takes 2 inputs",
    f"linalg.transpose ins(%t : {T}) outs(%t : {T}) permutation = [0, 0]": "distinct axes",
    f"linalg.reduce {{ arith.addf }} ins(%t : {T}) outs(%v : {V}) dimensions = [0]": "disagree on the trip count",
    f"linalg.softmax dimension(1) ins(%v : {V}) outs(%v : {V}) -> {V}": "has no axis 1",
    "linalg.index 0 : index": "in the body of a linalg op",
    f"memref.subview %m[1, 0] [1, 2] [1, 1] : {M} to memref<2xf32>": "starts at 6",
    f"memref.cast %m : {M} to memref<4x6xf32, strided<[7, 1]>>": "cannot cast",
    f"memref.load %m[%n] : {M}": "takes 2 indices",
    "memref.get_global @none : memref<f32>": "no memref.global",
    "scf.if %c -> f32 { scf.yield %f : f32 }": "must have an else",
    "scf.for %k = %n to %n step %n iter_args(%a = %f) -> f32 { scf.yield %i : i32 }": "must have the types (f32)",
    "affine.apply affine_map<(a, b) -> (a * b)>(%n, %n)": "not affine",
    "func.call @f() : () -> i32": "the arguments of @f",
}


def refused(op: str) -> str:
    return f"func.func @f({ARGUMENTS}) {{\n  %0 = {op}\n  return\n}}\n"


@pytest.mark.parametrize("op", REFUSED)
def test_refusal_is_located(op):
    with pytest.raises(CompileError, match=re.escape(REFUSED[op])) as error:
        parse_module(refused(op))
    assert error.value.diagnostic.position.line == 2


@needs_llvm
def test_llvm_refuses_them_too():
    errors = llvm("// -----\n".join(map(refused, REFUSED)), "--split-input-file").stderr
    assert len(set(re.findall(r"<stdin>:(\d+):\d+: error", errors))) == len(REFUSED)
