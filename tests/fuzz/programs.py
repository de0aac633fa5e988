"""Random programs: a Hypothesis strategy of plans, the MLIR that each stands for, and the smaller plans near one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from random import Random

import hypothesis
from hypothesis import strategies as st

from fuzz.recipes import CONTROL, RECIPES
from fuzz.writer import Parameter, Unfit, Value, Writer, evaluated, listed, typed

FAVOURITES = ("time_steps", "time_steps", "time_steps", "normalise", "matmul", "elementwise")
LARGEST_BATCH = 1000
MOST_RESULTS = 4
MOST_ELEMENTS = 20_000
MOST_RANKS = 8
TINY, MIDDLING, LONG = (0, 0, 1, 1, 2, 3), (3, 5, 7, 8, 11, 13), (17, 32, 37, 53, 70)


@dataclass(frozen=True)
class Step:
    seed: int
    """With the plan's, it picks the recipe and all its details. So a step changes little when another is left out."""
    body: tuple[Step, ...] = ()
    """The steps in a loop or a branch."""


@dataclass(frozen=True)
class Plan:
    seed: int
    steps: tuple[Step, ...]


def _sequences(steps: st.SearchStrategy[Step], longest: int) -> st.SearchStrategy[tuple[Step, ...]]:
    return st.integers(1, longest).flatmap(lambda length: st.tuples(*[steps] * length))


def _steps(depth: int) -> st.SearchStrategy[Step]:
    plain = st.builds(Step, st.integers(0, 9999))
    if not depth:
        return plain
    nested = st.builds(Step, st.integers(0, 9999), _sequences(_steps(depth - 1), 2))
    return st.sampled_from([*[plain] * 6, nested]).flatmap(lambda steps: steps)


def draw_plans(seed: int, how_many: int) -> list[Plan]:
    """Each plan gets a seed of its own, so that two with the same steps still differ in layouts, types and sizes."""
    drawn: list[tuple[Step, ...]] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=how_many, database=None, deadline=None, suppress_health_check=hypothesis.HealthCheck
    )
    @hypothesis.given(_sequences(_steps(2), 3))
    def collect(steps: tuple[Step, ...]) -> None:
        drawn.append(steps)

    collect()
    return [Plan(seed * LARGEST_BATCH + number, steps) for number, steps in enumerate(drawn)]


def _shortened(steps: tuple[Step, ...]) -> Iterator[tuple[Step, ...]]:
    for position, step in enumerate(steps):
        inner = ((replace(step, body=body),) for body in _shortened(step.body))
        for replacement in dict.fromkeys(((), step.body, *inner)):
            yield (*steps[:position], *replacement, *steps[position + 1 :])


def simpler(plan: Plan) -> list[Plan]:
    """The plans with one step, or one loop or branch, less."""
    return [Plan(plan.seed, steps) for steps in _shortened(plan.steps) if steps]


@dataclass(frozen=True)
class Trial:
    values: dict[str, int]
    grid: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    plan: Plan
    text: str
    trials: list[Trial]
    is_exact: bool
    parameters: list[Parameter]
    recipes: list[str]


class _Author(Writer):
    def __init__(self, name: str, plan: Plan) -> None:
        super().__init__(name, Random(plan.seed))
        self.plan, self.shapes, self.recipes, self.seeds = plan, [], [], Counter()

    def write(self, steps: Sequence[Step]) -> None:
        for step in steps:
            self.seeds[step.seed] += 1  # Hypothesis likes to repeat itself
            self.random, written = Random(f"{self.plan.seed} {step.seed} {self.seeds[step.seed]}"), len(self.lines)
            recipe = self.random.choice(CONTROL) if step.body else RECIPES[self.random.choice([*RECIPES, *FAVOURITES])]
            try:
                values = recipe(self, lambda step=step: self.write(step.body)) if step.body else recipe(self)
            except Unfit:
                del self.lines[written:]
                continue
            self.recipes.append(recipe.__name__)
            for value in values:
                (self.scalars if value.shape is None else self.arrays).append(value)
                self.shapes.append(value.shape or ())

    def results(self) -> list[Parameter]:
        """What nothing has used. Some of it overwrites an argument."""
        values = [array for array in self.arrays if array not in self.used][-MOST_RESULTS:] + self.approximate
        results: list[Parameter] = []
        for value in values or [self.operand()]:
            free = [p for p in self.parameters if p.name not in {result.name for result in results}]
            alike = [p for p in free if (p.value.shape, p.value.element) == (value.shape, value.element)]
            if alike and self.random.random() < 0.4:
                results.append(Parameter(self.random.choice(alike).name, value))
            else:
                result = self.parameter(f"out{len(results)}", value)
                results.append(replace(result, value=self.place(value, result.split)) if result.split else result)
        return results + [Parameter("last", value) for value in self.scalars[-1:]]

    def trial(self, lengths: Sequence[int], ranks: int) -> Trial:
        sizes = {name: max(least, self.random.choice(lengths)) for name, least in self.least.items()}
        shapes = [*self.shapes, *(parameter.value.shape or () for parameter in self.parameters)]
        while any(prod(evaluated(extent, sizes) for extent in shape) > MOST_ELEMENTS for shape in shapes):
            name = max(sizes, key=lambda name: (sizes[name] > self.least[name], self.random.random()))
            if sizes[name] == self.least[name]:
                break
            sizes[name] = max(sizes[name] // 2, self.least[name])
        grid = [size or 1 for size in self.grid]
        free = [dimension for dimension, size in enumerate(self.grid) if size is None]
        for factor in {4: (2, 2), 6: (3, 2), 8: (2, 2, 2)}.get(ranks, (ranks,)):
            if free and prod(grid) * factor <= MOST_RANKS:
                grid[self.random.choice(free)] *= factor
        return Trial(sizes | {name: self.random.randint(0, most) for name, most in self.counts.items()}, tuple(grid))


def write(plan: Plan, name: str) -> Kernel:
    author = _Author(name, plan)
    author.write(plan.steps)
    author.random = random = Random(plan.seed)
    results = author.results()
    if not any("shard.sharding" in line for line in author.prelude + author.lines):
        author.grid = (None,)
    values: list[Value] = [result.value for result in results]
    text = "\n".join(
        [
            f"shard.grid @{name}_grid(shape = {'x'.join(str(size or '?') for size in author.grid)})",
            *author.functions,
            f"func.func @{name}(",
            ",\n".join(f"    {parameter.value}: {parameter.declaration()}" for parameter in author.parameters) + ")",
            f"    -> ({listed([result.declaration() for result in results])}) attributes {{mpiopt.kernel}} {{",
            *author.prelude,
            *author.lines,
            f"  return {typed(values)}",
            "}\n",
        ]
    )
    ranks = random.sample([random.randint(1, 2), random.randint(3, 4), random.randint(4, MOST_RANKS)], 3)
    trials = [*map(author.trial, (TINY + MIDDLING[:2], MIDDLING, LONG), ranks)]
    return Kernel(name, plan, text, trials, not author.approximate, author.parameters, author.recipes)
