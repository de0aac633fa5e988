"""Making the loop nests that write buffers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Block, SSAValue

from mpiopt.analysis.accesses import guarded_ops
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import ArrayType, array_type
from mpiopt.ir.dialects.core.builder import Builder, Point, start_of
from mpiopt.ir.index import ZERO, Index, maximum, minimum
from mpiopt.ir.layout import Need, Range, Reach
from mpiopt.ir.notation import replace
from mpiopt.ir.record_ops import RecordOp
from mpiopt.transforms.prologue import Prologue


def stored(kind: ArrayType, prologue: Prologue, window: Need = ()) -> ArrayType:
    """The type of the buffer that holds a rank's share of an array."""
    if window:
        return kind.having(held=tuple(_window(*axis, prologue) for axis in zip(window, kind.shape, strict=True)))
    parts = kind.geometry.part or (None,) * len(kind.shape)
    axes = zip(parts, kind.layout, kind.shape, strict=True)
    return kind.having(held=tuple(part or prologue.owned(split, extent) for part, split, extent in axes))


def _window(reach: Reach, extent: Index, prologue: Prologue) -> Range:
    """The same box as the exchange helper works out, unless that is empty."""
    if reach == Reach.owned(reach.split, extent):
        return prologue.owned(reach.split, extent)
    lo, hi = reach.over.lo, reach.over.hi
    if reach.split:
        mine = prologue.owned(reach.split, reach.extent)
        ends = reach.scale * maximum(mine.lo, lo), reach.scale * (minimum(mine.hi, hi) - 1)
        if reach.scale.constant is None:
            ends = minimum(*ends), maximum(*ends)
        elif reach.scale.constant < 0:
            ends = ends[1], ends[0]
        lo, hi = (ends[0] + reach.below) // reach.divisor, (ends[1] + reach.above) // reach.divisor + 1
    simplify = prologue.facts().simplify
    return Range(
        prologue.define("lo", simplify(maximum(lo, ZERO))), prologue.define("hi", simplify(minimum(hi, extent)))
    )


def _spans(builder: Builder, buffer: SSAValue, box: Sequence[Range]) -> tuple[tuple[core.Span, ...], Point]:
    kind = array_type(buffer)
    point = builder.symbols.indices(len(box))
    return tuple(map(core.Span, point, kind.shape, kind.layout, box)), point


def copy(builder: Builder, source: SSAValue, target: SSAValue) -> None:
    domain, point = _spans(builder, target, array_type(source).held)
    with builder.inside(Block()) as body:
        builder.yield_([builder.read(source, point)])
    builder.insert(tile.NestOp(tile.Nest(domain, (core.Output(point),), "copy", slight=True), [target], blocks=[body]))


def clear(builder: Builder, target: SSAValue, box: Sequence[Range], output: core.Output) -> None:
    """Start a reduction from its identity."""
    domain, point = _spans(builder, target, box)
    element = array_type(target).element
    with builder.inside(Block()) as body:
        builder.yield_([builder.constant(start_of(output, element), element)])
    builder.insert(tile.NestOp(tile.Nest(domain, (core.Output(point),), "clear", slight=True), [target], blocks=[body]))


def nest_of(
    op: core.DomainOp[Any], outputs: Sequence[core.Output], buffers: Sequence[SSAValue], prologue: Prologue
) -> tile.NestOp:
    """A nest that takes over the body of `op`."""
    domain = tuple(replace(span, part=span.part or prologue.owned(span.split, span.extent)) for span in op.domain)
    label = "_and_".join(dict.fromkeys(result.name_hint for result in op.results[:2] if result.name_hint))
    spec = tile.Nest(domain, tuple(outputs), f"compute_{label or buffers[0].name_hint}", getattr(op.spec, "along", ()))
    nest = tile.NestOp(spec, buffers, blocks=[op.regions[0].detach_block(0)])
    nest.location = op.location
    _count_locally(nest, prologue)
    return nest


def _count_locally(nest: tile.NestOp, prologue: Prologue) -> None:
    """A block-cyclic index runs over local positions. Wherever its value matters, the global one is worked out."""
    globally = {}
    for span in nest.domain:
        if span.split and (width := span.split.width):
            owner = prologue.ownership(span.split, span.extent)
            globally[span.name] = (span.index // width * owner.parts + owner.part) * width + span.index % width
    if not globally:
        return

    def access(at: Point, array: SSAValue) -> Point:
        axes = zip(at, array_type(array).layout, strict=True)
        return tuple(index if split and split.width else index.substitute(globally) for index, split in axes)

    for op, _ in guarded_ops(nest.body):
        if isinstance(op, core.ReadOp):
            op.spec = replace(op.spec, at=access(op.spec.at, op.array))
        elif isinstance(op, RecordOp):
            op.spec = notation.substitute(op.spec, globally)
    written = zip(nest.spec.outputs, nest.operands, strict=True)
    nest.spec = replace(nest.spec, outputs=tuple(replace(out, at=access(out.at, buffer)) for out, buffer in written))
