"""Where an element is: a pointer to its row, found outside the inner loop, and a subscript."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.ir import SSAValue

from mpiopt.ir.dialects import emitc
from mpiopt.ir.dialects.core import ArrayType, array_type
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ZERO, Index, product, total
from mpiopt.transforms.loops.code import Code, named, pointer_to
from mpiopt.transforms.loops.schedule import Schedule, Touch, looked_up_axes


def stem(array: SSAValue) -> str:
    return (array.name_hint or "array").removesuffix("_halo")


def offset_in(code: Code, kind: ArrayType, distances: Sequence[Index]) -> SSAValue | None:
    """The elements between two that lie so far apart on each axis, by Horner's rule. None stands for 0."""
    offset = None
    for distance, held in zip(distances, kind.held, strict=True):
        if offset and held.length != 1:
            offset = code.arith("muli", offset, code.index(held.length))
        if distance != 0:
            offset = code.arith("addi", offset, code.index(distance)) if offset else code.index(distance)
    return offset


def pointer_at(code: Code, base: SSAValue, kind: ArrayType, at: Point, written: bool) -> SSAValue:
    """The address of the first element whose leading indices are `at`."""
    if axes := looked_up_axes(kind):
        found = code.value(f"mpiopt_at{axes}", emitc.PointerType(emitc.OpaqueType("void")), base, *at[:axes])
        base = code.converted(found, pointer_to(kind.element, written))
    return _advanced(code, base, kind, at)


def _advanced(code: Code, pointer: SSAValue, kind: ArrayType, at: Point) -> SSAValue:
    """From where the looked-up indices lead, on to `at`."""
    axes = looked_up_axes(kind)
    distances = [at[axis] - held.lo if axes <= axis < len(at) else ZERO for axis, held in enumerate(kind.held)]
    offset = offset_in(code, kind, distances)
    return code.insert(emitc.AddOp(pointer, offset)).result if offset else pointer


def stride_along(touch: Touch, name: str) -> Index | None:
    """By how many elements an access moves with one step of an index, if that is the same at every step."""
    lengths = [held.length for held in array_type(touch.array).held]
    forms = [index.linear_in(name) for index in touch.at]
    strides = [form[0] * product(lengths[axis + 1 :]) for axis, form in enumerate(forms) if form]
    return total(strides) if len(strides) == len(forms) else None


class Addresses:
    def __init__(self, code: Code, schedule: Schedule, values: Mapping[SSAValue, SSAValue]) -> None:
        self.code, self.schedule, self.values = code, schedule, values
        self.rows: dict[Touch, SSAValue] = {}
        self.run_start: Index | None = None
        """Where the inner loop starts, while it stays on one side of every tile's edge."""

    def row_of(self, touch: Touch) -> Touch | None:
        """The leading indices that the inner loop does not move, unless they do not suffice to find the memory."""
        schedule, axes = self.schedule, looked_up_axes(array_type(touch.array))
        if self.run_start and (shift := schedule.runs_along(touch)) is not None:
            return Touch(touch.array, (*touch.at[: axes - 1], self.run_start + shift))
        fixed = next((a for a, index in enumerate(touch.at) if schedule.level([index]) == schedule.depth), 0)
        return Touch(touch.array, touch.at[:fixed]) if fixed >= max(axes, 1) else None

    def slab_of(self, row: Touch) -> Touch | None:
        """The part of a halo field that a row lies in, if an outer loop can look that up for many rows."""
        slab = Touch(row.array, row.at[: looked_up_axes(array_type(row.array))])
        return slab if slab.at and self.schedule.level(slab.at) < self.schedule.level(row.at) else None

    def prepare(self, row: Touch) -> None:
        if row in self.rows:
            return
        base, kind = self.values[row.array], array_type(row.array)
        if (slab := self.slab_of(row)) and slab in self.rows:
            pointer = _advanced(self.code, self.rows[slab], kind, row.at)
        else:
            pointer = pointer_at(self.code, base, kind, row.at, row.array in self.schedule.nest.operands)
        shifts = (
            f"{((i - i.offset).name or '')[:1]}{'p' if i.offset > 0 else 'm'}{abs(i.offset)}"
            for i in row.at
            if i.offset
        )
        parts = [stem(base), *shifts]  # `A_im1` is the row of A at i - 1
        if len(parts) == 1 or len(row.at) < len(kind.shape) - 1:
            parts.append("row" if len(row.at) >= len(kind.shape) - 1 else "slab")
        self.rows[row] = named(pointer, "_".join(parts))

    def place(self, touch: Touch) -> SSAValue:
        kind, row = array_type(touch.array), self.row_of(touch)
        if row and row in self.rows:
            pointer, origin = self.rows[row], row.at
        else:
            origin = touch.at[: looked_up_axes(kind)]
            written = touch.array in self.schedule.nest.operands
            pointer = pointer_at(self.code, self.values[touch.array], kind, origin, written)
        starts = (*origin, *(held.lo for held in kind.held[len(origin) :]))
        offset = offset_in(self.code, kind, [index - start for index, start in zip(touch.at, starts, strict=True)])
        return self.code.subscript(pointer, offset or self.code.index(0))
