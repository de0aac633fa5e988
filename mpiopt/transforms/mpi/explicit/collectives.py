"""The collectives of `shard`, on memrefs.

Each has one form: cut the input into a piece for each member, make one MPI call, and join the pieces that arrive. MPI
wants each piece in one run, so pieces along any axis but the outermost go through a packed buffer.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from xdsl.dialects.builtin import NoneAttr, i32, i64
from xdsl.ir import Attribute, SSAValue

from mpiopt.ir.dialects import mpi, mpix, shard
from mpiopt.ir.dialects._common import shape_of
from mpiopt.ir.dialects.mpi import element_type
from mpiopt.transforms.mpi.explicit.code import INDEX, Code, Index, with_entry
from mpiopt.transforms.mpi.explicit.grid import Grid, call
from mpiopt.transforms.mpi.explicit.reductions import Encoding, convert

_MAX_COUNT = 2**31 - 1


def share(code: Code, extent: Index, members: Index, member: Index) -> tuple[Index, Index]:
    """The start and length of a member's part of `extent`. The last members get the remainder."""
    least, remainder = code.div(extent, members), code.rem(extent, members)
    if remainder == 0:
        return code.mul(member, least), least
    beyond = code.sub(member, code.sub(members, remainder))
    start = code.add(code.mul(member, least), code.max(beyond, 0))
    return start, code.select(code.compare(beyond, "sge", 0), code.add(least, 1), least)


def is_dense(buffer: SSAValue) -> bool:
    return isinstance(getattr(buffer.type, "layout", None), NoneAttr)


@dataclass(frozen=True)
class Pieces:
    """An array cut along `axis`. `bounds` gives the start and length of a member's piece."""

    axis: int
    members: Index
    bounds: Callable[[Index], tuple[Index, Index]]
    equal: bool


@dataclass(frozen=True)
class Side:
    """The array that is sent or received, and its pieces if it has any."""

    code: Code
    extents: Sequence[Index]
    pieces: Pieces | None = None

    @property
    def in_order(self) -> bool:
        """Whether the pieces follow one another in the dense array."""
        return self.pieces is None or all(extent == 1 for extent in self.extents[: self.pieces.axis])

    @contextmanager
    def elements(self) -> Iterator[tuple[list[Index], list[Index]]]:
        """Loops that give each element's index in the array and in the packed buffer."""
        code, pieces = self.code, self.pieces
        if pieces is None or self.in_order:
            with code.loops(self.extents) as at:
                yield at, [code.linearize(at, self.extents)]
            return
        layer = code.product(with_entry(self.extents, pieces.axis, 1))
        with code.loop(pieces.members, "member") as member:
            start, length = pieces.bounds(member)
            first, piece = code.mul(start, layer), with_entry(self.extents, pieces.axis, length)
            with code.loops(piece) as at:
                packed = code.add(first, code.linearize(at, piece))
                yield with_entry(at, pieces.axis, code.add(start, at[pieces.axis])), [packed]


class Collective:
    """The lowering of one op. `run` gives the new buffer that holds its result."""

    def __init__(self, code: Code, grid: Grid, op: shard.CollectiveOp, source: SSAValue, element: Attribute) -> None:
        self.code, self.grid, self.op, self.source = code, grid, op, source
        self.members = grid.members(op.axes)
        self.encoding = Encoding.of(op, element, self.members)
        self.temporaries: list[SSAValue] = []

    @property
    def comm(self) -> SSAValue:
        return self.grid.communicator(self.op.axes)

    def run(self) -> SSAValue:
        code, op = self.code, self.op
        sent = self._cut(code.extents(self.source))
        start: list[Index] = [0] * len(sent.extents)
        mine = list(sent.extents)
        if sent.pieces:
            start[sent.pieces.axis], mine[sent.pieces.axis] = sent.pieces.bounds(self.grid.position(op.axes))
        alone = self.members == 1 or isinstance(op, shard.AllSliceOp)
        received = Side(code, mine) if alone else self._join(sent, mine)
        result = code.allocate(received.extents, self.encoding.element, op.result.name_hint, shape_of(op.result.type))
        if alone:
            with code.loops(mine) as at:
                value = code.load(self.source, code.shifted(at, start))
                code.store(convert(code, value, self.encoding.element), result, at)
        else:
            self._communicate(sent, received, result)
        code.free(*self.temporaries)
        return result

    def _temporary(self, length: Index, element: Attribute, name: str) -> SSAValue:
        self.temporaries.append(self.code.allocate([length], element, name))
        return self.temporaries[-1]

    def _cut(self, extents: Sequence[Index]) -> Side:
        if (axis := self.op.split_along) is None:
            return Side(self.code, extents)
        extent, members = extents[axis], self.members
        equal = isinstance(extent, int) and isinstance(members, int) and extent % members == 0
        return Side(self.code, extents, Pieces(axis, members, lambda p: share(self.code, extent, members, p), equal))

    def _join(self, sent: Side, mine: Sequence[Index]) -> Side:
        """The array that the members' pieces make. Along the joined axis, a dynamic extent may differ between them."""
        code, members = self.code, self.members
        if (axis := self.op.joined_along) is None:
            return Side(code, mine)
        if isinstance(sent.extents[axis], int):
            each = mine[axis]
            pieces = Pieces(axis, members, lambda member: (code.mul(member, each), each), equal=True)
            return Side(code, with_entry(mine, axis, code.mul(each, members)), pieces)

        own, extents = self._temporary(1, i64, "extent"), self._temporary(members, i64, "extents")
        code.store(code.value(sent.extents[axis], i64), own, [0])
        call(code, mpi.AllGatherOp, own, extents, self.comm)
        edges = self._temporary(code.add(members, 1), INDEX, "edges")
        code.store(code.value(0), edges, [0])
        with code.loop(members, "member") as member:
            length = code.index(code.load(extents, [member]))
            if self.op.split_along == axis:
                _, length = share(code, length, members, self.grid.position(self.op.axes))
            code.store(code.value(code.add(code.load(edges, [member]), length)), edges, [code.add(member, 1)])

        def bounds(member: Index) -> tuple[Index, Index]:
            start = code.load(edges, [member])
            return start, code.sub(code.load(edges, [code.add(member, 1)]), start)

        return Side(
            code, with_entry(mine, axis, code.load(edges, [members])), Pieces(axis, members, bounds, equal=False)
        )

    def _communicate(self, sent: Side, received: Side, result: SSAValue) -> None:
        code, encoding, source = self.code, self.encoding, self.source
        root = None
        if (peer := self.op.peer) is not None:
            root = code.linearize([code.index(coordinate) for coordinate in peer], self.grid.sizes(self.op.axes))

        def only_at_root_of(kinds: tuple[type[shard.RootedOp], ...]) -> Index:
            if root is None or not isinstance(self.op, kinds):
                return 1
            return code.compare(self.grid.position(self.op.axes), "eq", root)

        def pack() -> None:
            with sent.elements() as (at, packed):
                code.store(encoding.encode(code, code.load(source, at)), send, at if send is result else packed)

        def unpack() -> None:
            with received.elements() as (at, packed):
                code.store(encoding.decode(code, code.load(recv, packed)), result, at)

        send, recv = source, result
        if isinstance(self.op, shard.BroadcastOp):
            send = result
        elif not (is_dense(source) and sent.in_order and element_type(source) == encoding.element == encoding.wire):
            send = self._temporary(code.product(sent.extents), encoding.wire, "outgoing")
        if not (received.in_order and encoding.arrives_finished):
            recv = self._temporary(code.product(received.extents), encoding.wire, "incoming")
        if send is not source:
            code.branch(only_at_root_of((shard.BroadcastOp, shard.ScatterOp)), pack)
        self._call(sent, send, received, recv, [] if root is None else [code.int32(root)])
        if recv is not result:
            code.branch(only_at_root_of((shard.GatherOp, shard.ReduceOp)), unpack)

    def _call(self, sent: Side, send: SSAValue, received: Side, recv: SSAValue, root: list[SSAValue]) -> None:
        equal = all(side.pieces.equal for side in (sent, received) if side.pieces)
        operation = self.encoding.operation
        if equal and (op := _EQUAL_PIECES.get(type(self.op))):
            call(self.code, op, send, recv, self.comm, reduction=operation)
        elif isinstance(self.op, shard.BroadcastOp):
            call(self.code, mpix.BcastOp, recv, *root, self.comm)
        elif isinstance(self.op, shard.ReduceScatterOp):
            counts, _ = self._counts(sent)
            call(self.code, mpix.ReduceScatterOp, send, recv, counts, self.comm, reduction=operation)
        else:
            operands = (send, *self._counts(sent), recv, *self._counts(received), *root, self.comm)
            call(self.code, _ANY_PIECES[type(self.op)], *operands, reduction=operation)

    def _counts(self, side: Side) -> tuple[SSAValue, ...]:
        """The length and start of each piece in the packed buffer, as MPI takes them."""
        code, pieces = self.code, side.pieces
        if pieces is None:
            return ()
        fits = code.compare(code.product(side.extents), "sle", _MAX_COUNT)
        code.require(fits, f"{self.op.name} of more elements than an MPI count can hold")
        counts, starts = (self._temporary(self.members, i32, name) for name in ("counts", "starts"))
        layer = code.product(with_entry(side.extents, pieces.axis, 1))
        with code.loop(self.members, "member") as member:
            for table, layers in zip((starts, counts), pieces.bounds(member), strict=True):
                code.store(code.int32(code.mul(layers, layer)), table, [member])
        return counts, starts


_EQUAL_PIECES: dict[type[shard.CollectiveOp], type[mpi.CollectiveOp]] = {
    shard.AllGatherOp: mpi.AllGatherOp,
    shard.AllReduceOp: mpi.AllReduceOp,
    shard.ReduceScatterOp: mpi.ReduceScatterBlockOp,
}
_ANY_PIECES: dict[type[shard.CollectiveOp], type[mpix.CallOp]] = {
    shard.AllGatherOp: mpix.AllGatherVOp,
    shard.AllToAllOp: mpix.AllToAllVOp,
    shard.GatherOp: mpix.GatherVOp,
    shard.ReduceOp: mpix.ReduceOp,
    shard.ScatterOp: mpix.ScatterVOp,
}
