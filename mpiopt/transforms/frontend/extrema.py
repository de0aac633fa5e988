"""Recognises a search for an extreme, with or without its position, and turns it into plain reductions.

There are many ways to spell an argmax, and they differ on ties and NaNs. So the body is not matched against patterns.
It only compares and selects, which makes its behaviour a small table, and that table is filled in by running it.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, partial

from xdsl.dialects.builtin import AnyFloat, IntegerAttr, i1
from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import arith
from mpiopt.ir.dialects import math as math_ops
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder, Point, identity
from mpiopt.ir.index import ZERO, at_least, clamp, delinearize, linearize, product
from mpiopt.transforms.frontend.dependence import Dependence

_EXTREMA = {f"arith.{end}{kind}" for end in ("max", "min") for kind in ("imumf", "numf", "si", "ui")}
_LOGIC = {"arith.andi": operator.and_, "arith.ori": operator.or_, "arith.xori": operator.xor}
_ORDERS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


class Tie(Enum):
    """Which of two equal keys wins. The value says if the newer does, when its payload is lower and when higher."""

    FIRST = (False, False)
    LAST = (True, True)
    LOWEST = (True, False)
    HIGHEST = (False, True)


class NaN(Enum):
    LOSES = auto()
    WINS = auto()
    ENDS = auto()
    """It becomes the extreme, but the payload stays that of the best key before it."""


def _candidate(value: SSAValue, is_old: Callable[[SSAValue], bool]) -> SSAValue | None:
    """The one value besides the accumulator that a tree of selections chooses from."""
    leaves: set[SSAValue] = set()

    @cache
    def holds_old(node: SSAValue) -> bool:
        op = node.owner
        if is_old(node) or not (isinstance(op, arith.SelectOp) or (isinstance(op, Operation) and op.name in _EXTREMA)):
            return is_old(node)
        branches = {branch: holds_old(branch) for branch in op.operands[-2:]}
        if any(branches.values()):
            leaves.update(branch for branch, old in branches.items() if not old)
        return any(branches.values())

    return leaves.pop() if holds_old(value) and len(leaves) == 1 else None


class _NotASearch(Exception):
    pass


class _Simulation:
    """Runs a body on sample numbers. A value is an (accumulator's number, is it the candidate) pair, or a bool."""

    def __init__(self, dependence: Dependence, updates: Mapping[int, SSAValue]) -> None:
        self.updates = updates
        self.roles = {value: (number, False) for value, number in dependence.carried.items()}
        self.signs: dict[int, set[str]] = {number: set() for number in updates}
        for number, value in updates.items():
            candidate = _candidate(value, lambda node: self.roles.get(node) == (number, False))  # noqa: B023
            local = (
                candidate is not None
                and isinstance(candidate.owner, Operation)
                and candidate.owner.parent is dependence.block
            )
            if (
                candidate is None
                or not local
                or dependence.of(candidate)
                or candidate in self.roles
                or value.type == i1
            ):
                raise _NotASearch
            self.roles[candidate] = (number, True)

    def takes(self, number: int, samples: Mapping[int, tuple[float, float]]) -> bool:
        """Whether an accumulator takes its candidate, given an (old, new) pair of numbers for each."""

        def compare(relation: str, sign: str, operands: Sequence[SSAValue]) -> bool | None:
            (first, left), (second, right) = map(chosen, operands)
            if first != second:
                raise _NotASearch
            self.signs[first].update(sign)
            a, b = samples[first][left], samples[first][right]
            return None if math.isnan(a + b) else bool(_ORDERS.get(relation, operator.eq)(a, b))

        @cache
        def chosen(value: SSAValue) -> tuple[int, bool]:
            op = value.owner
            if value in self.roles:
                return self.roles[value]
            if isinstance(op, arith.SelectOp):
                return chosen(op.lhs if holds(op.cond) else op.rhs)
            if not isinstance(op, arith.BinaryOperation) or op.name not in _EXTREMA:
                raise _NotASearch
            left = compare("gt" if "max" in op.name else "lt", op.name[-2] * op.name.endswith("i"), op.operands)
            if left is None:
                left = (compare("eq", "", [op.lhs] * 2) is None) == op.name.endswith("imumf")
            return chosen(op.lhs if left else op.rhs)

        @cache
        def holds(value: SSAValue) -> bool:
            match op := value.owner:
                case arith.CmpiOp():
                    return bool(compare(op.mnemonic[-2:], op.mnemonic[:-2], op.operands))
                case arith.CmpfOp() if op.mnemonic in ("ord", "uno"):
                    return (compare("eq", "", op.operands) is None) == (op.mnemonic == "uno")
                case arith.CmpfOp() if op.mnemonic[1:] in _ORDERS:
                    ordered = compare(op.mnemonic[1:], "", op.operands)
                    return op.mnemonic[0] == "u" if ordered is None else ordered
                case math_ops.IsNaNOp():
                    return compare("eq", "", [op.operand] * 2) is None
                case arith.BinaryOperation() if op.name in _LOGIC:
                    return bool(_LOGIC[op.name](holds(op.lhs), holds(op.rhs)))
                case arith.ConstantOp() if isinstance(op.value, IntegerAttr):
                    return bool(op.value.value.data)
            raise _NotASearch

        return chosen(self.updates[number])[1]

    def search(self, key: int, payload: int | None) -> Search | None:
        def outcome(old: float, new: float) -> tuple[tuple[bool, ...], ...]:
            """For the key and the payload: whether it is taken, when the new payload is lower and when higher."""
            cases = [{key: (old, new)} | ({} if payload is None else {payload: pair}) for pair in ((1, 0), (0, 1))]
            return tuple(tuple(self.takes(n, case) for case in cases) for n in (key, payload) if n is not None)

        always, never = ((Tie.LAST.value,) * len(self.updates), (Tie.FIRST.value,) * len(self.updates))
        ordered = outcome(0, 1), outcome(1, 0)
        if ordered not in ((always, never), (never, always)):
            return None
        tie = Tie(outcome(0, 0)[-1])
        nan = NaN.LOSES
        if isinstance(self.updates[key].type, AnyFloat):
            arrives, both = outcome(0, math.nan), Tie(outcome(math.nan, math.nan)[-1])
            if outcome(math.nan, 0) != never:
                return None
            if arrives == always and (payload is None or both is tie):
                nan = NaN.WINS
            elif arrives == (Tie.LAST.value, Tie.FIRST.value) and both is Tie.FIRST:
                nan = NaN.ENDS
            elif arrives != never or (payload is not None and both is not Tie.FIRST):
                return None
        if len(self.signs[key]) > 1:
            return None
        if payload is not None and (isinstance(self.updates[payload].type, AnyFloat) or "u" in self.signs[payload]):
            return None
        end = "max" if ordered[0] == always else "min"
        if isinstance(self.updates[key].type, AnyFloat):
            combine = end + ("imumf" if nan is NaN.WINS else "numf")
        else:
            combine = end + ("ui" if "u" in self.signs[key] else "si")
        return Search(sorted(self.updates).index(key), combine, tie, nan)


def find_search(dependence: Dependence, updates: Mapping[int, SSAValue]) -> Search | None:
    """`updates` holds the next value of each accumulator: a key, and perhaps a payload that is chosen with it."""
    first, *rest = updates
    orders = [(first, None)] if not rest else [(first, rest[0]), (rest[0], first)] if len(rest) == 1 else []
    try:
        simulation = _Simulation(dependence, updates)
        return next(filter(None, (simulation.search(*order) for order in orders)), None)
    except _NotASearch:
        return None


Advance = Callable[[Point, Sequence[SSAValue]], list[SSAValue]]


@dataclass(frozen=True)
class Search:
    key: int
    """Which accumulator holds the extreme. The other, if any, is the payload."""
    combine: str
    tie: Tie
    nan: NaN

    def build(
        self, builder: Builder, extents: Point, along: Sequence[int], initial: Sequence[SSAValue], advance: Advance
    ) -> Sequence[SSAValue]:
        """Find the winner among the candidates, and run the body once more to set it against the initial values."""
        kept = [loop for loop in range(len(extents)) if loop not in along]
        lengths = [extents[loop] for loop in along]
        payload = 1 - self.key if len(initial) == 2 else None
        by_payload = self.tie in (Tie.LOWEST, Tie.HIGHEST)

        def step(point: Point) -> tuple[list[SSAValue], list[SSAValue]]:
            """The next accumulators after the initial ones, and the candidates."""
            old = [beside(array, point) for array in initial]
            new = advance(point, old)
            candidates = [_candidate(value, partial(operator.is_, own)) for value, own in zip(new, old, strict=True)]
            return new, [candidate for candidate in candidates if candidate is not None]

        def beside(array: SSAValue, point: Point) -> SSAValue:
            return builder.read(array, [point[loop] for loop in kept])

        def position(point: Point) -> SSAValue:
            return builder.index(linearize([point[loop] for loop in along], lengths))

        def among(combine: str, counts: SSAValue, value: SSAValue) -> SSAValue:
            return builder.arith("select", counts, value, builder.constant(identity(combine, value.type), value.type))

        def is_nan(value: SSAValue) -> SSAValue:
            return builder.insert(arith.CmpfOp(value, value, "uno")).result

        def key(point: Point, candidate: SSAValue) -> SSAValue:
            if end is None:
                return candidate
            return among(
                self.combine, builder.insert(arith.CmpiOp(position(point), beside(end, point), "slt")).result, candidate
            )

        def rank(point: Point) -> SSAValue:
            candidates = step(point)[1]
            mine, floats = key(point, candidates[self.key]), self.combine.endswith("f")
            wins: SSAValue = builder.insert(
                (arith.CmpfOp if floats else arith.CmpiOp)(mine, beside(best, point), "oeq" if floats else "eq")
            ).results[0]
            if self.nan is NaN.WINS:
                wins = builder.arith("ori", wins, is_nan(mine))
            return among(tie_break, wins, candidates[1 - self.key] if by_payload else position(point))

        def settle(at: Point, number: int) -> SSAValue:
            indices = dict(zip(kept, at, strict=True))
            point = tuple(indices.get(loop, ZERO) for loop in range(len(extents)))
            winners = {self.key: beside(best, point)}
            if payload is not None and by_payload:
                winners[payload] = beside(winner, point)
            elif payload is not None:
                found = builder.let(beside(winner, point), symbol=builder.symbols.fresh("winner"))
                indices |= zip(along, delinearize(clamp(found, 0, product(lengths) - 1), lengths), strict=True)
            new, candidates = step(tuple(indices.get(loop, ZERO) for loop in range(len(extents))))
            for which, value in winners.items():
                candidates[which].replace_all_uses_with(value)
            if end is None or number != self.key:
                return new[number]
            clean = builder.insert(arith.CmpiOp(beside(end, point), builder.index(product(lengths)), "sge")).result
            return builder.arith("select", clean, new[number], builder.constant(math.nan, new[number].type))

        def result(number: int) -> SSAValue:
            any_candidate = [at_least(length, 1) for length in lengths]
            return builder.map(
                array_type(initial[number]).shape,
                lambda at: builder.when(
                    any_candidate, lambda: settle(at, number), lambda: builder.read(initial[number], at)
                ),
            )

        end = None
        if self.nan is NaN.ENDS:
            end = builder.reduce(
                extents, kept, "minsi", lambda p: among("minsi", is_nan(step(p)[1][self.key]), position(p))
            )
        best = builder.reduce(extents, kept, self.combine, lambda p: key(p, step(p)[1][self.key]))
        tie_break = "minsi" if self.tie in (Tie.FIRST, Tie.LOWEST) else "maxsi"
        winner = best if payload is None else builder.reduce(extents, kept, tie_break, rank)
        return [result(number) for number in range(len(initial))]
