"""Runs several trips of a loop of stencils on one piece of the tile while it is in the cache.

    for t { exchange a halo of 1; nest %B [first, end) from %A; exchange; nest %A [first, end) from %B }

becomes

    for t0 step depth {
      exchange a halo of 2 * depth
      for strip, for front:
        for s in 0 .. depth:   nest %B, then nest %A, on the rows at `front`, each trailing the one before
    }

Each nest also computes the part of the halo that later ones need, so that part shrinks by the radius at every nest. The
skew lets the arrays be updated in place. Every element is computed by the same operations as before, so its bits stay.
The depth follows at run time from the tile, and the exchange serves halos that are wider than a neighbour.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, Region, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of
from mpiopt.analysis.stencils import StencilLoop, as_stencil_loop, tile_of
from mpiopt.ir import notation
from mpiopt.ir.dialects import arith, core, scf, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder, bound_by
from mpiopt.ir.index import ZERO, Index, IndexLike, ceil_div, maximum, minimum, product, total
from mpiopt.ir.layout import Need, Range, Reach
from mpiopt.ir.record_ops import Nothing
from mpiopt.transforms.buffer.boxes import updated_where, with_box
from mpiopt.transforms.kernel_pass import KernelPass, blocks, erase, replace_op, rewrite_records
from mpiopt.transforms.mpi.plan_messages import halo_plan
from mpiopt.transforms.prologue import Prologue
from mpiopt.transforms.simplify.bodies import constant_of

REDUNDANCY = 8
"""A halo is at most this fraction of its tile, since its points are computed twice."""


@dataclass(frozen=True)
class TileTime(KernelPass):
    """Tile loops of stencils in time, with deep halos and a skewed wavefront."""

    name = "tile-time"

    tile_bytes: int = 768 << 10
    """What one nest's piece, with its inputs, may take up."""
    halo_depth: int = 0
    """The deepest halo, in points. With 0 it follows from the arrays' rank."""
    front_rows: int = 0
    """By how many rows the wavefront advances. With 0 that follows from the rank too."""

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        for loop in [op for block in blocks(kernel.body) for op in block.ops if isinstance(op, scf.ForOp)]:
            step = constant_of(loop.step)
            if step and step > 0 and not loop.properties and (stencils := as_stencil_loop(loop, prologue.facts())):
                _Tiler(stencils, int(step), self, prologue).run()


class _Tiler:
    def __init__(self, stencils: StencilLoop, step: int, options: TileTime, prologue: Prologue) -> None:
        self.stencils, self.loop, self.step = stencils, stencils.loop, step
        self.options, self.prologue = options, prologue
        self.builder = Builder.at(prologue.symbols, self.loop)
        self.rank = len(stencils.roots)
        self.owned = {axis: prologue.owned(root, root.parent) for axis, root in enumerate(stencils.roots) if root}
        self.depth = self._depth()
        self.pieces = self._pieces()

    # Sizes

    def _depth(self) -> Index:
        """In trips, and the same on every rank."""
        deepest = self.options.halo_depth or {1: 64, 2: 40}.get(self.rank, 12)
        limits: list[IndexLike] = [deepest // max(sum(self.stencils.lags(0)), 1)]
        for axis, root in enumerate(self.stencils.roots):
            radius = self.stencils.radius(axis) if root else None
            if root and radius and (reach := max(radius.back, radius.ahead)):
                parts = self.prologue.ownership(root, root.parent).parts
                limits.append(
                    root.parent // (parts * reach * (1 if self.options.halo_depth else REDUNDANCY * len(self.owned)))
                )
        return self.prologue.define("depth", maximum(minimum(*limits), 1))

    def _pieces(self) -> dict[int, Index]:
        """The length of a piece along each axis that is cut, outermost loop first."""
        arrays = [array_type(buffer) for buffer in (*self.stencils.written, *self.stencils.constants)]
        slabs = (
            product(h.length for h in a.held[2:]) * cost.element_bytes(a.element)
            for a in arrays
            if len(a.held) == self.rank
        )
        slab, lag = maximum(total(slabs), 1), max(self.stencils.lags(0))
        if self.rank == 1:
            return {0: maximum(Index.of(self.options.tile_bytes // 24) // slab, 1)}
        rows = self.options.front_rows or (6 if self.rank == 2 else 3 * max(lag, 1))
        if not self.stencils.is_regular(1):
            return {0: Index.of(rows)}
        narrowest = 1 + 3 * max(self.stencils.lags(1))
        width = maximum(Index.of(self.options.tile_bytes) // (slab * (rows + 2 * lag)), narrowest)
        return {1: self.prologue.define("width", self.prologue.facts().simplify(width)), 0: Index.of(rows)}

    # Halos

    def _need(self, buffer: SSAValue) -> Need:
        kind = array_type(buffer)
        axes = self.stencils.constants.get(buffer)
        need = []
        for axis, (split, extent) in enumerate(zip(kind.layout, kind.shape, strict=True)):
            if split is None:
                need.append(Reach.owned(None, extent))
                continue
            radius = self.stencils.radius(axes[axis] if axes else axis)
            more = self.stencils.constant_radius if axes else 0
            below, above = -self.depth * radius.back - more, self.depth * radius.ahead + more
            whole = Reach.owned(split.root, split.parent)
            need.append(notation.replace(whole, below=below - split.offset, above=above - split.offset))
        return tuple(need)

    def _plan(self, buffers: Sequence[SSAValue]) -> tile.PlanOp:
        spec = tile.Plan("deep halo", tuple((self._need(buffer),) for buffer in buffers))
        return halo_plan(buffers, spec, self.stencils.stages[0].nest, self.prologue)

    def _connect(self, plan: tile.PlanOp, buffers: Sequence[SSAValue], exchange: bool) -> None:
        for field, buffer in zip(plan.fields, buffers, strict=True):
            self.builder.insert(tile.ConnectOp(Nothing(), [field, buffer]))
        for op in (tile.StartOp, tile.WaitOp) if exchange else ():
            self.builder.insert(op(Nothing(), [plan.results[0]]))

    def _freshness(self, buffer: SSAValue) -> str:
        """How often a halo has to be exchanged: "once", "always" or "never"."""
        if buffer in self.stencils.constants:
            return "once"
        nests = [stage.nest for stage in self.stencils.stages]
        first = next((nest for nest in nests if buffer in nest.operands or buffer in _tiles_read(nest)), None)
        if first is None or buffer not in first.operands:
            return "always"
        if buffer not in _tiles_read(first):
            return "never"
        varying = {str(symbol) for op in self.loop.walk() for symbol in bound_by(op)}
        border = updated_where(first)
        only_keeps_a_border = border and sum(read.array is buffer for read in reads_of(first)) == 1
        alone = buffer not in self.loop.body.block.args and sum(buffer in nest.operands for nest in nests) == 1
        return "once" if only_keeps_a_border and alone and not notation.symbols_in(border) & varying else "always"

    # Loops

    def run(self) -> None:
        loop, old = self.loop, self.loop.body.block
        split = [b for b in (*self.stencils.written, *self.stencils.constants) if any(array_type(b).layout)]
        groups = {how: [b for b in split if self._freshness(b) == how] for how in ("once", "always", "never")}
        plans = {how: self._plan(buffers) for how, buffers in groups.items() if buffers}
        fields = {b: field for how, plan in plans.items() for b, field in zip(groups[how], plan.fields, strict=True)}
        if "once" in plans:
            self._connect(plans["once"], groups["once"], exchange=True)

        start, stop = (self._symbol(value, name) for value, name in ((loop.lb, "start"), (loop.ub, "stop")))
        with self._for("trip", start, stop, self.depth * self.step, loop.iter_args) as (first, outer):
            current = dict[SSAValue, SSAValue](zip(old.args[1:], outer.arguments, strict=True))
            for how in (how for how in ("always", "never") if how in plans):
                self._connect(plans[how], [current.get(b, b) for b in groups[how]], exchange=how == "always")
            trips = self._define("trips", minimum(self.depth, ceil_div(stop - first, self.step)))
            with self._unless_empty(), ExitStack() as loops:
                corners = {}
                for axis, size in self.pieces.items():
                    over_pieces = self._for("strip" if axis else "front", *self._span(axis, trips), size)
                    corners[axis], _ = loops.enter_context(over_pieces)
                with self._for("s", 0, trips, 1, [fields.get(a, current[a]) for a in old.args[1:]]) as (level, inner):
                    inner.yields = self._trip(first + level * self.step, inner, fields, (level, trips, corners))
            if current or any(isinstance(op, tile.NestOp) and not op.domain for op in old.ops):
                with self._for("s", 0, trips, 1, outer.arguments) as (level, advance):
                    advance.yields = self._trip(first + level * self.step, advance, {}, None)
                outer.yields = list(advance.results)
        halos = {read.array.owner for stage in self.stencils.stages for read in reads_of(stage.nest)}
        replace_op(loop, list(outer.results))
        for fetch in (op for op in halos if isinstance(op, core.FetchOp)):
            if fetch.parent and not loop.is_ancestor(fetch) and not fetch.result.uses:
                erase(fetch)

    def _span(self, axis: int, trips: Index) -> tuple[Index, Index]:
        """From where to where the first nest's pieces must go for the last one's to cover the tile and its halo."""
        spans = [stage.nest.domain[axis] for stage in self.stencils.stages]
        lo, hi = ZERO, maximum(*(span.extent for span in spans))
        if axis in self.owned:
            radius, offset = self.stencils.radius(axis), max(span.split.offset.offset for span in spans if span.split)
            lo = maximum(self.owned[axis].lo - trips * radius.back - offset, 0)
            hi = minimum(self.owned[axis].hi + trips * radius.ahead, hi)
        return lo, hi + trips * sum(self.stencils.lags(axis))

    def _trip(
        self,
        time: Index,
        loop: _Loop,
        fields: dict[SSAValue, SSAValue],
        piece: tuple[Index, Index, dict[int, Index]] | None,
    ) -> list[SSAValue]:
        """A copy of the loop's body for one piece, or with none, of only what it carries."""
        builder, old = self.builder, self.loop.body.block
        counter = builder.index(time)
        values = fields | dict(zip(old.args[1:], loop.arguments, strict=True))
        values[old.args[0]] = (
            counter if counter.type == old.args[0].type else builder.arith("index_cast", counter, to=old.args[0].type)
        )
        names = {str(symbol): builder.symbols.fresh(str(symbol)) for op in old.ops for symbol in bound_by(op)}
        nests: dict[Operation, int] = {stage.nest: number for number, stage in enumerate(self.stencils.stages)}
        for op in list(old.ops)[:-1]:
            if isinstance(op, core.FetchOp) or (op in nests and piece is None):
                continue
            if op in nests:
                values |= {
                    read.array: values[tile_of(read.array)] for read in reads_of(op) if tile_of(read.array) in values
                }
            copy = op.clone(values)
            rewrite_records(copy, lambda record: notation.substitute(record, names))
            if isinstance(copy, tile.NestOp) and op in nests and piece:
                copy.spec = with_box(copy.spec, [self._part(nests[op], axis, *piece) for axis in range(self.rank)])
            builder.insert(copy)
        return [values.get(value, value) for value in core.yielded(old)]

    def _part(self, stage: int, axis: int, level: Index, trips: Index, corners: dict[int, Index]) -> Range:
        span = self.stencils.stages[stage].nest.domain[axis]
        los, his = [ZERO], [span.extent]
        if span.split:
            later, whole, rest = trips - 1 - level, self.stencils.radius(axis), self.stencils.radius(axis, after=stage)
            los.append(self.owned[axis].lo - span.split.offset - later * whole.back - rest.back)
            his.append(self.owned[axis].hi - span.split.offset + later * whole.ahead + rest.ahead)
        if axis in corners:
            lags = self.stencils.lags(axis)
            los.append(corners[axis] - level * sum(lags) - sum(lags[1 : stage + 1]))
            his.append(los[-1] + self.pieces[axis])
        return Range(self._define(f"{span.name}_from", maximum(*los)), self._define(f"{span.name}_to", minimum(*his)))

    def _define(self, name: str, value: Index) -> Index:
        plain = not any(atom.function for atom in value.atoms())
        return value if plain else self.builder.let(self.builder.index(value), symbol=self.builder.symbols.fresh(name))

    def _symbol(self, value: SSAValue, name: str) -> Index:
        if isinstance(value.owner, core.IndexOp):
            return value.owner.spec.value
        constant = constant_of(value)
        return (
            self.builder.let(value, symbol=self.builder.symbols.fresh(name))
            if constant is None
            else Index.of(int(constant))
        )

    @contextmanager
    def _for(
        self, name: str, lo: IndexLike, hi: IndexLike, step: IndexLike, carried: Sequence[SSAValue] = ()
    ) -> Iterator[tuple[Index, _Loop]]:
        builder = self.builder
        bounds = [builder.index(value) for value in (lo, hi, step)]
        with builder.inside(Block(arg_types=[IndexType(), *(value.type for value in carried)])) as body:
            loop = _Loop(list(body.args[1:]), list(body.args[1:]))
            for argument, value in zip(body.args[1:], carried, strict=True):
                argument.name_hint = value.name_hint
            yield builder.let(body.args[0], symbol=builder.symbols.fresh(name)), loop
            builder.insert(scf.YieldOp(*loop.yields))
        loop.results = builder.insert(scf.ForOp(bounds[0], bounds[1], bounds[2], carried, body)).results

    @contextmanager
    def _unless_empty(self) -> Iterator[None]:
        """A rank with an empty tile has no halo to compute in."""
        if not self.owned:
            yield
            return
        builder = self.builder
        least = builder.index(minimum(*(part.length for part in self.owned.values())))
        test = builder.insert(arith.CmpiOp(least, builder.index(0), "sgt")).result
        with builder.inside(Block()) as body:
            yield
            builder.insert(scf.YieldOp())
        builder.insert(scf.IfOp(test, [], Region(body)))


@dataclass
class _Loop:
    arguments: list[SSAValue]
    yields: list[SSAValue]
    results: Sequence[SSAValue] = ()


def _tiles_read(nest: tile.NestOp) -> set[SSAValue]:
    return {tile_of(read.array) for read in reads_of(nest)}
