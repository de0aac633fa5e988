"""Timing a generated kernel and its rivals in turn, and checking that they agree."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from benchmarks.arena import PATIENCE_SECONDS, Arena, Server, inside
from benchmarks.servers import c_kernel
from benchmarks.servers.protocol import Input, Job
from mpiopt.runner.build import build_kernel
from mpiopt.runner.check import Expected
from mpiopt.runner.distribution import Tile
from mpiopt.runner.errors import RunError
from mpiopt.runner.inputs import read_whole
from mpiopt.runner.problem import Problem
from mpiopt.runner.program import Program
from mpiopt.runner.toolchain import find_compiler

GENERATED = "mpiopt"
# A sum of thousands of terms, in another order, differs by more than the tests allow at their sizes.
TOLERANCES = {"f64": 1e-9, "f32": 1e-3, "bf16": 2**-6}
_PERIOD = 262_139  # of the inputs: a prime, so that no two rows are alike
_HOPELESS = 1.5  # a rival's mode that is so many times slower than another is not timed again
_LEAST_PATIENCE_SECONDS, _LOST_CAUSE = 10, 5  # for a first call, in multiples of that of the rival's first mode
_BATCH_BYTES = 500 << 20  # of arguments, which all the contenders together hold about ten times over


@dataclass(frozen=True)
class Rules:
    ranks: int
    rounds: int
    seconds: float
    """No new round starts once the calls of a case have taken this long."""
    wrap: str = ""
    wrap_setup: str = ""


@dataclass(eq=False)
class Entrant:
    rival: str
    mode: str
    server: Server
    recipe: object
    seconds: list[float] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.rival} ({self.mode})" if self.mode else self.rival

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def c_entrant(rival: str, program: Program, ranks: int) -> Entrant:
    library = build_kernel(find_compiler(), program.source, program.manifest, program.flags)
    recipe = c_kernel.Recipe(program.manifest, library, program.manifest.choose_grid(ranks))
    return Entrant(rival, "", Server("c_kernel", ranks), recipe)


def jax_entrants(function: object, parameters: Sequence[object], program: Program, ranks: int) -> list[Entrant]:
    from benchmarks.servers.jax_function import Recipe

    recipe = Recipe(function, parameters, program.manifest, program.manifest.choose_grid(ranks))
    modes = {1: "1 device"} | ({ranks: f"{ranks} devices"} if ranks > 1 else {})
    return [Entrant("JAX", mode, Server("jax_function", arguments=(str(n),)), recipe) for n, mode in modes.items()]


@dataclass(eq=False)
class Contest:
    name: str
    problem: Problem
    entrants: list[Entrant]
    """The generated kernel first."""
    faults: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Why a rival runs in only some of its modes."""

    @property
    def array_bytes(self) -> int:
        arrays = self.problem.program.manifest.arrays
        return sum(math.prod(a.global_shape(self.problem.scalars)) * a.dtype.storage.itemsize for a in arrays)

    def best(self) -> dict[str, Entrant]:
        """Each rival in its quickest mode."""
        rivals = dict.fromkeys(entrant.rival for entrant in self.entrants)
        return {rival: min((e for e in self.entrants if e.rival == rival), key=lambda e: e.median) for rival in rivals}

    def ratio(self, entrant: Entrant) -> float:
        """Its time over ours. Times drift, so it is the median over the rounds."""
        pairs = zip(entrant.seconds, self.entrants[0].seconds, strict=False)
        return statistics.median(theirs / ours for theirs, ours in pairs)

    def __str__(self) -> str:
        if self.faults:
            return "\n  ".join([f"{self.name}: FAILED", *self.faults])
        ours, *theirs = self.best().values()
        rivals = (f"{e!s:>23} {1e3 * e.median:7.1f} ms {self.ratio(e):5.2f}x" for e in theirs)
        return "\n  ".join([f"{self.name:21} {1e3 * ours.median:7.1f} ms" + "".join(rivals), *self.skipped])

    def to_json(self) -> dict[str, object]:
        best = {} if self.faults else self.best()
        return {
            "scalars": self.problem.scalars,
            "faults": self.faults,
            "skipped": self.skipped,
            "best": {r: {"mode": e.mode, "seconds": e.median, "ratio": self.ratio(e)} for r, e in best.items()},
            "seconds": {str(entrant): entrant.seconds for entrant in self.entrants},
        }

    @contextmanager
    def _blaming(self, entrant: Entrant) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            self.faults.append(f"{entrant}: {error}")

    def _ask(self, arena: Arena, entrant: Entrant, action: str, *arguments: object, **options: float) -> list:
        return arena.ask(entrant.server, action, f"{self.name} {entrant}", *arguments, **options)

    def prepare(self, arena: Arena) -> None:
        """Compile, place the inputs, and make a first call."""
        problem, inputs = self.problem, {}
        for array in problem.program.manifest.arrays:
            if array.name in problem.sources:
                shape = array.global_shape(problem.scalars)
                run = read_whole(problem.sources[array.name], array, (min(math.prod(shape), _PERIOD),))
                inputs[array.name] = Input(shape, array.dtype.encode(run))
        patience: dict[str, float] = {}
        for entrant in list(self.entrants):
            try:
                self._ask(arena, entrant, "prepare", Job(problem.scalars, inputs, entrant.recipe))
                first = max(self._ask(arena, entrant, "run", patience=patience.get(entrant.rival, PATIENCE_SECONDS)))
                patience.setdefault(entrant.rival, _LEAST_PATIENCE_SECONDS + _LOST_CAUSE * first)
            except RunError as error:
                if sum(other.rival == entrant.rival for other in self.entrants) == 1:
                    self.faults.append(f"{entrant}: {error}")
                else:
                    self.entrants.remove(entrant)
                    self.skipped.append(f"{entrant} is left out: {str(error).strip().splitlines()[-1]}")

    def warm_up(self, arena: Arena) -> None:
        """A second call, once the whole batch is in place: the heap of a rival that allocates may have to grow."""
        for entrant in self.entrants if not self.faults else ():
            with self._blaming(entrant):
                self._ask(arena, entrant, "run")

    def time(self, arena: Arena, rules: Rules) -> None:
        running = self.entrants
        for number in range(rules.rounds):
            if self.faults or sum(sum(entrant.seconds) for entrant in self.entrants) > rules.seconds:
                break
            first = number % len(running)  # nobody always follows the same neighbour
            for entrant in running[first:] + running[:first]:
                with self._blaming(entrant):
                    entrant.seconds.append(max(self._ask(arena, entrant, "run")))
            if number and not self.faults:
                best = self.best()
                running = [e for e in running if min(e.seconds) <= _HOPELESS * best[e.rival].median]

    def check(self, arena: Arena) -> None:
        """Compare what each process was left with by its last call with what the generated kernel's were."""
        dtypes = {array.name: array.dtype for array in self.problem.program.manifest.arrays}
        ours: dict[str, Expected] = {}
        for entrant in self.entrants if not self.faults else ():
            with self._blaming(entrant):
                answers = self._ask(arena, entrant, "samples")
                for name in self.problem.program.manifest.outputs:
                    dtype, samples = dtypes[name], [answer[name] for answer in answers]
                    if not np.any([sample.held for sample in samples], axis=0).all():
                        raise RunError(f"no process holds some of {name}")
                    if name not in ours:
                        whole = np.empty(samples[0].held.shape, dtype.numpy)
                        for sample in samples:
                            whole[sample.held] = dtype.decode(sample.values)
                        if not np.isfinite(whole).all():
                            raise RunError(f"{name} is not finite")
                        ours[name] = Expected.of(f"sample of {name}", dtype, whole, TOLERANCES.get(dtype.name, 0))
                    for sample in samples:
                        expected = replace(ours[name], values=ours[name].values[sample.held])
                        found = expected.compare(
                            sample.values, Tile(sample.values.shape, (np.arange(sample.values.size),))
                        )
                        if found.wrong:
                            raise RunError(f"{found.wrong} of {sample.values.size} differ from ours: {found.example}")


def hold(contests: Iterable[Contest], rules: Rules) -> Iterator[Contest]:
    """Each contest once it is decided. They are prepared in batches, so that a wrapper is entered seldom."""
    with closing(Arena(rules.ranks)) as arena:
        waiting = iter(contests)
        while True:
            batch: list[Contest] = []
            with inside(rules.wrap_setup):
                for contest in waiting:
                    contest.prepare(arena)
                    batch.append(contest)
                    if not rules.wrap or sum(each.array_bytes for each in batch) >= _BATCH_BYTES:
                        break
                for contest in batch:
                    contest.warm_up(arena)
            if not batch:
                return
            with inside(rules.wrap):
                for contest in batch:
                    contest.time(arena, rules)
            with inside(rules.wrap_setup):
                for contest in batch:
                    contest.check(arena)
                arena.clear()
            yield from batch


def ratios(contests: Iterable[Contest]) -> Mapping[str, Mapping[str, float]]:
    """For each rival, its time over ours in each contest without a fault."""
    found: dict[str, dict[str, float]] = {}
    for contest in contests:
        for rival, entrant in contest.best().items() if not contest.faults else ():
            if rival != GENERATED:
                found.setdefault(rival, {})[contest.name] = contest.ratio(entrant)
    return found


def summary(contests: Sequence[Contest]) -> Iterator[str]:
    for rival, by_name in ratios(contests).items():
        mean, worst = statistics.geometric_mean(by_name.values()), min(by_name, key=by_name.__getitem__)
        least = f"least {by_name[worst]:.2f}x ({worst})"
        yield f"{rival} / {GENERATED}, geometric mean of {len(by_name)}: {mean:.2f}x, {least}"
