"""The `math` dialect. Each function is computed in f64 and rounded once."""

from __future__ import annotations

import math

import numpy as np

from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.arith import Function, signed, unsigned, width, wrap
from mpiopt.runner.interpreter.core import Rule, elementwise


def _in_f64(function: Function) -> Function:
    return lambda *operands: function(*(np.asarray(x, np.float64) for x in operands))


def _round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """Exact but for a second rounding, except in f64, where it keeps what `long double` holds of the product."""
    return np.asarray(a.astype(np.longdouble) * b + c)


def _integer_power(base: Array, exponent: Array) -> Array:
    n, b = signed(exponent), signed(base)
    power = np.power(b, np.where(n < 0, n & 1, n))
    return wrap(np.where((n < 0) & (b != 1) & (b != -1), 0, power), base.dtype)


def _leading_zeros(x: Array) -> Array:
    smeared: Array = unsigned(x).astype(np.uint64)
    for shift in (1, 2, 4, 8, 16, 32):
        smeared = smeared | smeared >> shift
    return np.asarray(width(x) - np.bitwise_count(smeared))


def _trailing_zeros(x: Array) -> Array:
    bits = unsigned(x)
    return np.asarray(np.minimum(np.bitwise_count(~bits & np.subtract(bits, 1)), width(x)))


_AS_IN_NUMPY = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh exp exp2 expm1 floor isfinite isinf isnan "
    "log log10 log1p log2 sin sinh sqrt tan tanh trunc"
)
_ON_FLOATS: dict[str, Function] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    "absf": np.abs,
    "clampf": lambda x, low, high: np.maximum(np.minimum(x, high), low),
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
    "erfc": np.vectorize(math.erfc, otypes=[np.float64]),
    "fma": _fused_multiply_add,
    "fpowi": np.power,
    "powf": np.power,
    "round": _round_half_away,
    "roundeven": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
FUNCTIONS: dict[str, Function] = {
    **{f"math.{name}": _in_f64(function) for name, function in _ON_FLOATS.items()},
    "math.isnormal": lambda x: np.isfinite(x) & (np.abs(x) >= np.finfo(x.dtype).tiny),
    "math.absi": np.abs,
    "math.ipowi": _integer_power,
    "math.ctlz": _leading_zeros,
    "math.cttz": _trailing_zeros,
    "math.ctpop": lambda x: np.bitwise_count(unsigned(x)),
}

RULES: dict[str, Rule] = {
    **elementwise(FUNCTIONS),
    "math.sincos": lambda interpreter, op, operands: [FUNCTIONS[f"math.{f}"](*operands) for f in ("sin", "cos")],
}
