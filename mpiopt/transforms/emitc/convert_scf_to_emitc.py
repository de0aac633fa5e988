"""Convert the `scf` dialect to C's statements.

    %r = scf.for %i = %lo to %hi step %c1 iter_args(%sum = %zero) -> f32 {     float sum = zero;
      %next = arith.addf %sum, %x : f32                                        for (int64_t i = lo; i < hi; i += 1)
      scf.yield %next : f32                                                      sum = sum + x;
    }

A carried value lives in one variable, which nested loops and branches share whenever the old value is dead.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from xdsl.dialects.builtin import DenseArrayBase, i1, i32
from xdsl.ir import Block, Operation, Region, SSAValue

from mpiopt.ir.dialects import emitc
from mpiopt.ir.passes import Pass
from mpiopt.transforms.emitc.conversion.driver import Conversion, Home, Rule, property_of, refuse
from mpiopt.transforms.emitc.conversion.order import dominance_order
from mpiopt.transforms.emitc.conversion.prelude import convert
from mpiopt.transforms.emitc.conversion.retype import edges
from mpiopt.transforms.emitc.conversion.scalars import INT_BITS, signed, wrapped
from mpiopt.transforms.emitc.conversion.variables import carried_homes, inline_into, move, new_home, result_homes


@dataclass(frozen=True)
class ConvertScfToEmitC(Pass):
    """Convert structured control flow to EmitC."""

    name = "convert-scf-to-emitc"

    def run(self, root: Operation) -> None:
        convert(root, RULES)


def _for(c: Conversion, op: Operation) -> None:
    body = op.regions[0].block
    index, *carried = body.args
    homes = carried_homes(c, op, op.operands[3:], carried)
    with c.loop(*(signed(c, bound, INT_BITS) for bound in op.operands[:3])) as counter:
        c.define([index], [wrapped(c, counter, index.type)])
        c.settle(carried, homes)
        inline_into(c, body, homes)
    c.settle(op.results, homes)


def _parallel(c: Conversion, op: Operation) -> None:
    """A nest of sequential loops."""
    body = op.regions[0].block
    rank = len(body.args)
    homes = carried_homes(c, op, op.operands[3 * rank :], op.results)
    bounds = c.values(op.operands[: 3 * rank])
    with ExitStack() as loops:
        c.define(body.args, [loops.enter_context(c.loop(*bounds[axis::rank])) for axis in range(rank)])
        reduce = c.inline(body)
        for term, combiner, home in zip(reduce.operands, reduce.regions, homes, strict=True):
            c.settle(combiner.block.args[:1], [home])
            c.define(combiner.block.args[1:], c.parts(term))
            inline_into(c, combiner.block, [home])
    c.settle(op.results, homes)


def _branches(c: Conversion, op: Operation) -> list[Block]:
    """Each region as a block that leaves its results in the same variables."""
    homes = result_homes(c, op)
    occupants = [home.occupant for home in homes]
    blocks = []
    for region in op.regions:
        for home, occupant in zip(homes, occupants, strict=True):
            home.occupant = occupant
        with c.inside() as block:
            if region.blocks:
                inline_into(c, region.block, homes)
        blocks.append(block)
    c.settle(op.results, homes)
    return blocks


def _if(c: Conversion, op: Operation) -> None:
    then, otherwise = _branches(c, op)
    c.emit(emitc.IfOp(c.value(op.operands[0]), then, None if otherwise.is_empty else otherwise))


def _switch(c: Conversion, op: Operation) -> None:
    default, *bodies = _branches(c, op)
    cases = [int(case) for case in property_of(op, "cases", DenseArrayBase).get_values()]
    c.emit(emitc.SwitchOp(c.value(op.operands[0]), cases, bodies, default))


def _while(c: Conversion, op: Operation) -> None:
    """EmitC has only do-while, so the test is a `break`. The readable style prints that as a plain `while`."""
    before, after = (region.block for region in op.regions)
    assert before.last_op is not None
    condition, *forwarded = before.last_op.operands
    homes = carried_homes(c, op, op.operands, before.args)
    unclaimed: dict[SSAValue, Home] = dict(zip(before.args, homes, strict=True))
    exits = [
        unclaimed.pop(value) if value in unclaimed else new_home(c, argument, result)
        for value, argument, result in zip(forwarded, after.args, op.results, strict=True)
    ]
    with c.inside() as body:
        c.settle(before.args, homes)
        c.inline(before)
        move(c, exits, forwarded)
        c.emit(emitc.IfOp(c.negation(c.value(condition)), [emitc.VerbatimOp("break;")]))
        c.settle(after.args, exits)
        inline_into(c, after, homes)
    _repeat_forever(c, body)
    c.settle(op.results, exits)


def _repeat_forever(c: Conversion, body: Block) -> None:
    c.emit(emitc.DoOp(body, emitc.ExpressionOp.enclosing([emitc.ConstantOp(1, i1)])))


def inline_region(c: Conversion, op: Operation) -> Sequence[SSAValue] | None:
    (region,) = op.regions
    if len(region.blocks) == 1:
        return c.values(c.inline(region.block).operands)
    _state_machine(c, op, region)
    return None


def _state_machine(c: Conversion, op: Operation, region: Region) -> None:
    """The regions of EmitC's statements have one block, so a variable says which of several blocks runs next."""
    numbers = {block: number for number, block in enumerate(dominance_order(region))}
    shared = {block: [value for value in _defined_in(block) if _outlives(value, block)] for block in numbers}
    homes = {value: new_home(c, value) for block in numbers for value in (*block.args, *shared[block])}
    results = [new_home(c, result) for result in op.results]
    state = c.variable(i32, "next_block")
    c.assign(state, c.integer(0, i32))

    def leave(ways: Sequence[tuple[SSAValue | None, Block, Sequence[SSAValue]]]) -> None:
        (condition, target, arguments), *others = ways
        with c.inside(None if others else c.block) as taken:
            move(c, [homes[argument] for argument in target.args], arguments)
            c.assign(state, c.integer(numbers[target], i32))
        if condition is not None:
            with c.inside() as otherwise:
                leave(others)
            c.emit(emitc.IfOp(condition, taken, otherwise))

    with c.inside() as body:
        for block, number in numbers.items():
            with c.inside() as case:
                c.settle(block.args, [homes[argument] for argument in block.args])
                terminator = c.inline(block)
                move(c, [homes[value] for value in shared[block]], shared[block])
                c.settle(shared[block], [homes[value] for value in shared[block]])
                if terminator.successors:
                    leave(edges(c, terminator))
                else:
                    move(c, results, terminator.operands)
                    c.emit(emitc.VerbatimOp("break;"))
            c.emit(emitc.IfOp(c.compare("eq", c.load(state), number), case))
    _repeat_forever(c, body)
    c.settle(op.results, results)


def _defined_in(block: Block) -> list[SSAValue]:
    return [result for op in block.ops for result in op.results]


def _outlives(value: SSAValue, block: Block) -> bool:
    return any(block.find_ancestor_op_in_block(use.operation) is None for use in value.uses)


RULES: dict[str, Rule] = {
    "scf": refuse,
    "scf.for": _for,
    "scf.parallel": _parallel,
    "scf.if": _if,
    "scf.index_switch": _switch,
    "scf.while": _while,
    "scf.execute_region": inline_region,
}
