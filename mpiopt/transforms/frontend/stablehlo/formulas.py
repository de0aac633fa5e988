"""Integer and boolean arithmetic on index expressions. Each function gives None where run-time code must do it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import IntegerType, i1
from xdsl.ir import Attribute

from mpiopt.ir.index import Condition, Index, at_least, clamp, maximum, minimum, select, within
from mpiopt.transforms.frontend.importer import Importer
from mpiopt.transforms.frontend.stablehlo.tensors import FALSE, TRUE, is_unsigned, value_range, width, wrapped

_ON_INTEGERS: dict[str, Callable[..., Index]] = {
    "abs": lambda a: maximum(a, -a),
    "add": operator.add,
    "clamp": lambda low, a, high: clamp(a, low, high),
    "divide": lambda a, b: select(a, a // b, -(-a // b)),
    "maximum": maximum,
    "minimum": minimum,
    "multiply": operator.mul,
    "negate": operator.neg,
    "remainder": lambda a, b: select(a, a % b, -(-a % b)),
    "sign": lambda a: clamp(a, -1, 1),
    "subtract": operator.sub,
}
_ON_BOOLEANS: dict[str, Callable[..., Index]] = {
    "and": minimum,
    "or": maximum,
    "not": lambda a: -a - 1,
    "xor": lambda a, b: select(a, -b - 1, b),
}
_ORDERS: dict[str, Callable[[Index, Index], Index]] = {
    "lt": lambda a, b: b - a - 1,
    "le": lambda a, b: b - a,
    "gt": lambda a, b: a - b - 1,
    "ge": operator.sub,
    "eq": lambda a, b: minimum(a - b, b - a),
    "ne": lambda a, b: maximum(a - b - 1, b - a - 1),
}
_LONGEST_TEXT = 600
LARGEST_FACTOR = 1 << 31


def _is_tame(index: Index) -> bool:
    """Whether the C for it is of a readable length, and has none of the large factors by which hashes wrap."""
    return all(abs(factor) < LARGEST_FACTOR for factor in index.terms.values()) and len(str(index)) < _LONGEST_TEXT


def _fitted(importer: Importer, value: Index, kind: Attribute) -> Index | None:
    """The value, if it is certain or fair to say that computing it in `kind` does not wrap.

    Arithmetic on sizes alone is taken as exact: JAX does it in 32 bits, and we serve larger arrays. So is a position
    that is only shifted, or in 64 bits scaled, or that stays within an argument's extent, as in `x[::2]`.
    """
    if value.constant is not None:
        return Index.of(wrapped(value.offset, kind))
    if not _is_tame(value):
        return None
    facts, limits = importer.facts, value_range(kind)

    def is_fair(atoms: Sequence[Index], factor: int) -> bool:
        moving = sum(not atom.symbols <= importer.sizes for atom in atoms)
        shifted = abs(factor) == len(atoms) == 1
        return abs(factor) < 1 << width(kind) // 2 and (not moving or shifted or (moving == 1 and width(kind) == 64))

    fair = all(is_fair([Index({(atom,): 1}) for atom in atoms], factor) for atoms, factor in value.terms.items())
    if width(kind) >= 32 and fair:
        return value if not is_unsigned(kind) or facts.proves(at_least(value, 0)) else None
    if width(kind) >= 32 and facts.ordered(0, value) and any(facts.ordered(value, n) for n in importer.extents):
        return value
    return value if all(map(facts.proves, within(value, limits.start, limits.stop))) else None


def _settled(importer: Importer, slack: Index) -> Index | None:
    if slack.constant is None and not _is_tame(slack):
        return None
    facts = importer.facts
    slack = facts.simplify(slack)
    return TRUE if facts.proves(Condition(slack)) else FALSE if facts.refutes(Condition(slack)) else slack


def compute(importer: Importer, name: str, kind: Attribute, operands: Sequence[Index]) -> Index | None:
    if kind == i1:
        if name in ("and", "or") and (neutral := TRUE if name == "and" else FALSE) in operands:
            return next((operand for operand in operands if operand != neutral), neutral)
        return _settled(importer, _ON_BOOLEANS[name](*operands)) if name in _ON_BOOLEANS else None
    if name in ("divide", "remainder") and not importer.facts.proves(at_least(operands[1], 1)):
        return None
    if name not in _ON_INTEGERS:
        return None
    return _fitted(importer, importer.facts.simplify(_ON_INTEGERS[name](*operands)), kind)


def compare(importer: Importer, direction: str, kind: Attribute, left: Index, right: Index) -> Index | None:
    if kind == i1:
        left, right = select(left, 1, 0), select(right, 1, 0)
    return _settled(importer, _ORDERS[direction](left, right))


def choose(importer: Importer, kind: Attribute, flag: Index, then: Index, otherwise: Index) -> Index | None:
    if kind == i1 and FALSE in (then, otherwise):  # as in `tril` of a mask, which must stay fit for a guard
        return compute(importer, "and", kind, (flag, then) if otherwise == FALSE else (-flag - 1, otherwise))
    chosen = importer.facts.simplify(select(flag, then, otherwise))
    return chosen if _is_tame(chosen) else None


def convert(importer: Importer, value: Index, kind: Attribute, to: Attribute) -> Index | None:
    if not isinstance(to, IntegerType):
        return None
    if kind == i1:
        return value if to == i1 else select(value, 1, 0)
    if to == i1:
        return compare(importer, "ne", kind, value, Index.of(0))
    source, target = value_range(kind), value_range(to)
    return value if target.start <= source.start and source.stop <= target.stop else _fitted(importer, value, to)
