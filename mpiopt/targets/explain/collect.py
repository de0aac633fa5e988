"""Reads a kernel in the tile dialect, and says what it holds and what it sends."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.ir import notation
from mpiopt.ir.diagnostics import position_of
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core import ArrayType, array_type
from mpiopt.ir.index import Index, ceil_div, product, select, total
from mpiopt.ir.layout import Split, grid_dimensions
from mpiopt.ir.notation import replace
from mpiopt.targets.contract import Contract
from mpiopt.targets.explain.facts import (
    ArrayFacts,
    Cargo,
    Communication,
    Explanation,
    MemoryBlock,
    Phase,
    Repetition,
    SourceLine,
    Tenancy,
    arguments_of,
)
from mpiopt.targets.explain.formulas import Formulas

_COLLECTIVES = {"allgather": "Allgatherv", "all-to-all": "Alltoallv"}
_OTHER_PHASES: Mapping[type[Operation], str] = {tile.SettleOp: "copy back", tile.WaitOp: "wait", tile.FinishOp: "wait"}
_WORD = 8


def collect(kernel: core.KernelOp, contract: Contract, *, blocking: bool) -> Explanation:
    return _Collector(kernel, contract, blocking).explanation()


def _source(op: Operation) -> SourceLine | None:
    position = position_of(op)
    return SourceLine(position.file, position.line) if position else None


def _name(array: SSAValue) -> str:
    return array.name_hint or "a temporary"


def _ring(op: tile.TurnOp | tile.PassOp) -> tile.Ring:
    assert isinstance(op.operands[0].owner, tile.RingOp)
    return op.operands[0].owner.spec


def _touched(op: Operation) -> Iterator[SSAValue]:
    """The values that an op uses, with the storage of the plans and fields among them."""
    for value in (operand for inner in op.walk() for operand in inner.operands):
        yield value
        if isinstance(value.owner, tile.PlanOp):
            yield from (*value.owner.operands, *value.owner.fields)


class _Collector:
    def __init__(self, kernel: core.KernelOp, contract: Contract, blocking: bool) -> None:
        self.kernel, self.contract, self.blocking = kernel, contract, blocking
        self.formulas = Formulas(kernel)
        self.communications: list[Communication] = []
        self.phases: list[Phase] = []
        self.lives: dict[SSAValue, tuple[int, int]] = {}
        self.buffers: dict[SSAValue, Sequence[SSAValue]] = {}
        """What lies behind a field, or behind the result of a loop."""
        self.loops: dict[Operation, tuple[Repetition, ...]] = {}
        self.everywhere = tuple(range(len(contract.grid)))

        # A LOCAL size keeps its name, as in the signature, and the GLOBAL one gets the name that it has in the C.
        named = [size for op in kernel.body.ops if isinstance(op, core.GlobalSizesOp) for size in op.spec.sizes]
        local = {value.name: split for value in contract.values for split in value.layout if split}
        self.whole = {str(size.local): size.symbol for size in named}
        self.whole |= {name: self.formulas.symbols.fresh(f"{name}_global") for name in local if name not in self.whole}
        self.local = notation.substitute(tuple(local.values()), self.whole)
        for name, split in zip(local, self.local, strict=True):
            self.formulas.learn_local_size(Index.symbol(name), self.whole[name], split)

    def explanation(self) -> Explanation:
        for op in self.kernel.body.ops:
            known = len(self.communications)
            self._visit(op, ())
            if title := self._title(op, self.communications[known:]):
                buffers = [each for value in _touched(op) for each in (value, *self.buffers.get(value, ()))]
                if op.regions:  # a loop that swaps buffers may give back any of them
                    given = [each for value in op.operands for each in (value, *self.buffers.get(value, ()))]
                    self.buffers.update(dict.fromkeys(op.results, tuple(dict.fromkeys(given))))
                now = len(self.phases)
                self.lives.update((buffer, (self.lives.get(buffer, (now,))[0], now)) for buffer in buffers)
                self.phases.append(Phase(title, _source(op)))
        arrays = tuple(
            replace(array, tile=tuple(map(self.formulas.owned, array.layout, array.shape)))
            for array in (*notation.substitute(arguments_of(self.contract), self.whole), *self._temporaries())
        )
        sizes = tuple(self.whole.get(v.name) or Index.symbol(v.name) for v in self.contract.values if v.kind == "size")
        found = tuple(self.communications), tuple(self.phases), tuple(self._memory())
        definitions = self.formulas.reachable({*notation.symbols_in([arrays, found]), *self.whole})
        return Explanation(self.formulas.grid, sizes, arrays, *found, definitions)

    @staticmethod
    def _title(op: Operation, communications: Sequence[Communication]) -> str:
        if isinstance(op, tile.NestOp | tile.GemmOp):
            return op.spec.label.replace("_", " ")
        if op.regions:
            return "branch" if isinstance(op, scf.IfOp) else "loop"
        return communications[0].cause if communications else _OTHER_PHASES.get(type(op), "")

    # Control flow

    def _visit(self, op: Operation, loops: tuple[Repetition, ...]) -> None:
        self.loops[op] = loops
        if isinstance(op, core.OwnOp):
            self.formulas.learn_ownership(op.spec)
        elif isinstance(op, core.LetOp):
            self.formulas.learn_binding(op)
        elif isinstance(op, tile.ConnectOp):
            self.buffers[op.operands[0]] = op.operands[1:]
        elif isinstance(op, tile.TurnOp):
            share = self.formulas.share(_ring(op).split, _ring(op).extent, self.formulas.spelt(op.spec.value))
            self.formulas.values.update(zip(op.results, (share.lo, share.hi), strict=True))
        elif (describe := _DESCRIBERS.get(type(op))) and (found := describe(self, op)):
            loops = loops[:-1] if isinstance(op, tile.PassOp) else loops  # all the steps of a ring are told as one
            placed = replace(found, source=_source(op), phase=len(self.phases))
            self.communications.append(replace(placed, loops=loops, times=self._times(loops)))
        elif op.regions and not isinstance(op, core.DomainOp):
            for block, repetitions in self._repetitions(op):
                for inner in block.ops:
                    self._visit(inner, (*loops, *repetitions))

    def _times(self, loops: Sequence[Repetition]) -> Index | None:
        counts = [self.formulas.spelt(loop.count) for loop in loops]
        names = notation.symbols_in(counts)
        names |= notation.symbols_in(self.formulas.reachable(names))
        return None if any(str(loop.variable) in names for loop in loops) else product(counts)

    def _repetitions(self, op: Operation) -> list[tuple[Block, Sequence[Repetition]]]:
        formulas, blocks = self.formulas, [block for region in op.regions for block in region.blocks]
        line = f" of line {source.line}" if (source := _source(op)) else ""

        def counted(count: Index) -> list[Repetition]:
            return [Repetition(formulas.symbols.fresh("turn"), count)]

        def unknown(hint: str, meaning: str) -> Index:
            symbol = formulas.define(hint, None, meaning)
            formulas.assume_natural(symbol)
            return symbol

        if isinstance(op, scf.IfOp):
            taken = formulas.value_of(op.cond) or unknown("taken", f"1 if the branch{line} is taken, else 0")
            return list(zip(blocks, (counted(taken), counted(1 - taken)), strict=False))
        if isinstance(op, scf.ForOp):
            start, stop, step = map(formulas.value_of, (op.lb, op.ub, op.step))
            if start and stop and step:
                variable = formulas.values[blocks[0].args[0]] = formulas.symbols.fresh(blocks[0].args[0].name_hint)
                formulas.assume_natural(variable - start, stop - variable - 1, step - 1)
                return [(blocks[0], [Repetition(variable, stop, start, step)])]
        trips = unknown("trips", f"how often the body of the loop{line} runs")
        return [(block, counted(trips + (block is not blocks[-1]))) for block in blocks]

    # Communication

    def _bytes(self, buffer: SSAValue) -> Index:
        return self.formulas.elements(array_type(buffer)) * cost.element_bytes(array_type(buffer).element)

    def _exchange(self, op: Operation) -> Communication | None:
        plan, formulas = op.operands[0].owner, self.formulas
        assert isinstance(plan, tile.PlanOp)
        cargo, amounts, grid = [], [], set[int]()
        for field, needs in zip(plan.fields, plan.spec.needs, strict=True):
            kind = array_type(field)
            name, size = _name(self.buffers.get(field, [field])[0]), cost.element_bytes(kind.element)
            owned = tuple(map(formulas.owned, kind.layout, kind.shape))
            needed = tuple(formulas.needed(need, kind.shape) for need in needs)
            cargo.append(Cargo(name, size, tuple(map(formulas.length, kind.shape)), owned, needed))
            amounts.append(formulas.lacking(kind, needs))
            grid |= grid_dimensions(kind.layout)
        if not grid:
            return None  # a rank takes its part of what it holds whole
        call = "MPI_Psend_init" if plan.spec.partitioned else "MPI_Send_init" if plan.spec.persistent else "MPI_Isend"
        call = self._call(_COLLECTIVES[plan.spec.cause], started=True) if plan.spec.cause in _COLLECTIVES else call
        volume = total(count * each.element_bytes for (count, _), each in zip(amounts, cargo, strict=True))
        names, exact = tuple(each.array for each in cargo), all(exact for _, exact in amounts)
        return Communication(plan.spec.cause, call, tuple(sorted(grid)), names, volume, exact, tuple(cargo))

    def _call(self, name: str, started: bool) -> str:
        return f"MPI_I{name.lower()}" if started and not self.blocking else f"MPI_{name}"

    def _reduction(self, op: tile.ReduceOp | tile.AllreduceOp) -> Communication:
        spec, arrays = op.spec, list(op.operands)
        if spec.exclusive:
            cause, call, size = "scan", "Exscan", self._bytes(arrays[0])
        elif isinstance(op, tile.ReduceOp) and len(arrays) == 2:
            others = self.formulas.place(spec.grid)[1] - 1
            cause, call, size = "reduce-scatter", "Reduce_scatter", self._bytes(arrays.pop()) * others
        else:
            cause, call, size = "allreduce", "Allreduce", total(map(self._bytes, arrays))
        names = tuple(map(_name, arrays))
        return Communication(cause, self._call(call, bool(op.results)), spec.grid, names, size, combine=spec.combine)

    def _round(self, op: tile.PassOp) -> Communication:
        formulas, ring = self.formulas, _ring(op)
        unsent = formulas.tile(ring.split, ring.extent).length
        if ring.sums:
            following = formulas.share(ring.split, ring.extent, 1).length
            unsent = formulas.define("next_local", following, f"the next rank's part of {ring.extent}")
        size = formulas.spelt(ring.slice_bytes) * (formulas.length(ring.extent) - unsent)
        cause = "ring of sums" if ring.sums else "ring"
        return Communication(cause, "MPI_Isend", ring.split.grid, (_name(op.operands[1]),), size)

    def _lookup(self, op: tile.LookupOp) -> Communication:
        table, name = array_type(op.operands[0]), _name(op.operands[0])
        rows = self.formulas.define("remote_rows", None, f"how many of this rank's keys into {name} others own")
        self.formulas.assume_natural(rows)
        row = self.formulas.elements(table.having(held=table.held[1:])) * cost.element_bytes(table.element)
        grid = tuple(sorted(grid_dimensions(table.layout[:1])))
        return Communication("lookup", "MPI_Isend", grid, (name,), rows * row)

    def _relay(self, op: tile.RelayOp) -> Communication | None:
        grid, names, size = op.spec.split.grid, (_name(op.operands[0]),), self._bytes(op.operands[0])
        part, parts = self.formulas.place(grid)
        return {
            "receive": Communication("relay", "MPI_Send", grid, names, select(part - 1, size, 0)),
            "share": Communication("broadcast", "MPI_Bcast", grid, names, select(parts - part - 2, size, 0)),
        }.get(op.spec.step)

    def _agreement(self, op: core.AgreeOp) -> Communication:
        return Communication("agreement", "MPI_Allreduce", self.everywhere, (), Index.of(_WORD))

    def _global_sizes(self, op: core.GlobalSizesOp) -> Communication:
        names = tuple(str(size.local) for size in op.spec.sizes)
        return Communication("global sizes", "MPI_Allreduce", self.everywhere, names, Index.of(_WORD * len(names)))

    # Memory

    def _temporaries(self) -> Iterator[ArrayFacts]:
        for op in self.loops:
            if isinstance(op, tile.AllocOp) and (kind := array_type(op.result)).geometry.layout:
                yield ArrayFacts(_name(op.result), "temporary", str(kind.element), *self._global_view(kind))

    def _global_view(self, kind: ArrayType) -> tuple[tuple[Index, ...], tuple[Split | None, ...]]:
        """`bind-contract` drops a split along which no rank needs to know its place. This puts it back."""
        dropped = {name: split for name, whole in self.whole.items() for split in self.local if split.parent == whole}
        layout = tuple(split or dropped.get(str(n)) for split, n in zip(kind.layout, kind.shape, strict=True))
        return notation.substitute(kind.shape, self.whole), layout

    def _memory(self) -> Iterator[MemoryBlock]:
        for op, loops in self.loops.items():
            if isinstance(op, tile.ReserveOp):
                users = [use.operation for use in op.result.uses]
                buffers = [user.result if isinstance(user, tile.AllocOp) else op.result for user in users]
                place = "workspace" if op.spec.workspace else "cached"
                yield MemoryBlock(place, self.formulas.abbreviated(op.spec.size), self._tenants(buffers), loops)
            elif isinstance(op, tile.RingOp):
                largest = ceil_div(op.spec.extent, self.formulas.place(op.spec.split.grid)[1]) * op.spec.slice_bytes
                blocks = 3 if op.spec.sums else 2
                yield MemoryBlock("cached", self.formulas.spelt(blocks * largest), self._tenants(op.results), loops)
            elif isinstance(op, tile.PlanOp) and not op.operands:
                for field, needs in zip(op.fields, op.spec.needs, strict=True):
                    if (kind := array_type(field)).geometry.fetched == "halo":
                        size = self.formulas.lacking(kind, needs)[0] * cost.element_bytes(kind.element)
                        yield MemoryBlock("cached", size, self._tenants([field]), loops)

    def _tenants(self, buffers: Sequence[SSAValue]) -> tuple[Tenancy, ...]:
        tenants = {Tenancy(_name(buffer), *self.lives[buffer]) for buffer in buffers if buffer in self.lives}
        return tuple(sorted(tenants, key=lambda tenant: (tenant.first, tenant.last, tenant.array)))


_DESCRIBERS: Mapping[type[Operation], Callable[[_Collector, Any], Communication | None]] = {
    tile.StartOp: _Collector._exchange,
    tile.ReduceOp: _Collector._reduction,
    tile.AllreduceOp: _Collector._reduction,
    tile.PassOp: _Collector._round,
    tile.LookupOp: _Collector._lookup,
    tile.RelayOp: _Collector._relay,
    core.AgreeOp: _Collector._agreement,
    core.GlobalSizesOp: _Collector._global_sizes,
}
"""The ops that communicate. One that only finishes what another began is not here."""
