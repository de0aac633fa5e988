"""Symbolic integers: the one language of shapes, bounds, accesses and workspace sizes.

An `Index` is a polynomial with integer coefficients over atoms, and an atom is a symbol or one of `min`, `max`,
`select`, `//` and `%`. It is kept in a normal form, so `==` compares meanings as far as ring algebra can, and it prints
as a Python expression. Division is floored and divisors are positive. What needs ranges is in `analysis.facts`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from math import gcd


@dataclass(frozen=True, order=True)
class Atom:
    """A symbol, whose `text` is its name, or a function applied to arguments."""

    text: str
    function: str = field(default="", compare=False)
    arguments: tuple[Index, ...] = field(default=(), compare=False)

    @cached_property
    def symbols(self) -> frozenset[str]:
        if not self.function:
            return frozenset((self.text,))
        return frozenset().union(*(argument.symbols for argument in self.arguments))


Monomial = tuple[Atom, ...]


class Index:
    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        order = sorted(terms, key=lambda m: (-len(m), m)) if len(terms) > 1 else terms
        self.terms = {m: terms[m] for m in order if terms[m]}
        self.constant = None if any(self.terms) else self.offset
        """The value, if no symbol enters it."""

    @staticmethod
    def of(value: IndexLike) -> Index:
        return value if isinstance(value, Index) else Index({(): value})

    @staticmethod
    def symbol(name: str) -> Index:
        return Index({(Atom(name),): 1})

    @property
    def offset(self) -> int:
        """The constant term."""
        return self.terms.get((), 0)

    @property
    def atom(self) -> Atom | None:
        """The atom that this is, if it is nothing more."""
        match list(self.terms.items()):
            case [((atom,), 1)]:
                return atom
        return None

    @property
    def name(self) -> str | None:
        """The symbol that this is, if it is nothing more."""
        atom = self.atom
        return atom.text if atom and not atom.function else None

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset().union(*(atom.symbols for atom in self.atoms()))

    def atoms(self) -> Iterator[Atom]:
        return (atom for monomial in self.terms for atom in monomial)

    def linear_in(self, name: str) -> tuple[Index, Index] | None:
        """(a, b) such that this is a * name + b and neither mentions `name`."""
        variable = Atom(name)
        slope: dict[Monomial, int] = {}
        rest: dict[Monomial, int] = {}
        for monomial, coefficient in self.terms.items():
            others = _without(monomial, variable)
            if any(name in atom.symbols for atom in others):
                return None
            (rest if others == monomial else slope)[others] = coefficient
        return Index(slope), Index(rest)

    def map_atoms(self, rewrite: Callable[[Atom], Index]) -> Index:
        return total(product(map(rewrite, monomial)) * coefficient for monomial, coefficient in self.terms.items())

    def substitute(self, values: Mapping[str, IndexLike]) -> Index:
        """Replace symbols, all at once."""
        if self.symbols.isdisjoint(values):
            return self

        def rewrite(atom: Atom) -> Index:
            if atom.function:
                return FUNCTIONS[atom.function](*(argument.substitute(values) for argument in atom.arguments))
            return Index.of(values[atom.text]) if atom.text in values else Index({(atom,): 1})

        return self.map_atoms(rewrite)

    def __add__(self, other: IndexLike) -> Index:
        return total((self, other))

    def __radd__(self, other: int) -> Index:
        return self + other

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: IndexLike) -> Index:
        return self + -other

    def __rsub__(self, other: int) -> Index:
        return -self + other

    def __mul__(self, other: IndexLike) -> Index:
        terms: dict[Monomial, int] = {}
        for right, b in Index.of(other).terms.items():
            for left, a in self.terms.items():
                monomial = tuple(sorted(left + right)) if left and right else left or right
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Index(terms)

    def __rmul__(self, other: int) -> Index:
        return self * other

    def __floordiv__(self, other: IndexLike) -> Index:
        divisor = Index.of(other)
        quotient, rest = self._divide(divisor)
        if rest is None:
            return quotient
        common = gcd(*divisor.terms.values(), *(c for monomial, c in rest.terms.items() if monomial))
        rest, divisor = (Index({m: c // common for m, c in side.terms.items()}) for side in (rest, divisor))
        return quotient + _apply("//", rest, divisor)

    def __mod__(self, other: IndexLike) -> Index:
        divisor = Index.of(other)
        _, rest = self._divide(divisor)
        if rest is None:
            return self - self // divisor * divisor
        return _apply("%", rest, divisor)

    def _divide(self, divisor: Index) -> tuple[Index, Index | None]:
        """(q, r) with self == q * divisor + r; r is None where q is already the floored quotient."""
        if not divisor.terms:  # as when an empty axis is reshaped: no index is ever computed with the result
            return ZERO, None
        if self.constant is not None and divisor.constant is not None:
            return Index.of(self.constant // divisor.constant), None
        (lead, scale), *_ = divisor.terms.items()
        multiples = {}
        for monomial, coefficient in self.terms.items():
            cofactor = reduce(_without, lead, monomial)
            if len(cofactor) == len(monomial) - len(lead) and coefficient % scale == 0:
                multiples[cofactor] = coefficient // scale
        quotient = Index(multiples)
        rest = self - quotient * divisor
        if rest.constant is not None and (divisor.constant is not None or not rest.terms):
            return quotient + rest.offset // scale, None
        return (quotient, rest) if len(rest.terms) <= len(self.terms) else (ZERO, self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return self.constant == other
        return isinstance(other, Index) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self._text if self.constant is None else self.constant)

    def __repr__(self) -> str:
        return self._text

    def signed_terms(self) -> list[tuple[Monomial, int]]:
        """The terms in the order in which people write them: a positive one first, and otherwise the constant last."""
        ordered = sorted(self.terms.items(), key=lambda term: (not term[0], term[1] < 0))
        if ordered and ordered[0][1] < 0 < self.offset:
            ordered.insert(0, ordered.pop())
        return ordered

    @cached_property
    def _text(self) -> str:
        text = ""
        for monomial, coefficient in self.signed_terms():
            factors = [str(abs(coefficient))] * (abs(coefficient) != 1 or not monomial)
            alone = len(monomial) + len(factors) == 1 and (coefficient > 0 or bool(text))
            factors += [f"({a.text})" if a.function in ("//", "%") and not alone else a.text for a in monomial]
            text += ((" - " if coefficient < 0 else " + ") if text else "-" * (coefficient < 0)) + " * ".join(factors)
        return text or "0"


IndexLike = Index | int
ZERO, ONE = Index.of(0), Index.of(1)


def _without(monomial: Monomial, atom: Atom) -> Monomial:
    if atom not in monomial:
        return monomial
    position = monomial.index(atom)
    return monomial[:position] + monomial[position + 1 :]


def _apply(function: str, *arguments: Index) -> Index:
    if function in ("//", "%"):
        text = f" {function} ".join(str(a) if str(a).isdigit() or a.name else f"({a})" for a in arguments)
    elif function == "select":
        text = "({1} if {0} >= 0 else {2})".format(*arguments)
    else:
        text = f"{function}({', '.join(map(str, arguments))})"
    return Index({(Atom(text, function, arguments),): 1})


def total(addends: Iterable[IndexLike]) -> Index:
    terms: dict[Monomial, int] = {}
    for addend in addends:
        for monomial, coefficient in Index.of(addend).terms.items():
            terms[monomial] = terms.get(monomial, 0) + coefficient
    return Index(terms)


def product(factors: Iterable[IndexLike]) -> Index:
    return reduce(Index.__mul__, factors, ONE)


def linearize(point: Sequence[Index], extents: Sequence[Index]) -> Index:
    """The row-major position of a point."""
    return total(index * product(extents[axis + 1 :]) for axis, index in enumerate(point))


def delinearize(position: Index, extents: Sequence[Index]) -> tuple[Index, ...]:
    """The point at a row-major position. The first extent is not used."""
    quotients = [position // product(extents[axis + 1 :]) for axis in range(len(extents))]
    return tuple(quotient % extents[axis] if axis else quotient for axis, quotient in enumerate(quotients))


def _extremum(function: str, sign: int, candidates: Iterable[IndexLike]) -> Index:
    best: dict[Index, Index] = {}  # among candidates a constant apart, one wins
    for candidate in map(Index.of, candidates):
        atom = candidate.atom
        for option in atom.arguments if atom and atom.function == function else (candidate,):
            key = option - option.offset
            if key not in best or sign * option.offset > sign * best[key].offset:
                best[key] = option
    options = sorted(best.values(), key=lambda option: (option.constant is not None, str(option)))
    return options[0] if len(options) == 1 else _apply(function, *options)


def minimum(*candidates: IndexLike) -> Index:
    return _extremum("min", -1, candidates)


def maximum(*candidates: IndexLike) -> Index:
    return _extremum("max", 1, candidates)


def clamp(value: IndexLike, lowest: IndexLike, highest: IndexLike) -> Index:
    return minimum(maximum(value, lowest), highest)


def select(test: IndexLike, then: IndexLike, otherwise: IndexLike) -> Index:
    """`then` where `test >= 0`, else `otherwise`."""
    test, then, otherwise = Index.of(test), Index.of(then), Index.of(otherwise)
    if test.constant is not None or then == otherwise:
        return then if test.offset >= 0 else otherwise
    if then - otherwise in (test, test + 1):
        return maximum(then, otherwise)
    if otherwise - then in (test, test + 1):
        return minimum(then, otherwise)
    return _apply("select", test, then, otherwise)


def ceil_div(dividend: IndexLike, divisor: IndexLike) -> Index:
    return (Index.of(dividend) + divisor - 1) // divisor


FUNCTIONS: dict[str, Callable[..., Index]] = {
    "min": minimum,
    "max": maximum,
    "select": select,
    "//": Index.__floordiv__,
    "%": Index.__mod__,
}


@dataclass(frozen=True)
class Condition:
    """`slack >= 0`."""

    slack: Index

    def negated(self) -> Condition:
        return Condition(-self.slack - 1)

    def __repr__(self) -> str:
        plus = Index({m: c for m, c in self.slack.terms.items() if m and c > 0})
        return (
            f"{plus} >= {plus - self.slack}"
            if plus.terms
            else f"{self.slack.offset - self.slack} <= {self.slack.offset}"
        )


def at_least(value: IndexLike, bound: IndexLike) -> Condition:
    return Condition(Index.of(value) - bound)


def below(value: IndexLike, bound: IndexLike) -> Condition:
    return Condition(Index.of(bound) - value - 1)


def within(value: IndexLike, lo: IndexLike, hi: IndexLike) -> tuple[Condition, Condition]:
    """`lo <= value < hi`."""
    return at_least(value, lo), below(value, hi)


def equal(left: IndexLike, right: IndexLike) -> tuple[Condition, Condition]:
    return at_least(left, right), at_least(right, left)
