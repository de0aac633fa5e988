"""Cutting the box of a nest into parts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.ir import SSAValue

from mpiopt.analysis.facts import Facts
from mpiopt.analysis.hazards import Sweep
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.index import Condition, Index, maximum, minimum, within
from mpiopt.ir.layout import Range
from mpiopt.ir.notation import replace
from mpiopt.ir.record_ops import RecordAttr
from mpiopt.transforms.prologue import Prologue

Box = tuple[Range, ...]


def with_box(spec: tile.Nest, box: Sequence[Range]) -> tile.Nest:
    return replace(spec, domain=tuple(replace(span, part=part) for span, part in zip(spec.domain, box, strict=True)))


def over(nest: tile.NestOp, box: Sequence[Range]) -> tile.NestOp:
    """A detached copy of `nest` for another box."""
    copy = nest.clone()
    copy.spec = with_box(nest.spec, box)
    return copy


def restricted(sweep: Sweep, index: Index, part: Range, buffers: Mapping[SSAValue, SSAValue] = {}) -> Sweep:
    """A detached copy of a nest or a product, for a part of one index and with some buffers replaced."""
    copy = sweep.clone(dict(buffers))
    domain = tuple(replace(span, part=part) if span.index == index else span for span in sweep.spec.domain)
    copy.properties["spec"] = RecordAttr(replace(sweep.spec, domain=domain))
    return copy


def conditions_in(nest: tile.NestOp, box: Sequence[Range]) -> list[Condition]:
    return [c for span, part in zip(nest.domain, box, strict=True) for c in within(span.index, part.lo, part.hi)]


def peel(
    nest: tile.NestOp, wanted: Mapping[int, Range], name: str, prologue: Prologue, facts: Facts
) -> tuple[Box, list[Box]]:
    """The part of the nest's box within the ranges `wanted` on some axes, and boxes that cover the rest once."""
    middle, sides = list(nest.box), []
    for axis, target in wanted.items():
        whole, stem = nest.box[axis], f"{name}_{nest.domain[axis].name}"
        lo, hi = whole.lo, whole.hi
        if not facts.ordered(target.lo, lo):
            lo = prologue.define(f"{stem}_lo", facts.simplify(minimum(maximum(lo, target.lo), whole.hi)))
            sides.append((*middle[:axis], Range(whole.lo, lo), *middle[axis + 1 :]))
        if not facts.ordered(hi, target.hi):
            hi = prologue.define(f"{stem}_hi", facts.simplify(maximum(minimum(hi, target.hi), lo)))
            sides.append((*middle[:axis], Range(hi, whole.hi), *middle[axis + 1 :]))
        middle[axis] = Range(lo, hi)
    return tuple(middle), [side for side in sides if not is_empty(side, facts)]


def is_empty(box: Sequence[Range], facts: Facts) -> bool:
    return any(facts.ordered(part.hi, part.lo) for part in box)


def is_kept(value: SSAValue, buffer: SSAValue, output: core.Output) -> bool:
    read = value.owner
    return isinstance(read, core.ReadOp) and read.array is buffer and read.spec.at == output.at and not output.combine


def updated_where(nest: tile.NestOp) -> tuple[Condition, ...]:
    """The conditions outside which the nest writes back what is there."""
    when = core.yielded(nest.body)[0].owner
    if len(nest.operands) > 1 or not isinstance(when, core.WhenOp):
        return ()
    idle = len(when.results) == 1 and is_kept(core.yielded(when.otherwise)[0], nest.operands[0], nest.spec.outputs[0])
    return when.spec.conditions if idle else ()
