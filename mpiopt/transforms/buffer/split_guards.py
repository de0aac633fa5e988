"""Takes guards out of the loops that do most of the work.

    nest %q [0 <= j < N] { when (j >= 1) { read %p[j - 1] } else { 0.0 } }

becomes

    nest %q [1 <= j < N] { read %p[j - 1] }
    nest %q [0 <= j < 1] { when (j >= 1) ... }

A guard near an end of its axis leaves a thin edge, which keeps the guarded body; any other cuts the box in two. Where a
nest would only write back what is there, as around an update in place, it does not run.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import Limit, extremes, limit_of, narrowed, variables_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import ZERO, Condition, maximum, minimum, within
from mpiopt.ir.layout import Range
from mpiopt.ir.notation import replace, substitute
from mpiopt.transforms.buffer.boxes import Box, conditions_in, is_empty, is_kept, over, peel, updated_where, with_box
from mpiopt.transforms.kernel_pass import KernelPass, erase, statements
from mpiopt.transforms.prologue import Prologue
from mpiopt.transforms.simplify.bodies import Copier, prune, rebuild

EDGE = 16
"""A guard this close to an end of its axis marks an edge."""
MOST_CUTS = 3


@dataclass(frozen=True)
class SplitGuards(KernelPass):
    """Split nests so that most points run without guards."""

    name = "split-guards"

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        splitter = _Splitter(prologue, prologue.facts())
        for op in statements(kernel.body):
            if isinstance(op, tile.NestOp) and not op.spec.ordered and _guards(op):
                splitter.split(op, MOST_CUTS)


def _guards(nest: tile.NestOp) -> list[Condition]:
    return [condition for op in nest.walk() if isinstance(op, core.WhenOp) for condition in op.spec.conditions]


def _limits(nest: tile.NestOp) -> Iterator[tuple[int, Limit]]:
    """The guards as bounds on one index each. For a sliding window, that is where the whole window passes."""
    variables = variables_of(nest)
    windows = {s.name: Range(ZERO, s.extent) for s in nest.domain if (s.extent.constant or EDGE + 1) <= EDGE}
    axes = {span.name: axis for axis, span in enumerate(nest.domain)}
    for condition in _guards(nest):
        slack = (extremes(condition.slack, windows) or (condition.slack,))[0]
        if (limit := limit_of(Condition(slack), variables)) and limit.name in axes:
            yield axes[limit.name], limit


@dataclass(frozen=True)
class _Splitter:
    prologue: Prologue
    facts: Facts

    def split(self, nest: tile.NestOp, cuts: int) -> None:
        if not self._shrink_to_update(nest):
            return
        steady: dict[int, Range] = {}
        for axis, limit in _limits(nest):
            extent = nest.domain[axis].extent
            whole, known = Range(ZERO, extent), steady.get(axis, Range(ZERO, extent))
            if (limit.at.constant or EDGE + 1) <= EDGE or limit.at == 0:
                steady[axis] = Range(maximum(known.lo, limit.at), known.hi)
            elif (gap := (extent - limit.at).constant) is not None and gap <= EDGE:
                steady[axis] = Range(known.lo, minimum(known.hi, limit.at))
            elif cuts and 0 < cost.nominal(limit.at) < cost.nominal(extent) + 1:
                for half in (replace(whole, hi=limit.at), replace(whole, lo=limit.at)):
                    part = over(nest, self._within(nest, {axis: half}))
                    Builder.at(self.prologue.symbols, nest).insert(part)
                    if self._specialise(part, {axis: half}):
                        self.split(part, cuts - 1)
                erase(nest)
                return
        if steady:
            inner, edges = peel(nest, dict(sorted(steady.items())), "inner", self.prologue, self.facts)
            builder = Builder.at(self.prologue.symbols, nest)
            self._specialise(builder.insert(over(nest, inner)), steady)
            for edge in edges:
                has_short_rows = edge[-1] != nest.box[-1] and not any(out.combine for out in nest.spec.outputs)
                builder.insert(over(nest, edge)).spec = replace(
                    with_box(nest.spec, edge), label=f"{nest.spec.label}_edge", slight=len(edge) < 3 or has_short_rows
                )
            erase(nest)

    def _within(self, nest: tile.NestOp, ranges: dict[int, Range]) -> Box:
        box = list(nest.box)
        for axis, part in ranges.items():
            whole = substitute(box[axis], self.prologue.definitions)  # one bound in the C, not one on top of another
            lo, hi = map(self.facts.simplify, (maximum(whole.lo, part.lo), minimum(whole.hi, part.hi)))
            name = nest.domain[axis].name
            box[axis] = Range(self.prologue.define(f"{name}_first", lo), self.prologue.define(f"{name}_end", hi))
        return tuple(box)

    def _shrink_to_update(self, nest: tile.NestOp) -> bool:
        """False if nothing is left of the nest."""
        bounds = narrowed(variables_of(nest), updated_where(nest))
        ranges = {a: r for a, s in enumerate(nest.domain) if (r := bounds[s.name]) and r != Range(ZERO, s.extent)}
        nest.spec = with_box(nest.spec, self._within(nest, ranges))
        return self._specialise(nest, ranges) if ranges else True

    def _specialise(self, nest: tile.NestOp, ranges: dict[int, Range]) -> bool:
        """Simplifies the body for indices within `ranges`. False if the nest then has nothing to do, and is gone."""
        known = [c for axis, part in ranges.items() for c in within(nest.domain[axis].index, part.lo, part.hi)]
        facts = self.facts.assuming([*known, *conditions_in(nest, nest.box)])
        rebuild(nest, Copier(Builder.at(self.prologue.symbols, nest), facts))
        writes = zip(core.yielded(nest.body), nest.operands, nest.spec.outputs, strict=True)
        changes = [write for write in writes if not is_kept(*write)]
        if not changes or is_empty(nest.box, self.facts):
            erase(nest)
            return False
        core.terminator(nest.body).operands, nest.operands, outputs = zip(*changes, strict=True)
        nest.spec = replace(nest.spec, outputs=outputs)
        prune(nest.body)
        return True
