"""StableHLO's arithmetic on single elements, as `arith` and `math` ops. It defines what those leave undefined."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from xdsl.dialects.builtin import AnyFloat, IntegerType, bf16, f16, f32, f64, i1
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.ir.dialects import arith, math
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.transforms.frontend.importer import element_type
from mpiopt.transforms.frontend.stablehlo.tensors import constant_of, is_unsigned, value_range, width, wrapped

_MATH: dict[str, Callable[..., Operation]] = {op.name.removeprefix("math."): op for op in math.DIALECT.operations}
_MANTISSA_BITS: dict[Attribute, int] = {f16: 10, bf16: 7, f32: 23, f64: 52}

# For each op that can reduce: the combiner for floats, signed integers, unsigned integers and booleans.
_COMBINERS = {
    "add": ("addf", "addi", "addi", "ori"),
    "multiply": ("mulf", "muli", "muli", "andi"),
    "maximum": ("maximumf", "maxsi", "maxui", "ori"),
    "minimum": ("minimumf", "minsi", "minui", "andi"),
    **{name: (None, *[f"{name}i"] * 3) for name in ("and", "or", "xor")},
}


def combiner(name: str, kind: Attribute) -> str | None:
    column = 0 if isinstance(kind, AnyFloat) else 3 if kind == i1 else 2 if is_unsigned(kind) else 1
    return _COMBINERS[name][column] if name in _COMBINERS else None


def working_kind(kind: Attribute) -> Attribute:
    """The type in which a chain of operations is carried out before it is rounded to `kind`."""
    return f32 if kind in (f16, bf16) else kind


class Code:
    """Builds ops by name on elements of one source type: `code("addi", x, 1)`. A number becomes a constant."""

    def __init__(self, builder: Builder, kind: Attribute) -> None:
        self.builder, self.kind = builder, kind
        self.floats, self.unsigned, self.bits = isinstance(kind, AnyFloat), is_unsigned(kind), width(kind)

    def __call__(self, name: str, *operands: SSAValue | float) -> SSAValue:
        typed = [operand for operand in operands[name == "select" :] if isinstance(operand, SSAValue)]
        element = typed[0].type if typed else element_type(self.kind, None)
        values = [x if isinstance(x, SSAValue) else self._constant(x, element) for x in operands]
        comparison = arith.CmpfOp if isinstance(element, AnyFloat) else arith.CmpiOp
        if name in comparison.PREDICATES:
            return self.builder.insert(comparison(values[0], values[1], name)).results[0]
        return (
            self.builder.insert(_MATH[name](*values)).results[0] if name in _MATH else self.builder.arith(name, *values)
        )

    def _constant(self, number: float, element: Attribute) -> SSAValue:
        return self.builder.constant(
            number if isinstance(element, AnyFloat) else wrapped(int(number), element), element
        )

    def cast(self, name: str, value: SSAValue, kind: Attribute) -> SSAValue:
        element = element_type(kind, None)
        return value if value.type == element else self.builder.arith(name, value, to=element)

    def to_bits(self, value: SSAValue) -> SSAValue:
        return self.cast("bitcast", value, IntegerType(self.bits))

    def resize(self, value: SSAValue, kind: Attribute, signed: bool = False) -> SSAValue:
        return self.cast("trunci" if width(kind) < width(value.type) else "extsi" if signed else "extui", value, kind)

    def convert(self, x: SSAValue, to: Attribute) -> SSAValue:
        if to == self.kind:
            return x
        if to == i1:
            return self("une" if self.floats else "ne", x, 0)
        if not self.floats:
            if isinstance(to, AnyFloat):
                return self.cast("uitofp" if self.unsigned else "sitofp", x, to)
            return self.resize(x, to, signed=not self.unsigned)
        if isinstance(to, AnyFloat):
            wide = self.cast("extf", x, f32) if width(to) == self.bits else x
            return self.cast("extf" if width(to) > width(wide.type) else "truncf", wide, to)
        # As in JAX, a float saturates and a NaN becomes 0.
        x, limits = self.cast("extf", x, working_kind(self.kind)), value_range(to)
        whole = self("select", self("uno", x, x), 0, self.cast("fptoui" if is_unsigned(to) else "fptosi", x, to))
        whole = self("select", self("ole", x, limits.start), limits.start, whole)
        return self("select", self("oge", x, limits.stop), limits.stop - 1, whole)

    def order_key(self, bits: SSAValue) -> SSAValue:
        """From a float's bits a signed integer in IEEE's total order, and back."""
        return self("xori", bits, self("shrui", self("shrsi", bits, self.bits - 1), 1))

    def compare(self, direction: str, left: SSAValue, right: SSAValue, total: bool = False) -> SSAValue:
        if self.floats and not total:
            return self("une" if direction == "ne" else f"o{direction}", left, right)
        if self.floats:
            left, right = (self.order_key(self.to_bits(side)) for side in (left, right))
        return self(direction if direction in ("eq", "ne") else "su"[self.unsigned] + direction, left, right)

    def reduce_precision(self, x: SSAValue, exponent: int, mantissa: int) -> SSAValue:
        """Round to nearest even in a narrower format without subnormals."""
        own_mantissa = _MANTISSA_BITS[self.kind]
        own_exponent, dropped = self.bits - 1 - own_mantissa, own_mantissa - mantissa
        bits, infinity = self.to_bits(x), ((1 << own_exponent) - 1) << own_mantissa
        if dropped > 0:
            odd = self("andi", self("shrui", bits, dropped), 1)
            bits = self("andi", self("addi", self("addi", bits, odd), (1 << dropped - 1) - 1), -1 << dropped)
        if exponent < own_exponent:
            bias, reach = (1 << own_exponent - 1) - 1, (1 << exponent - 1) - 1
            scale, zero = self("andi", bits, infinity), self("andi", bits, 1 << self.bits - 1)
            bits = self("select", self("ugt", scale, bias + reach << own_mantissa), self("ori", zero, infinity), bits)
            bits = self("select", self("ule", scale, bias - reach << own_mantissa), zero, bits)
        nan = x if mantissa else float("inf")
        return self("select", self("uno", x, x), nan, self.cast("bitcast", bits, self.kind))


def _combine(name: str, code: Code, x: SSAValue, y: SSAValue) -> SSAValue:
    return code(combiner(name, code.kind) or name, x, y)


def _divide(stem: str, code: Code, x: SSAValue, y: SSAValue) -> SSAValue:
    """By zero the quotient has all bits set and the remainder is x. The quotient that overflows wraps."""
    if code.floats:
        return code(f"{stem}f", x, y)
    name = stem + ("ui" if code.unsigned else "si")
    if constant_of(y) not in (None, 0, -1):
        return code(name, x, y)
    by_zero = traps = code("eq", y, 0)
    if not code.unsigned:
        traps = code("ori", by_zero, code("andi", code("eq", x, value_range(code.kind).start), code("eq", y, -1)))
    return code("select", by_zero, -1 if stem == "div" else x, code(name, x, code("select", traps, 1, y)))


def _shift(name: str, code: Code, x: SSAValue, distance: SSAValue) -> SSAValue:
    if name == "shrsi":
        return code(name, x, code("minui", distance, code.bits - 1))
    return code("select", code("ult", distance, code.bits), code(name, x, code("andi", distance, code.bits - 1)), 0)


def _power(code: Code, x: SSAValue, y: SSAValue) -> SSAValue:
    if code.floats:
        return code("powf", x, y)
    if code.unsigned:  # `ipowi` would take the top bit for a sign
        root = code("ipowi", x, code("shrui", y, 1))
        return code("muli", code("muli", root, root), code("select", code("eq", code("andi", y, 1), 0), 1, x))
    undefined = code("andi", code("eq", x, 0), code("slt", y, 0))
    return code("ipowi", x, code("select", undefined, 1, y))


def _sign(code: Code, x: SSAValue) -> SSAValue:
    if code.floats:
        return code("select", code("one", x, 0), code("copysign", 1, x), x)
    return code("minui", x, 1) if code.unsigned else code("maxsi", code("minsi", x, 1), -1)


def _logistic(code: Code, x: SSAValue) -> SSAValue:
    wide = code.cast("extf", x, working_kind(code.kind))
    return code.cast("truncf", code("divf", 1, code("addf", 1, code("exp", code("negf", wide)))), code.kind)


def _high_product(code: Code, x: SSAValue, y: SSAValue) -> SSAValue:
    return code.builder.insert((arith.MulUIExtendedOp if code.unsigned else arith.MulSIExtendedOp)(x, y)).results[1]


def _next_after(code: Code, x: SSAValue, towards: SSAValue) -> SSAValue:
    grows = code("eq", code("olt", x, towards), code("ogt", x, 0))
    smallest = code("ori", code("andi", code.to_bits(towards), 1 << code.bits - 1), 1)
    stepped = code("select", grows, code("addi", code.to_bits(x), 1), code("subi", code.to_bits(x), 1))
    moved = code.cast("bitcast", code("select", code("oeq", x, 0), smallest, stepped), code.kind)
    moved = code("select", code("oeq", x, towards), towards, moved)
    return code("select", code("uno", x, towards), float("nan"), moved)


def _by_name(name: str, code: Code, *operands: SSAValue) -> SSAValue:
    return code(name, *operands)


_RENAMED = {
    **{name: name for name in ("atan2", "cbrt", "ceil", "floor", "log", "rsqrt", "sqrt", "tan", "tanh")},
    **{name: name for name in ("acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "erf", "erfc", "sinh")},
    "cosine": "cos",
    "count_leading_zeros": "ctlz",
    "exponential": "exp",
    "exponential_minus_one": "expm1",
    "is_finite": "isfinite",
    "log_plus_one": "log1p",
    "popcnt": "ctpop",
    "round_nearest_afz": "round",
    "round_nearest_even": "roundeven",
    "sine": "sin",
}

FUNCTIONS: dict[str, Callable[..., SSAValue]] = {
    **{name: partial(_by_name, ours) for name, ours in _RENAMED.items()},
    **{name: partial(_combine, name) for name in _COMBINERS},
    "abs": lambda code, x: x if code.unsigned else code("absf" if code.floats else "absi", x),
    "clamp": lambda code, low, x, high: _combine("minimum", code, _combine("maximum", code, x, low), high),
    "divide": partial(_divide, "div"),
    "imag": lambda code, x: code.builder.constant(0, x.type),
    "logistic": _logistic,
    "mulhi": _high_product,
    "negate": lambda code, x: code("negf", x) if code.floats else code("subi", 0, x),
    "next_after": _next_after,
    "not": lambda code, x: code("xori", x, -1),
    "power": _power,
    "real": lambda code, x: x,
    "remainder": partial(_divide, "rem"),
    "shift_left": partial(_shift, "shli"),
    "shift_right_arithmetic": partial(_shift, "shrsi"),
    "shift_right_logical": partial(_shift, "shrui"),
    "sign": _sign,
    "square": lambda code, x: _combine("multiply", code, x, x),
    "subtract": lambda code, x, y: code("subf" if code.floats else "subi", x, y),
}
"""By the op's name without its dialect."""
