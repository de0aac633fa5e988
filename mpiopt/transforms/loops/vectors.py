"""The inner loop of a nest on vectors.

Whole vectors run in one loop, aligned to the first array written, and the two ragged ends in another with masked loads
and stores. Both use the same arithmetic, so an element's bits do not depend on where a tile begins.
"""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.dialects.builtin import f32, f64, i1, i8, i16, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, emitc, scf, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import start_of
from mpiopt.ir.index import ZERO, Condition, Index, at_least, minimum, product, select
from mpiopt.ir.layout import Range
from mpiopt.transforms.loops.code import INDEX, Argument, named
from mpiopt.transforms.loops.scalars import Scalars
from mpiopt.transforms.loops.schedule import Touch, is_contiguous, looked_up_axes, touches_of
from mpiopt.transforms.loops.vector_indices import has_lanes, lanes_of
from mpiopt.transforms.loops.vector_ops import ACROSS_LANES, VECTORS, WIDENED, VectorOps, has_vector_form, kind_of

STREAMED_BYTES = 24 << 20
"""A rank's output of this size does not stay in the cache anyway."""
STREAMED_ROW_BYTES = 2048
"""A row's ragged ends share cache lines with streamed vectors, which is slow enough to ruin shorter rows."""
FEWEST_SHUFFLED = 4
"""The narrowest stencil, from end to end, that has enough unaligned loads for shuffles to save any."""


class Vectors:
    def __init__(self, scalars: Scalars) -> None:
        self.scalars, self.code, self.schedule = scalars, scalars.code, scalars.schedule
        self.span = self.schedule.loops[-1]
        self.varying: set[SSAValue] = set()
        self.guard_edges: list[Index] = []
        self.possible = all(map(self._classify, self.schedule.ops_at(self.schedule.depth)))
        self.possible &= all(self._can_write(*write) for write in scalars.writes) and self._is_long_and_parallel()
        held = {*self.varying, *(value for _, _, value in scalars.writes)}
        self.ops = VectorOps(self.code, wide=any(value.type in (f64, i64, INDEX) for value in held))
        self.vectors: dict[SSAValue, SSAValue] = {}
        self.aligned = False
        self.count: Index | None = None
        """How many lanes are in use, in the loop over the ragged ends."""

    # What can be done

    def _is_long_and_parallel(self) -> bool:
        short = self.span.part and self.span.part.length.constant
        return (
            self.span.index not in self.schedule.nest.spec.ordered
            and cost.nominal_extent(self.span.extent) >= 4
            and (short or 4) >= 4
        )

    def _moves(self, value: object) -> bool:
        return self.span.name in notation.symbols_in(value)

    def _can_touch(self, touch: Touch) -> bool:
        looked_up = self._moves(touch.at[: looked_up_axes(array_type(touch.array))])
        direct = not looked_up or self.schedule.runs_along(touch) is not None
        return direct and is_contiguous(touch.at, self.span.name) and array_type(touch.array).element in (*VECTORS, i1)

    def _step_of(self, touch: Touch) -> int | None:
        """For a read of every second, third or fourth float of a row, that number."""
        kind, slope = array_type(touch.array), (touch.at[-1].linear_in(self.span.name) or (ZERO,))[0].constant
        is_in_a_row = not self._moves(touch.at[:-1]) and looked_up_axes(kind) < len(touch.at)
        return slope if is_in_a_row and kind.element in (f32, f64) and slope in (2, 3, 4) else None

    def _classify(self, op: Operation) -> bool:
        """Notes whether the op differs from lane to lane, and says whether it can then run on vectors."""
        varies, possible = not self.varying.isdisjoint(op.operands), True
        match op:
            case core.WhenOp():
                inner = [self._classify(inner) for region in op.regions for inner in region.block.ops]
                varies = any(value in self.varying for region in op.regions for value in core.yielded(region.block))
                edges = [self.schedule.limit_on_inner(guard) for guard in op.spec.conditions if self._moves(guard)]
                self.guard_edges += filter(None, edges)
                varies |= bool(edges)
                possible = (
                    all(inner) and None not in edges and (not varies or all(t in VECTORS for t in op.result_types))
                )
            case core.ReadOp():
                varies = self._moves(op.spec)
                touch = Touch(op.array, op.spec.at)
                possible = not varies or self._can_touch(touch) or self._step_of(touch) is not None
            case core.IndexOp():
                varies = self._moves(op.spec)
                possible = has_lanes(op.spec.value, self.span.name)
            case core.YieldOp() | tile.PrefetchOp():
                pass
            case _:
                possible = not varies or (not isinstance(op, core.LetOp) and has_vector_form(op))
        self.varying.update(op.results if varies else ())
        return possible

    def _can_write(self, buffer: SSAValue, output: core.Output, value: SSAValue) -> bool:
        if value.type not in VECTORS or output.combine not in (None, *ACROSS_LANES):
            return False
        checked = self._moves(self.scalars.in_range(buffer, output))
        return self.scalars.accumulates(output) or (self._can_touch(Touch(buffer, output.at)) and not checked)

    # The loops

    def inner_loop(self, part: Range) -> None:
        code, name = self.code, self.span.name
        self._bind_lanes()
        totals = {
            position: self._totals(output, value.type)
            for position, (_, output, value) in enumerate(self.scalars.writes)
            if output.combine and self.scalars.accumulates(output)
        }
        head = self._aligned_start(part)
        code.facts = code.facts.assuming([Condition(part.hi - head)])
        tail = code.name(f"{name}_tail", code.index(part.hi - (part.hi - head) % self.lanes))
        with code.loop(name, head, tail, self.lanes):
            self._point(totals, streams=self.schedule.nest.spec.streams and self.aligned)
        if head == part.lo:
            with code.only_if([Condition(part.hi - tail - 1)]):
                code.bound[name] = code.bound[str(tail)]
                self._ragged(part.hi - tail, totals)
        else:
            with code.loop("side'", 0, 2) as side:
                code.bind(name, code.index(select(side - 1, tail, part.lo)))
                self._ragged(select(side - 1, part.hi - tail, head - part.lo), totals)
        for position, variables in totals.items():
            self._flush(position, [code.load(variable) for variable in variables])

    def _bind_lanes(self) -> None:
        code, macro = self.code, f"MPIOPT_LANES{64 if self.ops.wide else 32}"
        code.bound[macro] = code.insert(emitc.LiteralOp(macro, INDEX)).result
        self.lanes = Index.symbol(macro)
        code.facts = code.facts.assuming([Condition(self.lanes - 1)])

    def _totals(self, output: core.Output, element: Attribute) -> list[SSAValue]:
        names = ["total"]
        if cost.work(self.schedule.nest) <= 4:
            self.code.comment("Two totals take turns, so that a step need not wait for the one before.")
            names.append("other")
        return [
            self.code.variable(emitc.OpaqueType(VECTORS[element]), name, self._identity(output, element))
            for name in names
        ]

    def _aligned_start(self, part: Range) -> Index:
        """Where the first array written reaches a vector boundary.

        A float sum goes by the index instead: its bits must not depend on an address, or replicas could disagree.
        """
        code, writes = self.code, self.scalars.writes
        stored = [Touch(buffer, output.at) for buffer, output, _ in writes if not self.scalars.accumulates(output)]
        sums = any(self.scalars.accumulates(output) and output.combine in ("addf", "mulf") for _, output, _ in writes)
        if stored and not sums and not any(self.scalars.in_range(buffer, output) for buffer, output, _ in writes):
            self.aligned, gap = True, self._gap(part, stored[0])
        elif part.lo == 0 or self.span.split or self._starts_a_row(part.lo):
            return part.lo
        else:
            gap = -part.lo % self.lanes
        return code.name(f"{self.span.name}_head", code.index(minimum(part.lo + gap, part.hi)))

    def _gap(self, part: Range, touch: Touch) -> Index:
        """From the start of the loop to where an access reaches a vector boundary."""
        code, size = self.code, cost.element_bytes(array_type(touch.array).element)
        code.bound[self.span.name] = code.index(part.lo)
        code.bound["gap'"] = code.value("mpiopt_lanes_to_align", INDEX, self._address(touch), size, self.lanes)
        return Index.symbol("gap'")

    def _starts_a_row(self, start: Index) -> bool:
        kinds = (array_type(touch.array) for touch in touches_of(self.schedule.nest) if touch.at)
        return any(kind.held[-1].lo == start for kind in kinds)

    def _ragged(self, count: Index, totals: dict[int, list[SSAValue]]) -> None:
        self.count = self.code.name("lanes", self.code.index(count))
        self._point(totals, streams=False)
        self.count = None

    def _identity(self, output: core.Output, element: Attribute) -> SSAValue:
        return self.ops.splat(self.code.constant(start_of(output, element), element))

    def _first_lanes(self, vector: SSAValue, count: Index, output: core.Output, element: Attribute) -> SSAValue:
        mask = self.ops.helper(f"vi{kind_of(vector)[2:]}", "first_n", self.code.index(count))
        return self.ops.select(mask, vector, self._identity(output, element))

    def _flush(self, position: int, parts: list[SSAValue]) -> None:
        buffer, output, value = self.scalars.writes[position]
        assert output.combine is not None
        total = parts[0] if len(parts) == 1 else self.ops.apply(output.combine, parts)
        if self._is_narrow(value.type):
            total = self._first_lanes(total, self.lanes, output, value.type)
        across = self.code.value(f"{kind_of(total)}_reduce_{ACROSS_LANES[output.combine]}", value.type, total)
        self.scalars.write(buffer, output, across)

    # One vector of points

    def _point(self, totals: dict[int, list[SSAValue]], streams: bool) -> None:
        code, self.vectors = self.code, {}
        self._emit(self.schedule.ops_at(self.schedule.depth))
        values = [self._vector(value) for _, _, value in self.scalars.writes]
        for position, ((buffer, output, scalar), value) in enumerate(zip(self.scalars.writes, values, strict=True)):
            touch = Touch(buffer, output.at)
            if output.combine and (variables := totals.get(position)):
                if self.count:
                    value, variables = self._first_lanes(value, self.count, output, scalar.type), variables[:1]
                updated = self.ops.apply(output.combine, [code.load(variables[0]), value])
                if len(variables) > 1:
                    named(updated, "updated")
                    code.assign(variables[0], code.load(variables[1]))
                code.assign(variables[-1], updated)
                continue
            with code.only_if(self.scalars.in_range(buffer, output)):
                if output.combine:
                    value = self.ops.apply(output.combine, [self._load(touch), value])
                if streams and position == 0 and not self._is_narrow(scalar.type) and scalar.type not in (i8, i16):
                    self._stream(touch, named(value, "value"))
                else:
                    self._store(touch, value)

    def _emit(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if isinstance(op, tile.PrefetchOp) and not self.count:
                ahead = op.spec.elements * cost.element_bytes(array_type(op.operands[0]).element)
                self.code.call("mpiopt_prefetch", self._address(Touch(op.operands[0], op.spec.at)), ahead)
            elif self.varying.isdisjoint(op.results):
                self.scalars.emit([op])
            else:
                for result, vector in zip(op.results, self._op(op), strict=True):
                    self.vectors[result] = named(vector, self.scalars.name_for(result))

    def _op(self, op: Operation) -> Iterable[SSAValue]:
        code = self.code
        match op:
            case core.ReadOp():
                return [self._shuffled(op) or self._load(Touch(op.array, op.spec.at))]
            case core.IndexOp():
                return [lanes_of(op.spec.value, self.span.name, self.ops)]
            case core.WhenOp():
                start = self.scalars.addresses.run_start  # no guard changes within a run
                conditions = notation.substitute(op.spec.conditions, {self.span.name: start} if start else {})
                return code.branch(conditions, self._branch(op.body), self._branch(op.otherwise))
        stored = (use.operation is self.schedule.nest.body.last_op for use in op.results[0].uses)
        only_stored = all(stored) and not any(
            out.combine for _, out, value in self.scalars.writes if value in op.results
        )
        return [self.ops.op(op, [self._vector(operand) for operand in op.operands], rounds=not only_stored)]

    def _branch(self, block: Block) -> Block:
        saved, self.vectors = self.vectors, dict(self.vectors)
        with self.code.inside(Block()) as copy:
            self._emit(list(block.ops)[:-1])
            self.code.insert(scf.YieldOp(*map(self._vector, core.yielded(block))))
        self.vectors = saved
        return copy

    def _vector(self, value: SSAValue) -> SSAValue:
        """Scalars are splatted where they are used; the C compiler hoists that."""
        return self.vectors.get(value) or self.ops.splat(self.scalars.values[value])

    # Memory

    def _is_narrow(self, element: Attribute) -> bool:
        return self.ops.wide and VECTORS[element].endswith("32")

    def _address(self, touch: Touch) -> SSAValue:
        return self.code.address(self.scalars.addresses.place(touch))

    def _access(self, verb: str, touch: Touch) -> tuple[str, list[Argument]]:
        element = array_type(touch.array).element
        count = self.count or (self.lanes if self._is_narrow(element) else None)
        name = "_".join(filter(None, [VECTORS[element], verb, WIDENED.get(element), "n" if count else None]))
        return name, [count] if count else []

    def _load(self, touch: Touch) -> SSAValue:
        if array_type(touch.array).element == i1:
            lanes = self.count or self.lanes
            return self.code.value("vi32_mask_from_bools", emitc.OpaqueType("vi32"), self._address(touch), lanes)
        if step := self._step_of(touch):
            kind = VECTORS[array_type(touch.array).element]
            arguments = self._address(touch), step, self.count or self.lanes
            return self.code.value(f"{kind}_load_every", emitc.OpaqueType(kind), *arguments)
        name, count = self._access("load", touch)
        return self.code.value(name, emitc.OpaqueType(name[:4]), self._address(touch), *count)

    def _shuffled(self, read: core.ReadOp) -> SSAValue | None:
        """A neighbour in a stencil's row, picked from the vectors of two that lie further out."""
        touch, element = Touch(read.array, read.spec.at), read.result.type
        if self.count or element not in (f32, f64) or self._is_narrow(element) or touch.at[-1] == self.span.index:
            return None
        if self.schedule.runs_along(touch) is not None or self._step_of(touch):  # it may cross the tile's edge, or skip
            return None
        others = (op.spec.at for op in self.schedule.ops if isinstance(op, core.ReadOp) and op.array is read.array)
        offsets = [(at[-1] - touch.at[-1]).constant or 0 for at in others if at[:-1] == touch.at[:-1]]
        back, ahead = -min(offsets, default=0), max(offsets, default=0)
        if min(back, ahead) <= 0 or back + ahead < FEWEST_SHUFFLED:
            return None
        kind = VECTORS[element]
        return self.code.value(f"{kind}_load_between", emitc.OpaqueType(kind), self._address(touch), back, ahead)

    def _store(self, touch: Touch, value: SSAValue, verb: str = "store") -> None:
        name, count = self._access(verb, touch)
        self.code.call(name, self._address(touch), value, *count)

    def _stream(self, touch: Touch, value: SSAValue) -> None:
        code, blocks = self.code, []
        for verb in ("stream", "store"):
            with code.inside(Block()) as block:
                self._store(touch, value, verb)
                code.insert(scf.YieldOp())
            blocks.append(block)
        kind = array_type(touch.array)
        size = cost.element_bytes(kind.element)
        large = at_least(product(held.length for held in kind.held), STREAMED_BYTES // size)
        code.branch(
            [large, at_least(self.span.part.length if self.span.part else 0, STREAMED_ROW_BYTES // size)], *blocks
        )
