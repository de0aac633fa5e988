"""The ops of the core.

A `core.kernel` holds arrays and scalars. Scalars are the same on every rank and are computed by scalar `arith` and
`math` ops. Arrays are values, made by `compute`, `fold`, `argsort` and `table` and carried through `scf.for`,
`scf.while` and `scf.if`, where their shapes may not change. The bodies of the first three hold only scalar `arith` and
`math` ops, `read`, `when`, `index` and `let`, and may use values from outside.

Index expressions name symbols. A symbol is a size of the kernel, an index of the enclosing op, or bound by an earlier
`let` in the same or an enclosing block. No two `let`s of a kernel bind the same name.
"""

from __future__ import annotations

from typing import ClassVar

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoMemoryEffect
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir.dialects.core.types import ArrayType, array_type
from mpiopt.ir.index import Condition, Index
from mpiopt.ir.layout import Need, Range, Split
from mpiopt.ir.notation import Record
from mpiopt.ir.record_ops import Nothing, R, RecordOp

COMBINERS = (
    *("addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf"),
    *("addi", "muli", "maxsi", "minsi", "maxui", "minui", "andi", "ori", "xori"),
)
"""The `arith` ops by which a `compute` can reduce."""


class YieldOp(RecordOp[Nothing]):
    name = "core.yield"
    OPERANDS = None
    TRAITS = (IsTerminator(),)


def terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def yielded(block: Block) -> tuple[SSAValue, ...]:
    return tuple(terminator(block).operands)


def _check_yields(block: Block, count: int) -> None:
    if not isinstance(block.last_op, YieldOp) or len(yielded(block)) != count:
        raise VerifyException(f"must end in a core.yield of {count} values")


def _check_arrays(*values: SSAValue) -> None:
    if not all(isinstance(value.type, ArrayType) for value in values):
        raise VerifyException("works on values of type !core.array")


class Parameter(Record):
    """An argument or a result of a kernel. A result with the name of an argument updates it in place."""

    name: str
    split: tuple[tuple[int, ...], ...] | None = None
    """For each axis the grid dimensions that the user split it over; None leaves the layout to propagation."""
    cyclic: tuple[int, ...] = ()
    """For each axis its block-cyclic width, or 0."""
    replicatable: bool = False
    unsigned: bool = False
    """Integers in the core are signless; this only spells the C type."""


class Interface(Record):
    name: str
    grid: tuple[int | None, ...]
    """The size of each grid dimension; None where the caller chooses it."""
    sizes: tuple[Index, ...]
    """The size symbols, which the caller passes. They stand for GLOBAL extents."""
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    source: str = ""
    """The name of the function that this came from, where it differs."""


class KernelOp(RecordOp[Interface]):
    """A kernel. Its block takes an array or a scalar for each input, and yields an array for each output.

    A scalar result is an array of no axes. The shapes of inputs and outputs mention only `sizes`, and integer scalar
    inputs that a `let` in this block binds under their own names.
    """

    name = "core.kernel"
    SPEC = Interface
    REGIONS = 1
    TRAITS = (IsolatedFromAbove(),)

    def check(self) -> None:
        if len(self.body.args) != len(self.spec.inputs) or not isinstance(self.body.last_op, YieldOp):
            raise VerifyException("needs an argument for each input, and a core.yield at its end")


class Expression(Record):
    value: Index


class IndexOp(RecordOp[Expression]):
    """The value of an index expression, of type `index`."""

    name = "core.index"
    SPEC = Expression
    RESULTS = 1


class Binding(Record):
    symbol: Index
    within: Range | None = None
    """What the value is known to lie in."""


class LetOp(RecordOp[Binding]):
    """Makes a value of type `index` known to the index expressions after it."""

    name = "core.let"
    SPEC = Binding
    OPERANDS = 1


class Requirement(Record):
    conditions: tuple[Condition, ...]
    message: str


class RequireOp(RecordOp[Requirement]):
    """Aborts the job with a message unless all the conditions hold."""

    name = "core.require"
    SPEC = Requirement


class Ownership(Record):
    split: Split
    extent: Index
    first: Index
    end: Index
    parts: Index
    part: Index


class OwnOp(RecordOp[Ownership]):
    """Binds four symbols for a split axis: this rank's range of it, how many ranks share it, and which this one is.

    Under a block-cyclic split the range is of local indices.
    """

    name = "core.own"
    SPEC = Ownership

    @property
    def binds(self) -> tuple[Index, ...]:
        return self.spec.first, self.spec.end, self.spec.parts, self.spec.part


class GlobalSize(Record):
    symbol: Index
    local: Index
    split: Split


class GlobalSizes(Record):
    sizes: tuple[GlobalSize, ...]


class GlobalSizesOp(RecordOp[GlobalSizes]):
    """Binds the GLOBAL extents behind LOCAL sizes, by one collective."""

    name = "core.global_sizes"
    SPEC = GlobalSizes


class Access(Record):
    at: tuple[Index, ...]
    owned: tuple[int, ...] = ()
    """Axes along which a guard has made sure that the element is this rank's."""


class ReadOp(RecordOp[Access]):
    """One element, which must exist whenever the read is reached. Outside a body, only of an array of no axes."""

    name = "core.read"
    SPEC = Access
    OPERANDS = RESULTS = 1

    @property
    def array(self) -> SSAValue:
        return self.operands[0]

    def check(self) -> None:
        _check_arrays(self.array)
        array = array_type(self.array)
        if len(self.spec.at) != len(array.shape) or self.result.type != array.element:
            raise VerifyException("needs an index for each axis, and gives the array's element type")


class Guard(Record):
    conditions: tuple[Condition, ...]


class WhenOp(RecordOp[Guard]):
    """What the first block yields where all the conditions hold, else what the second does. Only that block runs."""

    name = "core.when"
    SPEC = Guard
    RESULTS = None
    REGIONS = 2

    @property
    def otherwise(self) -> Block:
        return self.regions[1].block

    def check(self) -> None:
        for region in self.regions:
            _check_yields(region.block, len(self.results))


class Span(Record):
    """An index that runs from 0 to `extent`. With a `split`, each rank takes the part that it owns."""

    index: Index
    extent: Index
    split: Split | None = None
    part: Range | None = None
    """The compute region, where it is not what the rank owns."""

    @property
    def name(self) -> str:
        return str(self.index)


class Output(Record):
    """Where a yielded value goes.

    With no `combine`, `at` is a permutation of the domain's indices. With one of `COMBINERS`, the result starts as its
    identity and the values that land on one element are combined in any order. `at` is then some of the indices, or for
    a scatter any expressions, which may name the `let`s of the body's own block; what lands outside is dropped.
    """

    at: tuple[Index, ...]
    combine: str | None = None
    signed: bool = False
    """A float sum starts from -0.0, so that adding it to an element that nothing landed on keeps the sign."""


class Iteration(Record):
    domain: tuple[Span, ...]


class MapReduce(Iteration):
    outputs: tuple[Output, ...]


class DomainOp(RecordOp[R]):
    """An op that runs its body at every point of a box of indices."""

    RESULTS: ClassVar[int | None] = None
    REGIONS = 1

    @property
    def domain(self) -> tuple[Span, ...]:
        assert isinstance(self.spec, Iteration)
        return self.spec.domain


class ComputeOp(DomainOp[MapReduce]):
    """A map-reduce: the body yields one value for each result."""

    name = "core.compute"
    SPEC = MapReduce

    def check(self) -> None:
        _check_arrays(*self.results)
        _check_yields(self.body, len(self.results))
        if len(self.spec.outputs) != len(self.results):
            raise VerifyException("needs an output for each result")
        for output, result, value in zip(self.spec.outputs, self.results, yielded(self.body), strict=True):
            if len(output.at) != len(array_type(result).shape) or value.type != array_type(result).element:
                raise VerifyException("yields a value that does not fit its result")
            if output.combine is None and sorted(map(str, output.at)) != sorted(span.name for span in self.domain):
                raise VerifyException("has a mapped output that is not a permutation of its indices")
            if output.combine not in (None, *COMBINERS):
                raise VerifyException(f"cannot combine by '{output.combine}'")


class Recurrence(Iteration):
    along: tuple[Index, ...]
    scan: bool = False
    reverse: bool = False
    relay: bool = False
    """The first index `along` is split, and each rank starts from the accumulators of the rank before it."""


class FoldOp(DomainOp[Recurrence]):
    """A reduction in strict order, by any body: the indices `along` advance like nested loops, the others are parallel.

    The operands hold the first accumulators, over the parallel indices in the domain's order. The block takes the
    accumulators and yields the next. The results are the last, or for a `scan` those after every step, over the domain.
    """

    name = "core.fold"
    SPEC = Recurrence
    OPERANDS = None

    def check(self) -> None:
        _check_arrays(*self.operands, *self.results)
        _check_yields(self.body, len(self.results))
        if not len(self.operands) == len(self.body.args) == len(self.results):
            raise VerifyException("needs an operand and a block argument for each result")


class Ordering(Iteration):
    along: Index
    other: Index


class ArgsortOp(DomainOp[Ordering]):
    """The stable sorting permutation along one index, as an array of `index` over the domain.

    The body yields whether the element at `along` goes strictly before the one at `other`.
    """

    name = "core.argsort"
    SPEC = Ordering
    RESULTS = 1

    def check(self) -> None:
        _check_yields(self.body, 1)


class TableOp(RecordOp[Nothing]):
    """A constant array, whole on every rank. The attribute `values` holds its elements."""

    name = "core.table"
    RESULTS = 1
    TRAITS = (NoMemoryEffect(),)

    @property
    def values(self) -> DenseIntOrFPElementsAttr:
        values = self.attributes["values"]
        assert isinstance(values, DenseIntOrFPElementsAttr)
        return values

    def check(self) -> None:
        if not isinstance(self.attributes.get("values"), DenseIntOrFPElementsAttr):
            raise VerifyException("needs dense 'values'")


class Placement(Record):
    split: tuple[tuple[int, ...], ...]


class PlaceOp(RecordOp[Placement]):
    """The same array, with each axis split over the given grid dimensions: the user's annotation."""

    name = "core.place"
    SPEC = Placement
    OPERANDS = RESULTS = 1


class Needs(Record):
    needs: tuple[Need, ...]
    cause: str


class FetchOp(RecordOp[Needs]):
    """The same array, of which each rank can read the union of `needs`.

    The result's type says how. In a "halo" the tile stays where it is, and the rest lies around it. A "window" is the
    one need, stored as a box of its own. Otherwise the one need is the tile in the result's layout.
    """

    name = "core.fetch"
    SPEC = Needs
    OPERANDS = RESULTS = 1


class Combination(Record):
    combine: str
    grid: tuple[int, ...]
    exclusive: bool = False


class CombineOp(RecordOp[Combination]):
    """Finishes a reduction: combines the partial results of the ranks along `grid`.

    If the result is split over `grid`, each rank keeps only its part. If `exclusive`, each gets the combination over
    the ranks before it. Several operands, which keep their layouts, share one call.
    """

    name = "core.combine"
    SPEC = Combination
    OPERANDS = RESULTS = None


class LookupOp(RecordOp[Nothing]):
    """The rows of a table that the second operand's indices name, each sent by its owner to the rank that wants it.

    The table and the result are split along their first axes, over the same ranks. Those all hold all the keys.
    """

    name = "core.lookup"
    OPERANDS = 2
    RESULTS = 1

    def check(self) -> None:
        _check_arrays(*self.operands, *self.results)


class AgreeOp(RecordOp[Nothing]):
    """The least of the ranks' values of an integer that must be the same on all."""

    name = "core.agree"
    OPERANDS = RESULTS = 1


class Stripe(Record):
    """Cuts what a rank computes of `span` into pieces `lo` to `hi` of at most `size` indices.

    With a size of 1 the end is `lo + 1`, and `hi` stays unused.
    """

    span: Span
    size: Index
    lo: Index
    hi: Index


class Striping(Record):
    stripes: tuple[Stripe, ...]


class BlocksOp(RecordOp[Striping]):
    """Runs its block once for each piece. The ops in it compute only that piece, of the yielded arrays too."""

    name = "core.blocks"
    SPEC = Striping
    RESULTS = None
    REGIONS = 1
