"""Runs several trips of a loop of stencils on one piece of the tile while it is in the cache.

    for t { exchange a halo of 1; nest %B [first, end) from %A; exchange; nest %A [first, end) from %B }

becomes

    for t0 step depth {
      start an exchange of 2 * depth
      for the interior, and after the wait each side of it:   for strip, for front:
        for s in 0 .. depth:   nest %B, then nest %A, on the rows at `front`, each trailing the one before
    }

Each nest also computes the part of the halo that later ones need, so that part shrinks by the radius at every nest. The
skew lets the arrays be updated in place. Every element is computed by the same operations as before, so its bits stay.
The depth follows at run time from the tile, and the exchange serves halos that are wider than a neighbour.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis.accesses import reads_of
from mpiopt.analysis.stencils import Radius, StencilLoop, as_stencil_loop, tile_of
from mpiopt.ir import notation
from mpiopt.ir.dialects import arith, core, scf, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder, bound_by, names_bound_by
from mpiopt.ir.index import Index, ceil_div, minimum
from mpiopt.ir.layout import Need, Range, Reach
from mpiopt.ir.record_ops import Nothing
from mpiopt.transforms.buffer.boxes import updated_where, with_box
from mpiopt.transforms.control_flow import CarryingLoop, carrying_loop, counted_loop
from mpiopt.transforms.kernel_pass import KernelPass, blocks, erase, replace_op, rewrite_records
from mpiopt.transforms.mpi.plan_messages import halo_plan
from mpiopt.transforms.optimize.wavefront import Piece, Region, Wavefront
from mpiopt.transforms.prologue import Prologue
from mpiopt.transforms.simplify.bodies import constant_of

Fields = dict[SSAValue, SSAValue]
"""The halo field around each split buffer."""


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
    overlap: bool = True
    """Compute the interior while the halo is on its way."""

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        for loop in [op for block in blocks(kernel.body) for op in block.ops if isinstance(op, scf.ForOp)]:
            step = constant_of(loop.step)
            if step and step > 0 and not loop.properties and (stencils := as_stencil_loop(loop, prologue.facts())):
                _Tiler(stencils, int(step), self, prologue).run()


class _Tiler:
    def __init__(self, stencils: StencilLoop, step: int, options: TileTime, prologue: Prologue) -> None:
        self.stencils, self.loop, self.step = stencils, stencils.loop, step
        self.overlap, self.prologue = options.overlap, prologue
        self.builder = Builder.at(prologue.symbols, self.loop)
        self.start, self.stop = self._symbol(self.loop.lb, "start"), self._symbol(self.loop.ub, "stop")
        self.front = Wavefront(
            stencils, prologue, options.tile_bytes, options.halo_depth, options.front_rows, self._trip_count()
        )
        self.depth = self.front.depth

    def _trip_count(self) -> Index | None:
        """If it is known outside all loops, where the halos are planned."""
        count = ceil_div(self.stop - self.start, self.step)
        return count if self.prologue.knows_at_top_level(count.symbols) else None

    # Halos

    def _need(self, buffer: SSAValue) -> Need:
        """The box of the first nest, and as far beyond as that reads this array. Later nests read within that box."""
        kind = array_type(buffer)
        axes = self.stencils.constants.get(buffer)
        need = []
        for axis, (split, extent) in enumerate(zip(kind.layout, kind.shape, strict=True)):
            if split is None:
                need.append(Reach.owned(None, extent))
                continue
            own, more = axes[axis] if axes else axis, self.stencils.constant_radius
            trip, rest = self.stencils.radius(own), self.stencils.radius(own, after=0)
            read = Radius(more, more) if axes else self.stencils.stages[0].by_buffer.get((buffer, own), Radius())
            below = -((self.depth - 1) * trip.back + rest.back + read.back)
            above = (self.depth - 1) * trip.ahead + rest.ahead + read.ahead
            whole = Reach.owned(split.root, split.parent)
            need.append(notation.replace(whole, below=below - split.offset, above=above - split.offset))
        return tuple(need)

    def _plan(self, buffers: Sequence[SSAValue], buffered: bool) -> tile.PlanOp:
        needs, unless = tuple((self._need(buffer),) for buffer in buffers), self.front.spares_sends if buffered else ()
        spec = tile.Plan("deep halo", needs, buffered=buffered, unless=unless)
        return halo_plan(buffers, spec, self.stencils.stages[0].nest, self.prologue)

    def _connect(self, plan: tile.PlanOp, buffers: Sequence[SSAValue]) -> None:
        for field, buffer in zip(plan.fields, buffers, strict=True):
            self.builder.insert(tile.ConnectOp(Nothing(), [field, buffer]))

    def _exchange(self, plan: tile.PlanOp | None, *steps: type[tile.StartOp | tile.WaitOp]) -> None:
        for step in steps:
            if plan:
                self.builder.insert(step(Nothing(), [plan.results[0]]))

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
        varying = names_bound_by(self.loop.walk())
        border = updated_where(first)
        only_keeps_a_border = border and sum(read.array is buffer for read in reads_of(first)) == 1
        alone = buffer not in self.loop.body.block.args and sum(buffer in nest.operands for nest in nests) == 1
        return "once" if only_keeps_a_border and alone and not notation.symbols_in(border) & varying else "always"

    # Loops

    def run(self) -> None:
        loop, old = self.loop, self.loop.body.block
        split = [b for b in (*self.stencils.written, *self.stencils.constants) if any(array_type(b).layout)]
        groups = {how: [b for b in split if self._freshness(b) == how] for how in ("once", "always", "never")}
        overlaps = self.overlap and bool(groups["always"]) and self.stencils.uses_a_halo()
        plans = {how: self._plan(group, overlaps and how == "always") for how, group in groups.items() if group}
        fields = {b: field for how, plan in plans.items() for b, field in zip(groups[how], plan.fields, strict=True)}
        if "once" in plans:
            self._connect(plans["once"], groups["once"])
            self._exchange(plans["once"], tile.StartOp, tile.WaitOp)

        start, stop = self.start, self.stop
        why = "Tiled in time: one exchange serves several trips, each of which uses up a layer of the halo."
        with carrying_loop(self.builder, "trip", start, stop, self.depth * self.step, loop.iter_args, why) as outer:
            first, exchange = outer.counter, plans.get("always")
            trips = self._define("trips", minimum(self.depth, ceil_div(stop - first, self.step)))
            current = dict[SSAValue, SSAValue](zip(old.args[1:], outer.arguments, strict=True))
            for how in (how for how in ("never", "always") if how in plans):
                self._connect(plans[how], [current.get(b, b) for b in groups[how]])
            carried = [fields.get(argument, current[argument]) for argument in old.args[1:]]
            self._exchange(exchange, tile.StartOp)
            with self._regions(exchange, overlaps) as number, self._unless_empty():
                self._sweep(first, trips, number, fields, carried)
            if current or any(isinstance(op, tile.NestOp) and not op.domain for op in old.ops):
                with carrying_loop(self.builder, "s", 0, trips, 1, outer.arguments) as advance:
                    advance.yields = self._trip(first, advance, {}, None)
                outer.yields = list(advance.results)
        halos = {read.array.owner for stage in self.stencils.stages for read in reads_of(stage.nest)}
        replace_op(loop, list(outer.results))
        for fetch in (op for op in halos if isinstance(op, core.FetchOp)):
            if fetch.parent and not loop.is_ancestor(fetch) and not fetch.result.uses:
                erase(fetch)

    @contextmanager
    def _regions(self, exchange: tile.PlanOp | None, overlaps: bool) -> Iterator[Index | None]:
        """Waits for the exchange, after the interior if there is to be one. Gives the region's number."""
        if not overlaps:
            self._exchange(exchange, tile.WaitOp)
            yield None
            return
        why = "The interior goes first, and then each side. With every sweep, a region's rising and falling ends move."
        with counted_loop(self.builder, "region", 0, 1 + 2 * len(self.front.owned), comment=why) as number:
            with self._only_if(number, "eq", 1):
                self._exchange(exchange, tile.WaitOp)
            yield number

    def _sweep(
        self, first: Index, trips: Index, number: Index | None, fields: Fields, carried: Sequence[SSAValue]
    ) -> None:
        """The wavefront through one region."""
        regions = {axis: self.front.whole(axis, trips) for axis in self.front.pieces}
        if number is not None:
            regions |= {axis: self._region(axis, trips, number) for axis in self.front.owned}
        with ExitStack() as loops:
            for axis, size in self.front.pieces.items():
                name, region = "strip" if axis else "front", regions[axis]
                lo = loops.enter_context(counted_loop(self.builder, name, region.corners.lo, region.corners.hi, size))
                hi = self._define(f"{name}_end", minimum(lo + size, region.corners.hi)) if region.rising else lo + size
                regions[axis] = Region(Range(lo, hi), region.rising)
            why = "All the trips on one piece, while it is in the cache. Each sweep trails the one before."
            with carrying_loop(self.builder, "s", 0, trips, 1, carried, why) as inner:
                inner.yields = self._trip(first, inner, fields, Piece(trips, regions, inner.counter))

    def _region(self, axis: int, trips: Index, number: Index) -> Region:
        name = self.stencils.stages[0].nest.domain[axis].name
        whole = self._named(self.front.whole(axis, trips).corners, f"{name}_reach")
        region = self.front.region(axis, whole, number)
        rising = region.rising and self._named(region.rising, f"{name}_rising")
        return Region(self._named(region.corners, f"{name}_falling"), rising)

    def _trip(self, first: Index, loop: CarryingLoop, fields: Fields, piece: Piece | None) -> list[SSAValue]:
        """A copy of the loop's body for one piece, or with none, of only what it carries."""
        builder, old = self.builder, self.loop.body.block
        counter = builder.index(first + loop.counter * self.step)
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
                copy.spec = with_box(copy.spec, [self._part(nests[op], axis, piece) for axis in range(self.front.rank)])
            builder.insert(copy)
        return [values.get(value, value) for value in core.yielded(old)]

    def _part(self, stage: int, axis: int, piece: Piece) -> Range:
        name = self.stencils.stages[stage].nest.domain[axis].name
        return self._named(self.front.box(stage, axis, piece), name)

    def _named(self, part: Range, name: str) -> Range:
        return Range(self._define(f"{name}_from", part.lo), self._define(f"{name}_to", part.hi))

    def _define(self, name: str, value: Index) -> Index:
        plain = not any(atom.function for atom in value.atoms())
        return value if plain else self.builder.let(self.builder.index(value), symbol=self.builder.symbols.fresh(name))

    def _symbol(self, value: SSAValue, name: str) -> Index:
        if isinstance(value.owner, core.IndexOp):
            return value.owner.spec.value
        if (constant := constant_of(value)) is not None:
            return Index.of(int(constant))
        symbol = self.builder.symbols.fresh(name)
        if value.owner is self.prologue.kernel.body and value.type == IndexType():
            self.prologue.hoist(core.LetOp(core.Binding(symbol), [value]))
            return symbol
        return self.builder.let(value, symbol=symbol)

    def _unless_empty(self) -> AbstractContextManager[None]:
        """A rank with an empty tile has no halo to compute in."""
        lengths = [part.length for part in self.front.owned.values()]
        return self._only_if(minimum(*lengths), "sgt", 0) if lengths else nullcontext()

    @contextmanager
    def _only_if(self, value: Index, predicate: str, bound: int) -> Iterator[None]:
        builder = self.builder
        test = builder.insert(arith.CmpiOp(builder.index(value), builder.index(bound), predicate)).result
        with builder.inside(Block()) as body:
            yield
            builder.insert(scf.YieldOp())
        builder.insert(scf.IfOp(test, [], [body]))


def _tiles_read(nest: tile.NestOp) -> set[SSAValue]:
    return {tile_of(read.array) for read in reads_of(nest)}
