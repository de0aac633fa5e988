"""The outcomes of one problem, for people and for scripts."""

from __future__ import annotations

import json
import math
import statistics
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from mpiopt.runner.batch import Outcome
from mpiopt.runner.inputs import Source, Uniform
from mpiopt.runner.launch import available_cores
from mpiopt.runner.problem import Problem
from mpiopt.runner.toolchain import Toolchain

_LABEL_WIDTH = 9


def _field(label: str, *lines: str) -> str:
    return "".join(f"{'' if number else label:{_LABEL_WIDTH}}{line}\n" for number, line in enumerate(lines))


def table(rows: Sequence[Sequence[object]], left: int = 0) -> list[str]:
    """Columns aligned to the right, but for the first `left` of them."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(cell.ljust(widths[i]) if i < left else cell.rjust(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in cells
    ]


def _origin(source: Source) -> str:
    if isinstance(source, Uniform):
        return f"random in [{source.low:g}, {source.high:g})"
    return f"from {source}" if isinstance(source, Path) else f"= {source}"


def heading(problem: Problem, given: Container[str], source: Path, toolchain: Toolchain) -> str:
    """What is about to run, with the values that the user left open marked."""
    manifest = problem.program.manifest
    scalars = [f"{name}={value}{'' if name in given else ' (default)'}" for name, value in problem.scalars.items()]
    inputs = [
        (a.name, f"{a.dtype.name}{list(a.global_shape(problem.scalars))}", _origin(problem.sources[a.name]))
        for a in manifest.arrays
        if a.name in problem.sources
    ]
    return (
        _field("kernel", manifest.symbol)
        + _field("C", str(source))
        + _field("MPI", toolchain.compiler.version)
        + _field("values", *[", ".join(scalars)] * bool(scalars))
        + _field("inputs", *table(inputs, left=3))
    )


def duration(seconds: float) -> str:
    factor, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "us")
    return f"{seconds * factor:.3g} {unit}"


def speedups(outcomes: Sequence[Outcome]) -> list[tuple[int, float]]:
    """Each rank count, with its speed-up over the first outcome."""
    first = statistics.median(outcomes[0].seconds)
    return [(outcome.case.ranks, first / statistics.median(outcome.seconds)) for outcome in outcomes]


def _scaling(outcomes: Sequence[Outcome]) -> list[str]:
    rows: list[Sequence[object]] = [
        ("ranks", "grid", "simulated time" if outcomes[0].modelled else "time", "speed-up", "efficiency")
    ]
    for outcome, (ranks, speedup) in zip(outcomes, speedups(outcomes), strict=True):
        time, efficiency = duration(statistics.median(outcome.seconds)), speedup * outcomes[0].case.ranks / ranks
        rows.append((ranks, outcome.case.shape, time, f"{speedup:.2f}", f"{efficiency:.0%}"))
    return table(rows)


def _traffic(outcome: Outcome) -> list[str]:
    calls = sum((traffic.calls for traffic in outcome.traffic), Counter[str]())
    sent = sum((traffic.sent_by_call for traffic in outcome.traffic), Counter[str]())
    if not calls:
        return ["no communication"]
    by_rank = [(rank, t.messages, t.sent, t.received) for rank, t in enumerate(outcome.traffic)]
    by_call = [(call, count, sent[call]) for call, count in sorted(calls.items())]
    return [
        *table([("rank", "messages", "bytes sent", "bytes received"), *by_rank]),
        *table([("on all ranks", "calls", "bytes sent"), *by_call], left=1),
    ]


def _profile(outcome: Outcome) -> list[str]:
    whole = sum(phase.mean for phase in outcome.profile)
    rows: list[Sequence[object]] = [("source", "kind", "phase", "runs", "mean", "share", "least", "most")]
    kinds: dict[str, float] = {}
    for phase in outcome.profile:
        name, spread = phase.name, map(duration, (min(phase.seconds), max(phase.seconds)))
        rows.append(
            (name.source, name.kind, name.title, phase.runs, duration(phase.mean), f"{phase.mean / whole:.1%}", *spread)
        )
        kinds[name.kind] = kinds.get(name.kind, 0) + phase.mean
    totals = (f"{kind} {duration(seconds)} ({seconds / whole:.1%})" for kind, seconds in sorted(kinds.items()))
    return [*table(rows, left=3), f"in all: {', '.join(totals)}"]


def _errors(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, str]]:
    for name, expected in outcomes[0].case.problem.expected.items():
        if errors := [outcome.errors[name] for outcome in outcomes if name in outcome.errors]:
            allowed = f"tolerance {expected.tolerance:.2g}" if expected.tolerance else "must be exact"
            yield name, f"{max(errors):.2g} ({allowed})"


def as_text(outcomes: Sequence[Outcome], toolchain: Toolchain, *, traffic: bool, plot: str) -> str:
    first, failed = outcomes[0], [outcome for outcome in outcomes if not outcome.ok]
    text = "" if plot else _field("ranks", ", ".join(outcome.case.shape for outcome in outcomes))
    text += _field("error", *table(list(_errors(outcomes)), left=2))
    if plot:
        text += _field("scaling", *_scaling(outcomes)) + _field("plot", plot)
    elif first.seconds and first.modelled and not failed:
        total, computing = duration(first.seconds[0]), duration(first.modelled.computing_seconds)
        text += _field("time", f"{total} simulated (the slowest rank; the busiest computes for {computing})")
    elif first.seconds and not failed:
        median, best = duration(statistics.median(first.seconds)), duration(min(first.seconds))
        text += _field("time", f"{median} (the slowest rank; median of {len(first.seconds)} calls, best {best})")
    if modelled := outcomes[-1].modelled:
        blocking = f"; collectives block on {outcomes[-1].case.ranks} ranks" * modelled.blocking_collectives
        text += _field("cluster", f"simulated: {modelled.cluster}{blocking}")
    cores = available_cores()
    if not failed and toolchain.is_local and any(o.seconds and o.case.ranks > cores for o in outcomes):
        text += _field("", f"with more ranks than the {cores} cores here, a time says little")
    for outcome in outcomes:
        if outcome.profile and outcome.ok:
            text += _field("profile", f"of the median call, on a grid of {outcome.case.shape}", *_profile(outcome))
        if traffic and outcome.traffic:
            text += _field("traffic", f"of the first call, on a grid of {outcome.case.shape}", *_traffic(outcome))
    if failed:
        return text + "".join(f"{outcome}\n" for outcome in failed)
    checked = first.case.problem.expected
    return text + ("PASSED: the results are those of the sequential program\n" if checked else "ran, NOT CHECKED\n")


def finite(number: float) -> float | str:
    """JSON has no infinities."""
    return number if math.isfinite(number) else str(number)


def as_json(outcomes: Sequence[Outcome], source: Path, toolchain: Toolchain, *, traffic: bool) -> str:
    problem = outcomes[0].case.problem
    runs = [
        {
            "ranks": outcome.case.ranks,
            "grid": outcome.case.grid,
            "ok": outcome.ok,
            "faults": outcome.faults,
            "errors": {name: finite(error) for name, error in outcome.errors.items()},
            "seconds": outcome.seconds,
            **({"simulated": vars(outcome.modelled)} if outcome.modelled else {}),
            **({"profile": [phase.to_json() for phase in outcome.profile]} if outcome.profile else {}),
            **({"traffic": [vars(t) | {"sent": t.sent} for t in outcome.traffic]} if traffic else {}),
        }
        for outcome in outcomes
    ]
    document = {
        "symbol": problem.program.manifest.symbol,
        "source": str(source),
        "mpi": toolchain.compiler.version,
        "values": {name: finite(value) for name, value in problem.scalars.items()},
        "checked": bool(problem.expected),
        "tolerances": {name: finite(expected.tolerance) for name, expected in problem.expected.items()},
        "ok": all(outcome.ok for outcome in outcomes),
        "runs": runs,
    }
    return json.dumps(document, indent=2) + "\n"
