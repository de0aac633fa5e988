"""The core in memory: one rank's buffers, the loop nests that write them, and the messages that fill them.

Arrays here have a `held` box and are no longer values: a `nest` overwrites them. Indices are still global.
"""

from __future__ import annotations

from xdsl.ir import Dialect, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir.dialects import core
from mpiopt.ir.index import ONE, Condition, Index
from mpiopt.ir.layout import Need, Range, Split
from mpiopt.ir.notation import Record
from mpiopt.ir.record_ops import Nothing, RecordOp


@irdl_attr_definition
class BytesType(ParametrizedAttribute, TypeAttribute):
    name = "tile.bytes"


@irdl_attr_definition
class PlanType(ParametrizedAttribute, TypeAttribute):
    name = "tile.plan"


@irdl_attr_definition
class RequestType(ParametrizedAttribute, TypeAttribute):
    name = "tile.request"


@irdl_attr_definition
class RingType(ParametrizedAttribute, TypeAttribute):
    name = "tile.ring"


class Reservation(Record):
    size: Index
    """In bytes."""
    workspace: bool = False
    """The size is an expression in the kernel's arguments, so the caller provides it. Other blocks are cached."""


class ReserveOp(RecordOp[Reservation]):
    name = "tile.reserve"
    SPEC = Reservation
    RESULTS = 1


class AllocOp(RecordOp[Nothing]):
    """An array with arbitrary contents. Once the workspace is laid out, its operand is the bytes that hold it."""

    name = "tile.alloc"
    OPERANDS = None
    RESULTS = 1


class OutputOp(RecordOp[core.Parameter]):
    """The caller's tile of a result that is not updated in place."""

    name = "tile.output"
    SPEC = core.Parameter
    RESULTS = 1


class Nest(core.MapReduce):
    label: str
    """What the C function is called."""
    ordered: tuple[Index, ...] = ()
    """Indices that must advance like nested loops, because the body reads what earlier points wrote."""
    steps: tuple[int, ...] = ()
    """By how much each index advances, where that is not 1."""
    slight: bool = False
    """It does too little, or nothing but copy, for vectors of our own to be worth their text."""
    streams: bool = False
    """Nothing reads the first output again soon, so if it is large it should bypass the cache."""
    joined: bool = False
    """The last two indices run as one, over several rows and the gaps between them. The gaps are not stored to."""
    abreast: int = 0
    """How many vectors of a row are computed side by side."""


class NestOp(core.DomainOp[Nest]):
    """Stores or combines what its body yields into its operands, at each point of the box of the spans' parts."""

    name = "tile.nest"
    SPEC = Nest
    OPERANDS = None
    RESULTS = 0

    @property
    def box(self) -> tuple[Range, ...]:
        return tuple(span.part for span in self.domain if span.part)

    def check(self) -> None:
        if len(self.box) != len(self.domain) or not all(map(core.is_array, self.operands)):
            raise VerifyException("needs a part for each index, and arrays to write")
        if not len(self.operands) == len(self.spec.outputs) == len(core.yielded(self.body)):
            raise VerifyException("needs an operand, an output and a yielded value for each array that it writes")


class Contraction(core.Iteration):
    """The last three indices are the product's rows, its columns and the one summed over. The others loop around it."""

    label: str
    target: tuple[Index, ...]
    left: tuple[Index, ...]
    right: tuple[Index, ...]
    overwrites: bool = False
    unless: tuple[Condition, ...] = ()
    """Where these hold, it adds all the same."""


class GemmOp(RecordOp[Contraction]):
    """Adds the product of its second and third operands to its first, by the micro-kernel. The last is scratch."""

    name = "tile.gemm"
    SPEC = Contraction
    OPERANDS = 4


class Lookahead(Record):
    at: tuple[Index, ...]
    elements: Index


class PrefetchOp(RecordOp[Lookahead]):
    """In a body: asks for the memory so many elements past an element, which need not exist, to be cached."""

    name = "tile.prefetch"
    SPEC = Lookahead
    OPERANDS = 1


class SettleOp(RecordOp[Nothing]):
    """After a loop that swaps buffers: moves the contents of the first half of the operands into the second half.

    Those are buffers that the loop permuted, and what is already in place is not touched.
    """

    name = "tile.settle"
    OPERANDS = None


class TransferOp(RecordOp[core.Needs]):
    """Fills its second operand with what this rank needs of the first."""

    name = "tile.transfer"
    SPEC = core.Needs
    OPERANDS = 2


class LookupOp(RecordOp[Nothing]):
    """`core.lookup`, into its third operand."""

    name = "tile.lookup"
    OPERANDS = 3


class ReduceOp(RecordOp[core.Combination]):
    """`core.combine` in place, or with a second operand, a reduce-scatter into that, which may give a request."""

    name = "tile.reduce"
    SPEC = core.Combination
    OPERANDS = RESULTS = None


class AllreduceOp(RecordOp[core.Combination]):
    """Combines all its operands in place, by one call. If it gives a request, it only starts that."""

    name = "tile.allreduce"
    SPEC = core.Combination
    OPERANDS = RESULTS = None


class FinishOp(RecordOp[Nothing]):
    """Waits for a request, or for a ring's step. The other operands are the buffers that were in use until here."""

    name = "tile.finish"
    OPERANDS = None


class Handover(Record):
    step: str
    """To "receive" from the rank before, "send" to the rank after, or "share" the last rank's with all."""
    split: Split
    extent: Index


class RelayOp(RecordOp[Handover]):
    name = "tile.relay"
    SPEC = Handover
    OPERANDS = 1


class Plan(Record):
    cause: str
    needs: tuple[tuple[Need, ...], ...]
    """For each field."""
    persistent: bool = False
    buffered: bool = False
    """The start copies what it sends, so the tiles may be overwritten before the wait."""
    partitioned: bool = False
    unless: tuple[Condition, ...] = ()
    """Where one of these holds, what a buffered plan sends is left alone until the wait, and needs no copy."""


class PlanOp(RecordOp[Plan]):
    """Works out the messages of an exchange, once. The results are the plan, and a field for each array in it.

    A field's type is that of its array, with `fetched` set. A halo field can be read, and written, like the array. The
    operands are storage for the fields of a "halo"; those of a "shift" get their own.
    """

    name = "tile.plan"
    SPEC = Plan
    OPERANDS = RESULTS = None

    @property
    def fields(self) -> tuple[SSAValue, ...]:
        return tuple(self.results[1:])


class ConnectOp(RecordOp[Nothing]):
    """Tells a field which tile to send from, and for a window, which buffer to fill."""

    name = "tile.connect"
    OPERANDS = None


class StartOp(RecordOp[Nothing]):
    """Posts a plan's receives, then its sends."""

    name = "tile.start"
    OPERANDS = 1


class WaitOp(RecordOp[Nothing]):
    name = "tile.wait"
    OPERANDS = 1


class PollOp(RecordOp[Nothing]):
    """Lets the library move on the messages of a plan, a request or a ring."""

    name = "tile.poll"
    OPERANDS = 1


class Strip(Record):
    lengths: tuple[Index, ...]
    """Of the other loops."""
    multiple: int = 1


class StripOp(RecordOp[Strip]):
    """How many indices of a loop to run between two polls. The C compiler's `MPIOPT_POLL_POINTS` decides."""

    name = "tile.strip"
    SPEC = Strip
    RESULTS = 1


class Ring(Record):
    split: Split
    extent: Index
    slice_bytes: Index
    """Of a block, for each of its indices along the split."""
    sums: bool = False
    """What goes round is not the ranks' tiles, but partial sums on their way to their owners."""
    fixed_bytes: Index | None = None
    """Of what every step of a matrix product goes through again. Beside much of that, thin blocks are joined."""
    outer: Index = ONE
    """The product of a block's axes before the split one."""


class RingOp(RecordOp[Ring]):
    """The ranks along a split, each passing blocks to the one before it."""

    name = "tile.ring"
    SPEC = Ring
    RESULTS = 1


class TurnOp(RecordOp[core.Expression]):
    """Where the block that this rank works on in a step begins and ends: that of the rank so many places on."""

    name = "tile.turn"
    SPEC = core.Expression
    OPERANDS = 1
    RESULTS = 2


class PassOp(RecordOp[core.Expression]):
    """Starts a step's messages and gives its block. The second operand is this rank's own.

    Tiles go round in steps 0 to parts - 1, and the block is read. Sums go round in steps 1 to parts: the block is
    written, and the step's finish adds to it what has arrived.
    """

    name = "tile.pass"
    SPEC = core.Expression
    OPERANDS = 2
    RESULTS = 1


class ChargeOp(RecordOp[core.Expression]):
    """Advances a simulated clock by the modelled cost of so many points."""

    name = "tile.charge"
    SPEC = core.Expression


class Mark(Record):
    number: int
    kind: str = ""
    title: str = ""
    source: str = ""


class MarkOp(RecordOp[Mark]):
    """Tells a profiler that a phase begins, or with a negative number, that the last has ended."""

    name = "tile.mark"
    SPEC = Mark


DIALECT = Dialect(
    "tile",
    [
        *(ReserveOp, AllocOp, OutputOp, NestOp, GemmOp, PrefetchOp, SettleOp),
        *(TransferOp, LookupOp, ReduceOp, RelayOp, PlanOp, ConnectOp, StartOp, WaitOp),
        *(AllreduceOp, FinishOp, PollOp, StripOp, RingOp, TurnOp, PassOp, ChargeOp, MarkOp),
    ],
    [BytesType, PlanType, RequestType, RingType],
)
