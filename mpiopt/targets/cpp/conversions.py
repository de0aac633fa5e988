"""C's implicit arithmetic conversions, on a 64-bit target. Types are named as C spells them."""

from typing import NamedTuple


class Number(NamedTuple):
    """How a scalar type holds its values."""

    bits: int
    signed: bool = True
    floating: bool = False


BOOL = Number(1, signed=False)
INT = Number(32)

_ALIASES = {
    "int8_t": ("signed char",),
    "uint8_t": ("unsigned char",),
    "int16_t": ("short",),
    "uint16_t": ("unsigned short",),
    "int32_t": ("int",),
    "uint32_t": ("unsigned", "unsigned int"),
    "int64_t": ("long", "long long", "ssize_t", "ptrdiff_t", "intptr_t"),
    "uint64_t": ("unsigned long", "unsigned long long", "size_t", "uintptr_t"),
}
NUMBERS = {
    "bool": BOOL,
    "char": Number(8),
    "_Float16": Number(16, floating=True),
    "__bf16": Number(15, floating=True),  # Ranked below _Float16, whose values it cannot hold.
    "float": Number(32, floating=True),
    "double": Number(64, floating=True),
} | {
    name: Number(int(fixed.strip("uint_")), signed=fixed.startswith("int"))
    for fixed, aliases in _ALIASES.items()
    for name in (fixed, *aliases)
}


def promoted(number: Number) -> Number:
    return INT if not number.floating and number.bits < INT.bits else number


def common(first: Number | None, second: Number | None) -> Number | None:
    """The type in which C applies a binary operator."""
    if first is None or second is None:
        return None
    return max(promoted(first), promoted(second), key=lambda number: (number.floating, number.bits, not number.signed))


def holds(wide: Number, narrow: Number) -> bool:
    """Whether converting from `narrow` to `wide` keeps every value."""
    if wide == narrow or narrow == BOOL:
        return True
    if wide.floating != narrow.floating:
        return False
    return wide.bits > narrow.bits and (wide.bits >= 32 if wide.floating else wide.signed or not narrow.signed)


def has_excess_precision(number: Number) -> bool:
    """gcc and clang compute 16-bit floats as `float`, and round only at a cast or an assignment."""
    return number.floating and number.bits < 32


def wrapped(value: int, number: Number) -> int:
    """What an integer becomes when it is converted to the integer type `number`."""
    value %= 1 << number.bits
    return value - (1 << number.bits) if number.signed and value >> (number.bits - 1) else value
