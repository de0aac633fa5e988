"""The loops of one nest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from xdsl.dialects.builtin import f32
from xdsl.ir import Block, SSAValue

from mpiopt.analysis.accesses import reads_of
from mpiopt.ir.dialects import core, emitc, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import Index, below, minimum
from mpiopt.ir.layout import Range
from mpiopt.ir.notation import indices_in, replace
from mpiopt.transforms.buffer.boxes import conditions_in, with_box
from mpiopt.transforms.loops.abreast import Abreast
from mpiopt.transforms.loops.addresses import Addresses
from mpiopt.transforms.loops.block_registers import jammed
from mpiopt.transforms.loops.code import Code
from mpiopt.transforms.loops.quotients import loop_over_quotient
from mpiopt.transforms.loops.runs import runs_between
from mpiopt.transforms.loops.scalars import Scalars
from mpiopt.transforms.loops.schedule import Schedule, Touch, innermost_span, looked_up_axes, touches_of
from mpiopt.transforms.loops.transposes import emit_transpose
from mpiopt.transforms.loops.vectors import Vectors

STRIP = 32
"""An inner loop that crosses the rows of some array runs in strips this long, whose lines stay cached."""
SUMMED_STRIP = 1 << 14
"""A sum of a whole f32 array goes by strips this long. One running total would soon be too large to feel a term."""


def leave_if_empty(code: Code, box: Sequence[Range]) -> None:
    """What is worked out in front of a loop may be valid only if the loop runs."""
    unsure = [part for part in dict.fromkeys(box) if not code.facts.proves(below(part.lo, part.hi))]
    if unsure:
        tests = [code.compare("sle", part.hi, part.lo) for part in unsure]
        empty = reduce(lambda a, b: code.insert(emitc.LogicalOrOp(a, b)).result, tests)
        code.insert(emitc.IfOp(empty, Block([emitc.VerbatimOp("return;")])))


def emit_nest(
    nest: tile.NestOp, code: Code, values: dict[SSAValue, SSAValue], vectorize: bool, loops: type[NestLoops]
) -> None:
    """The body of the nest's function. With a step, blocks of rows come first and the rows left over after them."""
    leave_if_empty(code, nest.box)
    code.facts = code.facts.assuming(conditions_in(nest, nest.box))
    if vectorize and emit_transpose(nest, code, values):
        return
    vectorize &= not nest.spec.slight
    if vectorize:
        loop_over_quotient(nest, code.facts)
    for axis, (part, step) in enumerate(zip(nest.box, nest.spec.steps, strict=False)):
        if step > 1 and NestLoops(nest, code, values, vectorize).vectors:
            rest = code.name(f"{nest.domain[axis].name}_rest", code.index(part.hi - part.length % step))
            blocked = jammed(nest, code.symbols, code.facts)
            blocked.spec = with_box(blocked.spec, (*nest.box[:axis], Range(part.lo, rest), *nest.box[axis + 1 :]))
            # Left to choose afresh, the larger body could favour another inner loop, even the one that takes steps.
            loops(blocked, code, values, vectorize, innermost_span(nest)).emit()
            blocked.erase()
            nest.spec = with_box(nest.spec, (*nest.box[:axis], Range(rest, part.hi), *nest.box[axis + 1 :]))
    nest.spec = replace(nest.spec, steps=())
    loops(nest, code, values, vectorize).emit()


class NestLoops:
    def __init__(
        self,
        nest: tile.NestOp,
        code: Code,
        values: dict[SSAValue, SSAValue],
        vectorize: bool,
        innermost: core.Span | None = None,
    ) -> None:
        self.nest, self.code, self.schedule = nest, code, Schedule(nest, innermost)
        self.addresses = Addresses(code, self.schedule, values)
        self.scalars = Scalars(code, self.addresses, values)
        vectors = (Abreast if nest.spec.abreast else Vectors)(self.scalars) if vectorize and nest.domain else None
        self.vectors = vectors if vectors and vectors.possible else None
        self.steps = dict(zip(nest.domain, nest.spec.steps or (1,) * len(nest.domain), strict=True))
        self.edges = self._edges()
        self.inner = self.schedule.loops[-1].part if nest.domain else None
        self.run_level = self.schedule.level(indices_in([self.edges, self.inner]))

    def emit(self) -> None:
        if self.inner and not self.edges and (length := self._strip()):
            whole = self.inner
            with self.code.loop("strip'", whole.lo, whole.hi, length) as start:
                end = self.code.name("strip_end", self.code.index(minimum(start + length, whole.hi)))
                self.inner = Range(start, end)
                self._level(0)
        else:
            self._level(0)
        if self.vectors and self.nest.spec.streams:
            self.code.call("mpiopt_stream_fence")

    def _strip(self) -> int | None:
        if not self.vectors and self.schedule.crosses_rows():
            return STRIP
        sums = (value.type for _, output, value in self.scalars.writes if output.combine == "addf" and not output.at)
        is_one_long_row = len(self.nest.domain) == 1 and self.inner and self.inner.length.constant is None
        return SUMMED_STRIP if is_one_long_row and f32 in sums else None

    def _edges(self) -> list[Index]:
        """The values of the inner index at which some access passes between a tile and its halo.

        Vectors also need every guard to be the same in all their lanes.
        """
        edges = list(self.vectors.guard_edges) if self.vectors else []
        for touch in touches_of(self.nest):
            if (shift := self.schedule.runs_along(touch)) is not None:
                kind = array_type(touch.array)
                held = kind.held[looked_up_axes(kind) - 1]
                edges += [held.lo - shift, held.hi - shift]
        return list(dict.fromkeys(edges))

    def _level(self, level: int) -> None:
        if level == self.schedule.depth:
            return self.scalars.point({})
        self.scalars.emit(self.schedule.ops_at(level), hoisted=True)
        if self.edges and level == self.run_level:
            return self._runs(level)
        return self._loop(level)

    def _loop(self, level: int) -> None:
        span = self.schedule.loops[level]
        assert span.part and self.inner
        for row in self._rows()[level]:
            self.addresses.prepare(row)
        if level + 1 < self.schedule.depth:
            with self.code.loop(span.name, span.part.lo, span.part.hi, self.steps[span]):
                self._level(level + 1)
        elif self.vectors:
            self.vectors.inner_loop(self.inner)
        else:
            self.scalars.inner_loop(span, self.inner, self.steps[span])

    def _rows(self) -> dict[int, list[Touch]]:
        """The row pointers to find at each level. A guarded read finds its own, since its row may not exist."""
        writes = [Touch(b, out.at) for b, out, _ in self.scalars.writes if not self.scalars.in_range(b, out)]
        reads = [Touch(read.array, read.at) for read in reads_of(self.nest) if read.op.parent is self.nest.body]
        rows = defaultdict(list)
        for touch in (*writes, *reads):
            if row := self.addresses.row_of(touch):
                earliest = self.run_level if self.schedule.runs_along(touch) is not None else 0
                for pointer in filter(None, (self.addresses.slab_of(row), row)):
                    rows[max(self.schedule.level(pointer.at), earliest)].append(pointer)
        return rows

    def _runs(self, level: int) -> None:
        """Cuts the inner loop's range at the edges, so that within a run every access is contiguous."""
        assert self.inner is not None
        with runs_between(self.code, self.schedule.loops[-1].name, self.inner, self.edges) as self.inner:
            self.addresses.run_start = self.inner.lo
            self._loop(level)
