"""The calls of the C helpers that split axes, describe exchanges and reduce across ranks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce
from itertools import count, islice

from xdsl.dialects.builtin import AnyFloat, i1, i64
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.ir.dialects import core, emitc, tile
from mpiopt.ir.dialects.core import ArrayType, array_type
from mpiopt.ir.index import ZERO, Index, maximum, product, total
from mpiopt.ir.layout import Reach, Split
from mpiopt.ir.record_ops import RecordOp
from mpiopt.transforms.loops.code import INDEX, Argument, Code, helper_type, named, pointer_to

_SPLIT, _REACH = emitc.OpaqueType("mpiopt_split"), emitc.OpaqueType("mpiopt_reach")
_ROUTES = {"allgather": "MPIOPT_ALLGATHER", "all-to-all": "MPIOPT_ALLTOALL"}


def grid_mask(dimensions: tuple[int, ...]) -> int:
    return sum(1 << dimension for dimension in dimensions)


def _reduction(element: Attribute, combine: str) -> tuple[str, str]:
    bits = 8 * cost.element_bytes(element)
    kind = "BOOL" if element == i1 else f"{'F' if isinstance(element, AnyFloat) else 'I'}{bits}"
    return f"MPIOPT_{kind}", f"MPIOPT_{combine[:-1].upper()}"


class Messages:
    def __init__(self, code: Code, context: SSAValue, values: dict[SSAValue, SSAValue]) -> None:
        self.code, self.context, self.values = code, context, values
        self.slots: Iterator[int] = count()
        self.splits: dict[tuple[Split, Index], SSAValue] = {}
        self.requests: dict[SSAValue, int] = {}
        """The slot of each reduction that has been started."""
        self.bundles: dict[Operation, SSAValue] = {}

    def slot(self, how_many: int = 1) -> int:
        """The first of so many consecutive slots in the helpers' cache."""
        return min(islice(self.slots, how_many))

    def length(self, extent: Index) -> Index:
        return self.code.facts.simplify(maximum(extent, 0))

    def elements(self, kind: ArrayType, axes: slice = slice(None)) -> Index:
        return product(self.length(held.length) for held in kind.held[axes])

    def bytes(self, kind: ArrayType) -> Index:
        return self.elements(kind) * cost.element_bytes(kind.element)

    def member(self, place: SSAValue, name: str, kind: Attribute = INDEX) -> SSAValue:
        return self.code.load(self.code.insert(emitc.MemberOp(place, name, kind)).result)

    # Splits

    def own(self, op: core.OwnOp) -> None:
        spec = op.spec
        place = self.splits[spec.split, spec.extent] = self._split_variable(spec.split, spec.extent)
        for symbol, name in zip(op.binds, ("first", "end", "parts", "part"), strict=True):
            self.code.bind(str(symbol), self.member(place, name))

    def _split_variable(self, split: Split, extent: Index) -> SSAValue:
        if (split, extent) in self.splits:
            return self.splits[split, extent]
        return self.code.variable(
            _SPLIT,
            f"{extent.name.removesuffix('_global')}_split" if extent.name else "split",
            self.split(split, extent),
        )

    def split(self, split: Split | None, extent: Index) -> SSAValue:
        code = self.code
        if split is None:
            return code.value("mpiopt_whole", _SPLIT, self.length(extent))
        if (split, extent) in self.splits:
            return code.load(self.splits[split, extent])
        dimensions: list[Argument] = [len(split.grid), *map(str, split.grid)]
        if split.width:
            return code.value("mpiopt_cyclic", _SPLIT, self.context, self.length(extent), split.width, *dimensions)
        if split == split.root and extent == split.parent:
            return code.value("mpiopt_block", _SPLIT, self.context, self.length(extent), *dimensions)
        stride = code.facts.simplify(maximum(split.stride, 1))
        shape = self.length(extent), stride, split.offset, self.length(split.granule)
        return code.value("mpiopt_aligned", _SPLIT, self.split(split.root, split.parent), *shape)

    def global_sizes(self, op: core.GlobalSizesOp) -> None:
        code, sizes = self.code, op.spec.sizes
        if len(sizes) == 1:
            arguments = self.context, sizes[0].local, grid_mask(sizes[0].split.grid)
            code.bind(str(sizes[0].symbol), code.value("mpiopt_global_size", INDEX, *arguments, pure=False))
            return
        totals = code.array(i64, "sizes", [code.converted(code.index(size.local), i64) for size in sizes])
        masks = code.array(i64, "grid_axes", [code.constant(grid_mask(size.split.grid), i64) for size in sizes])
        code.call("mpiopt_global_sizes", self.context, len(sizes), totals, masks)
        for position, size in enumerate(sizes):
            code.bind(str(size.symbol), code.converted(code.load(code.subscript(totals, code.index(position))), INDEX))

    # Exchanges

    def _reach(self, reach: Reach) -> SSAValue:
        code, over = self.code, (reach.over.lo, reach.over.hi)
        if reach.split is None:
            return code.value("mpiopt_range", _REACH, *over)
        split = self.split(reach.split, reach.extent)
        if reach == Reach.owned(reach.split, reach.extent):
            return code.value("mpiopt_owned", _REACH, split)
        if reach.scale == reach.divisor == 1:
            return code.value("mpiopt_shifted", _REACH, split, *over, reach.below, reach.above)
        divisor = code.facts.simplify(maximum(reach.divisor, 1))
        return code.value("mpiopt_mapped", _REACH, split, *over, reach.scale, reach.below, reach.above, divisor)

    def plan(self, op: tile.PlanOp) -> None:
        code = self.code
        route = "MPIOPT_PARTITIONED" if op.spec.partitioned else _ROUTES.get(op.spec.cause, "MPIOPT_NEIGHBOURS")
        plan = code.value("mpiopt_plan_begin", helper_type("mpiopt_plan"), self.context, self.slot(), route, pure=False)
        self.values[op.results[0]] = named(plan, op.results[0].name_hint)
        for field, needs in zip(op.fields, op.spec.needs, strict=True):
            kind = array_type(field)
            axes: list[Argument] = [len(kind.shape), *map(self.split, kind.layout, kind.shape)]
            size = cost.element_bytes(kind.element)
            added = code.value(
                f"mpiopt_add_{kind.geometry.fetched}", helper_type("mpiopt_field"), plan, size, *axes, pure=False
            )
            self.values[field] = named(added, field.name_hint)
            for need in needs:
                code.call("mpiopt_need", added, *map(self._reach, need))
        if op.spec.buffered:
            with code.only_if([condition.negated() for condition in op.spec.unless]):
                code.call("mpiopt_plan_buffer", plan)
        code.call("mpiopt_plan_commit", plan)
        if op.spec.persistent:
            code.call("mpiopt_plan_persist", plan)
        for position, field in enumerate(op.fields):
            if op.operands:
                code.call("mpiopt_attach", self.values[field], self.values[op.operands[position]])
            elif array_type(field).geometry.fetched == "halo":
                code.call("mpiopt_attach_cached", self.context, self.slot(), self.values[field])

    def connect(self, op: tile.ConnectOp) -> None:
        field, source, *target = (self.values[operand] for operand in op.operands)
        self.code.call("mpiopt_source", field, source)
        if target:
            self.code.call("mpiopt_attach", field, *target)

    def lookup(self, op: tile.LookupOp) -> None:
        table, keys, result = map(array_type, op.operands)
        splits = (self.split(kind.layout[0], kind.shape[0]) for kind in (table, result))
        row_bytes = self.elements(table, slice(1, None)) * cost.element_bytes(table.element)
        buffers = (self.values[operand] for operand in op.operands)
        sizes = self.elements(keys, slice(1, None)), row_bytes
        self.code.call("mpiopt_look_up", self.context, self.slot(), *buffers, *splits, *sizes)

    # Reductions

    def make_subgrids(self, kernel: core.KernelOp) -> None:
        """All ranks make a subgrid together on its first use, but a rank with no rows never enters a loop over them."""
        inner = (op for loop in kernel.body.ops for op in loop.walk() if op is not loop and isinstance(op, RecordOp))
        for grid in sorted({op.spec.grid for op in inner if isinstance(op.spec, core.Combination)}):
            if len(grid) < len(kernel.spec.grid):
                self.code.call("mpiopt_subgrid", self.context, grid_mask(grid))

    def reduce(self, op: tile.ReduceOp) -> None:
        code, spec, kind = self.code, op.spec, array_type(op.operands[-1])
        buffers, how = [self.values[operand] for operand in op.operands], _reduction(kind.element, spec.combine)
        if spec.exclusive:
            order = code.address(self._split_variable(Split(spec.grid, Index.of(0)), Index.of(0)))
            code.call("mpiopt_exscan", self.context, order, *buffers, self.elements(kind), *how)
        elif len(buffers) == 1:
            code.call("mpiopt_allreduce", self.context, grid_mask(spec.grid), *buffers, self.elements(kind), *how)
        else:
            pairs = enumerate(zip(kind.layout, array_type(op.operands[0]).layout, strict=True))
            axis, split = next((axis, split) for axis, (split, whole) in pairs if split and not whole)
            around = self.elements(kind, slice(axis)), self.elements(kind, slice(axis + 1, None))
            owners = code.address(self._split_variable(split, kind.shape[axis]))
            self._collective(op, "mpiopt_reduce_scatter", owners, *buffers, *around, *how)

    def allreduce(self, op: tile.AllreduceOp) -> None:
        kinds = [array_type(buffer) for buffer in op.operands]
        data = self.values[op.operands[0]]
        if len(kinds) > 1:
            size = total(map(self.bytes, kinds))
            data = self.code.value("mpiopt_cached", helper_type("void"), self.context, self.slot(), size, pure=False)
            self.bundles[op] = named(data, "bundle")
            self._copy_bundle(op, "mpiopt_bundle")
        how = _reduction(kinds[0].element, op.spec.combine)
        self._collective(op, "mpiopt_allreduce", grid_mask(op.spec.grid), data, total(map(self.elements, kinds)), *how)
        if not op.results:
            self._copy_bundle(op, "mpiopt_unbundle")

    def _copy_bundle(self, op: Operation, helper: str) -> None:
        offset = ZERO
        for buffer in op.operands if op in self.bundles else ():
            size = self.bytes(array_type(buffer))
            self.code.call(helper, self.bundles[op], offset, self.values[buffer], size)
            offset += size

    def _collective(self, op: tile.ReduceOp | tile.AllreduceOp, helper: str, *arguments: Argument) -> None:
        if op.results:
            self.requests[op.result] = self.slot(2)
            self.code.call(f"{helper}_start", self.context, self.requests[op.result], *arguments)
        else:
            self.code.call(helper, self.context, *arguments)

    def strip(self, op: tile.StripOp) -> SSAValue:
        code = self.code
        points = reduce(partial(code.arith, "muli"), map(code.index, op.spec.lengths or (1,)))
        return code.value("mpiopt_poll_every", INDEX, points, op.spec.multiple)

    def poll(self, op: tile.PollOp) -> None:
        (request,) = op.operands
        if request in self.requests:
            self.code.call("mpiopt_reduce_poll", self.context, self.requests[request])
        else:
            is_ring = isinstance(request.owner, tile.RingOp)
            self.code.call("mpiopt_ring_poll" if is_ring else "mpiopt_poll", self.values[request])

    def finish(self, op: tile.FinishOp) -> None:
        request, start = op.operands[0], op.operands[0].owner
        assert isinstance(start, Operation)
        if not isinstance(start, tile.RingOp):
            self.code.call("mpiopt_reduce_wait", self.context, self.requests[request])
            self._copy_bundle(start, "mpiopt_unbundle")
        elif start.spec.sums:
            (sums,) = (use.operation.result for use in request.uses if isinstance(use.operation, tile.PassOp))
            self.code.call("mpiopt_ring_add", self.values[request], _reduction(array_type(sums).element, "addf")[0])
        else:
            self.code.call("mpiopt_ring_wait", self.values[request])

    # Rings

    def ring(self, op: tile.RingOp) -> SSAValue:
        code, spec = self.code, op.spec
        arguments = self.context, self.slot(4), self.split(spec.split, spec.extent), spec.slice_bytes
        ring = code.value("mpiopt_ring_begin", helper_type("mpiopt_ring"), *arguments, pure=False)
        if spec.fixed_bytes is not None:
            code.call("mpiopt_ring_join_if_thin", ring, str(spec.sums).lower(), spec.outer, spec.fixed_bytes)
        return ring

    def turn(self, op: tile.TurnOp) -> list[SSAValue]:
        ring = self.values[op.operands[0]]
        return [self.code.value(f"mpiopt_ring_{end}", INDEX, ring, op.spec.value) for end in ("first", "end")]

    def pass_on(self, op: tile.PassOp) -> SSAValue:
        code, (ring, own), start = self.code, (self.values[operand] for operand in op.operands), op.operands[0].owner
        sums = isinstance(start, tile.RingOp) and start.spec.sums
        helper, kind = ("mpiopt_ring_pass_sums", "void") if sums else ("mpiopt_ring_pass", "const void")
        block = code.value(helper, helper_type(kind), ring, op.spec.value, own, pure=False)
        return code.converted(block, pointer_to(array_type(op.result).element, written=sums))

    # Sequential folds

    def relay(self, op: tile.RelayOp) -> None:
        order = self.code.address(self._split_variable(op.spec.split, op.spec.extent))
        buffer = op.operands[0]
        self.code.call(
            f"mpiopt_relay_{op.spec.step}", self.context, order, self.values[buffer], self.bytes(array_type(buffer))
        )
