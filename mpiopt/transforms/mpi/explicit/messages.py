"""The ops of `shard` that pair ranks up, on memrefs: `send`, `recv`, `shift` and `update_halo`.

They talk on the world communicator, so that only the two ranks concerned need take part. Their tags are the highest
that every MPI library has, out of the way of the program's own.
"""

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.ir import SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import mpi, mpix, shard
from mpiopt.ir.dialects._common import shape_of
from mpiopt.ir.dialects.mpi import element_type
from mpiopt.transforms.mpi.explicit.code import Code, Index, with_entry
from mpiopt.transforms.mpi.explicit.collectives import is_dense
from mpiopt.transforms.mpi.explicit.grid import Grid, call, neighbour

_EXCHANGE_TAG = 32767

Peer = tuple[Index, Index]
"""Whether there is such a rank, and which it is."""


def _tag(op: shard.CollectiveOp) -> int:
    """One tag for each set of grid axes, so that a receive from any source hears only from its own group."""
    return _EXCHANGE_TAG - sum(1 << axis for axis in op.axes)


def _peer_rank(code: Code, grid: Grid, op: shard.CollectiveOp) -> SSAValue:
    return code.int32(grid.member(code, op.axes, [code.index(coordinate) for coordinate in op.peer or ()]))


def lower_send(code: Code, grid: Grid, op: shard.SendOp, source: SSAValue) -> SSAValue:
    result = code.clone(source)
    if op.axes:
        call(code, mpi.SendOp, result, code.int32(_tag(op)), _peer_rank(code, grid, op), grid.world)
    return result


def lower_recv(code: Code, grid: Grid, op: shard.RecvOp, source: SSAValue) -> SSAValue:
    if not op.axes:
        return code.clone(source)
    result = code.allocate(code.extents(source), element_type(source), op.result.name_hint, shape_of(op.result.type))
    if op.peer is None:
        call(code, mpix.RecvAnyOp, result, code.int32(_tag(op)), grid.world)
    else:
        call(code, mpi.RecvOp, result, code.int32(_tag(op)), _peer_rank(code, grid, op), grid.world)
    return result


def _exchange(
    code: Code, grid: Grid, outgoing: SSAValue, to: Peer, incoming: SSAValue, origin: Peer, then: Callable[[], None]
) -> None:
    """Send to one rank while receiving from another. The receive is posted first, so no chain or ring can block."""
    tag, world = code.int32(_EXCHANGE_TAG), grid.world

    def send() -> None:
        code.branch(to[0], lambda: call(code, mpi.SendOp, outgoing, tag, code.int32(to[1]), world))

    def send_and_receive() -> None:
        operands = [incoming, tag, code.int32(origin[1]), world]
        request = code.make(mpi.IRecvOp.create(operands=operands, result_types=[mpi.RequestType()]), "request")
        send()
        call(code, mpi.WaitOp, request)
        then()

    code.branch(origin[0], send_and_receive, send)


def lower_shift(code: Code, grid: Grid, op: shard.ShiftOp, source: SSAValue) -> SSAValue:
    """A rank that nothing is shifted to keeps its own array."""
    axis, offset = op.shift_axis.value.data, op.offset.value.data
    here, size = grid.coordinate(axis), grid.size(axis)

    def peer(step: int) -> Peer:
        there = code.add(here, step)
        exists: Index = 1
        if op.rotate is not None:
            there = code.rem(code.add(there, code.mul(size, max(-step, 0))), size)
        else:
            exists = code.compare(there, "sge", 0) if step < 0 else code.compare(there, "slt", size)
        return exists, grid.member(code, (axis,), [there])

    result = code.clone(source)
    outgoing = source if is_dense(source) else code.clone(source)
    _exchange(code, grid, outgoing, peer(offset), result, peer(-offset), lambda: None)
    if outgoing is not source:
        code.free(outgoing)
    return result


def lower_update_halo(code: Code, grid: Grid, op: shard.UpdateHaloOp, tile: SSAValue) -> SSAValue:
    """One axis at a time, in layers that span the other axes' halos. That fills the corners too."""
    sizes, extents = iter([code.index(size) for size in op.halo_sizes]), code.extents(tile)
    for axis, grid_axes in enumerate(op.split_axes.data if op.halo_sizes else ()):
        if not grid_axes:
            continue
        below, above = next(sizes), next(sizes)
        own = code.sub(extents[axis], code.add(below, above))
        down, up = (neighbour(code, grid, grid_axes, None, step) for step in (-1, 1))
        # My last layers are the lower halo of the rank above, and my first are the upper halo of the rank below.
        for width, first_sent, to, first_filled, origin in (
            (below, own, up, 0, down),
            (above, below, down, code.add(below, own), up),
        ):
            if width == 0:
                continue
            message = f"a halo of axis {axis} is wider than the tile that it comes from"
            if (enough := code.compare(width, "sle", own)) == 0 and grid.members(grid_axes) != 1:
                raise CompileError(message, op)
            if enough != 1:
                code.branch(to[0], partial(code.require, enough, message))
            sent, filled = (with_entry([0] * len(extents), axis, first) for first in (first_sent, first_filled))
            _pass_layers(code, grid, tile, with_entry(extents, axis, width), (sent, to), (filled, origin))
    return tile


def _pass_layers(
    code: Code,
    grid: Grid,
    tile: SSAValue,
    box: Sequence[Index],
    sent: tuple[Sequence[Index], Peer],
    filled: tuple[Sequence[Index], Peer],
) -> None:
    """Send the box at one place in the tile, and fill the box at another."""
    outgoing, incoming = (code.allocate(box, element_type(tile), name) for name in ("outgoing", "incoming"))

    def pack() -> None:
        with code.loops(box) as at:
            code.store(code.load(tile, code.shifted(at, sent[0])), outgoing, at)

    def unpack() -> None:
        with code.loops(box) as at:
            code.store(code.load(incoming, at), tile, code.shifted(at, filled[0]))

    code.branch(sent[1][0], pack)
    _exchange(code, grid, outgoing, sent[1], incoming, filled[1], unpack)
    code.free(outgoing, incoming)
