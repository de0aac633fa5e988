"""A writer of loops, index arithmetic and memref accesses that folds what is known."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import TypeVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    StringAttr,
    i1,
    i32,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from mpiopt.ir.dialects import arith, cf, memref, scf
from mpiopt.ir.dialects._common import element_of, shape_of

Index = int | SSAValue
"""An `index`, or an `i1` where it is a condition: a number if it is known now."""

INDEX = IndexType()

erase = Rewriter.erase_op

_Op = TypeVar("_Op", bound=Operation)

_COMPARISONS = {"eq": operator.eq, "slt": operator.lt, "sle": operator.le, "sge": operator.ge}


def known(value: Index) -> Index:
    """The number that `value` is, if it is a constant."""
    if isinstance(value, SSAValue) and isinstance(value.owner, arith.ConstantOp):
        constant = value.owner.value
        return constant.value.data if isinstance(constant, IntegerAttr) else value
    return value


def with_entry(entries: Sequence[Index], axis: int, entry: Index) -> list[Index]:
    return [*entries[:axis], entry, *entries[axis + 1 :]]


class Code:
    """Inserts ops before `anchor`, with its location."""

    def __init__(self, anchor: Operation) -> None:
        self.anchor = anchor
        self.location = anchor.location

    def emit(self, op: _Op) -> _Op:
        op.location = self.location
        Rewriter.insert_op(op, InsertPoint.before(self.anchor))
        return op

    def make(self, op: Operation, name: str | None = None) -> SSAValue:
        """Emit `op` and give its last result."""
        result = self.emit(op).results[-1]
        result.name_hint = name
        return result

    def value(self, number: Index, of_type: IntegerType | IndexType = INDEX) -> SSAValue:
        if isinstance(number, int):
            return self.make(arith.ConstantOp(IntegerAttr(number, of_type)))
        return number if number.type == of_type else self.make(arith.IndexCastOp(number, of_type))

    def values(self, numbers: Iterable[Index]) -> list[SSAValue]:
        return [self.value(number) for number in numbers]

    def index(self, integer: Index) -> Index:
        number = known(integer)
        return number if isinstance(number, int) else self.value(number)

    def int32(self, number: Index) -> SSAValue:
        return self.value(number, i32)

    def _binary(
        self, op: Callable[[SSAValue, SSAValue], Operation], fold: Callable[[int, int], int], a: Index, b: Index
    ) -> Index:
        if isinstance(a, int) and isinstance(b, int):
            return fold(a, b)
        return self.make(op(self.value(a), self.value(b)))

    def add(self, a: Index, b: Index) -> Index:
        return b if a == 0 else a if b == 0 else self._binary(arith.AddiOp, operator.add, a, b)

    def sub(self, a: Index, b: Index) -> Index:
        return 0 if a == b else a if b == 0 else self._binary(arith.SubiOp, operator.sub, a, b)

    def mul(self, a: Index, b: Index) -> Index:
        return 0 if 0 in (a, b) else b if a == 1 else a if b == 1 else self._binary(arith.MuliOp, operator.mul, a, b)

    def div(self, a: Index, b: Index) -> Index:
        """For a dividend that is not negative, like `rem`."""
        return a if b == 1 else self._binary(arith.DivSIOp, operator.floordiv, a, b)

    def rem(self, a: Index, b: Index) -> Index:
        return 0 if b == 1 else self._binary(arith.RemSIOp, operator.mod, a, b)

    def max(self, a: Index, b: Index) -> Index:
        return self._binary(arith.MaxSIOp, max, a, b)

    def compare(self, a: Index, predicate: str, b: Index) -> Index:
        return self._binary(lambda x, y: arith.CmpiOp(x, y, predicate), _COMPARISONS[predicate], a, b)

    def select(self, condition: Index, a: Index, b: Index) -> Index:
        if isinstance(condition, int):
            return a if condition else b
        return self.make(arith.SelectOp(condition, self.value(a), self.value(b)))

    def product(self, factors: Iterable[Index]) -> Index:
        one: Index = 1
        return reduce(self.mul, factors, one)

    def linearize(self, indices: Sequence[Index], extents: Sequence[Index]) -> Index:
        position: Index = 0
        for index, extent in zip(indices, extents, strict=True):
            position = self.add(self.mul(position, extent), index)
        return position

    def delinearize(self, position: Index, extents: Sequence[Index]) -> list[Index]:
        indices: list[Index] = []
        for extent in reversed(extents[1:]):
            indices.append(self.rem(position, extent))
            position = self.div(position, extent)
        return [position, *reversed(indices)] if extents else []

    def shifted(self, indices: Sequence[Index], offsets: Sequence[Index]) -> list[Index]:
        return [self.add(index, offset) for index, offset in zip(indices, offsets, strict=True)]

    def require(self, condition: Index, message: str) -> None:
        if condition != 1:
            self.emit(cf.AssertOp(self.value(condition, i1), StringAttr(message)))

    @contextmanager
    def before(self, anchor: Operation) -> Iterator[None]:
        outer, self.anchor = self.anchor, anchor
        try:
            yield
        finally:
            self.anchor = outer

    def _body(self, *argument_types: Attribute) -> tuple[Region, Operation]:
        end = scf.YieldOp()
        end.location = self.location
        return Region(Block([end], arg_types=argument_types)), end

    @contextmanager
    def loop(self, count: Index, name: str = "i") -> Iterator[Index]:
        if count == 1:
            yield 0
            return
        body, end = self._body(INDEX)
        self.emit(scf.ForOp(self.value(0), self.value(count), self.value(1), [], body))
        body.block.args[0].name_hint = name
        with self.before(end):
            yield body.block.args[0]

    @contextmanager
    def loops(self, extents: Sequence[Index]) -> Iterator[list[Index]]:
        with ExitStack() as nest:
            yield [
                nest.enter_context(self.loop(extent, "ijklmn"[min(depth, 5)])) for depth, extent in enumerate(extents)
            ]

    def branch(self, condition: Index, then: Callable[[], None], otherwise: Callable[[], None] | None = None) -> None:
        if isinstance(condition, int):
            if taken := then if condition else otherwise:
                taken()
            return
        arms = [(self._body(), write) for write in (then, otherwise) if write]
        regions = [region for (region, _), _ in arms]
        self.emit(scf.IfOp(condition, [], regions[0], regions[1] if otherwise else None))
        for (_, end), write in arms:
            with self.before(end):
                write()

    def extent(self, buffer: SSAValue, axis: int) -> Index:
        if (extent := shape_of(buffer.type)[axis]) != DYNAMIC_INDEX:
            return extent
        return self.make(memref.DimOp(buffer, self.value(axis)))

    def extents(self, buffer: SSAValue) -> list[Index]:
        return [self.extent(buffer, axis) for axis in range(len(shape_of(buffer.type)))]

    def allocate(
        self, extents: Sequence[Index], element: Attribute, name: str | None, shape: Sequence[int] | None = None
    ) -> SSAValue:
        """A new dense buffer. Its type has `shape`, or else every extent that is known."""
        if shape is None:
            shape = [extent if isinstance(extent, int) else DYNAMIC_INDEX for extent in extents]
        sizes = self.values(extent for extent, static in zip(extents, shape, strict=True) if static == DYNAMIC_INDEX)
        return self.make(memref.AllocOp(sizes, [], MemRefType(element, shape)), name)

    def free(self, *buffers: SSAValue) -> None:
        for buffer in buffers:
            self.emit(memref.DeallocOp.get(buffer))

    def clone(self, buffer: SSAValue) -> SSAValue:
        copy = self.allocate(self.extents(buffer), element_of(buffer.type), buffer.name_hint, shape_of(buffer.type))
        self.emit(memref.CopyOp(buffer, copy))
        return copy

    def cast(self, buffer: SSAValue, to: Attribute) -> SSAValue:
        return buffer if buffer.type == to else self.make(memref.CastOp.create(operands=[buffer], result_types=[to]))

    def reshaped(self, buffer: SSAValue, extents: Sequence[Index], to: Attribute) -> SSAValue:
        """A dense buffer's elements in another shape."""
        pairs = zip(extents, shape_of(to), strict=True)
        sizes = [self.value(extent) if static == DYNAMIC_INDEX else static for extent, static in pairs]
        strides = [self.product(sizes[axis + 1 :]) for axis in range(len(sizes))]
        return self.make(memref.ReinterpretCastOp.from_dynamic(buffer, [0], sizes, strides, to))

    def reshaped_by(self, buffer: SSAValue, extents: SSAValue, to: Attribute) -> SSAValue:
        """The same, with the extents in a memref."""
        return self.reshaped(buffer, [self.index(self.load(extents, [axis])) for axis in range(len(shape_of(to)))], to)

    def load(self, buffer: SSAValue, indices: Iterable[Index]) -> SSAValue:
        return self.make(memref.LoadOp.get(buffer, self.values(indices)))

    def store(self, value: SSAValue, buffer: SSAValue, indices: Iterable[Index]) -> None:
        self.emit(memref.StoreOp.get(value, buffer, self.values(indices)))


def replace(op: Operation, values: Sequence[SSAValue]) -> None:
    """Remove `op`. `values` take over its results' uses and names."""
    for result, value in zip(op.results, values, strict=True):
        value.name_hint = value.name_hint or result.name_hint
        result.replace_all_uses_with(value)
    erase(op)


def buffer_type(array: Attribute) -> MemRefType:
    """The dense memref with an array's shape and elements."""
    return MemRefType(element_of(array), shape_of(array))


def inline(code: Code, block: Block, arguments: Sequence[Index] = ()) -> Sequence[SSAValue]:
    """Move the ops of a scalar body to where `code` writes, and give what it yields. `arguments` are indices."""
    for argument, value in zip(block.args, code.values(arguments), strict=False):
        argument.replace_all_uses_with(value)
    *ops, end = block.ops
    for op in ops:
        Rewriter.insert_op(block.detach_op(op), InsertPoint.before(code.anchor))
    return tuple(end.operands)
