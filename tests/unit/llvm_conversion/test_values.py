"""`convert-to-llvm` gives the values that LLVM 22's own lowering gives."""

import ctypes
import itertools
import math
import subprocess
from pathlib import Path

import pytest
from support.llvm import needs_llvm
from support.per_rank import llvm_ir

from mpiopt.runner.toolchain import output_of
from mpiopt.transforms.llvm.scalars import RULES

pytestmark = needs_llvm

_THEIR_PASSES = [
    "--arith-expand",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
_TWO_FLOATS = (
    "addf",
    "subf",
    "mulf",
    "divf",
    "remf",
    "maximumf",
    "minimumf",
    "maxnumf",
    "minnumf",
    "powf",
    "atan2",
    "copysign",
)
_INTEGERS = [-128, -7, -2, 1, 3, 7, 127]
_FLOATS = [-math.inf, -2.5, -0.75, 0.5, 1.5, 100.0, math.nan]

# Each makes %r from %a and %b: an i8 from two i8s, or an f64 from two f64s.
ON_INTEGERS = {
    **{name: f"%s = arith.andi %b, %seven : i8\n%r = arith.{name} %a, %s : i8" for name in ("shli", "shrsi", "shrui")},
    **{name: f"%low, %r = arith.{name} %a, %b : i8" for name in ("mulsi_extended", "mului_extended")},
    **{
        f"cmpi_{test}": f"%c = arith.cmpi {test}, %a, %b : i8\n%r = arith.select %c, %a, %seven : i8"
        for test in ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
    },
    **{
        name: f"%w = arith.{name} %a : i8 to {wide}\n%h = arith.shrui %w, %eight_{wide} : {wide}\n"
        f"%r = arith.{'trunci' if wide == 'i32' else 'index_cast'} %h : {wide} to i8"
        for name, wide in (("extsi", "i32"), ("extui", "i32"), ("index_cast", "index"), ("index_castui", "index"))
    },
    **{
        f"{sign}itofp": f"%f = arith.{sign}itofp %a : i8 to f32\n%g = math.sqrt %f : f32\n"
        "%k = arith.bitcast %g : f32 to i32\n"
        f"%m = arith.fpto{sign}i %f : f32 to i8\n%t = arith.trunci %k : i32 to i8\n%r = arith.xori %t, %m : i8"
        for sign in "su"
    },
    "addui_extended": "%sum, %carry = arith.addui_extended %a, %b : i8, i1\n%r = arith.extui %carry : i1 to i8",
    "ctpop": "%r = math.ctpop %a : i8",
    "switch": "cf.switch %a : i8, [default: ^end(%b : i8), -7: ^end(%seven : i8), 3: ^end(%a : i8)]\n^end(%r: i8):",
}
ON_FLOATS = {
    **{
        f"cmpf_{test}": f"%c = arith.cmpf {test}, %a, %b : f64\n%r = arith.uitofp %c : i1 to f64"
        for test in (
            "false",
            "true",
            "ord",
            "uno",
            *(o + t for o in "ou" for t in ("eq", "ne", "lt", "le", "gt", "ge")),
        )
    },
    "truncf": "%n = arith.truncf %a : f64 to f32\n%e = math.exp %n : f32\n%r = arith.extf %e : f32 to f64",
    "fma": "%r = math.fma %a, %b, %a : f64",
}
_COVERED = " ".join([*ON_INTEGERS.values(), *ON_FLOATS.values(), "arith.constant ub.poison "])
for name in sorted(name for name in RULES if f"{name} " not in _COVERED):
    if name.endswith(_TWO_FLOATS):
        ON_FLOATS[name] = f"%r = {name} %a, %b : f64"
    elif name.startswith("math.") or name == "arith.negf":
        ON_FLOATS[name] = f"%r = {name} %a : f64"
    else:
        ON_INTEGERS[name] = f"%r = {name} %a, %b : i8"

_CONSTANTS = (
    "%seven = arith.constant 7 : i8\n%eight_i32 = arith.constant 8 : i32\n%eight_index = arith.constant 8 : index"
)
FAMILIES = ((ON_INTEGERS, "i8", ctypes.c_int8, _INTEGERS), (ON_FLOATS, "f64", ctypes.c_double, _FLOATS))
TEXT = "\n".join(
    f"func.func @f_{name}(%a: {kind}, %b: {kind}) -> {kind} {{\n{_CONSTANTS}\n{body}\nreturn %r : {kind}\n}}"
    for bodies, kind, _, _ in FAMILIES
    for name, body in bodies.items()
)


def compiled(code: str, path: Path, *flags: str) -> Path:
    path.with_suffix(".ll").write_text(code)
    output_of(["clang-22", "-w", *flags, path.with_suffix(".ll"), "-lm", "-o", path])
    return path


def results(code: str, path: Path) -> dict[str, list[str]]:
    library, found = ctypes.CDLL(str(compiled(code, path, "-shared", "-fPIC"))), {}
    for bodies, _, kind, values in FAMILIES:
        for name in bodies:
            function = ctypes.CFUNCTYPE(kind, kind, kind)((f"f_{name}", library))
            found[name] = [f"{function(a, b):.13g}" for a, b in itertools.product(values, repeat=2)]
    return found


def test_scalar_ops(tmp_path):
    (source := tmp_path / "ops.mlir").write_text(TEXT)
    source.write_text(output_of(["mlir-opt-22", source, *_THEIR_PASSES]))
    theirs = results(output_of(["mlir-translate-22", "--mlir-to-llvmir", source]), tmp_path / "theirs.so")
    assert results(llvm_ir(TEXT), tmp_path / "ours.so") == theirs


@pytest.mark.parametrize("wrong", [False, True])
def test_memrefs(tmp_path, wrong):
    """The program checks itself with `cf.assert`."""
    text = (Path(__file__).parents[1] / "emitc_conversion" / "memrefs.mlir").read_text()
    program = compiled(llvm_ir(text.replace("constant 606", "constant 607") if wrong else text), tmp_path / "memrefs")
    done = subprocess.run([program], capture_output=True, text=True)
    assert (done.returncode != 0, done.stderr) == (wrong, 'a "memref" holds a wrong value\n' * wrong)
