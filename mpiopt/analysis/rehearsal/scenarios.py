"""One rehearsal: its number of ranks, its sizes and scalars, and the run itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import prod

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import BlockArgument

from mpiopt.analysis.calls import reached_from
from mpiopt.analysis.findings import Doubt, Finding, Kind
from mpiopt.analysis.rehearsal import memory
from mpiopt.analysis.rehearsal.hangs import explain_hang
from mpiopt.analysis.rehearsal.interpreter import Exhausted, Interpreter, Summaries
from mpiopt.analysis.rehearsal.requests import check_all_complete, hand_over
from mpiopt.analysis.rehearsal.values import Comm, Number, Origin, Value, View, bits_of, digest, is_integer
from mpiopt.analysis.rehearsal.world import TILE_EXTENT, Aborted, Pausing, Rank, World, coordinates, grid_sizes
from mpiopt.ir.dialects import func, mpi
from mpiopt.ir.index import Index
from mpiopt.ir.integers import signed
from mpiopt.ir.layout import Split, grid_dimensions

Axis = tuple[Index, Split | None]
"""A GLOBAL extent, and how it is split."""

_RANK_QUERIES = ("mpi.comm_rank", "shard.process_linear_index", "shard.process_multi_index")


@dataclass(frozen=True, eq=False)
class Entry:
    """A function that is called from outside the module."""

    function: func.FuncOp
    is_kernel: bool = False
    grid: tuple[int | None, ...] = (None,)
    tiles: Mapping[BlockArgument, tuple[Axis, ...]] = field(default_factory=dict)
    sizes: Mapping[BlockArgument, Axis] = field(default_factory=dict)
    """What a kernel's contract says of its arguments."""

    @property
    def is_self_contained(self) -> bool:
        """Otherwise a message's other end may be in a function that is called before or after it."""
        starts_mpi = any(isinstance(op, mpi.InitOp) for op in reached_from(self.function))
        return self.is_kernel or starts_mpi or self.function.sym_name.data == "main"

    @property
    def runs_on_all_ranks(self) -> bool:
        """Otherwise its callers may call it on only some."""
        return self.is_self_contained or any(op.name in _RANK_QUERIES for op in reached_from(self.function))


@dataclass(frozen=True)
class Inputs:
    extra_elements: int | None
    """What a kernel's sizes have over a whole tile for each rank. With None they are 1, and most tiles are empty."""
    scalars: tuple[int, ...]
    """The integer arguments take these in turn."""


INPUTS = (Inputs(0, (2,)), Inputs(1, (3, 1, 2)), Inputs(1, (1, 100, 3)), Inputs(None, (2,)))


@dataclass(frozen=True)
class Scenario:
    entry: Entry
    ranks: int
    inputs: Inputs
    checks_peers: bool

    @property
    def sizes(self) -> dict[str, int]:
        axes = [*self.entry.sizes.values(), *(axis for tile in self.entry.tiles.values() for axis in tile)]
        extra = self.inputs.extra_elements
        size = 1 if extra is None else TILE_EXTENT * self.ranks + extra
        return dict.fromkeys(sorted({name for extent, _ in axes for name in extent.symbols}), size)

    def __str__(self) -> str:
        return ", ".join([f"{self.ranks} ranks", *(f"{name} = {size}" for name, size in self.sizes.items())])

    def _extent(self, rank: Rank, axis: Axis, origin: Origin) -> Number:
        (extent, split), grid = axis, grid_sizes(self.entry.grid, self.ranks)
        total = extent.substitute(self.sizes).constant
        if total is None or total < 0:
            raise Aborted
        if split is None:
            return Number(total)
        place, parts, part = coordinates(rank.number, grid), prod(grid[d] for d in split.grid), 0
        for dimension in split.grid:
            part = part * grid[dimension] + place[dimension]
        width = split.width or 1  # Blocks have the same lengths as a cyclic split of width 1.
        rounds, rest = divmod(total, width * parts)
        return Number(rounds * width + min(max(rest - part * width, 0), width), origin=origin)

    def _arguments(self, rank: Rank) -> Iterator[Value]:
        entry, scalars, chosen = self.entry, self.inputs.scalars, 0
        for argument in entry.function.args:
            kind, name = argument.type, f"%{argument.name_hint or f'arg{argument.index}'}"
            data = Origin(f"each rank has data of its own in {name}", argument.location)
            local = Origin(f"the extent of {name} is LOCAL, and differs between ranks", argument.location)
            source = digest(rank.world.seed, [Number(argument.index)])
            if argument in entry.sizes:
                yield self._extent(rank, entry.sizes[argument], local)
            elif argument in entry.tiles and isinstance(kind, MemRefType):
                axes, place = entry.tiles[argument], coordinates(rank.number, grid_sizes(entry.grid, self.ranks))
                owner = [Number(place[d], origin=data) for d in sorted(grid_dimensions(tuple(s for _, s in axes)))]
                sizes = [self._extent(rank, axis, local) for axis in axes]
                yield memory.allocate(kind.element_type, sizes, digest(0, [source, *owner]))
            elif isinstance(kind, mpi.CommType):
                yield Comm(rank.world.comm.members, identity=-1 - argument.index)
            elif is_integer(kind):
                value, chosen = scalars[chosen % len(scalars)], chosen + 1
                yield Number(signed(value if bits_of(kind) > 1 else value < 3, bits_of(kind)), Doubt.CHOSEN)
            else:
                own = [Number(rank.number, origin=data)] * kind.name.endswith(("memref", "tensor"))
                yield rank.unknown(kind, digest(0, [source, *own]), 0)

    def _play(self, rank: Rank, summaries: Summaries) -> Pausing[None]:
        function, interpreter, arguments = (
            self.entry.function,
            Interpreter(rank, summaries),
            list(self._arguments(rank)),
        )
        rank.scopes.append([])
        results = yield from interpreter.region(function.body, arguments)
        if not self.entry.is_kernel:
            hand_over(rank, [*results, *(view for view in arguments if isinstance(view, View)), *rank.globals.values()])
        check_all_complete(rank, interpreter.last or function, f"when @{function.sym_name.data} returns")
        rank.returned = True

    def run(self, summaries: Summaries) -> list[Finding] | None:
        """The faults, or None if the program refuses this scenario."""
        world = World(self.ranks, seed=hash((self.ranks, INPUTS.index(self.inputs))), checks_peers=self.checks_peers)
        if not self.entry.runs_on_all_ranks:
            world.doubt = Doubt.GUESSED
        if not self.entry.is_self_contained:
            directions = {op.name[-4:] for op in reached_from(self.entry.function)}
            world.matching = {"send", "recv"} <= directions
        playing = [self._play(rank, summaries) for rank in world.ranks]
        try:
            while not all(rank.returned for rank in world.ranks):
                before = world.progress
                for steps in playing:
                    next(steps, None)
                if world.progress == before and any(rank.blocked for rank in world.ranks) and not explain_hang(world):
                    break
        except Aborted:
            return None
        except Exhausted:
            pass  # What it has found so far holds.
        lone = Doubt.NONE if self.entry.is_self_contained else Doubt.GUESSED
        return [replace(f, doubt=max(f.doubt, lone)) if f.kind == Kind.LONE_MESSAGE else f for f in world.findings]
