"""The life of a request, and what may be done to its buffer meanwhile."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.ir import Operation

from mpiopt.analysis.findings import Doubt, Finding
from mpiopt.analysis.rehearsal import memory
from mpiopt.analysis.rehearsal.values import Storage, Transfer, Value, View
from mpiopt.analysis.rehearsal.world import Pausing, Rank
from mpiopt.ir.diagnostics import Diagnostic, note

_WAIT_FIRST = "wait for the request first"


def _started(transfer: Transfer) -> Diagnostic:
    return note(f"the {_direction(transfer)} starts here", transfer.op)


def _direction(transfer: Transfer) -> str:
    return "send" if transfer.sends else "receive"


def touch(rank: Rank, op: Operation, view: View, *, writes: bool, doubt: Doubt = Doubt.NONE) -> None:
    """Since MPI 3, a buffer may be read while it is being sent."""
    for transfer in rank.in_flight:
        if (writes or not transfer.sends) and memory.overlap(view, transfer.buffer):
            verb = "writes to" if writes else "reads"
            message = f"'{op.name}' {verb} a buffer that a {_direction(transfer)} is still using"
            # Guessed extents do not matter when the access and the message begin at one cell.
            unsure = max(view.doubt, transfer.buffer.doubt) if view.offset or transfer.buffer.offset else Doubt.NONE
            rank.report(Finding(op, message, (_started(transfer),), _WAIT_FIRST, max(doubt, unsure)))


def release(rank: Rank, op: Operation, storage: Storage, made_by: Operation | None = None) -> None:
    """`op` frees the storage, or ends the scope in which it was `made_by` a stack allocation."""
    for transfer in rank.in_flight:
        if transfer.buffer.storage is storage:
            event = "goes out of scope" if made_by else "is freed"
            place = [note("the buffer is allocated on the stack here", made_by)] if made_by else []
            message = f"a buffer {event} while a {_direction(transfer)} is still using it"
            rank.report(Finding(op, message, (_started(transfer), *place), _WAIT_FIRST))


def is_pending(rank: Rank, op: Operation, request: Transfer) -> bool:
    if request.completed_by:
        notes = note("it was completed here", request.completed_by), _started(request)
        hint = "a request ends with its first wait, and after 'mpix.test' its result takes its place"
        rank.report(Finding(op, f"'{op.name}' is given a request that was already waited for", notes, hint))
    return request in rank.in_flight


def complete(rank: Rank, op: Operation, request: Transfer) -> None:
    request.completed_by = op
    rank.in_flight.remove(request)


def wait(rank: Rank, op: Operation, request: Value) -> Pausing[None]:
    if isinstance(request, Transfer) and is_pending(rank, op, request):
        yield from rank.block_until(op, request, lambda: request.matched)
        complete(rank, op, request)


def hand_over(rank: Rank, values: Iterable[Value]) -> None:
    """Stop following the requests among these values, or in them: code out of sight may complete them."""
    for value in values:
        if isinstance(value, View):
            hand_over(rank, [held for held in value.storage.cells.values() if isinstance(held, Transfer)])
        elif isinstance(value, Transfer) and value in rank.in_flight:
            rank.in_flight.remove(value)


def check_all_complete(rank: Rank, end: Operation, moment: str) -> None:
    for transfer in rank.in_flight:
        is_unused = transfer.op.results[-1].first_use is None
        fate = "is never waited for" if is_unused else f"is still outstanding {moment}"
        notes = (note(f"rank {rank.number} gets here without having waited for it", end),)
        hint = "wait for it on every path: until then the buffer is MPI's"
        rank.report(Finding(transfer.op, f"the request of this '{transfer.op.name}' {fate}", notes, hint))
    rank.in_flight.clear()
