"""The general passes keep values: LLVM runs each program as written, and as we leave it."""

import itertools
import math
import struct
from pathlib import Path

import numpy as np
import pytest
from support.llvm import lower_with_llvm, needs_llvm

from mpiopt.ir.dialects import arith, func
from mpiopt.ir.integers import INTEGER_RULES
from mpiopt.ir.parser import parse_module
from mpiopt.ir.pass_manager import run_passes
from mpiopt.ir.pipeline_parser import parse_pipeline
from mpiopt.transforms import find_pass
from mpiopt.transforms.general.arithmetic import FLOAT_RULES
from mpiopt.transforms.general.constants import elements, scalar_type, to_bits

pytestmark = needs_llvm

PROGRAMS = Path(__file__).with_name("programs.mlir").read_text()


def transformed(text, pipeline):
    module = parse_module(text)
    run_passes(module, parse_pipeline(pipeline, find_pass))
    return module


def results(module):
    inputs = list(itertools.product((-8, -5, -1, 0, 3, 4, 13), repeat=2))
    return {name: [[int(x) for x in f(a, b)] for a, b in inputs] for name, f in lower_with_llvm(module).items()}


@pytest.mark.parametrize(
    ("pipeline", "gone"),
    [
        ("inline,cse", "scf.execute_region"),
        ("lower-affine,convert-scf-to-cf", ("affine.", "scf.")),
        ("lower-affine,convert-scf-to-cf,inline,cse,canonicalize", "func.call"),
    ],
)
def test_control_flow(pipeline, gone):
    module = transformed(PROGRAMS, pipeline)
    assert not [op.name for op in module.walk() if op.name.startswith(gone)]
    assert results(module) == results(parse_module(PROGRAMS))


def test_a_loop_ends_where_its_last_step_would_overflow():
    text = """func.func @trips(%lo: i8, %hi: i8, %step: i8) -> i8 {
      %c0 = arith.constant 0 : i8
      %c1 = arith.constant 1 : i8
      %n = scf.for %i = %lo to %hi step %step iter_args(%count = %c0) -> (i8) : i8 {
        %next = arith.addi %count, %c1 : i8
        scf.yield %next : i8
      }
      return %n : i8
    }"""
    trips = lower_with_llvm(transformed(text, "convert-scf-to-cf"))["trips"]
    for bounds in [(-128, 127, 100), (120, 127, 9), (0, 126, 7), (5, -5, 2)]:
        assert trips(*bounds) == [len(range(*bounds))]


INTEGERS = {
    "i8": [-128, -7, -1, 0, 1, 3, 7, 127],
    # The last rounds to f32 wrongly by way of a double.
    "i64": [-(2**63), -9, -1, 0, 1, 63, 2**63 - 1, 2**60 + 2**36 + 1],
}
FLOATS = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -2.5, 0.1, 127.9, 3e38, 1e-44]
CASTS = [
    *(("extsi", "i8", "i64"), ("extui", "i8", "i64"), ("trunci", "i64", "i8"), ("index_cast", "i8", "index")),
    *(("index_castui", "i8", "index"), ("sitofp", "i64", "f32"), ("uitofp", "i64", "f32"), ("uitofp", "i64", "f64")),
    *(("fptosi", "f32", "i8"), ("fptoui", "f64", "i8"), ("extf", "f32", "f64"), ("truncf", "f64", "f32")),
    ("bitcast", "i64", "f64"),
]


def literal(value, type):
    if type in INTEGERS:
        return str(value)
    return "0x" + struct.pack(">f" if type == "f32" else ">d", value).hex()


def operations():
    """Each as its text on %a and %b, with the type of those and of its result."""
    for type in INTEGERS:
        yield from ((f"{name} %a, %b : {type}", type, type) for name in INTEGER_RULES)
    yield from ((f"cmpi {p}, %a, %b : i8", "i8", "i1") for p in arith.CMPI_COMPARISON_OPERATIONS)
    yield from ((f"{name} %a, %b : f32", "f32", "f32") for name in FLOAT_RULES)
    yield from ((f"cmpf {p}, %a, %b : f64", "f64", "i1") for p in arith.CMPF_COMPARISON_OPERATIONS)
    yield from ((f"{name} %a : {source} to {target}", source, target) for name, source, target in CASTS)
    yield "negf %a : f32", "f32", "f32"


def test_folded_constants_are_what_the_machine_computes():
    cases = list(operations())
    on_arguments = "".join(
        f"func.func @f{n}(%a: {type}, %b: {type}) -> {result} {{ %r = arith.{text} return %r : {result} }}\n"
        for n, (text, type, result) in enumerate(cases)
    )
    machine = lower_with_llvm(parse_module(on_arguments))
    for n, (text, type, result) in enumerate(cases):
        values = INTEGERS.get(type, FLOATS)
        pairs = list(itertools.product(range(len(values)), repeat=2) if "%b" in text else enumerate([0] * len(values)))
        lines = [f"%c{i} = arith.constant {literal(value, type)} : {type}" for i, value in enumerate(values)]
        lines += [f"%r{i}_{j} = arith.{text.replace('%a', f'%c{i}').replace('%b', f'%c{j}')}" for i, j in pairs]
        types, body = ", ".join([result] * len(pairs)), "\n".join(lines)
        names = ", ".join(f"%r{i}_{j}" for i, j in pairs)
        module = transformed(f"func.func @f() -> ({types}) {{ {body} return {names} : {types} }}", "canonicalize")
        [returned] = (op.operands for op in module.walk() if isinstance(op, func.ReturnOp))
        folded = [(values[i], values[j], v) for (i, j), v in zip(pairs, returned, strict=True) if elements(v)]
        partly_undefined = any(word in text for word in ("div", "rem", "sh", "fpto"))
        assert len(folded) >= len(pairs) // (4 if partly_undefined else 1), text
        for a, b, value in folded:
            with np.errstate(all="ignore"):
                want, [got] = machine[f"f{n}"](a, b)[0].item(), elements(value)
            # The bits of a NaN are unspecified, and LLVM's expansion of a minimum or maximum ignores a zero's sign.
            same = (math.isnan(want) and math.isnan(got)) or (text.startswith(("min", "max")) and want == got)
            assert same or to_bits(got, scalar_type(value.type)) == to_bits(want, scalar_type(value.type)), (text, a, b)
