"""The ranks of one rehearsal, and what passes between them.

It behaves as the least forgiving MPI may: no send ends before its receive is posted, and no rank leaves a collective
before all have entered it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX, ShapedType
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.analysis.findings import Doubt, Finding
from mpiopt.analysis.rehearsal import memory
from mpiopt.analysis.rehearsal.values import Comm, Number, Origin, Storage, Transfer, Value, View, digest, guess
from mpiopt.ir.diagnostics import note

T = TypeVar("T")
Pausing = Generator[None, None, T]
"""A computation that yields to let the other ranks run."""

TILE_EXTENT = 8


class Aborted(Exception):
    """The program stops with an error, so these ranks or sizes are not ones that it is meant for."""


@dataclass(frozen=True)
class Decision:
    """The way that a branch went, or how often a loop ran."""

    outcome: int
    origin: Origin | None


@dataclass(eq=False)
class Arrival:
    """A rank in a collective."""

    rank: Rank
    op: Operation
    comm: Comm
    terms: dict[str, Number | str]
    """What all ranks must agree on, by the words for it."""
    offer: Sequence[Value]
    inside: tuple[Operation, ...]
    everyone: Sequence[Arrival] = ()


def grid_sizes(shape: Sequence[int | None], ranks: int) -> tuple[int, ...]:
    """The shape with its open sizes filled in as evenly as they can be."""
    rest, remainder = divmod(ranks, prod(filter(None, shape)))
    chosen = [1] * sum(not size for size in shape)
    if remainder or (rest > 1 and not chosen):
        raise Aborted
    for factor in range(rest, 1, -1):
        while rest % factor == 0 and all(factor % smaller for smaller in range(2, factor)):
            chosen[chosen.index(min(chosen))] *= factor
            rest //= factor
    chosen.sort()
    return tuple(size or chosen.pop() for size in shape)


def coordinates(rank: int, sizes: Sequence[int]) -> list[int]:
    return [rank // prod(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes)]


class World:
    def __init__(self, size: int, seed: int, *, checks_peers: bool) -> None:
        self.seed, self.comm = seed, Comm(tuple(range(size)))
        self.checks_peers = checks_peers
        """Whether naming a rank that does not exist ends the rehearsal."""
        self.ranks = [Rank(self, number) for number in range(size)]
        self.findings: list[Finding] = []
        self.steps = self.progress = 0
        """How many ops the ranks have run, and how many of those another rank could notice."""
        self.matching = True
        """Whether it is still known which receive a send meets. Once it is not, messages end at once."""
        self.doubt = Doubt.NONE
        """About what the ranks make of each other."""
        self.slip: Sequence[Arrival] = ()
        """The first two ranks to meet in a collective from inside different loops or branches."""
        self._unmatched: dict[tuple[int, Comm], list[Transfer]] = defaultdict(list)
        self._arrivals: dict[Comm, dict[int, Arrival]] = defaultdict(dict)
        self._salts: dict[Operation, int] = {}

    def salt(self, op: Operation) -> int:
        return self._salts.setdefault(op, hash((self.seed, len(self._salts))))

    def report(self, finding: Finding, ranks: Sequence[Rank] = ()) -> None:
        """A fault of one rank, or with no `ranks` of all together."""
        doubts = [rank.doubt for rank in ranks] or [self.doubt, *(rank.doubt for rank in self.ranks)]
        if all(finding.op is not known.op for known in self.findings):
            self.findings.append(replace(finding, doubt=max(finding.doubt, *doubts)))

    def stop_matching(self) -> None:
        self.matching = False
        self.progress += 1
        for transfer in self.unmatched():
            self._end_unseen(transfer)
        self._unmatched.clear()

    def unmatched(self) -> Iterator[Transfer]:
        return (transfer for queue in self._unmatched.values() for transfer in queue)

    def _end_unseen(self, transfer: Transfer) -> None:
        transfer.matched = True
        if not transfer.sends:
            memory.scramble(transfer.buffer, digest(self.salt(transfer.op), ()))

    def post(self, transfer: Transfer) -> None:
        self.progress += 1
        if not self.matching:
            return self._end_unseen(transfer)
        receiver = transfer.peer if transfer.sends else transfer.rank
        queue = self._unmatched[-1 if receiver is None else receiver, transfer.comm]
        for other in queue:
            send, receive = (transfer, other) if transfer.sends else (other, transfer)
            if other.sends != transfer.sends and receive.peer in (None, send.rank) and receive.tag in (None, send.tag):
                queue.remove(other)
                return self._deliver(send, receive)
        return queue.append(transfer)

    def _deliver(self, send: Transfer, receive: Transfer) -> None:
        send.matched = receive.matched = True
        if receive.peer is None or receive.tag is None:
            self.doubt = Doubt.GUESSED  # Another message might have come first.
        if finding := _compare_ends(send, receive):
            self.report(finding)
        memory.copy(send.buffer, receive.buffer)

    def arrive(self, arrival: Arrival) -> Sequence[Arrival]:
        """The members of the collective, if this one is the last."""
        self.progress += 1
        waiting = self._arrivals[arrival.comm]
        waiting[arrival.rank.number] = arrival
        if len(waiting) < len(arrival.comm.members):
            return ()
        del self._arrivals[arrival.comm]
        return [waiting[member] for member in arrival.comm.members]


def datatype_of(buffer: View) -> str:
    return str(buffer.element).replace("index", "i64")


def _compare_ends(send: Transfer, receive: Transfer) -> Finding | None:
    sent, room = send.buffer.count, receive.buffer.count
    notes = (note(f"rank {send.rank} sends the message to rank {receive.rank} here", send.op),)
    if datatype_of(send.buffer) != datatype_of(receive.buffer) and sent.value:
        message = f"'{receive.op.name}' expects {receive.buffer.element}, but the message holds {send.buffer.element}"
        return Finding(receive.op, message, notes, "give both ends one element type")
    message = f"'{receive.op.name}' has room for {room.value} elements, but the message holds {sent.value}"
    if sent.value > room.value and max(sent.doubt, room.doubt) < Doubt.GUESSED:
        return Finding(receive.op, message, notes, "size the buffer by what the sender has", Doubt.CHOSEN)
    if sent.value < room.value and all(_is_static(end.op.operands[0].type) for end in (send, receive)):
        return Finding(receive.op, message, notes, "the rest of the buffer keeps its old contents", Doubt.GUESSED)
    return None


def _is_static(kind: Attribute) -> bool:
    return isinstance(kind, ShapedType) and DYNAMIC_INDEX not in kind.get_shape()


@dataclass(eq=False)
class Rank:
    world: World
    number: int
    values: dict[SSAValue, Value] = field(default_factory=dict)
    """Those of the function that it is in."""
    globals: dict[str, View] = field(default_factory=dict)
    scopes: list[list[tuple[Storage, Operation]]] = field(default_factory=list)
    """The stack allocations of each enclosing scope."""
    in_flight: list[Transfer] = field(default_factory=list)
    doubt: Doubt = Doubt.NONE
    """About its ever coming this way."""
    inside: list[Operation] = field(default_factory=list)
    """The loops and branches around it that use MPI."""
    decisions: dict[Operation, Decision] = field(default_factory=dict)
    """The latest of each loop and branch that uses MPI, oldest first."""
    blocked: tuple[Operation, Transfer | Arrival] | None = None
    returned: bool = False

    def number_of(self, value: SSAValue | int) -> Number:
        return Number(value) if isinstance(value, int) else memory.fingerprint(self.values[value])

    def view_of(self, value: SSAValue) -> View:
        """A tensor is seen as a buffer of its own."""
        known = self.values[value]
        return known if isinstance(known, View) else self.unknown_view(value.type, self.number_of(value))

    def comm_of(self, value: SSAValue) -> Comm:
        if isinstance(comm := self.values[value], Comm):
            return comm
        self.doubt = Doubt.GUESSED
        return Comm(self.world.comm.members, self.number_of(value).value)

    def unknown_view(self, kind: Attribute, source: Number) -> View:
        shape = kind.get_shape() if isinstance(kind, ShapedType) else [DYNAMIC_INDEX]
        sizes = [Number(TILE_EXTENT, Doubt.GUESSED) if size == DYNAMIC_INDEX else Number(size) for size in shape]
        return memory.allocate(getattr(kind, "element_type", kind), sizes, source)

    def unknown(self, kind: Attribute, source: Number, salt: int) -> Value:
        return self.unknown_view(kind, source) if kind.name.endswith("memref") else guess(kind, source, salt)

    def block_until(self, op: Operation, cause: Transfer | Arrival, is_over: Callable[[], bool]) -> Pausing[None]:
        self.blocked = op, cause
        while not is_over():
            yield
        self.blocked = None
        self.world.progress += 1

    def report(self, finding: Finding) -> None:
        self.world.report(finding, [self])
