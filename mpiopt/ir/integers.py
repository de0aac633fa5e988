"""What the integer ops of `arith` compute. `None` stands for a result that is undefined."""

import operator
from collections.abc import Callable

IntegerRule = Callable[[int, int, int], int | None]
"""From two signed operands and their width. The result is wrapped afterwards."""


def signed(value: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (value + half) % (1 << bits) - half


def unsigned(value: int, bits: int) -> int:
    return value % (1 << bits)


def _truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _ceiling(a: int, b: int) -> int:
    return -(-a // b)


def _signed_division(divide: Callable[[int, int], int]) -> IntegerRule:
    return lambda a, b, bits: None if b == 0 or (a, b) == (-(1 << (bits - 1)), -1) else divide(a, b)


def _unsigned_division(divide: Callable[[int, int], int]) -> IntegerRule:
    return lambda a, b, bits: None if b == 0 else divide(unsigned(a, bits), unsigned(b, bits))


def _shift(shift: IntegerRule) -> IntegerRule:
    return lambda a, b, bits: shift(a, b, bits) if 0 <= b < bits else None


INTEGER_RULES: dict[str, IntegerRule] = {
    "addi": lambda a, b, _: a + b,
    "subi": lambda a, b, _: a - b,
    "muli": lambda a, b, _: a * b,
    "andi": lambda a, b, _: a & b,
    "ori": lambda a, b, _: a | b,
    "xori": lambda a, b, _: a ^ b,
    "minsi": lambda a, b, _: min(a, b),
    "maxsi": lambda a, b, _: max(a, b),
    "minui": lambda a, b, bits: min(unsigned(a, bits), unsigned(b, bits)),
    "maxui": lambda a, b, bits: max(unsigned(a, bits), unsigned(b, bits)),
    "divsi": _signed_division(_truncated),
    "floordivsi": _signed_division(operator.floordiv),
    "ceildivsi": _signed_division(_ceiling),
    "remsi": _signed_division(lambda a, b: a - b * _truncated(a, b)),
    "divui": _unsigned_division(operator.floordiv),
    "ceildivui": _unsigned_division(_ceiling),
    "remui": _unsigned_division(operator.mod),
    "shli": _shift(lambda a, b, _: a << b),
    "shrsi": _shift(lambda a, b, _: a >> b),
    "shrui": _shift(lambda a, b, bits: unsigned(a, bits) >> b),
}


def compare_integers(predicate: str, a: int, b: int, bits: int) -> bool:
    if predicate[0] == "u":
        a, b = unsigned(a, bits), unsigned(b, bits)
    return bool(getattr(operator, predicate[-2:])(a, b))
