"""Leaves the later stages fewer forms to know.

- A `while` tests its arguments and forwards them unchanged. One that computes before it tests is rotated.
- A loop does not carry what it never changes, nor what feeds nothing but itself.
- A reversed scan is a forward scan between two reversals.
- An `argsort` is a sorting network: a loop of maps.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import IndexType, i1
from xdsl.ir import Block, Operation, Region, SSAValue

from mpiopt.analysis.accesses import statement_of
from mpiopt.analysis.control import Loop, Operand, Slot, forwards_its_arguments, slots_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import arith, core, math, scf
from mpiopt.ir.dialects.core.builder import Builder, Point, Symbols, bound_by
from mpiopt.ir.index import ZERO, Index, below
from mpiopt.ir.layout import Range
from mpiopt.transforms.control_flow import drop_slots
from mpiopt.transforms.kernel_pass import Form, KernelPass, blocks, erase, inner_blocks, replace_op, rewrite_records
from mpiopt.transforms.simplify.bodies import Copier


@dataclass(frozen=True)
class NormalizeCore(KernelPass):
    """Rewrite loops, scans and sorts into the few forms that partitioning knows."""

    name = "normalize-core"
    latest = Form.WHOLE

    def rewrite(self, kernel: core.KernelOp) -> None:
        symbols, facts = Symbols.of(kernel), Facts.of(kernel)
        for block in blocks(kernel.body):
            for op in list(block.ops):
                builder = Builder.at(symbols, op)
                if isinstance(op, scf.WhileOp) and not forwards_its_arguments(op):
                    op = _rotate(op, builder)
                if isinstance(op, Loop):
                    _drop_idle_slots(op)
                elif isinstance(op, core.FoldOp) and op.spec.reverse:
                    _run_forwards(op, builder, facts)
                elif isinstance(op, core.ArgsortOp):
                    replace_op(op, [_sorting_network(op, builder, facts)])


def _drop_idle_slots(loop: Operation) -> None:
    idle = []
    for position, slot in enumerate(slots_of(loop)):
        start, following = (sender.value for sender in slot.senders)
        if following in (start, slot.arguments[-1]) or _feeds_only_itself(slot, loop, position):
            for receiver in slot.receivers:
                receiver.replace_all_uses_with(start)
            idle.append(position)
    drop_slots(loop, idle)


def _feeds_only_itself(slot: Slot, loop: Operation, position: int) -> bool:
    own = {slot.senders[1]}
    if isinstance(loop, scf.WhileOp):
        own.add(Operand(core.terminator(loop.before_region.block), position + 1))
    pending, seen = list(slot.arguments), set[Operation]()
    while pending and not slot.result.uses:
        uses = (use for use in pending.pop().uses if Operand(use.operation, use.index) not in own)
        for user in {statement_of(use.operation) for use in uses} - seen:
            if not user.results or inner_blocks(user):
                return False
            seen.add(user)
            pending += user.results
    return not slot.result.uses


def _rotate(loop: scf.WhileOp, builder: Builder) -> scf.WhileOp:
    """Runs the first block once in front of the loop and again at the end of each trip, and carries its verdict."""
    before, after = loop.before_region.block, loop.after_region.block
    start = _inline(before, list(loop.operands), builder)
    types = [value.type for value in start]
    with builder.inside(Block(arg_types=types)) as test:
        builder.insert(scf.ConditionOp(test.args[0], *test.args))
    with builder.inside(Block(arg_types=types)) as trip:
        builder.insert(scf.YieldOp(*_inline(before, _inline(after, list(trip.args[1:]), builder), builder)))
    rotated = builder.insert(scf.WhileOp(start, types, Region(test), Region(trip)))
    replace_op(loop, tuple(rotated.results[1:]))
    return rotated


def _inline(block: Block, arguments: list[SSAValue], builder: Builder) -> list[SSAValue]:
    """Copies a block's statements, with new names for the symbols that they bind, and gives what it yields."""
    values: dict[SSAValue, SSAValue] = dict(zip(block.args, arguments, strict=True))
    names = {str(s): builder.symbols.fresh(str(s)) for op in block.walk() for s in bound_by(op)}
    copies = [builder.insert(op.clone(values)) for op in block.ops]
    for copy in copies:
        rewrite_records(copy, lambda record: notation.substitute(record, names))
    yielded = list(copies[-1].operands)
    erase(copies[-1])
    return yielded


def _run_forwards(op: core.FoldOp, builder: Builder, facts: Facts) -> None:
    def mirrored(at: Point) -> Point:
        return tuple(s.extent - 1 - i if s.index in op.spec.along else i for s, i in zip(op.domain, at, strict=True))

    def step(at: Point, accumulators: object) -> list[SSAValue]:
        symbols = {span.name: index for span, index in zip(op.domain, mirrored(at), strict=True)}
        return Copier(builder, facts).copy(op.body, symbols, dict(zip(op.body.args, builder.block.args, strict=True)))[
            0
        ]

    extents = [span.extent for span in op.domain]
    along = [[span.index for span in op.domain].index(index) for index in op.spec.along]
    results = builder.fold(extents, along, op.operands, step, scan=op.spec.scan)
    if op.spec.scan:
        results = builder.maps(extents, lambda at: [builder.read(result, mirrored(at)) for result in results])
    replace_op(op, tuple(results))


def _sorting_network(op: core.ArgsortOp, builder: Builder, facts: Facts) -> SSAValue:
    """A bitonic network whose comparators all ascend, so that positions past the end can simply be left out."""
    axis = [span.index for span in op.domain].index(op.spec.along)
    shape, index = [span.extent for span in op.domain], IndexType()
    positions = Range(ZERO, shape[axis])
    zero, one = builder.constant(0, index), builder.constant(1, index)

    def compare(predicate: str, left: SSAValue, right: SSAValue) -> SSAValue:
        return builder.insert(arith.CmpiOp(left, right, predicate)).result

    def precedes(at: Point, left: Index, right: Index) -> SSAValue:
        symbols = {span.name: i for span, i in zip(op.domain, at, strict=True)}
        return Copier(builder, facts).copy(op.body, symbols | {str(op.spec.along): left, str(op.spec.other): right})[0][
            0
        ]

    def exchange(order: SSAValue, mask: SSAValue, at: Point) -> SSAValue:
        here = builder.index(at[axis])
        there = builder.arith("xori", here, mask)
        partner, mine = builder.let(there), builder.read(order, at)

        def winner() -> SSAValue:
            theirs = builder.read(order, (*at[:axis], partner, *at[axis + 1 :]))
            lower = compare("slt", here, there)
            low, high = builder.arith("select", lower, mine, theirs), builder.arith("select", lower, theirs, mine)
            a, b = builder.let(low, positions), builder.let(high, positions)
            in_order = builder.arith("xori", precedes(at, a, b), builder.constant(1, i1))
            swaps = builder.arith("select", compare("slt", low, high), precedes(at, b, a), in_order)  # ties stay stable
            return builder.arith("select", swaps, theirs, mine)

        return builder.when([below(partner, shape[axis])], winner, lambda: mine)

    start = builder.map(shape, lambda at: builder.index(at[axis]))
    last = builder.arith("maxsi", builder.index(shape[axis] - 1), zero)
    rounds = builder.arith(
        "subi", builder.constant(64, index), builder.insert(math.CountLeadingZerosOp(last)).results[0]
    )
    with builder.inside(Block(arg_types=[index, start.type])) as merge:
        steps = builder.arith("addi", merge.args[0], one)
        with builder.inside(Block(arg_types=[index, start.type])) as stage:
            half = builder.arith("shli", one, builder.arith("subi", merge.args[0], stage.args[0]))
            flip = builder.arith("subi", builder.arith("addi", half, half), one)
            mask = builder.arith("select", compare("eq", stage.args[0], zero), flip, half)
            builder.insert(scf.YieldOp(builder.map(shape, lambda at: exchange(stage.args[1], mask, at))))
        builder.insert(scf.YieldOp(*builder.insert(scf.ForOp(zero, steps, one, [merge.args[1]], stage)).results))
    return builder.insert(scf.ForOp(zero, rounds, one, [start], merge)).results[0]
