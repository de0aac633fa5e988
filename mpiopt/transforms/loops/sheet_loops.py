"""The loops of a nest whose rows are joined: over strips of rows, over the planes, and through one sheet of each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import cycle, islice

from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue

from mpiopt.analysis import cost
from mpiopt.ir.dialects import tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import Index, minimum, product, total
from mpiopt.ir.layout import Range
from mpiopt.transforms.loops.abreast import AbreastInSheet
from mpiopt.transforms.loops.code import INDEX
from mpiopt.transforms.loops.join_rows import moving_touches, pitch_of
from mpiopt.transforms.loops.nest_loops import NestLoops
from mpiopt.transforms.loops.runs import runs_between
from mpiopt.transforms.loops.schedule import Touch, looked_up_axes
from mpiopt.transforms.loops.stages import is_wide


def is_a_sheet(nest: tile.NestOp) -> bool:
    """Strips of one row may have lost their loop over rows since they were joined."""
    return nest.spec.joined and nest.spec.abreast > 0 and pitch_of(nest) is not None


class SheetLoops(NestLoops):
    def emit(self) -> None:
        if not self.vectors:
            return super().emit()
        code, whole = self.code, self.schedule.loops[-2].part
        assert whole is not None
        self.touches = moving_touches(self.nest)
        self.pitch = array_type(self.touches[0].array).held[-1].length
        planes = {(touch.array, touch.at[:-2]) for touch in self.touches}
        column_bytes = sum(cost.element_bytes(array_type(array).element) for array, _ in planes)
        rows = code.name("rows", code.value("mpiopt_sheet_rows", INDEX, whole.length, self.pitch * column_bytes))
        with code.loop("strip'", whole.lo, whole.hi, rows) as start:
            self.strip = Range(start, code.name("strip_end", code.index(minimum(start + rows, whole.hi))))
            self._level(0)
        if self.nest.spec.streams:
            code.call("mpiopt_stream_fence")
        return None

    def _loop(self, level: int) -> None:
        if not self.vectors or level != self.schedule.depth - 2:
            return super()._loop(level)
        code, name, row, pointers = self.code, self.schedule.loops[-2].name, self.inner, self._rows()
        assert row is not None
        for pointer in pointers[level]:
            self.addresses.prepare(pointer)
        edges = list(dict.fromkeys(self._edges_of_rows()))
        with runs_between(code, name, self.strip, edges) if edges else nullcontext(self.strip) as rows:
            code.bound[name] = code.index(rows.lo)
            for pointer in pointers[level + 1]:
                self.addresses.prepare(pointer)
            end = code.name(f"{self.vectors.span.name}_stop", code.index((rows.length - 1) * self.pitch + row.hi))
            vectors = AbreastInSheet(self.scalars, row.length, self.pitch)
            if is_wide(vectors.stages):  # it keeps the processor too busy to prefetch
                self._warm(Range(row.lo, end))
                vectors.prefetches = []
            vectors.inner_loop(Range(row.lo, end))
        return None

    def _edges_of_rows(self) -> Iterator[Index]:
        """The rows at which an access passes between a tile and its halo."""
        for touch in self.touches:
            kind = array_type(touch.array)
            if looked_up_axes(kind) == len(touch.at) - 1:
                yield from (end - touch.at[-2].offset for end in (kind.held[-2].lo, kind.held[-2].hi))

    def _warm(self, sheet: Range) -> None:
        """In place of the prefetches: loads what no earlier plane has read, at the full speed of memory."""
        alike: dict[tuple[Index, int], list[tuple[Touch, Index]]] = defaultdict(list)
        for op in self.nest.body.ops:
            if isinstance(op, tile.PrefetchOp) and (lead := Touch(op.operands[0], op.spec.at)) in self.touches:
                for touch, start, length in self._unread(lead, sheet):
                    alike[length, cost.element_bytes(array_type(touch.array).element)].append((touch, start))
        if not alike:
            return
        kinds = map(array_type, dict.fromkeys(touch.array for touch in self.touches))
        held = total(product(part.length for part in kind.held) * cost.element_bytes(kind.element) for kind in kinds)
        with self.code.provided(self.code.value("mpiopt_outgrows_cache", i1, held)):
            for (length, size), pieces in sorted(alike.items(), key=lambda item: item[0][0] == sheet.length):
                for first in range(0, len(pieces), 3) if size >= 4 else ():
                    three = islice(cycle(pieces[first : first + 3]), 3)
                    self.code.call("mpiopt_warm", length * size, *(self._address(*piece) for piece in three))

    def _unread(self, lead: Touch, sheet: Range) -> Iterator[tuple[Touch, Index, Index]]:
        """The sheet of the foremost plane, and the rows before and after it that the planes behind read too."""
        yield lead, sheet.lo, sheet.length
        others = [touch for touch in self.touches if touch.array is lead.array]
        others.sort(key=lambda touch: [index.offset for index in touch.at[:-2]], reverse=True)
        for side, pick in ((-1, min), (1, max)):
            outermost = pick(others, key=lambda touch: touch.at[-2].offset)
            rows = side * (outermost.at[-2].offset - lead.at[-2].offset)
            if rows > 0 and len(lead.at) > 2:
                length = minimum(rows * self.pitch, sheet.length)
                yield outermost, sheet.hi - length if side > 0 else sheet.lo, length

    def _address(self, touch: Touch, position: Index) -> SSAValue:
        inner = self.schedule.loops[-1]
        self.code.bound[inner.name] = self.code.index(position + touch.at[-1].offset)
        return self.code.address(self.addresses.place(Touch(touch.array, (*touch.at[:-1], inner.index))))
