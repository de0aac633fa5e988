"""Reads scalar core IR as index expressions.

Handlers copy integer arithmetic as it stands. Only when a value is needed as an extent, an index or a guard is it read
back here, as far as it can be followed; what is left is bound by a `let` right where it is defined.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import add, mul, sub

from xdsl.dialects.builtin import IndexType, IntegerAttr, i1, i64
from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis.facts import Facts
from mpiopt.ir.dialects import arith, core
from mpiopt.ir.dialects.core.builder import Builder, Symbols
from mpiopt.ir.index import Condition, Index, at_least, ceil_div, maximum, minimum, select

_Binary = Callable[[Index, Index], Index]


def _truncated(divide: _Binary) -> _Binary:
    return lambda a, b: select(a, divide(a, b), -divide(-a, b))


# For each op: its meaning, and the least that each operand must be for it to mean that.
_ARITHMETIC: dict[str, tuple[_Binary, int | None, int | None]] = {
    "arith.addi": (add, None, None),
    "arith.subi": (sub, None, None),
    "arith.muli": (mul, None, None),
    "arith.minsi": (minimum, None, None),
    "arith.maxsi": (maximum, None, None),
    "arith.minui": (minimum, 0, 0),
    "arith.maxui": (maximum, 0, 0),
    # A divisor that is not negative is positive, because dividing by zero is undefined.
    "arith.floordivsi": (Index.__floordiv__, None, 0),
    "arith.ceildivsi": (ceil_div, None, 0),
    "arith.divsi": (_truncated(Index.__floordiv__), None, 0),
    "arith.remsi": (_truncated(Index.__mod__), None, 0),
    "arith.divui": (Index.__floordiv__, 0, 0),
    "arith.ceildivui": (ceil_div, 0, 0),
    "arith.remui": (Index.__mod__, 0, 0),
}
_SHIFTS: dict[str, tuple[_Binary, int | None, int | None]] = {
    "arith.shli": _ARITHMETIC["arith.muli"],
    "arith.shrsi": _ARITHMETIC["arith.floordivsi"],
    "arith.shrui": _ARITHMETIC["arith.divui"],
}
# Each is not negative exactly where the comparison holds.
_ORDERS: dict[str, _Binary] = {
    "lt": lambda a, b: b - a - 1,
    "le": lambda a, b: b - a,
    "gt": lambda a, b: a - b - 1,
    "ge": sub,
    "eq": lambda a, b: minimum(a - b, b - a),
    "ne": lambda a, b: maximum(a - b - 1, b - a - 1),
}
_LOGIC: dict[str, _Binary] = {
    "arith.andi": minimum,
    "arith.ori": maximum,
    "arith.xori": lambda a, b: select(a, -b - 1, b) if b.constant is None else (-a - 1 if b.offset >= 0 else a),
}
_LARGEST_FACTOR = 1 << 31
"""Index expressions never wrap. Larger factors are those of hashes, which rely on wrapping."""
_LONGEST_TEXT = 400


def _is_tame(index: Index) -> bool:
    small = all(abs(factor) < _LARGEST_FACTOR for monomial, factor in index.terms.items() if monomial)
    return small and len(str(index)) < _LONGEST_TEXT


class Integers:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._bound: dict[SSAValue, Index] = {}
        # What one branch may simplify a value to need not hold in another, so these are kept for each set of facts.
        self._indices: dict[tuple[SSAValue, Facts], Index] = {}
        self._slacks: dict[tuple[SSAValue, Facts], Index | None] = {}

    def remember(self, value: SSAValue, index: Index) -> None:
        self._bound[value] = index

    def index(self, value: SSAValue, facts: Facts) -> Index:
        """The signed value of an integer scalar."""
        if value not in self._bound and (value, facts) not in self._indices:
            found = self._follow(value.owner, facts) if isinstance(value.owner, Operation) else None
            if found is not None and _is_tame(found):
                self._indices[value, facts] = found
            else:
                self._bound[value] = self._after(value).let(value)
        return self._bound[value] if value in self._bound else self._indices[value, facts]

    def conditions(self, flag: SSAValue, facts: Facts) -> list[Condition]:
        """Conditions that all hold exactly where an `i1` is true."""
        if (slack := self._slack(flag, facts)) is None:
            builder = self._after(flag)
            slack = builder.let(builder.arith("index_castui", flag, to=IndexType())) - 1
        atom = slack.atom
        return [Condition(part) for part in (atom.arguments if atom and atom.function == "min" else (slack,))]

    def _after(self, value: SSAValue) -> Builder:
        owner = value.owner
        block, before = (owner, owner.first_op) if isinstance(owner, Block) else (owner.parent, owner.next_op)
        assert block is not None
        return Builder(self._symbols, block, before)

    def _follow(self, op: Operation, facts: Facts) -> Index | None:
        if isinstance(op, core.IndexOp):
            return op.spec.value
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            return Index.of(op.value.value.data)
        if not op.results or op.results[0].type not in (IndexType(), i64):
            return None
        if isinstance(op, arith.IndexCastOp | arith.ExtSIOp):
            return self.index(op.input, facts)
        if isinstance(op, arith.SelectOp) and (slack := self._slack(op.cond, facts)) is not None:
            return facts.simplify(select(slack, self.index(op.lhs, facts), self.index(op.rhs, facts)))
        if (rule := _ARITHMETIC.get(op.name) or _SHIFTS.get(op.name)) is None:
            return None
        meaning, *bounds = rule
        left, right = (self.index(operand, facts) for operand in op.operands)
        if op.name in _SHIFTS:
            if right.constant is None or not 0 <= right.constant < 63:
                return None
            right = Index.of(1 << right.constant)
        if all(
            bound is None or facts.proves(at_least(side, bound))
            for side, bound in zip((left, right), bounds, strict=True)
        ):
            return meaning(left, right) if bounds == [None, None] else facts.simplify(meaning(left, right))
        return None

    def _slack(self, flag: SSAValue, facts: Facts) -> Index | None:
        """An expression that is not negative exactly where `flag` is true, if it only compares indices."""
        if (flag, facts) not in self._slacks:
            slack = self._follow_flag(flag.owner, facts) if isinstance(flag.owner, Operation) else None
            self._slacks[flag, facts] = slack if slack is not None and _is_tame(slack) else None
        return self._slacks[flag, facts]

    def _follow_flag(self, op: Operation, facts: Facts) -> Index | None:
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            return Index.of(0 if op.value.value.data else -1)
        if op.name in _LOGIC and op.results[0].type == i1:
            first, second = (self._slack(operand, facts) for operand in op.operands)
            return None if first is None or second is None else _LOGIC[op.name](first, second)
        if not isinstance(op, arith.CmpiOp) or op.lhs.type not in (IndexType(), i64):
            return None
        left, right = self.index(op.lhs, facts), self.index(op.rhs, facts)
        if any(abs(side.offset) >= _LARGEST_FACTOR for side in (left, right)):
            return None
        slack = _ORDERS[op.mnemonic[-2:]](left, right)
        if not op.mnemonic.startswith("u"):
            return slack
        # Read as unsigned, a negative number is above every other.
        if not facts.proves(Condition(right)):
            return None
        return facts.simplify(minimum(slack, left) if op.mnemonic[1] == "l" else maximum(slack, -left - 1))
