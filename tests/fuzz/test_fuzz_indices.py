"""Index expressions keep their value under every rewrite, and what the prover proves is true."""

import itertools
import os
from random import Random

import pytest

from mpiopt.analysis.accesses import extremes, narrowed
from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.index import ZERO, Condition, Index, at_least, within
from mpiopt.ir.layout import Range

RUNS = int(os.environ.get("MPIOPT_FUZZ_RUNS", "600"))
POINTS = [
    {"i": i, "N": n, "d": d, "s": s}
    for n, d, s in itertools.product((1, 2, 5), (1, 3), (-4, 0, 3))
    for i in sorted({0, n // 2, n - 1})
]
KNOWN = (*within(Index.symbol("i"), 0, Index.symbol("N")), at_least(Index.symbol("d"), 1))
FORMS = (
    *("({} + {})", "({} + {})", "({} - {})", "({} - {})", "({} * {})", "min({}, {})", "max({}, {})"),
    *("({} if {} >= 0 else {})", "({} // {divisor})", "({} // {divisor})", "({} % {divisor})"),
)
DIVISORS = ("1", "2", "3", "4", "d", "N", "(2 * d)", "(N + 1)", "(N * d)")


def spell(random: Random, depth: int = 3) -> str:
    if not depth or random.random() < 0.2:
        return random.choice(("i", "i", "N", "N", "d", "s", "0", "1", "2", "4", "(-1)", "(-3)"))
    return random.choice(FORMS).format(*(spell(random, depth - 1) for _ in range(3)), divisor=random.choice(DIVISORS))


def values(text: object, points=POINTS) -> list[int]:
    code = compile(str(text), "<index>", "eval")
    return [eval(code, {}, point) for point in points]


@pytest.fixture
def random() -> Random:
    return Random(0)


def test_normal_form_printing_and_substitution_keep_the_value(random):
    for text in (spell(random) for _ in range(RUNS)):
        index = notation.read(text, Index)
        assert values(index) == values(text), text
        assert values(notation.read(str(index), Index)) == values(text), text
        assert index.substitute(POINTS[-1]) == values(text)[-1], text


def test_proofs_and_simplifications_hold_wherever_the_facts_do(random):
    proofs = 0
    for _ in range(RUNS):
        assumed, index = (notation.read(spell(random, depth), Index) for depth in (2, 3))
        points = [point for point, value in zip(POINTS, values(assumed), strict=True) if value >= 0]
        facts, wanted = Facts([*KNOWN, Condition(assumed)]), values(index, points)
        assert values(facts.simplify(index), points) == wanted, f"{index}, given {assumed} >= 0"
        for least, sign in ((min(wanted), 1), (-max(wanted), -1)) if points else ():
            assert not facts.ordered(least + 1, sign * index), f"{sign * index} > {least}, given {assumed} >= 0"
            proofs += facts.ordered(least, sign * index)
    assert proofs > RUNS // 4


def test_ranges_hold_every_index_that_passes_the_guards(random):
    for _ in range(RUNS):
        guard, index = (notation.read(spell(random, 2), Index) for _ in range(2))
        points = [point for point, value in zip(POINTS, values(guard), strict=True) if value >= 0]
        if ends := extremes(index, narrowed({"i": Range(ZERO, Index.symbol("N"))}, [Condition(guard)])):
            triples = zip(*(values(e, points) for e in (ends[0], index, ends[1])), strict=True)
            assert all(lo <= value <= hi for lo, value, hi in triples), f"{index}, given {guard} >= 0"
