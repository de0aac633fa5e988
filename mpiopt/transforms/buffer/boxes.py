"""Cutting the box of a nest into parts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mpiopt.analysis.facts import Facts
from mpiopt.ir.dialects import tile
from mpiopt.ir.index import Condition, maximum, minimum, within
from mpiopt.ir.layout import Range
from mpiopt.ir.notation import replace
from mpiopt.transforms.prologue import Prologue

Box = tuple[Range, ...]


def with_box(spec: tile.Nest, box: Sequence[Range]) -> tile.Nest:
    return replace(spec, domain=tuple(replace(span, part=part) for span, part in zip(spec.domain, box, strict=True)))


def over(nest: tile.NestOp, box: Sequence[Range]) -> tile.NestOp:
    """A detached copy of `nest` for another box."""
    copy = nest.clone()
    copy.spec = with_box(nest.spec, box)
    return copy


def conditions_in(nest: tile.NestOp, box: Sequence[Range]) -> list[Condition]:
    return [c for span, part in zip(nest.domain, box, strict=True) for c in within(span.index, part.lo, part.hi)]


def peel(box: Box, wanted: Mapping[int, Range], name: str, prologue: Prologue, facts: Facts) -> tuple[Box, list[Box]]:
    """The part of `box` within the ranges `wanted` on some axes, and boxes that cover the rest once."""
    core, sides = list(box), []
    for axis, target in wanted.items():
        whole = box[axis]
        lo, hi = whole.lo, whole.hi
        if not facts.ordered(target.lo, lo):
            lo = prologue.define(f"{name}_lo", facts.simplify(minimum(maximum(lo, target.lo), whole.hi)))
            sides.append((*core[:axis], Range(whole.lo, lo), *core[axis + 1 :]))
        if not facts.ordered(hi, target.hi):
            hi = prologue.define(f"{name}_hi", facts.simplify(maximum(minimum(hi, target.hi), lo)))
            sides.append((*core[:axis], Range(hi, whole.hi), *core[axis + 1 :]))
        core[axis] = Range(lo, hi)
    return tuple(core), [side for side in sides if not is_empty(side, facts)]


def is_empty(box: Sequence[Range], facts: Facts) -> bool:
    return any(facts.ordered(part.hi, part.lo) for part in box)
