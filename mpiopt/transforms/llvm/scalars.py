"""The rules for `arith`, `math` and `ub`."""

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects import llvm
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, IntegerType, f32, f64
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.ir.dialects import arith
from mpiopt.ir.dialects.llvm import FPToSIOp, FPToUIOp, UIToFPOp
from mpiopt.transforms.llvm.lowering import Lowering, Rule

_SAME_OPERANDS: dict[str, Callable[..., Operation]] = {
    "addf": llvm.FAddOp,
    "addi": llvm.AddOp,
    "andi": llvm.AndOp,
    "divf": llvm.FDivOp,
    "divsi": llvm.SDivOp,
    "divui": llvm.UDivOp,
    "mulf": llvm.FMulOp,
    "muli": llvm.MulOp,
    "negf": llvm.FNegOp,
    "ori": llvm.OrOp,
    "remf": llvm.FRemOp,
    "remsi": llvm.SRemOp,
    "remui": llvm.URemOp,
    "select": llvm.SelectOp,
    "shli": llvm.ShlOp,
    "shrsi": llvm.AShrOp,
    "shrui": llvm.LShrOp,
    "subf": llvm.FSubOp,
    "subi": llvm.SubOp,
    "xori": llvm.XOrOp,
}
_CASTS: dict[str, Callable[[SSAValue, Attribute], Operation]] = {
    "bitcast": llvm.BitcastOp,
    "extf": llvm.FPExtOp,
    "fptosi": FPToSIOp,
    "fptoui": FPToUIOp,
    "sitofp": llvm.SIToFPOp,
    "truncf": llvm.FPTruncOp,
    "uitofp": UIToFPOp,
}
_RESIZES = {"extsi": True, "extui": False, "index_cast": True, "index_castui": False, "trunci": True}
"""Whether the operand is signed."""
_INTRINSICS = {
    "arith.maximumf": "maximum",
    "arith.maxnumf": "maxnum",
    "arith.maxsi": "smax",
    "arith.maxui": "umax",
    "arith.minimumf": "minimum",
    "arith.minnumf": "minnum",
    "arith.minsi": "smin",
    "arith.minui": "umin",
    "math.absf": "fabs",
    **{f"math.{name}": name for name in ("ceil", "copysign", "ctpop", "floor", "fma", "round", "roundeven")},
    **{f"math.{name}": name for name in ("sqrt", "trunc")},
}
_LIBM = {
    "powf": "pow",
    **{name: name for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "cbrt", "erf", "erfc")},
    **{name: name for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    **{name: name for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
}


def _same_operands(make: Callable[..., Operation], low: Lowering, op: Operation) -> Sequence[SSAValue]:
    return [low.make(make(*low.all(op.operands)))]


def _cast(make: Callable[[SSAValue, Attribute], Operation], low: Lowering, op: Operation) -> Sequence[SSAValue]:
    return [low.make(make(low[op.operands[0]], low.type(op.result_types[0])))]


def _resize(signed: bool, low: Lowering, op: Operation) -> Sequence[SSAValue]:
    return [low.resized(low[op.operands[0]], low.type(op.result_types[0]), signed=signed)]


def _intrinsic(name: str, low: Lowering, op: Operation) -> Sequence[SSAValue]:
    return [low.make(llvm.CallIntrinsicOp(f"llvm.{name}", low.all(op.operands), [low.type(op.result_types[0])]))]


def _libm(name: str, low: Lowering, op: Operation) -> Sequence[SSAValue]:
    narrow = low.type(op.result_types[0])
    if narrow in (f32, f64):
        return low.call(name + "f" * (narrow == f32), low.all(op.operands), narrow)
    (wide,) = low.call(f"{name}f", [low.make(llvm.FPExtOp(value, f32)) for value in low.all(op.operands)], f32)
    return [low.make(llvm.FPTruncOp(wide, narrow))]


def _rsqrt(low: Lowering, op: Operation) -> Sequence[SSAValue]:
    (root,) = _intrinsic("sqrt", low, op)
    assert isinstance(root.type, AnyFloat)
    return [low.make(llvm.FDivOp(low.make(llvm.ConstantOp(FloatAttr(1.0, root.type), root.type)), root))]


def _constant(low: Lowering, op: arith.ConstantOp) -> Sequence[SSAValue]:
    of_type = low.type(op.result.type)
    if isinstance(op.value, IntegerAttr):
        return [low.integer(op.value.value.data, of_type)]
    return [low.make(llvm.ConstantOp(op.value, of_type))]


def _cmpf(low: Lowering, op: arith.CmpfOp) -> Sequence[SSAValue]:
    if op.mnemonic in ("true", "false"):
        return [low.integer(int(op.mnemonic == "true"), op.result.type)]
    return [low.make(llvm.FCmpOp(low[op.lhs], low[op.rhs], op.mnemonic))]


def _rounding_division(low: Lowering, op: Operation) -> Sequence[SSAValue]:
    """The truncated quotient is one off if there is a remainder and it was truncated in the wrong direction."""
    (a, b), signed, up = low.all(op.operands), op.name.endswith("si"), "ceil" in op.name
    quotient = low.make((llvm.SDivOp if signed else llvm.UDivOp)(a, b))
    off = low.compare("ne", low.make(llvm.MulOp(quotient, b)), a)
    if signed:
        off = low.make(llvm.AndOp(off, low.compare("sge" if up else "slt", low.make(llvm.XOrOp(a, b)), 0)))
    return [low.make((llvm.AddOp if up else llvm.SubOp)(quotient, low.resized(off, a.type, signed=False)))]


def _add_extended(low: Lowering, op: Operation) -> Sequence[SSAValue]:
    a, b = low.all(op.operands)
    total = low.make(llvm.AddOp(a, b))
    return [total, low.compare("ult", total, a)]


def _multiply_extended(signed: bool, low: Lowering, op: Operation) -> Sequence[SSAValue]:
    narrow = low.type(op.result_types[0])
    assert isinstance(narrow, IntegerType)
    wide = IntegerType(2 * narrow.bitwidth)
    a, b = (low.resized(value, wide, signed=signed) for value in low.all(op.operands))
    product = low.make(llvm.MulOp(a, b))
    high = low.make(llvm.LShrOp(product, low.integer(narrow.bitwidth, wide)))
    return [low.resized(product, narrow), low.resized(high, narrow)]


RULES: dict[str, Rule] = {
    **{f"arith.{name}": partial(_same_operands, make) for name, make in _SAME_OPERANDS.items()},
    **{f"arith.{name}": partial(_cast, make) for name, make in _CASTS.items()},
    **{f"arith.{name}": partial(_resize, signed) for name, signed in _RESIZES.items()},
    **{name: partial(_intrinsic, intrinsic) for name, intrinsic in _INTRINSICS.items()},
    **{f"math.{name}": partial(_libm, function) for name, function in _LIBM.items()},
    **dict.fromkeys(("arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"), _rounding_division),
    "arith.addui_extended": _add_extended,
    "arith.cmpf": _cmpf,
    "arith.cmpi": lambda low, op: [low.compare(op.mnemonic, low[op.lhs], low[op.rhs])],
    "arith.constant": _constant,
    "arith.mulsi_extended": partial(_multiply_extended, True),
    "arith.mului_extended": partial(_multiply_extended, False),
    "math.rsqrt": _rsqrt,
    "ub.poison": lambda low, op: [low.make(llvm.UndefOp(low.type(op.result_types[0])))],
}
