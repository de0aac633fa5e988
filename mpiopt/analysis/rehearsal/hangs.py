"""Explaining why the ranks of a rehearsal cannot go on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xdsl.ir import Operation

from mpiopt.analysis.findings import Doubt, Finding, Kind
from mpiopt.analysis.rehearsal.values import Number, Transfer
from mpiopt.analysis.rehearsal.world import Arrival, Rank, World
from mpiopt.ir.diagnostics import Diagnostic, note, position_of

_SAME_CALLS = "every rank of a communicator must enter the same collectives in the same order"
_LOOPS = ("scf.for", "scf.while", "scf.parallel")


def _parting(a: Rank, b: Rank, among: Sequence[Operation]) -> Operation | None:
    """The last of these loops and branches on which the ranks decided differently."""
    for op in reversed(among):
        mine, theirs = a.decisions.get(op), b.decisions.get(op)
        if mine and theirs and mine.outcome != theirs.outcome:
            return op
    return None


def _cause(a: Rank, b: Rank, parting: Operation | None) -> Iterator[Diagnostic]:
    if parting:
        mine, theirs = a.decisions[parting], b.decisions[parting]
        if parting.name == "scf.for":
            counts = f"{mine.outcome} on rank {a.number} and {theirs.outcome} on rank {b.number}"
            yield note(f"this loop's trip count is {counts}", parting)
        else:
            yield note(f"ranks {a.number} and {b.number} go different ways here", parting)
        if origin := mine.origin or theirs.origin:
            yield origin.note()


def _whereabouts(rank: Rank) -> Diagnostic:
    if rank.blocked is None:
        return note(f"meanwhile rank {rank.number} has returned")
    return note(f"meanwhile rank {rank.number} is in this '{rank.blocked[0].name}'", rank.blocked[0])


def _line(op: Operation) -> int:
    position = position_of(op)
    return position.line if position else 0


def _blame(world: World, pairs: Sequence[tuple[Arrival, Rank]]) -> Finding:
    """Each pair is a collective and a rank that should be in it. The one at fault is inside what divides them."""
    slips = [(one, other.rank) for one in world.slip for other in world.slip if other.op is not one.op]
    divided = [(a, rank) for a, rank in (*pairs, *slips) if _parting(a.rank, rank, a.inside)]
    arrival, absent = divided[0] if divided else min(pairs, key=lambda pair: _line(pair[0].op))
    present, name = arrival.rank, arrival.op.name
    parting = _parting(present, absent, arrival.inside) or _parting(present, absent, list(present.decisions))
    if parting is None:
        message = f"rank {present.number} waits in '{name}' for rank {absent.number}, which never enters it"
    elif parting.name in _LOOPS and parting in arrival.inside:
        message = f"'{name}' is a collective in a loop whose trip count depends on the rank"
    else:
        message = f"'{name}' is a collective under a branch that depends on the rank"
    notes = (*_cause(present, absent, parting), _whereabouts(absent))
    return Finding(arrival.op, message, notes, _SAME_CALLS, kind=Kind.COLLECTIVE if parting else Kind.OTHER)


def _disagreement(first: Arrival, other: Arrival) -> Finding | None:
    for term, mine in first.terms.items():
        theirs, doubt, origins = other.terms[term], Doubt.NONE, []
        if isinstance(mine, Number) and isinstance(theirs, Number):
            doubt = max(mine.doubt, theirs.doubt, Doubt.CHOSEN if term == "count" else Doubt.NONE)
            origins = [mine.origin.note()] if mine.origin else []
            mine, theirs = str(mine.value), str(theirs.value)
        if mine != theirs and (doubt < Doubt.GUESSED or origins):
            a, b = first.rank.number, other.rank.number
            message = f"ranks disagree on the {term} of '{first.op.name}': {mine} on rank {a}, {theirs} on rank {b}"
            notes = origins if other.op is first.op else [note(f"rank {b} enters it here", other.op)]
            return Finding(first.op, message, tuple(notes), f"give every rank the same {term}", doubt)
    return None


def check_meeting(world: World, everyone: Sequence[Arrival]) -> bool:
    """Whether the ranks can leave the collectives that they have entered on one communicator."""
    first = everyone[0]
    if any(other.op.name != first.op.name for other in everyone):
        return False
    for other in everyone[1:]:
        if finding := _disagreement(first, other):
            world.report(finding)
        if other.op is not first.op and not world.slip and first.inside[-1:] != other.inside[-1:]:
            world.slip = first, other
    return True


def _waiting(world: World) -> dict[Rank, Transfer | Arrival]:
    return {rank: rank.blocked[1] for rank in world.ranks if rank.blocked}


def _absences(world: World) -> list[tuple[Arrival, Rank]]:
    waiting = _waiting(world)

    def is_with(arrival: Arrival, rank: Rank) -> bool:
        other = waiting.get(rank)
        return isinstance(other, Arrival) and (other.comm, other.op.name) == (arrival.comm, arrival.op.name)

    arrivals = [cause for cause in waiting.values() if isinstance(cause, Arrival)]
    return [
        (a, world.ranks[member]) for a in arrivals for member in a.comm.members if not is_with(a, world.ranks[member])
    ]


def _cycle(world: World, start: Transfer) -> list[Transfer]:
    """Transfers of which each waits for the rank that is blocked on the next."""
    chain, waiting = [start], _waiting(world)
    while chain[-1].peer is not None and isinstance(following := waiting.get(world.ranks[chain[-1].peer]), Transfer):
        if following in chain:
            return chain[chain.index(following) :]
        chain.append(following)
    return []


def _blocked_op(world: World, transfer: Transfer) -> Operation:
    blocked = world.ranks[transfer.rank].blocked
    return blocked[0] if blocked else transfer.op


def _circular(world: World, cycle: Sequence[Transfer], doubt: Doubt = Doubt.NONE) -> Finding:
    first, op = cycle[0], _blocked_op(world, cycle[0])
    notes = tuple(_whereabouts(world.ranks[other.rank]) for other in cycle[1:2])
    if first.sends and first.peer == first.rank:
        message = "a rank blocks in a send to itself: this hangs once messages outgrow MPI's buffers"
        hint = "post an 'mpi.irecv' first"
    elif first.sends:
        message = "ranks block in sends before any posts the receive: this hangs once messages outgrow MPI's buffers"
        hint = "post an 'mpi.irecv' first, use 'mpix.sendrecv', or let even ranks send while odd ones receive"
    else:
        message = "ranks block in receives before any posts the send"
        hint = "receive with 'mpi.irecv', and wait only after the send"
    return Finding(op, message, notes, hint, doubt)


def _lone(world: World, transfer: Transfer) -> Finding:
    mine, theirs = ("send", "receive") if transfer.sends else ("receive", "send")
    peer = "any rank" if transfer.peer is None else f"rank {transfer.peer}"
    notes = [] if transfer.peer is None else [_whereabouts(world.ranks[transfer.peer])]
    for other in world.unmatched():
        if (other.rank, other.peer, other.sends) == (transfer.peer, transfer.rank, not transfer.sends):
            differs = (
                f"the tag {other.tag}, not {transfer.tag}" if other.comm == transfer.comm else "another communicator"
            )
            notes = [note(f"this {theirs} has {differs}", other.op)]
    message = f"this {mine} of rank {transfer.rank} meets no {theirs} of {peer}"
    return Finding(transfer.op, message, tuple(notes), kind=Kind.LONE_MESSAGE)


def explain_hang(world: World) -> bool:
    """Report why no rank can move. The result says that they now can, because messages are no longer matched."""
    transfers = [cause for cause in _waiting(world).values() if isinstance(cause, Transfer)]
    if any(transfer.sends and transfer.peer is None for transfer in world.unmatched()):
        if len(transfers) == len(world.ranks) and all(transfer.sends for transfer in world.unmatched()):
            world.report(_circular(world, transfers, Doubt.GUESSED))
    elif cycle := next(filter(None, (_cycle(world, transfer) for transfer in transfers)), None):
        is_one_way = len({transfer.sends for transfer in cycle}) == 1
        world.report(_circular(world, cycle) if is_one_way else _lone(world, cycle[0]))
    else:
        absences = _absences(world)
        divided = [pair for pair in absences if _parting(pair[0].rank, pair[1], pair[0].inside)]
        if divided or (absences and not transfers):
            world.report(_blame(world, absences))
            return False
        # The end of a chain of ranks that wait for each other is where the fault is.
        stuck = {transfer.rank for transfer in transfers}
        for transfer in [transfer for transfer in transfers if transfer.peer not in stuck][:1]:
            world.report(_lone(world, transfer))
    if transfers:
        world.doubt = max(world.doubt, Doubt.GUESSED if world.findings else Doubt.NONE)
        world.stop_matching()
    return bool(transfers)
