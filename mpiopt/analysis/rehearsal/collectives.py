"""The ops that a group of ranks must enter together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Operation

from mpiopt.analysis.findings import Doubt
from mpiopt.analysis.rehearsal import memory
from mpiopt.analysis.rehearsal.hangs import check_meeting
from mpiopt.analysis.rehearsal.messages import PausingRule
from mpiopt.analysis.rehearsal.queries import group_of, member_at
from mpiopt.analysis.rehearsal.requests import touch
from mpiopt.analysis.rehearsal.values import Comm, Number, Origin, Value, View, bits_of, digest, is_integer
from mpiopt.analysis.rehearsal.world import Aborted, Arrival, Pausing, Rank, datatype_of
from mpiopt.ir.dialects import mpi, mpix, shard
from mpiopt.ir.integers import INTEGER_RULES, signed

Terms = dict[str, Number | str]

_COMBINERS = {"SUM": "addi", "PROD": "muli", "MAX": "maxsi", "MIN": "minsi", "BAND": "andi", "BOR": "ori"}


def _meet(rank: Rank, op: Operation, comm: Comm, terms: Terms, offer: Sequence[Value]) -> Pausing[Sequence[Arrival]]:
    arrival = Arrival(rank, op, comm, terms, offer, tuple(rank.inside))
    if (everyone := rank.world.arrive(arrival)) and check_meeting(rank.world, everyone):
        for member in everyone:
            member.everyone = everyone
    yield from rank.block_until(op, arrival, lambda: bool(arrival.everyone))
    return arrival.everyone


def _snapshot(view: View) -> list[Value]:
    """The elements, or for many one number that stands for them."""
    return memory.contents(view) or [memory.fingerprint(view)]


def _outcome(rank: Rank, op: Operation, givers: Sequence[Arrival], *, same_for_all: bool) -> Number:
    """Stands for what a collective leaves on this rank."""
    offers = digest(rank.world.seed, (memory.fingerprint(value) for giver in givers for value in giver.offer))
    if not same_for_all:
        return digest(rank.number, [replace(offers, origin=Origin("each rank gets a result of its own here", op))])
    is_everyone = len(givers[0].comm.members) == len(rank.world.ranks)
    return replace(offers, origin=None if is_everyone else Origin("each group gets a result of its own here", op))


def _combined(reduction: str, bits: int, values: Sequence[Value]) -> Number:
    rule, numbers = INTEGER_RULES[_COMBINERS[reduction]], list(map(memory.fingerprint, values))
    total = reduce(lambda a, b: signed(rule(a, b, bits) or 0, bits), (number.value for number in numbers))
    return Number(total, max(number.doubt for number in numbers))


@dataclass(frozen=True)
class _Flow:
    """How the data of an `mpi` or `mpix` collective moves, by the names of its operands."""

    source: str
    target: str
    counted: str = ""
    """The buffer whose length is the same on all ranks."""
    from_root: bool = False
    to_root: bool = False
    same_for_all: bool = False


_FLOWS = {
    "mpi.allgather": _Flow("sendbuf", "recvbuf", "sendbuf", same_for_all=True),
    "mpi.allreduce": _Flow("sendbuf", "recvbuf", "recvbuf", same_for_all=True),
    "mpi.reduce_scatter_block": _Flow("sendbuf", "recvbuf", "recvbuf"),
    "mpix.bcast": _Flow("buffer", "buffer", "buffer", from_root=True, same_for_all=True),
    "mpix.reduce": _Flow("send", "recv", "send", to_root=True),
    "mpix.reduce_scatter": _Flow("send", "recv"),
    "mpix.allgatherv": _Flow("send", "recv", same_for_all=True),
    "mpix.gatherv": _Flow("send", "recv", to_root=True),
    "mpix.scatterv": _Flow("send", "recv", from_root=True),
    "mpix.alltoallv": _Flow("send", "recv"),
}


def _move(flow: _Flow, rank: Rank, op: Operation) -> Pausing[Sequence[Value]]:
    comm, (source, target) = (
        rank.comm_of(op.operands[-1]),
        (rank.view_of(getattr(op, n)) for n in (flow.source, flow.target)),
    )
    terms: Terms = {"element type": datatype_of(source)}
    if flow.counted:
        terms["count"] = rank.view_of(getattr(op, flow.counted)).count
    if isinstance(op, mpi.WithReduction):
        terms["reduction"] = op.reduction.name
    root = 0
    if flow.from_root or flow.to_root:
        given = terms["root"] = rank.number_of(op.operands[-2])
        if not 0 <= given.value < len(comm.members) and not given.doubt:
            raise Aborted
        root = given.value % len(comm.members)
    is_root = comm.members[root] == rank.number
    receives = is_root if flow.to_root else not (is_root and flow.source == flow.target)
    if is_root or not flow.from_root:
        touch(rank, op, source, writes=False)
    if receives:
        touch(rank, op, target, writes=True)
    everyone = yield from _meet(rank, op, comm, terms, _snapshot(source))
    givers = everyone[root : root + 1] if flow.from_root else everyone
    outcome = _outcome(rank, op, givers, same_for_all=flow.same_for_all)
    exact = _exact_result(op, givers, source) if flow.same_for_all and flow.counted else None
    if exact is not None and len(exact) == target.count.value <= memory.FOLLOWED:
        memory.write(target, [replace(memory.fingerprint(value), origin=outcome.origin) for value in exact])
    elif receives or flow.same_for_all:
        memory.scramble(target, outcome)
    return []


def _exact_result(op: Operation, givers: Sequence[Arrival], source: View) -> Sequence[Value] | None:
    offers = [giver.offer for giver in givers]
    if any(len(offer) != source.count.value for offer in offers):
        return None
    if not isinstance(op, mpi.WithReduction):
        return list(chain(*offers))
    reduction, bits = op.reduction.name.removeprefix("MPI_"), bits_of(source.element)
    if reduction in _COMBINERS and is_integer(source.element) and bits > 1:
        return [_combined(reduction, bits, column) for column in zip(*offers, strict=True)]
    return None


def _barrier(rank: Rank, op: mpi.BarrierOp) -> Pausing[Sequence[Value]]:
    yield from _meet(rank, op, rank.comm_of(op.comm), {}, ())
    return []


def _split(rank: Rank, op: mpi.CommSplitOp) -> Pausing[Sequence[Value]]:
    if group := mpix.group_of(op):
        return [group_of(rank, *group)]
    color, key = rank.number_of(op.color), rank.number_of(op.key)
    rank.doubt = max(rank.doubt, color.doubt, key.doubt)
    everyone = yield from _meet(rank, op, rank.comm_of(op.comm), {}, [color, key, Number(rank.world.progress)])
    offers = [[memory.fingerprint(value).value for value in member.offer] for member in everyone]
    alike = sorted((offer[1], place) for place, offer in enumerate(offers) if offer[0] == color.value)
    # A negative colour is MPI_UNDEFINED, and the rank is in no group.
    members = tuple(everyone[place].rank.number for _, place in alike) if color.value >= 0 else (rank.number,)
    return [Comm(members, identity=1 + offers[0][2])]


def _shard_collective(rank: Rank, op: shard.CollectiveOp) -> Pausing[Sequence[Value]]:
    source, kind = rank.view_of(op.input), op.result.type
    touch(rank, op, source, writes=False)
    terms: Terms = {"element type": datatype_of(source)}
    if (root := member_at(rank, op)) is not None:
        terms["root"] = root
    if "reduction" in op.properties:
        terms["reduction"] = str(getattr(op.properties["reduction"], "data", ""))
    if op.joined_along is None and not isinstance(op, shard.ShiftOp | shard.ScatterOp):
        terms["count"] = source.count
    axes = [op.shift_axis.value.data] if isinstance(op, shard.ShiftOp) else op.axes
    everyone = yield from _meet(rank, op, group_of(rank, op.grid_op.sizes, axes), terms, _snapshot(source))
    same_for_all = isinstance(op, shard.AllGatherOp | shard.AllReduceOp | shard.BroadcastOp)
    outcome = _outcome(rank, op, everyone, same_for_all=same_for_all)
    if not isinstance(kind, MemRefType):
        return [outcome]
    result = rank.unknown_view(kind, outcome)
    kept = [
        axis not in (op.split_along, op.joined_along) and size == DYNAMIC_INDEX
        for axis, size in enumerate(kind.get_shape())
    ]
    sizes = [old if keeps else new for keeps, old, new in zip(kept, source.sizes, result.sizes, strict=True)]
    return [memory.allocate(result.element, sizes, outcome)]


def _update_halo(rank: Rank, op: shard.UpdateHaloOp) -> Pausing[Sequence[Value]]:
    tile = rank.view_of(op.destination)
    touch(rank, op, tile, writes=False, doubt=Doubt.GUESSED)
    group = group_of(rank, op.grid_op.sizes, list(chain(*op.split_axes.data)))
    everyone = yield from _meet(rank, op, group, {}, _snapshot(tile))
    outcome = _outcome(rank, op, everyone, same_for_all=False)
    memory.scramble(tile, outcome)
    return [tile if isinstance(op.result.type, MemRefType) else outcome]


_SHARD_COLLECTIVES = "all_gather all_reduce all_to_all broadcast gather reduce reduce_scatter scatter shift"

RULES: dict[str, PausingRule] = {
    **{name: partial(_move, flow) for name, flow in _FLOWS.items()},
    **{f"shard.{name}": _shard_collective for name in _SHARD_COLLECTIVES.split()},
    "mpi.barrier": _barrier,
    "mpi.comm_split": _split,
    "shard.update_halo": _update_halo,
}
