"""What every importer shares: the walk over the source, its values, calls, and what is known about extents."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, TensorType, bf16, f16, f32, f64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.analysis.facts import Facts
from mpiopt.ir import limits
from mpiopt.ir.diagnostics import CompileError, Where, note, position_of
from mpiopt.ir.dialects import core, func
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder, Point
from mpiopt.ir.index import ZERO, Condition, Index, IndexLike, at_least, equal, minimum, select, within
from mpiopt.ir.xdsl_private import set_exact_name
from mpiopt.transforms.frontend.integers import Integers

Op = TypeVar("Op", bound=Operation)
Results = SSAValue | Sequence[SSAValue]
Handler = Callable[["Importer", Op], Results]
"""Builds the core for one source op, and returns the core values of its results."""

_DEEPEST_CALL = 100


class Handlers(dict[type[Operation], Handler[Any]]):
    """A table from op classes to handlers. A handler also serves the subclasses of its class."""

    def of(self, *kinds: type[Op]) -> Callable[[Handler[Op]], Handler[Op]]:
        def register(handler: Handler[Op]) -> Handler[Op]:
            self.update(dict.fromkeys(kinds, handler))
            return handler

        return register


def element_type(type: Attribute, where: Where) -> IntegerType | IndexType | AnyFloat:
    """The core's type for a scalar, or for the elements of a tensor."""
    element = type.element_type if isinstance(type, TensorType) else type
    if isinstance(element, IntegerType) and element.bitwidth in (1, 8, 16, 32, 64):
        return IntegerType(element.bitwidth)
    if isinstance(element, IndexType | AnyFloat) and element in (f64, f32, f16, bf16, IndexType()):
        return element
    raise CompileError(
        f"a kernel cannot hold a value of the type {type}",
        where,
        hint="use scalars and ranked tensors of f64, f32, f16, bf16, i1, i8, i16, i32, i64 or index",
    )


class Importer:
    """Translates the source of one kernel. `importer[value]` is the core value that a source value has become."""

    def __init__(
        self,
        builder: Builder,
        handlers: Mapping[type[Operation], Handler[Any]],
        functions: Mapping[str, Operation],
        sizes: Sequence[Index],
        unnamed: Sequence[str] = (),
    ) -> None:
        self.builder = builder
        self.facts = Facts(map(Condition, sizes))
        self.integers = Integers(builder.symbols)
        self.point: Point | None = None
        """In the body of an array op, the point that is being computed."""
        self.grid: Operation | None = None
        """The declaration of the grid that the annotations so far have named."""
        self.unified: dict[str, Index] = {}
        """The sizes that the user did not name and that turned out to follow from others."""
        self.listed: dict[SSAValue, Sequence[SSAValue]] = {}
        """The elements of arrays that were written out as scalars, such as the shape of a reshape."""
        self.lifted: dict[Operation, Sequence[SSAValue]] = {}
        """For a loop in the body of an array op: its results at every point."""
        self.extents: list[Index] = []
        """Those of the kernel's arguments."""
        self._handlers, self.functions = handlers, functions
        self.sizes, self._unnamed = frozenset(map(str, sizes)), unnamed
        self._values: dict[SSAValue, SSAValue] = {}
        self._calls: dict[Operation, Operation] = {}
        self._budget = limits.INLINED_OPS

    def __getitem__(self, value: SSAValue) -> SSAValue:
        return self._values[value]

    def all(self, values: Iterable[SSAValue]) -> list[SSAValue]:
        return [self._values[value] for value in values]

    def bind(self, sources: Iterable[SSAValue], values: Iterable[SSAValue]) -> None:
        for source, value in zip(sources, values, strict=True):
            self._values[source] = value
            if value.name_hint is None:
                set_exact_name(value, source.name_hint)

    # Walking the source

    def run(self, block: Block, arguments: Sequence[SSAValue] = ()) -> list[SSAValue]:
        """Translate a block, given the core values of its arguments. Returns what its terminator passes on."""
        self.bind(block.args, arguments)
        *ops, terminator = block.ops
        for op in ops:
            self.translate(op)
        return self.all(terminator.operands)

    def translate(self, op: Operation) -> None:
        self._budget -= 1
        if self._budget < 0:
            raise CompileError(
                f"the kernel grows beyond {limits.INLINED_OPS} ops once its calls are inlined",
                op,
                hint="repeat work with a loop, not with nested calls",
            )
        if self.point is not None and (arrays := self.lifted.get(op)):
            at = self.point[: len(array_type(arrays[0]).shape)]
            self.bind(op.results, [self.builder.read(array, at) for array in arrays])
            return
        handler = next((self._handlers[kind] for kind in type(op).__mro__ if kind in self._handlers), None)
        if handler is None:
            raise CompileError(
                f"'{op.name}' cannot be part of a kernel",
                op,
                hint="write it with ops over whole tensors, or mark per-rank code on memrefs with 'mpiopt.local'",
            )
        if self.point is not None and any(isinstance(type, TensorType) for type in op.result_types):
            raise CompileError(
                f"'{op.name}' makes a tensor inside the body of another op",
                op,
                hint="make the tensor before that op, and read its elements with tensor.extract",
            )
        outer, self.builder.location = self.builder.location, op.location
        results = handler(self, op)
        self.builder.location = outer
        self.bind(op.results, [results] if isinstance(results, SSAValue) else results)

    def call(self, name: str, arguments: Sequence[SSAValue], caller: Operation) -> list[SSAValue]:
        """Inline the function of that name."""
        callee = self.functions.get(name)
        if not isinstance(callee, func.FuncOp) or callee.is_declaration:
            raise CompileError(f"@{name} has no body to inline", caller, hint="define it in this module")
        if callee in self._calls:
            cycle = list(self._calls.values())[list(self._calls).index(callee) + 1 :]
            notes = [note("through this call", call) for call in cycle]
            raise CompileError(f"@{name} calls itself", caller, hint="write the recursion as a loop", notes=notes)
        if len(self._calls) >= _DEEPEST_CALL:
            raise CompileError(f"calls nest more than {_DEEPEST_CALL} deep", caller, hint="flatten them")
        self._calls[callee] = caller
        results = self.run(only_block(callee), arguments)
        del self._calls[callee]
        return results

    @contextmanager
    def scope(self, assumed: Iterable[Condition] = ()) -> Iterator[None]:
        """What is assumed or required inside is forgotten afterwards."""
        outer, self.facts = self.facts, self.facts.assuming(assumed)
        yield
        self.facts = outer

    @contextmanager
    def body(self, point: Point, extents: Sequence[Index]) -> Iterator[None]:
        """Translate the body of an array op, at one point of its box."""
        outer, self.point = self.point, point
        with self.scope(c for index, extent in zip(point, extents, strict=True) for c in within(index, 0, extent)):
            yield
        self.point = outer

    # Extents and indices

    def shape(self, source: SSAValue) -> Point:
        return array_type(self[source]).shape

    def index(self, source: SSAValue | int) -> Index:
        """A source integer as an index expression."""
        return Index.of(source) if isinstance(source, int) else self.integers.index(self[source], self.facts)

    def indices(self, sources: Iterable[SSAValue | int]) -> Point:
        return tuple(map(self.index, sources))

    def unproven(self, conditions: Iterable[Condition]) -> list[Condition]:
        return [condition for condition in conditions if not self.facts.proves(condition)]

    def require(self, conditions: Iterable[Condition], complaint: str, op: Operation) -> None:
        """Check at run time what cannot be proved now. Where it can never hold, the kernel is refused."""
        needed = self.unproven(conditions)
        if not needed or self.point is not None:
            return
        always_reached = isinstance(self.builder.block.parent_op(), core.KernelOp)
        if always_reached and any(condition.slack.constant is not None for condition in needed):
            raise CompileError(complaint, op)
        position = position_of(op)
        self.builder.require(needed, f"line {position.line}: {complaint}" if position else complaint)
        self.facts = self.facts.assuming(needed)

    def require_unless_empty(
        self, conditions: Iterable[Condition], extents: Sequence[Index], complaint: str, op: Operation
    ) -> None:
        """Like `require`, for an access that happens at each point of a box, and so not at all if it is empty."""
        filled = self.unproven(at_least(extent, 1) for extent in extents)
        with self.scope(filled):
            needed = self.unproven(conditions)
        room = minimum(*(condition.slack for condition in filled)) if filled else ZERO
        self.require([Condition(select(room, condition.slack, 0)) for condition in needed], complaint, op)

    def unify(self, first: Index, second: Index) -> bool:
        """Whether two extents are equal, if need be by deriving a size that the user did not name from the others."""
        difference = (first - second).substitute(self.unified)
        if difference == 0 or not self.unproven(equal(difference, 0)):
            return True
        for name in reversed(self._unnamed) if difference.symbols <= self.sizes else ():
            match difference.linear_in(name):
                case (slope, rest) if slope in (1, -1) and not (rest.constant and (slope * rest).offset > 0):
                    value = {name: -slope * rest}
                    self.unified = {other: known.substitute(value) for other, known in self.unified.items()} | value
                    return True
        return False

    def agree(self, first: Sequence[IndexLike], second: Sequence[IndexLike], what: str, op: Operation) -> None:
        """Make sure that two shapes are equal."""
        for one, other in zip(map(Index.of, first), map(Index.of, second), strict=True):
            if not self.unify(one, other):
                self.require(equal(one, other), f"{what} must agree, but the extents are {one} and {other}", op)

    def conform(self, array: SSAValue, shape: Sequence[Index]) -> SSAValue:
        """`array`, with its extents spelt as in `shape`, which they are known to equal."""
        if array_type(array).shape == tuple(shape):
            return array
        return self.builder.map(shape, lambda at: self.builder.read(array, at))


def only_block(op: Operation) -> Block:
    if len(op.regions[0].blocks) != 1:
        raise CompileError("a kernel cannot branch between blocks", op, hint="use scf.if, scf.for and scf.while")
    return op.regions[0].block
