"""The inner loop of a stencil, with several vectors abreast."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import core, emitc, tile
from mpiopt.ir.index import Index, maximum, minimum, select
from mpiopt.ir.layout import Range
from mpiopt.transforms.loops.fused_products import FusedProducts, is_a_sum, may_end_in_a_product
from mpiopt.transforms.loops.scalars import Scalars
from mpiopt.transforms.loops.schedule import Touch
from mpiopt.transforms.loops.stages import in_stages
from mpiopt.transforms.loops.vector_ops import VECTORS, kind_of
from mpiopt.transforms.loops.vectors import Vectors


class Abreast(Vectors):
    def __init__(self, scalars: Scalars) -> None:
        super().__init__(scalars)
        nest = self.schedule.nest
        self.abreast = nest.spec.abreast
        self.stored = [Touch(buffer, output.at) for buffer, output, _ in scalars.writes]
        self.results = [value for _, _, value in scalars.writes]
        self.stages = in_stages(self.results, self.varying)
        self.prefetches = [op for op in self.schedule.ops_at(self.schedule.depth) if isinstance(op, tile.PrefetchOp)]
        self.fusion = FusedProducts(self.schedule.ops_at(self.schedule.depth), self.varying, self.results)
        self.parts: dict[SSAValue, SSAValue] = {}
        """The array of vectors in which a stage leaves a value."""

    def inner_loop(self, part: Range) -> None:
        """The main loop keeps a vector away from each end, because its shuffles load that much too far."""
        code, name = self.code, self.span.name
        self._bind_lanes()
        head = code.name(
            f"{name}_head", code.index(minimum(part.lo + self._gap(part, self.stored[0]) + self.lanes, part.hi))
        )
        room, step = maximum(part.hi - self.lanes - head, 0), self.abreast * self.lanes
        tail = code.name(f"{name}_tail", code.index(head + room // step * step))
        self._begin(part, head)
        with code.loop(f"{name}_first'", head, tail, step) as first:
            self._stage_by_stage(first)
        with code.loop("side'", 0, 2) as side:
            end = code.name(f"{name}_bound", code.index(select(side - 1, part.hi, head)))
            with code.loop(name, select(side - 1, tail, part.lo), end, self.lanes) as position:
                self.count, self.vectors = code.name("lanes", code.index(minimum(end - position, self.lanes))), {}
                self._emit(dict.fromkeys(op for stage in self.stages for op in stage.ops))
                self._store_results()
                self.count = None

    def _begin(self, part: Range, head: Index) -> None:
        """What goes before the main loop."""

    def _stage_by_stage(self, first: Index) -> None:
        self.parts = {}
        for position, stage in enumerate(self.stages):
            needed = {*self.results, *(value for later in self.stages[position + 1 :] for value in later.inputs)}
            for value in stage.carried:
                self.parts[value] = self._free_array(value, needed)
            with self._each_vector(first, stage.inputs) as number:
                self._emit([*self.prefetches[position :: len(self.stages)], *stage.ops])
                for value in stage.carried:
                    self.code.assign(self.code.subscript(self.parts[value], number), self._now(value))
        with self._each_vector(first, self.results):
            self._store_results()

    def _now(self, value: SSAValue) -> SSAValue:
        """Its vector, worked out at this point and hidden from the C compiler."""
        return self.ops.helper(VECTORS[value.type], "now", self._vector(value))

    def _op(self, op: Operation) -> Iterable[SSAValue]:
        if not is_a_sum(op):
            return super()._op(op)
        terms, fused = [], self.fusion.fused_into(op)
        for position, value in enumerate(op.operands):
            if position == fused and value in self.fusion.shared:
                factors = self.fusion.products[value].operands
                hidden = next(n for n, factor in enumerate(factors) if factor in self.varying)
                terms.append(
                    self.ops.apply(
                        "mulf", [self._now(f) if n == hidden else self._vector(f) for n, f in enumerate(factors)]
                    )
                )
            elif position != fused and value in self.varying and may_end_in_a_product(value):
                terms.append(self._now(value))
            else:
                terms.append(self._vector(value))
        return [self.ops.op(op, terms, rounds=True)]

    def _free_array(self, value: SSAValue, needed: set[SSAValue]) -> SSAValue:
        taken = {array for other, array in self.parts.items() if other in needed}
        free = (array for other, array in self.parts.items() if other.type == value.type and array not in taken)
        kind = emitc.ArrayType([self.abreast], emitc.OpaqueType(VECTORS[value.type]))
        return next(free, None) or self.code.variable(kind, "part")

    @contextmanager
    def _each_vector(self, first: Index, inputs: Iterable[SSAValue]) -> Iterator[SSAValue]:
        code = self.code
        code.insert(emitc.VerbatimOp(f"#pragma GCC unroll {self.abreast}"))
        with code.loop("n'", 0, self.abreast) as counter:
            number = code.index(counter)
            code.bind(self.span.name, code.index(first + counter * self.lanes))
            carried = (value for value in dict.fromkeys(inputs) if value in self.parts)
            self.vectors = {value: code.load(code.subscript(self.parts[value], number)) for value in carried}
            yield number

    def _store_results(self) -> None:
        copied = (value for value in dict.fromkeys(self.results) if value in self.varying and value not in self.vectors)
        self._emit([value.owner for value in copied if isinstance(value.owner, core.ReadOp)])
        for position, (touch, value) in enumerate(zip(self.stored, self.results, strict=True)):
            streams = self.schedule.nest.spec.streams and position == 0 and not self.count
            (self._stream if streams else self._store)(touch, self._vector(value))

    def _shuffled(self, read: core.ReadOp) -> SSAValue | None:
        """Arrays are mostly aligned alike, so that the vectors in the stored column are whole cache lines."""
        element, touch = read.result.type, Touch(read.array, read.spec.at)
        by = (touch.at[-1] - self.stored[0].at[-1]).constant
        if self.count or not by or element not in (f32, f64) or self._is_narrow(element):
            return None
        if self.schedule.runs_along(touch) is not None:  # each has a pointer of its own, so no loads would be shared
            return None
        aligned, kind = Touch(read.array, (*touch.at[:-1], touch.at[-1] - by)), VECTORS[element]
        return self.code.value(f"{kind}_load_near", emitc.OpaqueType(kind), self._address(aligned), str(by))


class AbreastInSheet(Abreast):
    """Its rows have `width` elements and lie `pitch` apart. It keeps track of each lane's column, for the stores."""

    def __init__(self, scalars: Scalars, width: Index, pitch: Index) -> None:
        super().__init__(scalars)
        self.width, self.pitch = width, pitch
        self.columns_type = emitc.OpaqueType(f"vi{64 if self.ops.wide else 32}_columns")

    def _begin(self, part: Range, head: Index) -> None:
        self.start = part.lo
        self.code.comment("The rows run on into each other, and only the stores skip the gaps.")
        self.variable = self.code.variable(self.columns_type, "columns", self._columns_at(head, self.lanes))

    def _columns_at(self, position: Index, count: Index) -> SSAValue:
        return self._helper("at", position - self.start, count, self.width, self.pitch)

    def _helper(self, name: str, *arguments: SSAValue | Index) -> SSAValue:
        return self.code.value(f"{self.columns_type.value.data}_{name}", self.columns_type, *arguments)

    def _store_results(self) -> None:
        code = self.code
        self.columns = self._columns_at(self.span.index, self.count) if self.count else code.load(self.variable)
        super()._store_results()
        if not self.count:
            code.assign(self.variable, self._helper("next", self.columns))

    def _store(self, touch: Touch, value: SSAValue, verb: str = "store") -> None:
        self.code.call(f"{kind_of(value)}_{verb}_in_rows", self._address(touch), value, self.columns)
