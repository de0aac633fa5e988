"""Which rehearsals are run, and which of their findings are errors.

A fault is an error only if it has a witness on every number of ranks that the program accepts, of those tried, and
either rests on no chosen argument or shows with every choice. Any other is a warning.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from xdsl.dialects.builtin import IntegerAttr

from mpiopt.analysis.calls import reached_from
from mpiopt.analysis.findings import Doubt, Finding, Kind
from mpiopt.analysis.rehearsal.interpreter import Summaries
from mpiopt.analysis.rehearsal.scenarios import INPUTS, Entry, Scenario
from mpiopt.ir.diagnostics import note
from mpiopt.ir.dialects import dlti, shard

MOST_RANKS = 64
_FIRST_COUNTS, _FURTHER_COUNTS = (2, 3, 4), (6, 8, 16)
"""The further ones are tried before a program is refused, and when it accepts none of the first."""

Results = dict[Scenario, list[Finding]]


def _rank_counts(entry: Entry) -> tuple[Sequence[int], Sequence[int]]:
    if isinstance(size := dlti.query(entry.function, "MPI:comm_world_size"), IntegerAttr):
        return [size.value.data], []
    shapes = [op.grid_op.sizes for op in reached_from(entry.function) if isinstance(op, shard.GridUser)]
    shape = shapes[0] if shapes else entry.grid
    fixed = prod(filter(None, shape))
    if None not in shape:
        return [fixed], []
    # Two ranks along each open dimension, so that no group is a single rank.
    spread = fixed * 2 ** (shape.count(None) - 1)
    return [spread * count for count in _FIRST_COUNTS], [spread * count for count in _FURTHER_COUNTS]


def _rehearse(entry: Entry, counts: Sequence[int], summaries: Summaries, *, checks_peers: bool) -> Results:
    results: Results = {}
    for ranks in (count for count in counts if 0 < count <= MOST_RANKS):
        for inputs in INPUTS:
            scenario, is_tiny = Scenario(entry, ranks, inputs, checks_peers), inputs.extra_elements is None
            if (entry.is_kernel or not is_tiny) and (findings := scenario.run(summaries)) is not None:
                # Hand-written halos seldom allow for empty tiles, but a rank that skips a collective then is a trap.
                results[scenario] = [finding for finding in findings if not is_tiny or finding.kind == Kind.COLLECTIVE]
    return results


def _results(entry: Entry, summaries: Summaries, *, checks_peers: bool) -> Results:
    first, further = _rank_counts(entry)
    results = _rehearse(entry, first, summaries, checks_peers=checks_peers)
    for ranks in further:
        if _is_proven(results):
            results |= _rehearse(entry, [ranks], summaries, checks_peers=checks_peers)
    return results


def _is_proven(results: Results) -> bool:
    """Whether the program is faulty on each of the numbers of ranks."""

    def shows(scenario: Scenario, doubt: Doubt) -> bool:
        return any(finding.doubt <= doubt for finding in results[scenario])

    def is_faulty(ranks: int) -> bool:
        tried = [scenario for scenario in results if scenario.ranks == ranks]
        ordinary = [scenario for scenario in tried if scenario.inputs.extra_elements is not None]
        always = sum(shows(scenario, Doubt.CHOSEN) for scenario in ordinary) == len(ordinary) > 1
        return always or any(shows(scenario, Doubt.NONE) for scenario in tried)

    return all(map(is_faulty, {scenario.ranks for scenario in results}))


def faults_of(entry: Entry, summaries: Summaries) -> list[Finding]:
    """One error, or else the warnings."""
    # Where some peer is out of range on every number of ranks, the other faults can still be found.
    results = _results(entry, summaries, checks_peers=True) or _results(entry, summaries, checks_peers=False)
    found = [
        replace(finding, notes=(*finding.notes, note(f"it happens with {scenario}")))
        for scenario, findings in results.items()
        for finding in findings
    ]
    if found and _is_proven(results):
        return [replace(min(found, key=lambda finding: finding.doubt), doubt=Doubt.NONE)]
    counts = {scenario.ranks for scenario in results}
    has_right_count = counts != {scenario.ranks for scenario, findings in results.items() if findings}
    suspected = [finding for finding in found if finding.kind != Kind.LONE_MESSAGE or not has_right_count]
    first_of_op = {finding.op: finding for finding in reversed(suspected)}
    return [replace(finding, doubt=Doubt.GUESSED) for finding in reversed(first_of_op.values())]
