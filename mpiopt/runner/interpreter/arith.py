"""The `arith` dialect. A signless integer is held as a signed one, and an `i1` as a bool."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Operation

from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.core import Interpreter, Rule, constant, dtype_of, elementwise, integer

Function = Callable[..., ArrayLike]


def width(x: Array) -> int:
    return 1 if x.dtype == bool else 8 * x.itemsize


def signed(x: Array) -> Array:
    return np.asarray(-x.astype(np.int8)) if x.dtype == bool else x.view(f"i{x.itemsize}")


def unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def wrap(values: ArrayLike, like: np.dtype[np.generic]) -> Array:
    """The low bits of integers."""
    return np.asarray(np.asarray(values) & 1 if like == np.bool_ else values).astype(like, copy=False)


def _on(view: Callable[[Array], Array], function: Function) -> Function:
    return lambda *operands: wrap(function(*map(view, operands)), operands[0].dtype)


def _truncating_divide(a: Array, b: Array) -> Array:
    return np.asarray((a - np.fmod(a, b)) // b)


def _ceiling_divide(a: Array, b: Array) -> Array:
    return np.asarray(a // b + (a % b != 0))


def _extreme(pick: Function, negative_zero_wins: bool) -> Function:
    """NumPy's maximum and minimum do not order the two zeros."""
    return lambda a, b: np.where(a == b, np.where(np.signbit(a) == negative_zero_wins, a, b), pick(a, b))


FUNCTIONS: dict[str, Function] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.negf": np.negative,
    "arith.maximumf": _extreme(np.maximum, False),
    "arith.minimumf": _extreme(np.minimum, True),
    "arith.maxnumf": _extreme(np.fmax, False),
    "arith.minnumf": _extreme(np.fmin, True),
    "arith.addi": _on(unsigned, np.add),
    "arith.subi": _on(unsigned, np.subtract),
    "arith.muli": _on(unsigned, np.multiply),
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.maxsi": _on(signed, np.maximum),
    "arith.minsi": _on(signed, np.minimum),
    "arith.maxui": _on(unsigned, np.maximum),
    "arith.minui": _on(unsigned, np.minimum),
    "arith.shli": _on(unsigned, np.left_shift),
    "arith.shrui": _on(unsigned, np.right_shift),
    "arith.shrsi": _on(signed, np.right_shift),
    "arith.divsi": _on(signed, _truncating_divide),
    "arith.divui": _on(unsigned, np.floor_divide),
    "arith.floordivsi": _on(signed, np.floor_divide),
    "arith.ceildivsi": _on(signed, _ceiling_divide),
    "arith.ceildivui": _on(unsigned, _ceiling_divide),
    "arith.remsi": _on(signed, np.fmod),
    "arith.remui": _on(unsigned, np.remainder),
    "arith.select": np.where,
}
DIVISIONS = {f"arith.{name}" for name in ["divsi", "divui", "floordivsi", "ceildivsi", "ceildivui", "remsi", "remui"]}

_SIGNED_CASTS = ("extf", "truncf", "extsi", "trunci", "sitofp", "fptosi", "index_cast")

# In the order of their predicates' numbers.
_INTEGER_COMPARISONS = [
    (signed, operator.eq),
    (signed, operator.ne),
    *((view, test) for view in (signed, unsigned) for test in (operator.lt, operator.le, operator.gt, operator.ge)),
]
# Each float predicate is the set of the outcomes for which it holds: less, equal, greater and unordered.
_FLOAT_COMPARISONS = ("", "=", ">", ">=", "<", "<=", "<>", "<=>", "?=", "?>", "?>=", "?<", "?<=", "?<>", "?", "?<=>")
_OUTCOMES: dict[str, Function] = {
    "<": np.less,
    "=": np.equal,
    ">": np.greater,
    "?": lambda a, b: np.isnan(a) | np.isnan(b),
}


def compare_integers(predicate: int, a: Array, b: Array) -> Array:
    view, test = _INTEGER_COMPARISONS[predicate]
    return np.asarray(test(view(a), view(b)))


def _compare_floats(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    holds = np.zeros(np.broadcast(*operands).shape, bool)
    for outcome in _FLOAT_COMPARISONS[integer(op, "predicate")]:
        holds |= _OUTCOMES[outcome](*operands)
    return [holds]


def division(function: Function) -> Rule:
    def rule(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[ArrayLike]:
        interpreter.require(operands[1] != 0, op, "divides by zero")
        return [function(*operands)]

    return rule


def convert(x: Array, to: np.dtype[np.generic], view: Callable[[Array], Array]) -> Array:
    """A cast that reads integers through `view`. A float result is left for the caller to round."""
    if x.dtype.kind != "f":
        return view(x) if to.kind == "f" else wrap(view(x), to)
    return x if to.kind == "f" else wrap(x.astype(np.int64 if view is signed else np.uint64), to)


def cast(view: Callable[[Array], Array]) -> Rule:
    return lambda interpreter, op, operands: [convert(operands[0], dtype_of(op.results[0].type, op).numpy, view)]


def _bitcast(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    source, target = dtype_of(op.operands[0].type, op), dtype_of(op.results[0].type, op)
    return [target.decode(source.encode(operands[0]).view(target.storage))]


def _extended(view: Callable[[Array], Array], function: Function) -> Rule:
    """The low and the high half of an exact result."""

    def rule(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
        exact = np.asarray(function(*(view(x).astype(object) for x in operands)), object)
        halves = (np.asarray((exact >> shift) & (2**64 - 1), np.uint64) for shift in (0, width(operands[0])))
        return [wrap(half, operands[0].dtype) for half in halves]

    return rule


RULES: dict[str, Rule] = {
    **elementwise(FUNCTIONS),
    **{name: division(FUNCTIONS[name]) for name in DIVISIONS},
    **{f"arith.{name}": cast(signed) for name in _SIGNED_CASTS},
    **{f"arith.{name}": cast(unsigned) for name in ["extui", "uitofp", "fptoui", "index_castui"]},
    "arith.constant": lambda interpreter, op, operands: [constant(op.get_attr_or_prop("value"), op)],
    "arith.cmpi": lambda interpreter, op, operands: [compare_integers(integer(op, "predicate"), *operands)],
    "arith.cmpf": _compare_floats,
    "arith.bitcast": _bitcast,
    "arith.addui_extended": _extended(unsigned, operator.add),
    "arith.mulsi_extended": _extended(signed, operator.mul),
    "arith.mului_extended": _extended(unsigned, operator.mul),
}
