"""The ops that send, receive and wait."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.findings import Doubt
from mpiopt.analysis.rehearsal import memory, requests
from mpiopt.analysis.rehearsal.queries import group_of, member_at
from mpiopt.analysis.rehearsal.values import Comm, Number, Origin, Transfer, Value, View, derived
from mpiopt.analysis.rehearsal.world import Aborted, Pausing, Rank
from mpiopt.ir.dialects import mpi, mpix, shard

PausingRule = Callable[[Rank, Any], Pausing[Sequence[Value]]]
"""Gives an op's results, other than a return code."""

_SHARD_TAG = Number(1 << 40)


def _post(
    rank: Rank, op: Operation, buffer: View, comm: Comm, peer: Number | None, tag: Number, sends: bool
) -> Transfer:
    """Libraries differ on which negative number is MPI_PROC_NULL and which MPI_ANY_SOURCE."""
    world, is_null = rank.world, peer is not None and peer.value < 0
    is_known = not derived(0, filter(None, (peer, tag))).doubt
    if peer and peer.value >= len(comm.members) and is_known and world.checks_peers and not rank.doubt:
        raise Aborted
    target = comm.members[peer.value] if peer and is_known and 0 <= peer.value < len(comm.members) else None
    transfer = Transfer(op, rank.number, comm, target, tag.value if tag.value >= 0 else None, buffer, sends)
    if is_null and is_known:
        transfer.matched, world.doubt = True, world.doubt if sends else Doubt.GUESSED
        transfer.buffer = memory.allocate(buffer.element, [], Number(0))
    else:
        requests.touch(rank, op, buffer, writes=not sends)
        # A blocking send to an unknown rank is kept, because it hangs if no rank at all is receiving.
        if peer and target is None and not isinstance(op, mpi.SendOp):
            world.stop_matching()
        world.post(transfer)
    rank.in_flight.append(transfer)
    return transfer


def _post_operands(
    rank: Rank, op: Operation, buffer: SSAValue, peer: SSAValue | None, *, sends: bool = False
) -> Transfer:
    assert isinstance(op, mpi.MessageOp | mpix.SendRecvOp | mpix.RecvAnyOp)
    other = None if peer is None else rank.number_of(peer)
    return _post(rank, op, rank.view_of(buffer), rank.comm_of(op.comm), other, rank.number_of(op.tag), sends)


def _message(rank: Rank, op: mpi.MessageOp) -> Pausing[Sequence[Value]]:
    transfer = _post_operands(rank, op, op.ref, op.peer, sends=isinstance(op, mpi.SendOp | mpi.ISendOp))
    if isinstance(op, mpi.ISendOp | mpi.IRecvOp):
        return [transfer]
    yield from requests.wait(rank, op, transfer)
    return []


def _receive_any(rank: Rank, op: mpix.RecvAnyOp) -> Pausing[Sequence[Value]]:
    yield from requests.wait(rank, op, _post_operands(rank, op, op.buffer, None))
    return []


def _exchange(rank: Rank, op: mpix.SendRecvOp) -> Pausing[Sequence[Value]]:
    send = _post_operands(rank, op, op.send, op.dest, sends=True)
    for transfer in (send, _post_operands(rank, op, op.recv, op.source)):
        yield from requests.wait(rank, op, transfer)
    return []


def _shard_message(rank: Rank, op: shard.SendOp | shard.RecvOp) -> Pausing[Sequence[Value]]:
    sends, given = isinstance(op, shard.SendOp), rank.view_of(op.input)
    buffer = given if sends else memory.allocate(given.element, given.sizes, Number(0))
    transfer = _post(
        rank, op, buffer, group_of(rank, op.grid_op.sizes, op.axes), member_at(rank, op), _SHARD_TAG, sends
    )
    yield from requests.wait(rank, op, transfer)
    result = memory.allocate(given.element, given.sizes, Number(0))
    memory.copy(buffer, result)
    return [result if isinstance(rank.values[op.input], View) else memory.fingerprint(result)]


def _wait(rank: Rank, op: Operation) -> Pausing[Sequence[Value]]:
    for request in op.operands:
        yield from requests.wait(rank, op, rank.values[request])
    return []


def _test(rank: Rank, op: mpix.TestOp) -> Pausing[Sequence[Value]]:
    """Any first test may fail, so here it does."""
    request, timing = rank.values[op.request], Origin("whether a transfer is over differs between ranks", op)
    if not isinstance(request, Transfer) or not requests.is_pending(rank, op, request):
        return [Number(0), Number(1, origin=timing)]
    was_polled, request.polled = request.polled, True
    rank.world.progress += 1
    yield
    if was_polled and request.matched:
        requests.complete(rank, op, request)
        return [Number(0), Number(1, origin=timing)]
    return [request, Number(0, origin=timing)]


RULES: dict[str, PausingRule] = {
    **dict.fromkeys(("mpi.send", "mpi.recv", "mpi.isend", "mpi.irecv"), _message),
    **dict.fromkeys(("shard.send", "shard.recv"), _shard_message),
    **dict.fromkeys(("mpi.wait", "mpix.waitall"), _wait),
    "mpix.recv_any": _receive_any,
    "mpix.sendrecv": _exchange,
    "mpix.test": _test,
}
