"""The reference interpreter agrees with LLVM's sequential lowering, and refuses what has no meaning."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from support.kernels import EXAMPLES
from support.llvm import lower_with_llvm, needs_llvm
from xdsl.dialects.builtin import TensorType

from mpiopt.ir.parser import parse_module
from mpiopt.runner.dtypes import DTYPES
from mpiopt.runner.interpreter import nest
from mpiopt.runner.interpreter.core import Interpreter, UndefinedBehaviour, dtype_of, evaluate

FLOATS, INTEGERS = ("f64", "f32", "f16", "bf16"), ("i1", "i8", "i16", "i64")
FLOAT_EDGES = [0.0, -0.0, 1.0, -1.5, 2.5, 0.1, 1e-6, 1e-39, 259.0, -7e4, np.inf, -np.inf, np.nan]
FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
LOWERABLE_EXAMPLES = ("jacobi_2d", "heat_3d", "cg", "softmax_f32", "layer_norm", "mlp")
EXACT_MATH = "absf ceil floor round roundeven trunc sqrt"
ROUNDED_MATH = "acos asinh atan cbrt cos erf erfc exp exp2 expm1 log log1p log2 rsqrt sin tan tanh"


def assert_same(ours, theirs, tolerance=0.0, context=""):
    for mine, other in zip(ours, theirs, strict=True):
        assert (mine.dtype, mine.shape) == (other.dtype, other.shape), context
        if mine.dtype.kind == "f":
            np.testing.assert_allclose(mine, other, tolerance, tolerance, err_msg=context)
        else:
            np.testing.assert_array_equal(mine, other, err_msg=context)


def edges(type: str) -> np.ndarray:
    if type in FLOATS:
        return DTYPES[type].cast(FLOAT_EDGES)
    if type == "i1":
        return np.array([False, True])
    limits = np.iinfo(DTYPES[type].numpy)
    return np.array([0, 1, -1, 2, 5, -7, 100, limits.max, limits.min + 1, limits.min], limits.dtype)


def scalar_ops():
    """Each entry: the op's text, its operand types, its result types, where it is defined, and its tolerance."""

    def divides(a, b):
        return (b != 0) & (a != a.min())

    def shifts(a, b):
        return (b >= 0) & (b < 8 * a.itemsize)

    for t in FLOATS:
        for name in ["addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf", "maxnumf", "minnumf"]:
            yield f"arith.{name} %0, %1 : {t}", [t, t], [t], None, 0
        for other in FLOATS[: min(2, FLOATS.index(t))]:
            yield f"arith.extf %0 : {t} to {other}", [t], [other], None, 0
            yield f"arith.truncf %0 : {other} to {t}", [other], [t], None, 0
        yield f"arith.fptosi %0 : {t} to i16", [t], ["i16"], lambda a: abs(a) < 300, 0
        yield f"arith.fptoui %0 : {t} to i8", [t], ["i8"], lambda a: (a >= 0) & (a < 256), 0
        for name, source in itertools.product(("sitofp", "uitofp"), ("i1", "i16")):
            yield f"arith.{name} %0 : {source} to {t}", [source], [t], None, 0
    for predicate in FLOAT_PREDICATES.split():
        yield f"arith.cmpf {predicate}, %0, %1 : f32", ["f32"] * 2, ["i1"], None, 0
    for names, tolerance in ((EXACT_MATH, 0), (ROUNDED_MATH, 1e-14)):
        yield from ((f"math.{name} %0 : f64", ["f64"], ["f64"], None, tolerance) for name in names.split())
    yield from ((f"math.{name} %0, %1 : f32", ["f32"] * 2, ["f32"], None, 1e-6) for name in ("powf", "atan2"))
    yield "math.fma %0, %1, %2 : f32", ["f32"] * 3, ["f32"], None, 0
    yield "arith.bitcast %0 : bf16 to i16", ["bf16"], ["i16"], np.isfinite, 0
    for t in INTEGERS:
        for name in ["addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"]:
            yield f"arith.{name} %0, %1 : {t}", [t, t], [t], None, 0
        for predicate in ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]:
            yield f"arith.cmpi {predicate}, %0, %1 : {t}", [t, t], ["i1"], None, 0
        for name in ("trunci",) if t == "i64" else ("extsi", "extui"):
            yield f"arith.{name} %0 : {t} to i32", [t], ["i32"], None, 0
    yield "arith.trunci %0 : i8 to i1", ["i8"], ["i1"], None, 0
    for t in ("i8", "i64"):
        for name in ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"]:
            yield f"arith.{name} %0, %1 : {t}", [t, t], [t], divides, 0
        yield from ((f"arith.{name} %0, %1 : {t}", [t, t], [t], shifts, 0) for name in ("shli", "shrsi", "shrui"))
        yield from ((f"math.{name} %0 : {t}", [t], [t], None, 0) for name in ("absi", "ctlz", "cttz", "ctpop"))
        yield f"math.ipowi %0, %1 : {t}", [t, t], [t], lambda a, b: (a != 0) & (b > -9), 0
        yield from ((f"arith.mul{s}i_extended %0, %1 : {t}", [t, t], [t, t], None, 0) for s in "su")
        yield f"arith.addui_extended %0, %1 : {t}, i1", [t, t], [t, "i1"], None, 0


@needs_llvm
def test_scalar_ops_at_their_edges():
    ops, text = list(scalar_ops()), ""
    for number, (op, inputs, outputs, _, _) in enumerate(ops):
        parameters, types = ", ".join(f"%{i}: {type}" for i, type in enumerate(inputs)), ", ".join(outputs)
        names = ", ".join(f"%r{i}" for i in range(len(outputs)))
        text += f"func.func @f{number}({parameters}) -> ({types}) {{ {names} = {op}\n return {names} : {types} }}\n"
    module = parse_module(text)
    oracle, interpreter = lower_with_llvm(module), Interpreter(module)
    for number, (op, inputs, _, defined, tolerance) in enumerate(ops):
        operands = [grid.ravel() for grid in np.meshgrid(*map(edges, inputs))]
        operands = [x[defined(*operands)] if defined else x[:: 1 + x.size // 200] for x in operands]
        theirs = [np.array(column) for column in zip(*map(oracle[f"f{number}"], *operands), strict=True)]
        with np.errstate(all="ignore"):
            assert_same(interpreter.call(f"f{number}", operands), theirs, tolerance, op)
            last = interpreter.call(f"f{number}", [x[-1] for x in operands])
        assert_same(last, [column[-1] for column in theirs], tolerance, op)


def random_argument(type, random, extents):
    dtype = dtype_of(type)
    if not isinstance(type, TensorType):
        return 0.125 if dtype.is_float else 2
    shape = [extents[axis] if extent < 0 else extent for axis, extent in enumerate(type.get_shape())]
    return dtype.cast(random.uniform(-1, 1, shape) if dtype.is_float else random.integers(-2, 2, shape) * 63)


@needs_llvm
@pytest.mark.parametrize(
    ("path", "extents"),
    [
        (Path(__file__).with_name("programs.mlir"), (5, 7, 4)),
        *((EXAMPLES / f"{name}.mlir", (6, 6, 6)) for name in LOWERABLE_EXAMPLES),
    ],
    ids=lambda value: getattr(value, "stem", ""),
)
def test_programs(path, extents, monkeypatch):
    module = parse_module(path.read_text(), str(path))
    for name, oracle in lower_with_llvm(module).items():
        random = np.random.default_rng(0)
        arguments = [random_argument(arg.type, random, extents) for arg in Interpreter(module).body_of(name).args]
        tolerance = 2e-6 if any(getattr(x, "dtype", None) == np.float32 for x in arguments) else 1e-13
        for limit, in_order in itertools.product((1 << 20, 6), (False, True)):
            monkeypatch.setattr(nest, "_BOX_POINTS", limit)
            monkeypatch.setattr(nest, "_FACTOR_ELEMENTS", limit)
            ours = evaluate(module, name, arguments, sums_in_order=in_order)
            assert_same(ours, oracle(*arguments), tolerance, f"{name}, {limit=}, {in_order=}")


def run_body(body: str, result: str, *indices):
    x = np.arange(12.0).reshape(3, 4)
    text = f"""func.func @f(%x: tensor<3x4xf64>, %i: tensor<2x1xindex>, %k: index) -> {result} {{
      {body}
      return %r : {result}
    }}"""
    return evaluate(parse_module(text), "f", [x, [[2], [0]], *indices])[0]


def test_ops_that_llvm_cannot_lower():
    gather = "%g = tensor.gather %x[%i] gather_dims([1]) : (tensor<3x4xf64>, tensor<2x1xindex>) -> tensor<2x3x1xf64>\n"
    assert run_body(gather.replace("%g", "%r"), "tensor<2x3x1xf64>", 0)[..., 0].tolist() == [[2, 6, 10], [0, 4, 8]]
    scatter = """%n = arith.negf %g : tensor<2x3x1xf64>
      %r = tensor.scatter %n into %x[%i] scatter_dims([1]) unique
        : (tensor<2x3x1xf64>, tensor<3x4xf64>, tensor<2x1xindex>) -> tensor<3x4xf64>"""
    assert run_body(gather + scatter, "tensor<3x4xf64>", 0)[1].tolist() == [-4, 5, -6, 7]
    softmax = "%r = linalg.softmax dimension(0) ins(%x : tensor<3x4xf64>) outs(%x : tensor<3x4xf64>) -> tensor<3x4xf64>"
    pack = """%fill = arith.constant -1.0 : f64
      %e = tensor.empty() : tensor<4x2x2xf64>
      %p = linalg.pack %x padding_value(%fill : f64) outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [2]
        into %e : tensor<3x4xf64> -> tensor<4x2x2xf64>\n"""
    assert run_body(pack.replace("%p", "%r"), "tensor<4x2x2xf64>", 0)[1].tolist() == [[1, 5], [9, -1]]
    unpack = """%r = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [2]
        into %x : tensor<4x2x2xf64> -> tensor<3x4xf64>"""
    assert run_body(pack + unpack, "tensor<3x4xf64>", 0).ravel().tolist() == list(range(12))
    column = np.exp([0, 4, 8])
    np.testing.assert_allclose(run_body(softmax, "tensor<3x4xf64>", 0)[:, 1], column / column.sum())


@pytest.mark.parametrize(
    ("body", "result", "k", "message"),
    [
        ("%r = tensor.extract %x[%k, %k] : tensor<3x4xf64>", "f64", -1, "outside an axis of 3"),
        ("%r = arith.divsi %k, %k : index", "index", 0, "divides by zero"),
        (
            "%r = tensor.extract_slice %x[0, %k] [1, 2] [1, 2] : tensor<3x4xf64> to tensor<2xf64>",
            "tensor<2xf64>",
            2,
            "from 2 to 4 on an axis of 4",
        ),
    ],
)
def test_undefined_behaviour_is_located(body, result, k, message):
    with pytest.raises(UndefinedBehaviour, match=message) as caught:
        run_body(body, result, k)
    assert caught.value.diagnostic.position.line == 2
