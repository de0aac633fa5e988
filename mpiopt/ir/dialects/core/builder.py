"""Builds core IR. Bodies are given as Python functions of the indices.

```python
doubled = builder.map([n], lambda at: builder.arith("addf", builder.read(x, at), builder.read(x, at)))
```
"""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice
from typing import TypeVar

from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    AnyFloat,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    LocationAttr,
    bf16,
    f16,
    f32,
    i1,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.ir.dialects import arith, core
from mpiopt.ir.dialects.core import ArrayType, array_type
from mpiopt.ir.index import Condition, Index, IndexLike, delinearize, linearize, product
from mpiopt.ir.layout import Range
from mpiopt.ir.record_ops import Nothing

Op = TypeVar("Op", bound=Operation)
Point = tuple[Index, ...]

_INDEX_NAMES = "ijklmnpq"
_ARITH_OPS = {op.name.removeprefix("arith."): op for op in arith.DIALECT.operations}
_ON_BOOLEANS = {"addi": "xori", "muli": "andi", "maxui": "ori", "minui": "andi", "maxsi": "andi", "minsi": "ori"}


class Symbols:
    """The names of one kernel's symbols. `taken` are those that the user chose: sizes and parameters."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._users = frozenset(taken)
        self._taken = {*self._users, "min", "max"}
        self._suffixes: dict[str, Iterator[int]] = {}

    @staticmethod
    def of(kernel: core.KernelOp) -> Symbols:
        interface = kernel.spec
        symbols = Symbols([*map(str, interface.sizes), *(p.name for p in interface.inputs + interface.outputs)])
        for op in kernel.walk():
            symbols._taken.update(map(str, bound_by(op)))
        return symbols

    def indices(self, how_many: int) -> Point:
        """The indices of a domain. Every op uses the same ones."""
        names = chain(_INDEX_NAMES, (f"i{number}" for number in count()))
        return tuple(map(Index.symbol, islice((name for name in names if name not in self._users), how_many)))

    def fresh(self, hint: str | None) -> Index:
        stem = re.sub(r"\W", "_", hint or "", flags=re.ASCII).strip("0123456789_") or "at"
        if stem in tuple(_INDEX_NAMES) or keyword.iskeyword(stem):
            stem += "_"
        name = stem
        while name in self._taken:
            name = f"{stem}{next(self._suffixes.setdefault(stem, count(1)))}"
        self._taken.add(name)
        return Index.symbol(name)


def bound_by(op: Operation) -> tuple[Index, ...]:
    """The symbols that `op` makes known to the ops after or in it."""
    if isinstance(op, core.LetOp):
        return (op.spec.symbol,)
    if isinstance(op, core.BlocksOp):
        return tuple(symbol for stripe in op.spec.stripes for symbol in (stripe.lo, stripe.hi))
    if isinstance(op, core.GlobalSizesOp):
        return tuple(size.symbol for size in op.spec.sizes)
    return op.binds if isinstance(op, core.OwnOp) else ()


def names_bound_by(ops: Iterable[Operation]) -> set[str]:
    return {str(symbol) for op in ops for symbol in bound_by(op)}


def identity(combine: str, element: Attribute) -> int | float:
    """The value from which a reduction starts."""
    top = 1 << ((element.bitwidth if isinstance(element, IntegerType) else 64) - 1)
    values = {"mulf": 1.0, "maximumf": float("-inf"), "minimumf": float("inf"), "maxnumf": float("nan")}
    values |= {"minnumf": float("nan"), "muli": 1, "maxsi": -top, "minsi": top - 1, "minui": -1, "andi": -1}
    return values.get(combine, 0)


def is_identity(value: int | float | None, combine: str, element: Attribute) -> bool:
    """A sum that starts from -0.0 does not start from its identity."""
    return value == identity(combine, element) and repr(value) != "-0.0"


def start_of(output: core.Output, element: Attribute) -> int | float:
    return -0.0 if output.signed else identity(output.combine or "", element)


class Builder:
    """Inserts ops at the end of `block`, or in front of `before`, and gives each the current `location`."""

    def __init__(self, symbols: Symbols, block: Block, before: Operation | None = None) -> None:
        self.symbols, self.block, self.before = symbols, block, before
        self.location: LocationAttr = before.location if before else UNKNOWN_LOC

    @staticmethod
    def at(symbols: Symbols, op: Operation) -> Builder:
        """A builder in front of `op`, with its location."""
        assert op.parent is not None
        return Builder(symbols, op.parent, op)

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        """Build at the end of another block for a while."""
        saved = self.block, self.before
        self.block, self.before = block, None
        try:
            yield block
        finally:
            self.block, self.before = saved

    def insert(self, op: Op) -> Op:
        if op.location == UNKNOWN_LOC:
            op.location = self.location
        if self.before:
            self.block.insert_op_before(op, self.before)
        else:
            self.block.add_op(op)
        return op

    def yield_(self, values: Sequence[SSAValue]) -> None:
        self.insert(core.YieldOp(Nothing(), values))

    # Scalars

    def constant(self, value: int | float, element: Attribute) -> SSAValue:
        if isinstance(element, AnyFloat):
            return self.insert(arith.ConstantOp(FloatAttr(float(value), element))).results[0]
        assert isinstance(element, IntegerType | IndexType)
        return self.insert(arith.ConstantOp(IntegerAttr(int(value), element))).results[0]

    def arith(self, name: str, *operands: SSAValue, to: Attribute | None = None) -> SSAValue:
        """`arith.name` of a binary op or `select`, or with `to` of a cast."""
        create: Callable[..., Operation] = _ARITH_OPS[name]
        return self.insert(create(*operands, to) if to else create(*operands)).results[0]

    def index(self, value: IndexLike) -> SSAValue:
        return self.insert(core.IndexOp(core.Expression(Index.of(value)), types=[IndexType()])).result

    def let(self, value: SSAValue, within: Range | None = None, symbol: Index | None = None) -> Index:
        """A symbol for a run-time integer, which is taken as signed."""
        symbol = symbol or self.symbols.fresh(value.name_hint)
        if value.type != IndexType():
            value = self.arith("index_cast", value, to=IndexType())
        self.insert(core.LetOp(core.Binding(symbol, within), [value]))
        return symbol

    def require(self, conditions: Sequence[Condition], message: str) -> None:
        self.insert(core.RequireOp(core.Requirement(tuple(conditions), message)))

    def read(self, array: SSAValue, at: Sequence[IndexLike]) -> SSAValue:
        """An element, in a body."""
        access = core.Access(tuple(map(Index.of, at)))
        return self.insert(core.ReadOp(access, [array], [array_type(array).element])).result

    def element(self, array: SSAValue, at: Sequence[IndexLike]) -> SSAValue:
        """An element, outside any body: every rank gets it."""
        return self.read(self.map([], lambda _: self.read(array, at)) if at else array, [])

    def when(
        self, conditions: Sequence[Condition], then: Callable[[], SSAValue], otherwise: Callable[[], SSAValue]
    ) -> SSAValue:
        if not conditions:
            return then()
        blocks = Block(), Block()
        for block, branch in zip(blocks, (then, otherwise), strict=True):
            with self.inside(block):
                self.yield_([branch()])
        types = [core.yielded(blocks[0])[0].type]
        return self.insert(core.WhenOp(core.Guard(tuple(conditions)), types=types, blocks=blocks)).result

    # Arrays

    def _domain(self, extents: Sequence[IndexLike]) -> tuple[tuple[core.Span, ...], Point]:
        point = self.symbols.indices(len(extents))
        return tuple(core.Span(i, Index.of(extent)) for i, extent in zip(point, extents, strict=True)), point

    def map(self, shape: Sequence[IndexLike], body: Callable[[Point], SSAValue]) -> SSAValue:
        return self.maps(shape, lambda at: [body(at)])[0]

    def maps(self, shape: Sequence[IndexLike], body: Callable[[Point], Sequence[SSAValue]]) -> Sequence[SSAValue]:
        domain, point = self._domain(shape)
        with self.inside(Block()) as block:
            values = body(point)
            self.yield_(values)
        spec = core.MapReduce(domain, (core.Output(point),) * len(values))
        types = [ArrayType.of(value.type, shape) for value in values]
        return self.insert(core.ComputeOp(spec, types=types, blocks=[block])).results

    def scatter(
        self,
        extents: Sequence[IndexLike],
        shape: Sequence[IndexLike],
        combine: str,
        body: Callable[[Point], tuple[Sequence[IndexLike], SSAValue]],
        initial: SSAValue | None = None,
        added_later: bool = False,
    ) -> SSAValue:
        """An array of `shape` that combines, into `initial` if given, the (place, value) of each point of `extents`.

        Places outside the shape are dropped. f16 and bf16 are combined in f32 and rounded once. A scatter that
        overwrites is this with `maxsi` over the updates' positions, and then a map that reads the winner.
        With `added_later`, the caller combines the result with an initial value itself.
        """
        domain, point = self._domain(extents)
        with self.inside(Block()) as block:
            place, value = body(point)
            element = value.type
            wide = f32 if element in (f16, bf16) else element
            self.yield_([self._resize(value, wide)])
        combine = _ON_BOOLEANS.get(combine, combine) if element == i1 else combine
        signed = combine == "addf" and (added_later or initial is not None) and not set(point).issuperset(place)
        spec = core.MapReduce(domain, (core.Output(tuple(map(Index.of, place)), combine, signed),))
        combined = self.insert(core.ComputeOp(spec, types=[ArrayType.of(wide, shape)], blocks=[block])).result

        def finish(at: Point) -> SSAValue:
            value = self.read(combined, at)
            if initial:
                value = self.arith(combine, self._resize(self.read(initial, at), wide), value)
            return self._resize(value, element)

        return self.map(shape, finish) if initial or wide != element else combined

    def reduce(
        self,
        extents: Sequence[IndexLike],
        kept: Sequence[int],
        combine: str,
        body: Callable[[Point], SSAValue],
        initial: SSAValue | None = None,
    ) -> SSAValue:
        """A reduction over a box, whose result has the box's axes `kept`, in that order. `initial` counts once."""
        shape = [extents[axis] for axis in kept]
        return self.scatter(extents, shape, combine, lambda at: ([at[axis] for axis in kept], body(at)), initial)

    def _resize(self, value: SSAValue, element: Attribute) -> SSAValue:
        return value if value.type == element else self.arith("extf" if element == f32 else "truncf", value, to=element)

    def fold(
        self,
        extents: Sequence[IndexLike],
        along: Sequence[int],
        initial: Sequence[SSAValue],
        body: Callable[[Point, Sequence[SSAValue]], Sequence[SSAValue]],
        *,
        scan: bool = False,
        reverse: bool = False,
    ) -> Sequence[SSAValue]:
        """See `FoldOp`. `body` takes the point and the accumulators. A scan has one axis `along`."""
        domain, point = self._domain(extents)
        elements = [array_type(array).element for array in initial]
        with self.inside(Block(arg_types=elements)) as block:
            self.yield_(body(point, block.args))
        shape = [extent for axis, extent in enumerate(extents) if scan or axis not in along]
        spec = core.Recurrence(domain, tuple(point[axis] for axis in along), scan, reverse)
        return self.insert(core.FoldOp(spec, initial, [ArrayType.of(e, shape) for e in elements], [block])).results

    def argsort(self, shape: Sequence[IndexLike], axis: int, precedes: Callable[[Point, Point], SSAValue]) -> SSAValue:
        """See `ArgsortOp`. `precedes` takes two points that differ only along `axis`."""
        domain, point = self._domain(shape)
        other = self.symbols.indices(len(shape) + 1)[-1]
        with self.inside(Block()) as block:
            self.yield_([precedes(point, (*point[:axis], other, *point[axis + 1 :]))])
        spec = core.Ordering(domain, point[axis], other)
        return self.insert(core.ArgsortOp(spec, types=[ArrayType.of(IndexType(), shape)], blocks=[block])).result

    def table(self, values: DenseIntOrFPElementsAttr) -> SSAValue:
        """A constant array. A splat is better made by `map`."""
        op = core.TableOp(Nothing(), types=[ArrayType.of(values.get_element_type(), values.get_shape())])
        op.attributes["values"] = values
        return self.insert(op).result

    def place(self, array: SSAValue, split: Sequence[Sequence[int]]) -> SSAValue:
        return self.insert(core.PlaceOp(core.Placement(tuple(map(tuple, split))), [array], [array.type])).result

    def reshape(self, array: SSAValue, shape: Sequence[IndexLike]) -> SSAValue:
        """The same elements in row-major order. Each run of axes is merged and then divided, by a map for each step."""
        old, new = array_type(array).shape, tuple(map(Index.of, shape))
        runs = _matching_runs(old, new)

        def merged(at: Point) -> SSAValue:
            return self.read(array, [i for k, (a, _) in zip(at, runs, strict=True) for i in delinearize(k, old[a])])

        def divided(at: Point) -> SSAValue:
            return self.read(flat, [linearize(at[b], new[b]) for _, b in runs])

        flat = self.map([product(old[a]) for a, _ in runs], merged)
        return self.map(new, divided)


def _matching_runs(old: Point, new: Point) -> list[tuple[slice, slice]]:
    """Pairs of runs of axes with equal volumes, each as short as can be proved."""
    runs, a, b = [], 0, 0
    while a < len(old) and b < len(new):
        ends = ((x, y) for x in range(a + 1, len(old) + 1) for y in range(b + 1, len(new) + 1))
        x, y = next(((x, y) for x, y in ends if product(old[a:x]) == product(new[b:y]) != 0), (len(old), len(new)))
        runs.append((slice(a, x), slice(b, y)))
        a, b = x, y
    return [*runs, (slice(a, None), slice(b, None))] if (a, b) != (len(old), len(new)) else runs
