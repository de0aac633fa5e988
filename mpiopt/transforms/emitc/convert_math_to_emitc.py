"""Convert the `math` dialect to calls of the C or C++ library.

%y = math.exp %x : f32     expf(x), or std::exp(x)
%z = math.tanh %h : f16    (_Float16)tanhf((float)h)
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from xdsl.dialects.builtin import bf16, f16, f64, i1, i32, i64
from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import emitc
from mpiopt.ir.passes import Pass
from mpiopt.transforms.emitc.conversion.driver import Conversion, Rule, refuse
from mpiopt.transforms.emitc.conversion.prelude import convert
from mpiopt.transforms.emitc.conversion.scalars import libm_name, real, rounded, signed, unsigned, wrapped
from mpiopt.transforms.emitc.conversion.types import BF16, width
from mpiopt.transforms.emitc.convert_arith_to_emitc import helper_rule

_SMALLEST_NORMAL_F16 = 2.0**-14


@dataclass(frozen=True)
class ConvertMathToEmitC(Pass):
    """Convert the math dialect to calls of the C or C++ library."""

    name = "convert-math-to-emitc"
    language_target: Literal["c99", "cpp11"] = "cpp11"

    def run(self, root: Operation) -> None:
        convert(root, RULES, lower_to_cpp=self.language_target == "cpp11")


def _libm(c: Conversion, function: str, *arguments: SSAValue) -> SSAValue:
    type = arguments[0].type
    return c.call(f"std::{function}" if c.lower_to_cpp else libm_name(function, type), arguments, type)


def _function(name: str, c: Conversion, op: Operation) -> SSAValue:
    return rounded(c, _libm(c, name, *(real(c, operand) for operand in op.operands)), op.results[0].type)


def _reciprocal_root(c: Conversion, op: Operation) -> SSAValue:
    root = _libm(c, "sqrt", real(c, op.operands[0]))
    return rounded(c, c.operator(emitc.DivOp, c.pure(emitc.ConstantOp(1.0, root.type)), root), op.results[0].type)


def _fused_multiply_add(c: Conversion, op: Operation) -> SSAValue:
    """Through a float, the 16-bit types would be rounded twice."""
    type = op.results[0].type
    if type == bf16:
        return c.call("bf16_fma", c.values(op.operands), BF16)
    operands = [real(c, operand) for operand in op.operands]
    return rounded(c, _libm(c, "fma", *(c.cast(value, f64) if type == f16 else value for value in operands)), type)


def _integer_power(c: Conversion, op: Operation) -> SSAValue:
    base, exponent = op.operands
    return rounded(c, c.call("mpiopt_powi", [real(c, base), signed(c, exponent)], f64), base.type)


def _clamp(c: Conversion, op: Operation) -> SSAValue:
    value, low, high = (real(c, operand) for operand in op.operands)
    for function, bound in (("mpiopt_minimum", high), ("mpiopt_maximum", low)):
        value = c.call(libm_name(function, value.type), [value, bound], value.type)
    return rounded(c, value, op.results[0].type)


def _classify(name: str, c: Conversion, op: Operation) -> SSAValue:
    value = real(c, op.operands[0])
    holds = c.cast(c.call(name, [value], i32), i1)  # True is any int but 0: isinf may give -1.
    if name == "isnormal" and op.operands[0].type == f16:  # Every f16 is normal as a float.
        smallest = c.pure(emitc.ConstantOp(_SMALLEST_NORMAL_F16, value.type))
        return c.operator(emitc.LogicalAndOp, holds, c.compare("ge", _libm(c, "fabs", value), smallest))
    return holds


def _count_zeros(helper: str, c: Conversion, op: Operation) -> SSAValue:
    (operand,) = op.operands
    return wrapped(c, c.call(helper, [unsigned(c, operand), width(operand.type)], i64), operand.type)


_SAME_NAME = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 floor log log10 log1p
    log2 round sin sinh sqrt tan tanh trunc
"""

RULES: dict[str, Rule] = {
    "math": refuse,
    **{f"math.{name}": partial(_function, name) for name in _SAME_NAME.split()},
    **{f"math.{name}": partial(_classify, name) for name in ("isfinite", "isinf", "isnan", "isnormal")},
    "math.absf": partial(_function, "fabs"),
    "math.powf": partial(_function, "pow"),
    "math.roundeven": partial(_function, "nearbyint"),
    "math.sincos": lambda c, op: [_function("sin", c, op), _function("cos", c, op)],
    "math.rsqrt": _reciprocal_root,
    "math.fma": _fused_multiply_add,
    "math.fpowi": _integer_power,
    "math.clampf": _clamp,
    "math.absi": partial(helper_rule, "mpiopt_abs", signed),
    "math.ipowi": partial(helper_rule, "mpiopt_ipow", signed),
    "math.ctpop": partial(helper_rule, "mpiopt_count_ones", unsigned),
    "math.ctlz": partial(_count_zeros, "mpiopt_leading_zeros"),
    "math.cttz": partial(_count_zeros, "mpiopt_trailing_zeros"),
}
