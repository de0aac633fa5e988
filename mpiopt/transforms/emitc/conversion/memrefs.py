"""Memrefs in C: a base pointer, an offset, sizes and strides, each a constant where the type says so."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue

from mpiopt.ir.dialects import emitc
from mpiopt.transforms.emitc.conversion.builder import Builder, Index
from mpiopt.transforms.emitc.conversion.driver import Conversion
from mpiopt.transforms.emitc.conversion.types import (
    VOID_POINTER,
    UnsupportedTypeError,
    c_type,
    geometry,
    size_in_bytes,
)

_MALLOC_ALIGNMENT = 16


@dataclass(frozen=True)
class View:
    element: Attribute
    """The IR's element type."""
    base: SSAValue
    sizes: Sequence[Index]
    offset: Index = 0
    explicit_strides: Sequence[Index] | None = None
    """None for the row-major layout."""

    @staticmethod
    def of(c: Conversion, old: SSAValue) -> View:
        type = memref_type(old)
        base, *dynamic = c.parts(old)
        offset, *rest = (c.folded(dynamic.pop(0)) if known is None else known for known in geometry(type))
        rank = type.get_num_dims()
        return View(type.element_type, base, rest[:rank], offset, rest[rank:] or None)

    @staticmethod
    def allocate(c: Builder, element: Attribute, sizes: Sequence[Index], alignment: int = 0) -> View:
        bytes = c.product(*sizes, size_in_bytes(element))
        (memory,) = c.perform("mpiopt_allocate", [bytes, max(alignment, _MALLOC_ALIGNMENT)], VOID_POINTER)
        return View(element, c.cast(memory, emitc.PointerType(c_type(element))), sizes)

    def parts(self, c: Builder, old: SSAValue) -> list[SSAValue]:
        """The C values of this view when it has the type of `old`."""
        known = geometry(memref_type(old))
        actual = [self.offset, *self.sizes, *(self.strides(c) if len(known) > 1 + len(self.sizes) else ())]
        return [self.base, *(c.materialize(at) for at, static in zip(actual, known, strict=True) if static is None)]

    def strides(self, c: Builder) -> Sequence[Index]:
        return self.explicit_strides or row_major_strides(c, self.sizes)

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements are known to follow each other in row-major order."""
        expected: int | None = 1
        for size, stride in reversed(list(zip(self.sizes, self.explicit_strides or (), strict=False))):
            if size != 1 and stride != expected:
                return False
            expected = expected * size if expected is not None and isinstance(size, int) else None
        return True

    def count(self, c: Builder) -> Index:
        return c.product(*self.sizes)

    def position(self, c: Builder, indices: Sequence[Index]) -> Index:
        """How many elements past the base that element lies."""
        if self.explicit_strides:
            return c.sum(self.offset, *map(c.product, indices, self.explicit_strides))
        position: Index = 0
        for index, size in zip(indices, self.sizes, strict=True):
            position = c.sum(c.product(position, size), index)
        return c.sum(self.offset, position)

    def place(self, c: Builder, indices: Sequence[Index]) -> SSAValue:
        return c.pure(emitc.SubscriptOp(self.base, [c.materialize(self.position(c, indices))]))

    def pointer(self, c: Builder) -> SSAValue:
        """The address of the first element."""
        return self.base if self.offset == 0 else c.operator(emitc.AddOp, self.base, c.materialize(self.offset))

    def free(self, c: Builder) -> None:
        c.perform("free", [self.base])


def memref_type(old: SSAValue) -> MemRefType:
    if not isinstance(old.type, MemRefType):
        raise UnsupportedTypeError(f"the type {old.type} has no counterpart in C")
    return old.type


def row_major_strides(c: Builder, sizes: Sequence[Index], innermost: Index = 1) -> list[Index]:
    strides = [innermost]
    for size in reversed(sizes[1:]):
        strides.insert(0, c.product(strides[0], size))
    return strides[: len(sizes)]


def copy(c: Builder, source: View, target: View, convert: Callable[[SSAValue], SSAValue] | None = None) -> None:
    """Copy between views of one shape. `convert` turns an element of the source into one of the target."""
    if convert is None and source.is_contiguous and target.is_contiguous:
        bytes = c.product(*source.sizes, size_in_bytes(source.element))
        function = "memmove" if isinstance(bytes, int) and bytes > 0 else "mpiopt_move"
        c.perform(function, [target.pointer(c), source.pointer(c), bytes])
        return
    with ExitStack() as loops:
        indices = [0 if size == 1 else loops.enter_context(c.loop(0, size)) for size in source.sizes]
        element = c.load(source.place(c, indices))
        c.assign(target.place(c, indices), convert(element) if convert else element)
