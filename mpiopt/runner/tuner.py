"""Searching the compiler's tunable options and optional passes for what runs one problem fastest.

The search varies one option at a time and keeps what wins. Candidates run in one launch with the best so far, taking
turns, so that they share the machine's drift. Among many, one wins by luck now and then, so the last word goes to a
longer match against the defaults in a launch of its own.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from xdsl.ir import Operation

from mpiopt.ir.diagnostics import CompileError, collect_warnings
from mpiopt.ir.pass_manager import run_passes
from mpiopt.ir.passes import Pass
from mpiopt.ir.printer import print_module
from mpiopt.runner.batch import Case, Outcome, run_cases
from mpiopt.runner.errors import RunError
from mpiopt.runner.job import Settings
from mpiopt.runner.program import Program, compile_program
from mpiopt.runner.report import duration
from mpiopt.runner.toolchain import Toolchain
from mpiopt.runner.tuning_file import Tuning
from mpiopt.transforms import find_pass
from mpiopt.transforms.pipeline import OPTIONAL, TUNABLE, KernelPipeline

LEAST_GAIN = 1.03
LEAST_SHARE_OF_ROUNDS = 0.8
_CHALLENGERS = 6  # in one launch, where each has its own copy of the arrays


def values_to_try(default: int) -> list[int]:
    """A default of 0 leaves the choice to the pass."""
    if not default:
        return [2, 4, 8, 16, 32, 64]
    near = {default + 1} if default < 8 else set()
    return sorted({default // 4, default // 2, *near, 2 * default, 4 * default} - {0, default})


def gains(challenger: Sequence[float], holder: Sequence[float]) -> list[float]:
    """How many times faster the challenger was in each round."""
    return [theirs / ours for ours, theirs in zip(challenger, holder, strict=True)]


def is_beyond_noise(by_round: Sequence[float]) -> bool:
    won = sum(gain > 1 for gain in by_round)
    return statistics.median(by_round) >= LEAST_GAIN and won >= LEAST_SHARE_OF_ROUNDS * len(by_round)


@dataclass(frozen=True)
class Candidate:
    tuning: Tuning
    program: Program
    change: str = ""
    """What sets it apart from the one that it challenges."""


@dataclass(frozen=True)
class Tuned:
    best: Candidate
    gain: float
    """Over the defaults, in the last match."""


class Tuner:
    def __init__(
        self, case: Case, pipeline: KernelPipeline, settings: Settings, toolchain: Toolchain, say: Callable[[str], None]
    ) -> None:
        self.case, self.pipeline, self.toolchain, self.say = case, pipeline, toolchain, say
        self.settings = replace(settings, interleave=True, gather=False, profile=False)
        self.default = self.best = Candidate(Tuning(disable=pipeline.disable), case.problem.program)
        self.tried = {self.default.program.source}

    def search(self) -> Tuned:
        (first,) = self._run([self.default], 1)
        if not first.ok:
            raise RunError(f"there is nothing to tune until the kernel is right\n{first}")
        active = self._passes_that_act()
        options = [option for option, owner in TUNABLE.items() if owner in active]
        passes = [name for name in OPTIONAL if name in active]
        groups = [passes[start : start + _CHALLENGERS] for start in range(0, len(passes), _CHALLENGERS)]
        stages = [
            *((name, self._settings_of(name)) for name in options),
            *(("passes", self._without(g)) for g in groups),
        ]
        for number, (title, changes) in enumerate(stages, 1):
            self.say(f"[{number}/{len(stages)}] {title}, against {self.best.tuning}")
            self._challenge([made for change in changes if (made := self._compiled(*change))])
        return self._confirmed()

    def _settings_of(self, option: str) -> Iterator[tuple[str, Tuning]]:
        """Like `_without`, it is lazy, and so starts from what is best when its stage comes."""
        tuning, default = self.best.tuning, getattr(find_pass(TUNABLE[option]), option)
        for value in values_to_try(default):
            yield f"{option}={value}", replace(tuning, options={**tuning.options, option: value})

    def _without(self, passes: Sequence[str]) -> Iterator[tuple[str, Tuning]]:
        tuning = self.best.tuning
        for name in passes:
            options = {option: value for option, value in tuning.options.items() if TUNABLE[option] != name}
            yield f"without {name}", Tuning(options, (*tuning.disable, name))

    def _passes_that_act(self) -> set[str]:
        found, wanted = set(), {*OPTIONAL, *TUNABLE.values()}

        @contextmanager
        def watch(step: Pass, root: Operation) -> Iterator[None]:
            before = print_module(root) if step.name in wanted else None
            yield
            if before is not None and before != print_module(root):
                found.add(step.name)

        with collect_warnings():  # the user has seen them
            run_passes(self.default.program.module.clone(), [self.pipeline], [watch])
        return found

    def _compiled(self, change: str, tuning: Tuning) -> Candidate | None:
        """Nothing if the compiler refuses it, or if it comes to C that has been tried."""
        original = self.default.program
        pipeline = replace(self.pipeline, tuning=tuning.settings, disable=tuning.disable)
        try:
            with collect_warnings():
                program = compile_program(original.module, original.name, pipeline, original.manifest.function)
        except CompileError as error:
            self._note(change, f"refused: {error}")
            return None
        if program.source in self.tried:
            self._note(change, "the same C as before")
            return None
        self.tried.add(program.source)
        return Candidate(tuning, replace(program, flags=original.flags), change)

    def _note(self, change: str, text: str) -> None:
        self.say(f"  {change:30} {text}")

    def _run(self, candidates: Sequence[Candidate], rounds: int) -> list[Outcome]:
        cases = [Case(replace(self.case.problem, program=each.program), self.case.grid) for each in candidates]
        settings = replace(self.settings, repeat=rounds, timeout=self.settings.timeout * len(cases))
        return run_cases(cases, settings, self.toolchain)

    def _match(self, holder: Candidate, challengers: Sequence[Candidate], rounds: int) -> dict[int, float]:
        """The gain of each challenger that is right and wins, by its number."""
        try:
            held, *outcomes = self._run([holder, *challengers], rounds)
            failure = "; ".join(held.faults)
        except RunError as error:
            failure = str(error)
        if failure and len(challengers) > 1:  # one of them took the launch down with it
            return {
                n: gain for n, each in enumerate(challengers) for gain in self._match(holder, [each], rounds).values()
            }
        winners = {}
        for number, challenger in enumerate(challengers):
            if fault := failure or "; ".join(outcomes[number].faults):
                self._note(challenger.change, f"REJECTED: {fault}")
                continue
            by_round = gains(outcomes[number].seconds, held.seconds)
            if is_beyond_noise(by_round):
                winners[number] = statistics.median(by_round)
            verdict = ("right" if self.case.problem.expected else "not checked") + ", faster" * (number in winners)
            time = duration(statistics.median(outcomes[number].seconds))
            self._note(challenger.change, f"{time:>9} {statistics.median(by_round):6.2f}x  {verdict}")
        return winners

    def _challenge(self, challengers: Sequence[Candidate]) -> None:
        if challengers and (winners := self._match(self.best, challengers, self.settings.repeat)):
            self.best = challengers[max(winners, key=winners.__getitem__)]

    def _confirmed(self) -> Tuned:
        if self.best is not self.default:
            self.say(f"[last] {self.best.tuning}, against {self.default.tuning}")
            if winners := self._match(self.default, [replace(self.best, change="together")], 2 * self.settings.repeat):
                return Tuned(self.best, winners[0])
        return Tuned(self.default, 1)
