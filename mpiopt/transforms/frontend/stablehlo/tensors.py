"""What a StableHLO value becomes, and the making and reading of it.

An export spells everything as a tensor: a size, a loop counter, the offsets of a slice, a broadcast constant. The back
end wants these as index expressions and scalars. So a tensor is defined by a function from a point to its element, and
only becomes an array if that function turns out to need one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product

from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, IntegerType, Signedness, TensorType, i1, i32, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import arith, core
from mpiopt.ir.dialects.core import ArrayType, array_type, is_array
from mpiopt.ir.dialects.core.builder import Builder, Point
from mpiopt.ir.dialects.sdy import Mesh
from mpiopt.ir.index import ZERO, Condition, Index, IndexLike, below, equal, linearize, select
from mpiopt.ir.index import product as volume
from mpiopt.transforms.frontend.importer import Importer, element_type

Scalar = SSAValue | Index
"""An element. An index expression is an integer's exact value, and for a boolean is not negative where it is true."""

Device = Mapping[int, Index]
"""Coordinates in the mesh, by the number of the axis."""

TRUE, FALSE = ZERO, Index.of(-1)
MOST_LISTED = 16


@dataclass(frozen=True)
class Tensor:
    kind: Attribute
    """The element type of the source, which unlike the core's tells signed from unsigned."""
    shape: Point
    content: Scalar | tuple[Scalar, ...]
    """An array, the one scalar that all elements are, a formula of the position, or a list of the elements."""
    varies: tuple[int, ...] = ()
    """In a `shard_map`, the mesh axes along which devices differ. An array has a leading axis for each."""
    parts: tuple[Tensor, ...] = ()
    """The members, if this is a tuple."""

    @property
    def is_stored(self) -> bool:
        return isinstance(self.content, SSAValue) and is_array(self.content)


def width(kind: Attribute) -> int:
    bits: int = getattr(kind, "bitwidth", 64)
    return bits


def is_unsigned(kind: Attribute) -> bool:
    return kind == i1 or (isinstance(kind, IntegerType) and kind.signedness.data is Signedness.UNSIGNED)


def is_integer_scalar(type: Attribute) -> bool:
    """Whether a type is one of those that sizes and counters have."""
    return isinstance(type, TensorType) and not type.get_shape() and type.element_type in (i32, i64)


def value_range(kind: Attribute) -> range:
    return range(1 << width(kind)) if is_unsigned(kind) else range(-1 << width(kind) - 1, 1 << width(kind) - 1)


def wrapped(value: int, kind: Attribute) -> int:
    return (value - value_range(kind).start) % (1 << width(kind)) + value_range(kind).start


def constant_of(scalar: object) -> float | None:
    """The number that an `arith.constant` gives."""
    op = scalar.owner if isinstance(scalar, SSAValue) else None
    value = op.value if isinstance(op, arith.ConstantOp) else None
    return value.value.data if isinstance(value, IntegerAttr | FloatAttr) else None


def conjuncts(slack: Index) -> list[Condition]:
    atom = slack.atom
    return list(map(Condition, atom.arguments if atom and atom.function == "min" else (slack,)))


def _position(axis: int) -> str:
    return f"#{axis}"


def _coordinate(axis: int) -> str:
    return f"@{axis}"


class Tensors:
    def __init__(self, importer: Importer, mesh: Mesh) -> None:
        self.importer, self.builder, self.mesh = importer, importer.builder, mesh
        self.varies: tuple[int, ...] = ()
        """The mesh axes along which the tensors that are being made differ."""
        self.device: Device = {}
        """In a body, the device whose element is being computed."""
        self._symbols: dict[SSAValue, Index] = {}

    # Scalars

    def ssa(self, scalar: Scalar, kind: Attribute) -> SSAValue:
        if isinstance(scalar, SSAValue):
            return scalar
        builder, element = self.builder, element_type(kind, None)
        if scalar.constant is not None:
            return builder.constant(scalar.offset >= 0 if kind == i1 else wrapped(scalar.offset, element), element)
        if kind == i1:
            return builder.insert(arith.CmpiOp(builder.index(scalar), builder.constant(0, IndexType()), "sge")).result
        value = builder.index(scalar)
        return value if kind == IndexType() else builder.arith("index_cast", value, to=element)

    def index(self, scalar: Scalar, kind: Attribute) -> Index:
        """An integer as an index. An unsigned one that 63 bits do not hold is outside every array, and stays so."""
        if isinstance(scalar, Index):
            return scalar if scalar.constant is None else Index.of(max(-(1 << 62), min(scalar.offset, 1 << 62)))
        if scalar not in self._symbols:
            owner = scalar.owner
            block, follower = (owner, owner.first_op) if isinstance(owner, Block) else (owner.parent, owner.next_op)
            assert block is not None
            builder, value = Builder(self.builder.symbols, block, follower), scalar
            if is_unsigned(kind) and width(kind) == 64:
                value = builder.arith("minui", value, builder.constant(1 << 62, value.type))
            elif is_unsigned(kind):
                value = builder.arith("index_castui", value, to=IndexType())
            self._symbols[scalar] = builder.let(value)
        return self._symbols[scalar]

    def when(
        self, conditions: Iterable[Condition], kind: Attribute, then: Callable[[], Scalar], other: Callable[[], Scalar]
    ) -> Scalar:
        """One of two elements. Only the chosen one is read."""
        facts = self.importer.facts
        undecided = self.importer.unproven(Condition(facts.simplify(condition.slack)) for condition in conditions)
        if any(map(facts.refutes, undecided)):
            return other()
        if not undecided:
            return then()
        blocks, values = (Block(), Block()), []
        for block, arm, assumed in zip(blocks, (then, other), (undecided, ()), strict=True):
            with self.builder.inside(block), self.importer.scope(assumed):
                values.append(arm())
        first, second = values
        if isinstance(first, Index) and isinstance(second, Index) and not any(block.ops for block in blocks):
            for condition in reversed(undecided):
                first = select(condition.slack, first, second)
            return first
        for block, value in zip(blocks, values, strict=True):
            with self.builder.inside(block):
                self.builder.yield_([self.ssa(value, kind)])
        guard = core.WhenOp(core.Guard(tuple(undecided)), types=[element_type(kind, None)], blocks=blocks)
        return self.builder.insert(guard).result

    def choose(
        self, index: Index, lengths: Sequence[IndexLike], kind: Attribute, piece: Callable[[int, Index], Scalar]
    ) -> Scalar:
        """With pieces of these lengths end to end: `piece(number, index within it)` of the one that holds `index`."""

        def search(first: int, end: int, rest: Index) -> Scalar:
            if end - first <= 1:
                return piece(first, rest)
            middle = (first + end) // 2
            skipped = sum(lengths[first:middle], ZERO)
            lower, upper = (lambda: search(first, middle, rest)), (lambda: search(middle, end, rest - skipped))
            return self.when([below(rest, skipped)], kind, lower, upper)

        return search(0, len(lengths), index)

    # Reading

    def read(self, tensor: Tensor, at: Sequence[IndexLike] = (), device: Device | None = None) -> Scalar:
        content, simplify = tensor.content, self.importer.facts.simplify
        point = [Index.of(index) for index, _ in zip(at, tensor.shape, strict=True)]
        lead = [(device or self.device)[axis] for axis in tensor.varies]
        if isinstance(content, tuple):
            if (position := linearize(point, tensor.shape)).constant is not None:
                return content[position.offset]
            return self.choose(position, [1] * len(content), tensor.kind, lambda number, _: content[number])
        if isinstance(content, Index):
            names = [*map(_coordinate, tensor.varies), *map(_position, range(len(point)))]
            value = content.substitute(dict(zip(names, (*lead, *point), strict=True)))
            return value if value is content else simplify(value)
        return self.builder.read(content, list(map(simplify, (*lead, *point)))) if is_array(content) else content

    def value(self, tensor: Tensor, at: Sequence[IndexLike] = ()) -> SSAValue:
        return self.ssa(self.read(tensor, at), tensor.kind)

    def index_at(self, tensor: Tensor, at: Sequence[IndexLike] = ()) -> Index:
        return self.index(self.read(tensor, at), tensor.kind)

    def extents(self, tensor: Tensor) -> Point:
        """The elements of a tensor that gives a shape or offsets, in row-major order."""
        if tensor.varies or any(extent.constant is None for extent in tensor.shape):
            raise CompileError(
                "a shape must have a fixed length, and be the same on all devices", self.builder.location
            )
        points = product(*(range(extent.offset) for extent in tensor.shape))
        return tuple(self.index(self._entry(tensor.kind, partial(self.read, tensor, at)), tensor.kind) for at in points)

    def _entry(self, kind: Attribute, element: Callable[[], Scalar]) -> Scalar:
        """One element, outside any body."""
        return self.read(self.make(kind, (), lambda _: element()))

    # Making

    @property
    def lead(self) -> Point:
        """The extents of the leading axes of the arrays that are being made."""
        return tuple(Index.of(self.mesh.sizes[axis]) for axis in self.varies)

    @contextmanager
    def varying(self, axes: Iterable[int]) -> Iterator[None]:
        outer, self.varies = self.varies, tuple(sorted(set(axes)))
        yield
        self.varies = outer

    @contextmanager
    def inside(self, point: Point, extents: Sequence[Index]) -> Iterator[Point]:
        """Enter the body of an op over `lead` and then `extents`. Gives the point without its leading axes."""
        self.device = dict(zip(self.varies, point, strict=False))
        with self.importer.body(point, (*self.lead, *extents)):
            yield point[len(self.varies) :]
        self.device = {}

    def stored(self, kind: Attribute, value: SSAValue) -> Tensor:
        """A core value as a tensor."""
        shape = array_type(value).shape if is_array(value) else ()
        if not shape:
            return Tensor(kind, (), self.builder.read(value, []) if is_array(value) else value)
        return Tensor(kind, shape[len(self.varies) :], value, self.varies)

    def array(self, tensor: Tensor, shape: Sequence[Index] | None = None) -> SSAValue:
        """A tensor as an array with the leading axes `lead`. A tensor of no axes can be spread over `shape`."""
        shape = tensor.shape if shape is None else tuple(shape)
        fits = tensor.is_stored and (tensor.varies, tensor.shape) == (self.varies, shape)
        if fits and isinstance(tensor.content, SSAValue):
            return tensor.content

        def element(point: Point) -> SSAValue:
            with self.inside(point, shape) as at:
                return self.value(tensor, at[: len(tensor.shape)])

        return self.builder.map((*self.lead, *shape), element)

    def make(self, kind: Attribute, shape: Sequence[IndexLike], element: Callable[[Point], Scalar]) -> Tensor:
        """The tensor with these elements, in the lightest form that holds them."""
        extents = tuple(map(Index.of, shape))
        if self.importer.point is not None:
            if extents:
                raise CompileError("only scalars can be computed inside the body of another op", self.builder.location)
            return Tensor(kind, (), element(()))
        box = (*self.lead, *extents)
        point = self.builder.symbols.indices(len(box))
        with self.builder.inside(Block()) as body, self.inside(point, extents) as at:
            scalar = element(at)
        indices = frozenset(map(str, point))
        if not all(_is_uniform(op, indices) for op in body.ops):
            if not self._looks_up_a_list(kind, extents, body):
                return self._store(kind, box, body, scalar)
            return self._listed(kind, extents, element)
        in_pieces = isinstance(scalar, Index) and any(a.function and a.symbols & indices for a in scalar.atoms())
        if in_pieces and self._is_short(extents):
            return self._listed(kind, extents, element)
        for op in list(body.ops):
            self.builder.insert(body.detach_op(op))
        if not isinstance(scalar, Index) or not scalar.symbols & indices:
            return Tensor(kind, extents, scalar)
        names = [*map(_coordinate, self.varies), *map(_position, range(len(extents)))]
        formula = scalar.substitute(dict(zip(map(str, point), map(Index.symbol, names), strict=True)))
        return Tensor(kind, extents, formula, tuple(a for a in self.varies if _coordinate(a) in formula.symbols))

    def _is_short(self, shape: Point) -> bool:
        return not self.varies and 0 < (volume(shape).constant or 0) <= MOST_LISTED

    def _looks_up_a_list(self, kind: Attribute, shape: Point, body: Block) -> bool:
        """Whether a body only picks among integer scalars, as where the offsets of a slice are put together."""
        picks = isinstance(kind, IntegerType) and any(isinstance(op, core.WhenOp) for op in body.ops)
        return picks and self._is_short(shape) and not any(isinstance(op, core.ReadOp) for op in body.walk())

    def _listed(self, kind: Attribute, shape: Point, element: Callable[[Point], Scalar]) -> Tensor:
        points = product(*(map(Index.of, range(extent.offset)) for extent in shape))
        return Tensor(kind, shape, tuple(self._entry(kind, partial(element, at)) for at in points))

    def _store(self, kind: Attribute, box: Point, body: Block, scalar: Scalar) -> Tensor:
        with self.builder.inside(body):
            self.builder.yield_([self.ssa(scalar, kind)])
        point = self.builder.symbols.indices(len(box))
        spec = core.MapReduce(tuple(map(core.Span, point, box)), (core.Output(point),))
        types = [ArrayType.of(element_type(kind, None), box)]
        return self.stored(kind, self.builder.insert(core.ComputeOp(spec, types=types, blocks=[body])).result)

    def reduce(
        self, kind: Attribute, extents: Point, kept: Sequence[int], combine: str, term: Callable[[Point], Scalar]
    ) -> Tensor:
        """A reduction over a box by one of the core's combiners. The result has the box's axes `kept`."""

        def body(point: Point) -> SSAValue:
            with self.inside(point, extents) as at:
                return self.ssa(term(at), kind)

        skipped = len(self.varies)
        axes = [*range(skipped), *(skipped + axis for axis in kept)]
        return self.stored(kind, self.builder.reduce((*self.lead, *extents), axes, combine, body))

    def fold(
        self,
        extents: Point,
        along: Sequence[int],
        initial: Sequence[Tensor],
        step: Callable[[Point, Sequence[Scalar]], Sequence[Scalar]],
        **options: bool,
    ) -> list[Tensor]:
        """See `Builder.fold`. An initial value of no axes serves every accumulator."""

        def body(point: Point, accumulators: Sequence[SSAValue]) -> list[SSAValue]:
            with self.inside(point, extents) as at:
                return [
                    self.ssa(value, start.kind) for value, start in zip(step(at, accumulators), initial, strict=True)
                ]

        shape = [extent for axis, extent in enumerate(extents) if axis not in along]
        starts, axes = [self.array(start, shape) for start in initial], [len(self.varies) + axis for axis in along]
        results = self.builder.fold((*self.lead, *extents), axes, starts, body, **options)
        return [self.stored(start.kind, result) for start, result in zip(initial, results, strict=True)]

    # Checks

    def require(self, conditions: Iterable[Condition], complaint: str) -> None:
        """Check at run time what cannot be proved now. What can never hold is refused."""
        if needed := self.importer.unproven(conditions):
            if any(condition.slack.constant is not None for condition in needed):
                raise CompileError(complaint, self.builder.location)
            self.builder.require(needed, complaint)
            self.importer.facts = self.importer.facts.assuming(needed)

    def agree(self, first: Sequence[IndexLike], second: Sequence[IndexLike], what: str) -> None:
        if len(first) != len(second):
            raise CompileError(f"{what} must agree, but are {list(first)} and {list(second)}", self.builder.location)
        for one, other in zip(map(Index.of, first), map(Index.of, second), strict=True):
            if one != other and not self.importer.unify(one, other):
                self.require(equal(one, other), f"{what} must agree, but the extents are {one} and {other}")


def _is_uniform(op: Operation, indices: frozenset[str]) -> bool:
    """Whether an op of a body could as well stand in front of the op that has this body."""
    if isinstance(op, core.IndexOp):
        return indices.isdisjoint(op.spec.value.symbols)
    return op.dialect_name() != "core"
