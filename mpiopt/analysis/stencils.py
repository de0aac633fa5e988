"""Recognises a loop of stencils by its dependences, and measures how far they reach."""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.accesses import Read, reads_of
from mpiopt.analysis.control import slots_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core import array_type, is_array
from mpiopt.ir.dialects.core.builder import names_bound_by
from mpiopt.ir.index import Index
from mpiopt.ir.layout import Layout, Split


def tile_of(buffer: SSAValue) -> SSAValue:
    return buffer.owner.operands[0] if isinstance(buffer.owner, core.FetchOp) else buffer


@dataclass
class Radius:
    """How far back and ahead something reads along one axis."""

    back: int = 0
    ahead: int = 0

    def include(self, offset: int) -> None:
        self.back, self.ahead = max(self.back, -offset), max(self.ahead, offset)


@dataclass
class Stage:
    """One nest of the loop. It reads the arrays that the loop writes at constant offsets."""

    nest: tile.NestOp
    in_indices: dict[int, Radius]
    """By axis, and only where the offsets are constant: what orders it against the other nests."""
    in_owners: dict[int, Radius]
    """By split axis, with the arrays' alignments taken out: how much of the halo it uses up."""
    by_buffer: dict[tuple[SSAValue, int], Radius] = field(default_factory=dict)
    """The same for each array that the loop writes."""


@dataclass
class StencilLoop:
    loop: scf.ForOp
    roots: Layout
    """The split of each axis, which all the nests share up to an offset."""
    written: list[SSAValue]
    stages: list[Stage] = field(default_factory=list)
    constants: dict[SSAValue, dict[int, int]] = field(default_factory=dict)
    """The split arrays that the loop only reads, with the nests' axis for each of their split ones."""
    constant_radius: int = 0

    def radius(self, axis: int, after: int = -1) -> Radius:
        """How much of the halo the stages later than `after` use up in one trip."""
        radii = [stage.in_owners[axis] for stage in self.stages[after + 1 :]]
        return Radius(sum(radius.back for radius in radii), sum(radius.ahead for radius in radii))

    def uses_a_halo(self) -> bool:
        return any(radius != Radius() for stage in self.stages for radius in stage.in_owners.values())

    def is_regular(self, axis: int) -> bool:
        return all(axis in stage.in_indices for stage in self.stages)

    def lags(self, axis: int, mirrored: bool = False) -> list[int]:
        """How far each stage must trail the one before, to find its input written and its output no longer needed.

        If `mirrored`, for a front that moves down the axis.
        """
        radii = [stage.in_indices[axis] for stage in self.stages]
        if mirrored:
            radii = [Radius(radius.ahead, radius.back) for radius in radii]
        return [max(radius.ahead, radii[number - 1].back) for number, radius in enumerate(radii)]


def as_stencil_loop(loop: scf.ForOp, facts: Facts) -> StencilLoop | None:
    """None unless every trip only maps arrays of one rank and one split, and communicates nothing but halos."""
    ops = list(loop.body.block.ops)[:-1]
    nests = [op for op in ops if isinstance(op, tile.NestOp) and op.domain]
    if not nests or not all(map(_is_harmless, ops)) or not _scalars_start_afresh(ops, loop):
        return None
    swapped = [slot.arguments[0] for slot in slots_of(loop) if is_array(slot.result)]
    written = list(dict.fromkeys([*swapped, *(buffer for nest in nests for buffer in nest.operands)]))
    found = StencilLoop(loop, tuple(span.split and span.split.root for span in nests[0].domain), written)
    varying = names_bound_by(ops)
    fits = all(
        _lies_within(array_type(buffer).layout, array_type(buffer).shape, found.roots, facts) for buffer in written
    )
    if not fits or any(notation.symbols_in(nest.domain) & varying for nest in nests):
        return None
    for nest in nests:
        point = tuple(span.index for span in nest.domain)
        if nest.spec.ordered or any(output != core.Output(point) for output in nest.spec.outputs):
            return None
        split_axes = [axis for axis, root in enumerate(found.roots) if root]
        stage = Stage(nest, {axis: Radius() for axis in range(len(point))}, {axis: Radius() for axis in split_axes})
        found.stages.append(stage)
        if not all(_measure(read, stage, found, facts) for read in reads_of(nest)):
            return None
    return found if found.is_regular(0) else None


def _scalars_start_afresh(ops: list[Operation], loop: scf.ForOp) -> bool:
    """Whether single elements, such as a source term's, can be worked out again for every piece of a trip."""
    stale = {*loop.body.block.args, *(buffer for op in ops if isinstance(op, tile.NestOp) for buffer in op.operands)}
    for op in ops:
        is_scalar = not isinstance(op, tile.NestOp) or not op.domain
        reads = (inner for inner in op.walk() if isinstance(inner, core.ReadOp))
        if any(tile_of(read.array) in stale for read in reads if is_scalar or not read.spec.at):
            return False
        if is_scalar and isinstance(op, tile.NestOp):
            if any(output.combine for output in op.spec.outputs):
                return False
            stale -= set(op.operands) - set(loop.body.block.args)
    return True


def _is_harmless(op: Operation) -> bool:
    if isinstance(op, core.FetchOp):
        return op.spec.cause == "halo"
    return isinstance(op, tile.NestOp | core.LetOp | core.IndexOp | core.ReadOp) or op.name.startswith(
        ("arith.", "math.")
    )


def _lies_within(layout: Layout, shape: tuple[Index, ...], roots: Layout, facts: Facts) -> bool:
    """Whether each axis is whole where `roots` is, and elsewhere a stretch of it at a constant offset."""

    def fits(split: Split | None, extent: Index, root: Split | None) -> bool:
        if split is None or root is None:
            return split is root
        offset = split.offset.constant
        plain = (
            offset is not None
            and offset >= 0
            and not split.width
            and split == notation.replace(root, offset=split.offset)
        )
        return plain and facts.ordered(extent + split.offset, root.parent)

    return len(layout) == len(roots) and all(map(fits, layout, shape, roots))


def _measure(read: Read, stage: Stage, found: StencilLoop, facts: Facts) -> bool:
    """Adds one read to the radii. False if no halo of a bounded depth could serve it."""
    buffer, domain = tile_of(read.array), stage.nest.domain
    kind = array_type(buffer)
    if kind.geometry.fetched or kind.geometry.part:
        return False
    for axis, (index, split) in enumerate(zip(read.at, kind.layout, strict=True)):
        own = (
            axis
            if buffer in found.written
            else next((a for a, s in enumerate(domain) if s.name in index.symbols), None)
        )
        offset = None if own is None else (index - domain[own].index).constant
        if buffer in found.written and offset is None:
            stage.in_indices.pop(axis, None)
        elif buffer in found.written and offset is not None and axis in stage.in_indices:
            stage.in_indices[axis].include(offset)
        if split is None:
            continue
        if own is None or offset is None or not (mine := domain[own].split):
            return False
        if not _lies_within((split,), (kind.shape[axis],), (found.roots[own],), facts):
            return False
        drift = offset + split.offset.offset - mine.offset.offset
        if buffer in found.written:
            stage.in_owners[own].include(drift)
            stage.by_buffer.setdefault((buffer, own), Radius()).include(drift)
        elif found.constants.setdefault(buffer, {}).setdefault(axis, own) == own:
            found.constant_radius = max(found.constant_radius, abs(drift))
        else:
            return False
    return True
