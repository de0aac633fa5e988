"""What the float ops and casts of `arith` compute on one element. A result of `None` is undefined, and never folded."""

import math
import operator
from collections.abc import Callable

from mpiopt.ir.dense import Scalar
from mpiopt.transforms.general.constants import Number, from_bits, to_bits, width


def _divide(a: float, b: float) -> float:
    return a / b if b != 0 else a * math.copysign(math.inf, b)


def _remainder(a: float, b: float) -> float:
    return math.nan if b == 0 or math.isinf(a) else math.fmod(a, b)


def _extreme(choose: Callable[..., float], nan_wins: bool) -> Callable[[float, float], float]:
    def extreme(a: float, b: float) -> float:
        if math.isnan(a) or math.isnan(b):
            return a if math.isnan(a) == nan_wins else b
        return choose(a, b, key=lambda x: (x, math.copysign(1, x)))

    return extreme


# A double holds over twice the digits of the narrower types, so rounding twice gives what rounding once would.
FLOAT_RULES: dict[str, Callable[[float, float], float]] = {
    "addf": operator.add,
    "subf": operator.sub,
    "mulf": operator.mul,
    "divf": _divide,
    "remf": _remainder,
    "minimumf": _extreme(min, nan_wins=True),
    "maximumf": _extreme(max, nan_wins=True),
    "minnumf": _extreme(min, nan_wins=False),
    "maxnumf": _extreme(max, nan_wins=False),
}


def compare_floats(predicate: str, a: float, b: float) -> bool:
    if predicate in ("false", "true"):
        return predicate == "true"
    if math.isnan(a) or math.isnan(b):
        return predicate[0] == "u"
    return predicate == "ord" if predicate in ("ord", "uno") else bool(getattr(operator, predicate[1:])(a, b))


def _to_float(value: int, target: Scalar) -> float | None:
    """A double that rounds to `target` as `value` itself would: dropped bits leave a trace in the last one."""
    if value.bit_length() > 1000:
        return None
    excess = max(value.bit_length() - 53, 0)
    if width(target) == 64:
        return float(value)
    kept, dropped = divmod(abs(value), 1 << excess)
    return math.copysign((kept | bool(dropped)) << excess, value)


def _to_integer(value: Number, low: int, high: int) -> int | None:
    return int(value) if math.isfinite(value) and low <= int(value) < high else None


CAST_RULES: dict[str, Callable[[Number, Scalar, Scalar], Number | None]] = {
    **dict.fromkeys(("extsi", "trunci", "index_cast", "extf", "truncf"), lambda x, _source, _target: x),
    **dict.fromkeys(("extui", "index_castui"), lambda x, source, _target: to_bits(x, source)),
    "sitofp": lambda x, _, target: _to_float(int(x), target),
    "uitofp": lambda x, source, target: _to_float(to_bits(x, source), target),
    "fptosi": lambda x, _, target: _to_integer(x, -(1 << (width(target) - 1)), 1 << (width(target) - 1)),
    "fptoui": lambda x, _, target: _to_integer(x, 0, 1 << width(target)),
    "bitcast": lambda x, source, target: from_bits(to_bits(x, source), target),
}
