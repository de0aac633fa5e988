"""Floats to and from their bits. Python's own conversions lose the payload and the signalling bit of a NaN."""

import math
import struct

from xdsl.dialects.builtin import AnyFloat, FloatAttr, FloatData

_FRACTION_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}
_DOUBLE_FRACTION = 52


def float_from_bits(bits: int, type: AnyFloat) -> float:
    [value] = type.unpack(bits.to_bytes(type.compile_time_size, "little"), 1)
    if math.isnan(value) and (width := _FRACTION_BITS.get(type.name)):
        sign, payload = bits >> (type.bitwidth - 1), bits % (1 << width)
        double = sign << 63 | 0x7FF << _DOUBLE_FRACTION | payload << (_DOUBLE_FRACTION - width)
        [value] = struct.unpack("<d", double.to_bytes(8, "little"))
    return value


def float_to_bits(value: float, type: AnyFloat) -> int:
    """The bits of `value` rounded to `type`."""
    if math.isnan(value) and (width := _FRACTION_BITS.get(type.name)):
        double = int.from_bytes(struct.pack("<d", value), "little")
        payload = double % (1 << _DOUBLE_FRACTION) >> (_DOUBLE_FRACTION - width) or 1 << (width - 1)
        exponent = (1 << (type.bitwidth - 1)) - (1 << width)
        return double >> 63 << (type.bitwidth - 1) | exponent | payload
    return int.from_bytes(type.pack((type.round(value),)), "little")


def float_attr_from_bits(bits: int, type: AnyFloat) -> FloatAttr:
    return FloatAttr.new((FloatData(float_from_bits(bits, type)), type))
