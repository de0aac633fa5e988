"""Scalars in C. An IR integer is only bits, so each op first chooses how to read them, and wraps its result."""

import math

from xdsl.dialects.builtin import FloatAttr, IntegerType, bf16, f16, f32, f64, i1, i32, i64
from xdsl.ir import Attribute, SSAValue

from mpiopt.ir.dialects import arith, emitc
from mpiopt.ir.floats import float_to_bits
from mpiopt.transforms.emitc.conversion.builder import Builder
from mpiopt.transforms.emitc.conversion.driver import Conversion
from mpiopt.transforms.emitc.conversion.types import BF16, SIGNED, UNSIGNED, c_type, is_unsigned, storage_width, width

INT_BITS = 32
"""C promotes narrower integers to a signed int, so arithmetic is done on at least this many bits."""


def signed(c: Conversion, old: SSAValue, at_least: int = 8) -> SSAValue:
    """A C integer with the value that `old` has in two's complement: true is -1."""
    if width(old.type) == 1:
        bit = c.cast(c.value(old), i32)
        return c.integer(-c.integers[bit], i32) if bit in c.integers else c.pure(emitc.UnaryMinusOp(bit))
    bits = storage_width(old.type)
    return c.cast(c.cast(c.value(old), SIGNED[bits]), SIGNED[max(bits, at_least)])


def unsigned(c: Conversion, old: SSAValue, at_least: int = 1) -> SSAValue:
    """A C integer, or a bool, with the value of the bits of `old`."""
    bits, value = width(old.type), c.value(old)
    if bits > 1:
        value = c.cast(value, UNSIGNED[storage_width(old.type)])
        if bits not in UNSIGNED:
            mask, known = (1 << bits) - 1, c.integers.get(value)
            value = (
                c.operator(emitc.BitwiseAndOp, value, mask) if known is None else c.integer(known & mask, value.type)
            )
    return c.cast(value, UNSIGNED[at_least]) if at_least > width(value.type) else value


def wrapped(c: Builder, value: SSAValue, type: Attribute) -> SSAValue:
    """The low bits of a C integer, as the IR type `type`."""
    bits = width(type)
    if bits == 1:
        return value if value.type == i1 else c.compare("ne", c.operator(emitc.BitwiseAndOp, value, 1), 0)
    if bits not in SIGNED:
        value = c.call("mpiopt_sign_extend", [value, bits], i64)
    return c.cast(value, c_type(type))


def real(c: Conversion, old: SSAValue) -> SSAValue:
    """A float or double with the value of `old`."""
    constant = old.owner.value if isinstance(old.owner, arith.ConstantOp) else None
    if width(old.type) == 16 and isinstance(constant, FloatAttr) and math.isfinite(constant.value.data):
        return c.pure(emitc.ConstantOp(constant.value.data, f32))
    return widened(c, c.value(old))


def widened(c: Builder, value: SSAValue) -> SSAValue:
    if value.type == BF16:
        return c.call("bf16_to_f32", [value], f32)
    return c.cast(value, f32) if value.type == f16 else value


def rounded(c: Builder, value: SSAValue, type: Attribute) -> SSAValue:
    """A C number, rounded once to the IR's float type `type`."""
    width(type)  # Refuses tensors.
    if type != bf16:
        return c.cast(value, c_type(type))
    if isinstance(value.type, IntegerType) and value.type.bitwidth == 64:
        return c.call("bf16_from_u64" if is_unsigned(value.type) else "bf16_from_i64", [value], BF16)
    exact = f32 if value.type == f32 or width(value.type) <= 16 else f64
    return c.call(f"bf16_from_{exact}", [c.cast(value, exact)], BF16)


def libm_name(function: str, type: Attribute) -> str:
    """C's convention: the function on floats ends in f."""
    return f"{function}f" if type == f32 else function


def bf16_literal(number: float) -> str:
    return f"0x{float_to_bits(number, bf16):04X}"
