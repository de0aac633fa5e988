"""Proving and simplifying index expressions under known inequalities.

The prover is sound and incomplete: a goal-directed Fourier-Motzkin elimination that treats each monomial as a variable
and knows what `min`, `max`, `select`, `//` and `%` mean. It gives up after a fixed number of steps.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import gcd

from mpiopt.ir.dialects import core
from mpiopt.ir.index import FUNCTIONS, ZERO, Atom, Condition, Index, IndexLike, Monomial, product, within

_STEPS = 150


class Facts:
    """Inequalities that hold. Immutable: `assuming` gives new facts that share these."""

    def __init__(self, conditions: Iterable[Condition] = (), outer: Facts | None = None) -> None:
        self._outer = outer
        self._slacks: dict[Monomial, list[Index]] = {}
        self._answers: dict[Index, bool] = {}
        for slack in dict.fromkeys(condition.slack for condition in conditions):
            for monomial in filter(None, slack.terms):
                self._slacks.setdefault(monomial, []).append(slack)

    @staticmethod
    def of(kernel: core.KernelOp) -> Facts:
        """What holds everywhere in a kernel: sizes are not negative, and its own requirements are met."""
        conditions = [Condition(size) for size in kernel.spec.sizes]
        for op in kernel.body.ops:
            conditions += op.spec.conditions if isinstance(op, core.RequireOp) else ()
            conditions += (
                [Condition(size.symbol) for size in op.spec.sizes] if isinstance(op, core.GlobalSizesOp) else ()
            )
        return Facts(conditions)

    def assuming(self, conditions: Iterable[Condition]) -> Facts:
        return Facts(conditions, self)

    def joined(self, conditions: Iterable[Condition]) -> Facts:
        """As `assuming`, without a further link in the chain."""
        known = (Condition(slack) for slacks in self._slacks.values() for slack in slacks)
        return Facts([*known, *conditions], self._outer)

    def inside(self, domain: Iterable[core.Span]) -> Facts:
        return self.assuming(c for span in domain for c in within(span.index, 0, span.extent))

    def proves(self, condition: Condition) -> bool:
        goal = condition.slack
        if goal.constant is not None:
            return goal.constant >= 0
        if goal not in self._answers:
            self._answers[goal] = _Search(self).holds(goal, frozenset())
        return self._answers[goal]

    def refutes(self, condition: Condition) -> bool:
        return self.proves(condition.negated())

    def ordered(self, smaller: IndexLike, larger: IndexLike) -> bool:
        """Whether `smaller <= larger` is certain."""
        return self.proves(Condition(Index.of(larger) - smaller))

    def simplify(self, index: Index) -> Index:
        if not any(atom.function for atom in index.atoms()):
            return index
        simpler = index.map_atoms(self._simplify_atom)
        rejoined = simpler.map_atoms(_remainder_as_quotient)  # x // d * d + x % d is x
        return rejoined if _functions(rejoined) < _functions(simpler) else simpler

    def _simplify_atom(self, atom: Atom) -> Index:
        if not atom.function:
            return Index({(atom,): 1})
        arguments = [self.simplify(argument) for argument in atom.arguments]
        match atom.function, arguments:
            case "min" | "max", _:
                sign = 1 if atom.function == "max" else -1
                for loser in list(arguments):
                    if any(self.ordered(sign * loser, sign * other) for other in arguments if other is not loser):
                        arguments.remove(loser)
            case "select", [test, then, _] if self.proves(Condition(test)):
                return then
            case "select", [test, _, otherwise] if self.refutes(Condition(test)):
                return otherwise
            case "//" | "%", [dividend, divisor]:
                for turns in (0, -1, 1):
                    if all(map(self.proves, within(dividend - turns * divisor, 0, divisor))):
                        return Index.of(turns) if atom.function == "//" else dividend - turns * divisor
        return FUNCTIONS[atom.function](*arguments)

    def slacks(self, monomial: Monomial) -> Iterator[Index]:
        """The known non-negative expressions that have this monomial."""
        yield from self._slacks.get(monomial, ())
        if self._outer:
            yield from self._outer.slacks(monomial)


def _remainder_as_quotient(atom: Atom) -> Index:
    if atom.function != "%":
        return Index({(atom,): 1})
    dividend, divisor = atom.arguments
    return dividend - dividend // divisor * divisor


def _functions(index: Index) -> int:
    return sum(bool(atom.function) for atom in index.atoms())


class _Search:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.steps = _STEPS

    def holds(self, goal: Index, used: frozenset[Index]) -> bool:
        """Whether `goal >= 0`, without drawing on the facts in `used` again."""
        if goal.constant is not None:
            return goal.constant >= 0
        self.steps -= 1
        if self.steps < 0:
            return False
        common = gcd(*(c for monomial, c in goal.terms.items() if monomial))
        goal = Index({monomial: c // common for monomial, c in goal.terms.items()}) if common > 1 else goal
        monomial = min(filter(None, goal.terms), key=lambda m: (not m[0].function, -len(m), self._choices(goal, m)))
        weight = goal.terms[monomial]
        for slack in self._bounds(monomial, used):
            share = slack.terms.get(monomial, 0)
            useful = share * weight > 0 and slack not in used
            if useful and self.holds(goal * abs(share) - slack * abs(weight), used | {slack}):
                return True
        return len(monomial) == 1 and self._by_definition(monomial[0], weight, goal - Index({monomial: weight}), used)

    def _choices(self, goal: Index, monomial: Monomial) -> int:
        return sum(slack.terms[monomial] * goal.terms[monomial] > 0 for slack in self.facts.slacks(monomial))

    def _bounds(self, monomial: Monomial, used: frozenset[Index]) -> Iterator[Index]:
        yield from self.facts.slacks(monomial)
        itself = Index({monomial: 1})
        match monomial:
            case (Atom(function="%", arguments=(_, divisor)),):
                yield from (itself, divisor - 1 - itself)
            case (Atom(function="//", arguments=(dividend, divisor)),) if divisor.constant is not None:
                yield from (dividend - divisor * itself, divisor * itself + divisor - 1 - dividend)
            case (_, _, *_):  # a bound on one factor, times the others if they are not negative
                for position, atom in enumerate(monomial):
                    others = product(Index({(a,): 1}) for a in monomial[:position] + monomial[position + 1 :])
                    if self.holds(others, frozenset()):
                        yield from (slack * others for slack in self._bounds((atom,), used))
                        if atom.function and self.holds(Index({(atom,): 1}), frozenset()):
                            yield itself

    def _by_definition(self, atom: Atom, weight: int, rest: Index, used: frozenset[Index]) -> bool:
        """Whether `weight * atom + rest >= 0`, by what the atom's function is."""
        cases = (self.holds(weight * argument + rest, used) for argument in atom.arguments[atom.function == "select" :])
        match atom.function:
            case "min" | "max":
                return any(cases) if (weight > 0) == (atom.function == "max") else all(cases)
            case "select":
                return all(cases)
            case "//" if abs(weight) == 1:
                dividend, divisor = atom.arguments
                return self.holds(weight * dividend + rest * divisor + (divisor - 1 if weight < 0 else ZERO), used)
        return False
