"""Running a function on one rank: calls, branches and loops.

Code that uses MPI is followed step by step. Of a long loop that only computes, the first and last trips are run to see
which memory it touches, and then all that it writes is forgotten.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, count, product
from typing import Any

from xdsl.ir import Block, Operation, Region, SSAValue

from mpiopt.analysis.calls import callee_of, reached_from
from mpiopt.analysis.findings import Doubt
from mpiopt.analysis.rehearsal import collectives, local_ops, memory, messages, queries
from mpiopt.analysis.rehearsal.local_ops import accesses, resting_on, touch_unknown
from mpiopt.analysis.rehearsal.requests import hand_over, release
from mpiopt.analysis.rehearsal.values import Number, Value, View, derived, digest, is_integer
from mpiopt.analysis.rehearsal.world import Aborted, Decision, Pausing, Rank
from mpiopt.ir.dialects import cf, func, mpi, scf
from mpiopt.ir.dialects._common import integers

STEPS = 5_000
"""The most ops that a rehearsal runs for each of its ranks."""
_DEPTH = 40
_TRIPS_THAT_COMMUNICATE, _TRIPS_THAT_COMPUTE, _GUESSED_TRIPS = 64, 16, 4
"""A loop with more is cut short."""

COMMUNICATION = messages.RULES | collectives.RULES
_RULES = local_ops.RULES | queries.RULES

Values = Sequence[Value]


class Exhausted(Exception):
    """The rank has run for as long, or called as deep, as a rehearsal allows."""


@dataclass(frozen=True)
class Summary:
    """What an op does, with all that is in it and that it calls."""

    communicates: bool
    has_messages: bool
    steers: bool
    """It may compute an integer that later code decides on."""
    carries_handles: bool
    uses_globals: bool
    read: Sequence[SSAValue]
    written: Sequence[SSAValue]
    """Of the values defined outside it."""


def _summarize(op: Operation) -> Summary:
    reached, own = list(reached_from(op)), list(op.walk())
    inner = {value for each in own for value in each.results}
    inner |= {argument for each in own for region in each.regions for block in region.blocks for argument in block.args}
    read, written = (
        list(dict.fromkeys(value for values in side for value in values if value not in inner))
        for side in zip(*map(accesses, own), strict=True)
    )
    stored = [each.operands[0].type for each in reached if each.name == "memref.store"]
    kept = [*op.result_types, *stored]
    passes_handles = any(kind.name.startswith("mpi.") for each in reached for kind in each.operand_types)
    return Summary(
        communicates=passes_handles
        or any(each.name in COMMUNICATION or each.name in queries.RULES for each in reached),
        has_messages=any(each.name in messages.RULES for each in reached),
        steers=any(map(is_integer, kept)),
        carries_handles=any(kind.name == "memref" for kind in kept),
        uses_globals=any(each.name in ("memref.get_global", "func.call") for each in reached),
        read=read,
        written=written,
    )


class Summaries(dict[Operation, Summary]):
    def __missing__(self, op: Operation) -> Summary:
        return self.setdefault(op, _summarize(op))


def _ends_of(trips: range, limit: int, kept: int) -> Sequence[int]:
    return trips if len(trips[: limit + 1]) <= limit else [*trips[:kept], *trips[-kept:]]


def _leaves_loop(branch: Operation) -> set[Block]:
    """The successors of a branch that cannot come back to it, if others can."""

    def comes_back(start: Block) -> bool:
        pending, seen = [start], {start}
        while pending and branch.parent not in seen:
            end = pending.pop().last_op
            fresh = set(end.successors if end else ()) - seen
            seen |= fresh
            pending += fresh
        return branch.parent in seen

    exits = {block for block in branch.successors if not comes_back(block)}
    return exits if len(exits) < len(set(branch.successors)) else set()


class Interpreter:
    def __init__(self, rank: Rank, summaries: Summaries) -> None:
        self.rank, self.summaries = rank, summaries
        self.last: Operation | None = None
        """The terminator by which the last region was left."""
        self._depth = 0

    def region(self, region: Region, arguments: Values) -> Pausing[Values]:
        rank, block, visits = self.rank, region.first_block, dict[Operation, int]()
        while block is not None:
            rank.values.update(zip(block.args, arguments, strict=True))
            *body, end = block.ops
            for op in body:
                results = self._at_once(op)
                if results is None:
                    rule = _CONTROL.get(op.name)
                    results = yield from rule(self, op) if rule else COMMUNICATION[op.name](rank, op)
                # What is missing is a return code.
                rank.values.update(zip(op.results, [Number(0), *results][-len(op.results) :], strict=False))
            self._step()
            visits[end] = visits.get(end, 0) + 1
            block, passed = self._jump(end, visits[end]) if end.successors else (None, end.operands)
            arguments, self.last = [rank.values[value] for value in passed], end
        return arguments

    def _step(self) -> None:
        self.rank.world.steps += 1
        if self.rank.world.steps > STEPS * len(self.rank.world.ranks) or self._depth > _DEPTH:
            raise Exhausted

    def _at_once(self, op: Operation) -> Values | None:
        self._step()
        if op.name in _CONTROL or op.name in COMMUNICATION:
            return None
        results = _RULES[op.name](self.rank, op) if op.name in _RULES else None
        return self._unknown(op) if results is None else results

    def _unknown(self, op: Operation) -> Values:
        summary = self.summaries[op]
        if summary.communicates:
            self.rank.doubt = Doubt.GUESSED
            self.rank.world.stop_matching()
            if op.regions or any(isinstance(kind, mpi.CommType) for kind in op.operand_types):
                raise Exhausted  # There is no telling which collectives it enters.
        touch_unknown(self.rank, op, summary.written)
        return self._forget(op)

    def _forget(self, op: Operation) -> Values:
        """Make what `op` writes unknown, and give unknown results. Both depend only on what it reads."""
        rank, summary = self.rank, self.summaries[op]
        source = digest(rank.world.salt(op), map(rank.number_of, summary.read))
        for view in [*map(rank.view_of, summary.written), *(rank.globals.values() if summary.uses_globals else ())]:
            hand_over(rank, [view] if isinstance(view.element, mpi.RequestType) else [])
            memory.scramble(view, source)
        return [rank.unknown(result.type, source, result.index) for result in op.results]

    def _scope(self, region: Region, arguments: Values) -> Pausing[Values]:
        """A region whose stack allocations end with it."""
        self.rank.scopes.append([])
        results = yield from self.region(region, arguments)
        for storage, allocation in self.rank.scopes.pop():
            release(self.rank, self.last or allocation, storage, allocation)
        return results

    def _decide(self, op: Operation, outcome: int, basis: Number, *, is_loop: bool) -> None:
        rank = self.rank
        rank.decisions.pop(op, None)
        rank.decisions[op] = Decision(outcome, basis.origin)
        rank.doubt = max(rank.doubt, basis.doubt)
        owner = op.parent_op() if op.successors else op
        if basis.doubt and not basis.origin and not is_loop and owner and self.summaries[owner].has_messages:
            rank.world.stop_matching()  # The condition may be how the caller gives each rank its role.

    @contextmanager
    def _within(self, op: Operation, outcome: int, basis: Number) -> Iterator[None]:
        """Doubt about a way through code that only computes ends with that code."""
        rank, before, communicates = self.rank, self.rank.doubt, self.summaries[op].communicates
        self._depth += 1
        if communicates:
            self._decide(op, outcome, basis, is_loop=not isinstance(op, scf.IfOp | scf.IndexSwitchOp))
            rank.inside.append(op)
        else:
            rank.doubt = max(before, basis.doubt)
        yield
        self._depth -= 1
        if communicates:
            rank.inside.pop()
        else:
            rank.doubt = before

    def _blur(self, op: Operation, results: Values) -> Values:
        """Forget the numbers that an op gives and writes."""
        unknown = self._forget(op)
        if self.summaries[op].carries_handles:
            self.rank.doubt = Doubt.GUESSED
        return [old if isinstance(old, View) else new for old, new in zip(results, unknown, strict=True)]

    def call(self, op: func.CallOp) -> Pausing[Values]:
        callee, rank = callee_of(op), self.rank
        if callee is None or callee.is_declaration:
            return self._unknown(op)
        caller, rank.values = rank.values, {}
        self._depth += 1
        results = yield from self._scope(callee.body, [caller[operand] for operand in op.operands])
        self._depth -= 1
        rank.values = caller
        return results

    def branch(self, op: scf.IfOp | scf.IndexSwitchOp) -> Pausing[Values]:
        basis = self.rank.number_of(op.operands[0])
        if isinstance(op, scf.IfOp):
            arm = 0 if basis.value else 1
        else:
            arm = next((number for number, case in enumerate(integers(op.cases), 1) if case == basis.value), 0)
        with self._within(op, arm, basis):
            results = yield from self.region(op.regions[arm], ())
        if basis.doubt and not self.summaries[op].communicates:
            self._forget(op)
        return [resting_on(result, basis) for result in results]

    def _trips(self, *bounds: SSAValue) -> tuple[range, Number]:
        numbers = list(map(self.rank.number_of, bounds))
        lower, upper, step = (number.value for number in numbers)
        basis = derived(0, numbers)
        if step <= 0 and not basis.doubt and not self.rank.doubt:
            raise Aborted
        return range(lower, upper, max(step, 1)), basis

    def for_loop(self, op: scf.ForOp) -> Pausing[Values]:
        rank, summary, (trips, basis) = self.rank, self.summaries[op], self._trips(op.lb, op.ub, op.step)
        carried: Values = [rank.values[value] for value in op.iter_args]
        if summary.communicates:
            taken = _ends_of(trips, _TRIPS_THAT_COMMUNICATE, 4)
        elif summary.steers or summary.carries_handles:
            taken = _ends_of(trips, _TRIPS_THAT_COMPUTE, 2)
        else:
            taken = _ends_of(trips, 4, 2) if rank.in_flight else ()
        first = derived(0, map(rank.number_of, (op.lb, op.step)))
        with self._within(op, max(-((trips.start - trips.stop) // trips.step), 0), basis):
            for position, index in enumerate(taken):
                if index != trips[position] and (summary.communicates or carried):
                    rank.doubt = Doubt.GUESSED
                carried = yield from self._scope(op.body, [replace(first, value=index), *carried])
        if not summary.communicates and (basis.doubt or taken is not trips):
            return self._blur(op, carried)
        return [resting_on(value, basis) for value in carried]

    def while_loop(self, op: scf.WhileOp) -> Pausing[Values]:
        rank, communicates = self.rank, self.summaries[op].communicates
        carried: Values = [rank.values[value] for value in op.operands]
        basis = Number(0)
        with self._within(op, 0, basis):
            for trip in count(1):
                test, *carried = yield from self.region(op.before_region, carried)
                assert isinstance(test, Number)
                basis = derived(0, [basis, test])
                rank.doubt = max(rank.doubt, test.doubt)
                is_cut = trip > (_GUESSED_TRIPS if test.doubt == Doubt.GUESSED else _TRIPS_THAT_COMMUNICATE)
                if is_cut and test.value:
                    basis, rank.doubt = replace(basis, doubt=Doubt.GUESSED), Doubt.GUESSED
                if communicates:
                    self._decide(op, trip if test.value and not is_cut else trip - 1, test, is_loop=True)
                if is_cut and test.value and rank.in_flight and test.origin:
                    raise Exhausted  # It may be polling, and must not be taken out with its request pending.
                if is_cut or not test.value:
                    break
                carried = yield from self.region(op.after_region, carried)
        return self._blur(op, carried) if basis.doubt and not communicates else carried

    def parallel(self, op: scf.ParallelOp) -> Pausing[Values]:
        if self.summaries[op].communicates:
            return self._unknown(op)
        axes = [self._trips(*bounds) for bounds in zip(op.lowerBound, op.upperBound, op.step, strict=True)]
        with self._within(op, 0, derived(0, (basis for _, basis in axes))):
            for point in product(*(_ends_of(trips, 2, 1) for trips, _ in axes)) if self.rank.in_flight else ():
                yield from self._scope(op.body, list(map(Number, point)))
        return self._blur(op, [self.rank.values[value] for value in op.initVals])

    def _jump(self, op: Operation, visits: int) -> tuple[Block, Sequence[SSAValue]]:
        if isinstance(op, cf.BranchOp):
            return op.successor, op.arguments
        basis = self.rank.number_of(op.operands[0])
        if isinstance(op, cf.ConditionalBranchOp):
            ways: list[tuple[Block, Sequence[SSAValue]]] = [
                (op.then_block, op.then_arguments),
                (op.else_block, op.else_arguments),
            ]
            way = 0 if basis.value else 1
        elif isinstance(op, cf.SwitchOp):
            ends = list(accumulate(integers(op.case_operand_segments), initial=0))
            ways = [(op.default_block, op.default_operands)]
            ways += [(block, op.case_operands[ends[n] : ends[n + 1]]) for n, block in enumerate(op.case_blocks)]
            cases = op.case_values.get_values() if op.case_values else ()
            way = next((number for number, case in enumerate(cases, 1) if case == basis.value), 0)
        else:
            raise Exhausted
        exits = _leaves_loop(op) if basis.doubt else set()
        if exits and basis.doubt == Doubt.GUESSED and visits > _GUESSED_TRIPS:
            way = next(number for number, (block, _) in enumerate(ways) if block in exits)
        self._decide(op, way, basis, is_loop=bool(exits))
        return ways[way]


_CONTROL: dict[str, Callable[[Interpreter, Any], Pausing[Values]]] = {
    "func.call": Interpreter.call,
    "scf.if": Interpreter.branch,
    "scf.index_switch": Interpreter.branch,
    "scf.for": Interpreter.for_loop,
    "scf.while": Interpreter.while_loop,
    "scf.parallel": Interpreter.parallel,
    "scf.execute_region": lambda self, op: self.region(op.regions[0], ()),
    "memref.alloca_scope": lambda self, op: self._scope(op.regions[0], ()),
}
