"""Constants, and ops on each element by itself."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.runner.dtypes import Array, DType
from mpiopt.runner.interpreter import arith, math
from mpiopt.runner.interpreter.core import Interpreter, constant, dtype_of
from mpiopt.runner.interpreter.stablehlo.rules import Operands, Results, Rules, apply, result_shape

RULES = Rules()

_MANTISSA_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}


def _divide(x: Array, y: Array) -> ArrayLike:
    if x.dtype.kind == "f":
        return np.divide(x, y)
    return np.where(y == 0, ~np.zeros_like(x), np.floor_divide(x - np.fmod(x, y), y))


def _power(x: Array, y: Array) -> ArrayLike:
    by_kind: dict[str, arith.Function] = {
        "f": math.FUNCTIONS["math.powf"],
        "i": math.FUNCTIONS["math.ipowi"],
        "u": np.power,
    }
    return by_kind[x.dtype.kind](x, y)


def _extreme(name: str) -> arith.Function:
    return lambda x, y: (arith.FUNCTIONS[f"arith.{name}f"] if x.dtype.kind == "f" else getattr(np, name))(x, y)


def _shift(function: arith.Function, view: Callable[[Array], Array]) -> arith.Function:
    """NumPy shifts everything out at a distance of the width, as StableHLO does at any larger one."""
    return lambda x, y: function(view(x), view(np.asarray(np.minimum(arith.unsigned(y), arith.width(x)))))


def _high_product(x: Array, y: Array) -> ArrayLike:
    return np.asarray(np.asarray(x.astype(object) * y.astype(object)) >> arith.width(x)).astype(x.dtype)


_AS_IN_MATH = {
    **{name: name for name in ("atan2", "cbrt", "ceil", "floor", "log", "rsqrt", "sqrt", "tan", "tanh")},
    **{name: name for name in ("acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "erf", "erfc", "sinh")},
    "cosine": "cos",
    "sine": "sin",
    "exponential": "exp",
    "exponential_minus_one": "expm1",
    "log_plus_one": "log1p",
    "count_leading_zeros": "ctlz",
    "popcnt": "ctpop",
    "round_nearest_afz": "round",
    "round_nearest_even": "roundeven",
}
FUNCTIONS: dict[str, arith.Function] = {
    **{name: math.FUNCTIONS[f"math.{theirs}"] for name, theirs in _AS_IN_MATH.items()},
    **{name: getattr(np, name) for name in ("abs", "add", "imag", "multiply", "real", "square", "subtract")},
    **{name: getattr(np, f"bitwise_{name}") for name in ("and", "not", "or", "xor")},
    **{name: _extreme(name) for name in ("maximum", "minimum")},
    "clamp": lambda low, x, high: _extreme("minimum")(np.asarray(_extreme("maximum")(x, low)), high),
    "divide": _divide,
    "is_finite": np.isfinite,
    "logistic": lambda x: 1 / (1 + np.exp(-x.astype(np.float64))),
    "mulhi": _high_product,
    "negate": np.negative,
    "power": _power,
    "remainder": lambda x, y: np.fmod(x, y) if x.dtype.kind == "f" else np.where(y == 0, x, np.fmod(x, y)),
    "select": np.where,
    "shift_left": _shift(np.left_shift, arith.unsigned),
    "shift_right_arithmetic": _shift(np.right_shift, arith.signed),
    "shift_right_logical": _shift(np.right_shift, arith.unsigned),
    "sign": lambda x: np.where(x == 0, x, np.sign(x)),
}


@RULES.of(*FUNCTIONS)
def function(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return [FUNCTIONS[op.mnemonic](*operands)]


@RULES.of("constant")
def _constant(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return constant(op.get_attr_or_prop("value"), op)


@RULES.of("iota", "dynamic_iota")
def _iota(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    shape = result_shape(op, operands)
    return np.broadcast_to(np.indices(shape, sparse=True)[op.integer("iota_dimension")], shape)


@RULES.of("convert")
def _convert(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    (x,), to = operands, dtype_of(op.results[0].type, op).numpy
    if x.dtype.kind != "f" or to.kind not in "iu":
        return x
    limits, wide = np.iinfo(to), np.nan_to_num(x.astype(np.float64))
    return np.where(wide >= limits.max, to.type(limits.max), np.clip(wide, limits.min, limits.max).astype(to))


def ordered(x: Array) -> Array:
    """Integers that compare as the values do, floats in their total order."""
    if x.dtype.kind != "f":
        return x
    bits = arith.signed(x)
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


@RULES.of("compare")
def _compare(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    sides = map(ordered, operands) if op.word("compare_type") == "TOTALORDER" else operands
    return [getattr(operator, op.word("comparison_direction").lower())(*sides)]


@RULES.of("map")
def _map(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return apply(interpreter, op.blocks[0], operands)


@RULES.of("reduce_precision")
def _reduce_precision(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    dtype, x = dtype_of(op.results[0].type, op), operands[0].astype(np.float64)
    exponent, mantissa = op.integer("exponent_bits"), op.integer("mantissa_bits")
    own_exponent = 8 * dtype.storage.itemsize - 1 - _MANTISSA_BITS[dtype.name]
    last_place = np.maximum(np.frexp(x)[1], 3 - 2 ** (own_exponent - 1)) - 1 - min(mantissa, 52)
    rounded = np.ldexp(np.rint(np.ldexp(x, -last_place)), last_place)
    if exponent < own_exponent:
        reach = 2 ** (exponent - 1)
        rounded = np.where(abs(rounded) >= 2.0**reach, rounded * np.inf, rounded)
        rounded = np.where(abs(rounded) < 2.0 ** (2 - reach), rounded * 0, rounded)
    return np.where(np.isnan(x) & (mantissa == 0), np.inf, rounded)


def _bits(dtype: DType, x: Array) -> Array:
    """With a last axis over the bits of each element, lowest first."""
    stored = np.ascontiguousarray(dtype.encode(x)[..., None])
    return stored if dtype.name == "bool" else np.unpackbits(stored.view(np.uint8), axis=-1, bitorder="little")


@RULES.of("bitcast_convert")
def _bitcast_convert(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    source, target = dtype_of(op.operands[0].type, op), dtype_of(op.results[0].type, op)
    bits, width = _bits(source, operands[0]), 1 if target.name == "bool" else 8 * target.storage.itemsize
    shape, parts = operands[0].shape, bits.shape[-1] // width
    bits = bits.reshape(*(shape[:-1] if parts == 0 else shape), *[parts] * (parts > 1), width)
    stored = bits if width == 1 else np.packbits(bits, axis=-1, bitorder="little").view(target.storage)
    return target.decode(stored)[..., 0]
