"""Making loops, and changing what a loop or a branch carries."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from xdsl.dialects.builtin import IndexType, StringAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.analysis.control import Loop, blocks_of, slots_of
from mpiopt.ir.dialects import core, scf
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import Index, IndexLike
from mpiopt.transforms.kernel_pass import erase

Op = TypeVar("Op", bound=Operation)


@dataclass
class CarryingLoop:
    """A loop that is being built. Unless `yields` is set, its values go round unchanged."""

    counter: Index
    arguments: list[SSAValue]
    yields: list[SSAValue]
    results: Sequence[SSAValue] = ()


@contextmanager
def carrying_loop(
    builder: Builder,
    name: str,
    lo: IndexLike,
    hi: IndexLike,
    step: IndexLike,
    carried: Sequence[SSAValue] = (),
    comment: str = "",
) -> Iterator[CarryingLoop]:
    """Builds the body of a new loop. The comment is for the C."""
    lower, upper, stride = map(builder.index, (lo, hi, step))
    with builder.inside(Block(arg_types=[IndexType(), *(value.type for value in carried)])) as body:
        for argument, value in zip(body.args[1:], carried, strict=True):
            argument.name_hint = value.name_hint
        counter = builder.let(body.args[0], symbol=builder.symbols.fresh(name))
        loop = CarryingLoop(counter, list(body.args[1:]), list(body.args[1:]))
        yield loop
        builder.insert(scf.YieldOp(*loop.yields))
    op = builder.insert(scf.ForOp(lower, upper, stride, carried, body))
    if comment:
        op.attributes["mpiopt.comment"] = StringAttr(comment)
    loop.results = op.results


@contextmanager
def counted_loop(
    builder: Builder, name: str, lo: IndexLike, hi: IndexLike, step: IndexLike = 1, comment: str = ""
) -> Iterator[Index]:
    """Builds the body of a new loop that carries nothing. Gives its counter."""
    with carrying_loop(builder, name, lo, hi, step, comment=comment) as loop:
        yield loop.counter


def _recreate(op: Op, operands: Sequence[SSAValue], types: Sequence[Attribute], kept: Sequence[SSAValue]) -> Op:
    """`op` with other operands and results. The results `kept` become its first."""
    regions = [op.detach_region(0) for _ in op.regions]
    new = op.create(
        operands=operands, result_types=types, regions=regions, attributes=op.attributes, location=op.location
    )
    assert op.parent is not None
    op.parent.insert_op_before(new, op)
    for old, result in zip(kept, new.results, strict=False):
        old.replace_all_uses_with(result)
    erase(op)
    return new


def drop_slots(op: Op, positions: Collection[int]) -> Op:
    """Stop carrying values whose receivers nothing else uses."""
    if not positions:
        return op
    count = len(op.results)

    def kept(values: Sequence[SSAValue]) -> list[SSAValue]:
        return [value for position, value in enumerate(values, count - len(values)) if position not in positions]

    arguments = [argument for position in positions for argument in slots_of(op)[position].arguments]
    for block in blocks_of(op):
        core.terminator(block).operands = kept(core.yielded(block))
    for block in blocks_of(op):
        for argument in [argument for argument in block.args if argument in arguments]:
            block.erase_arg(argument)
    results = kept(op.results)
    operands = op.operands if isinstance(op, scf.IfOp) else kept(op.operands)
    return _recreate(op, operands, [result.type for result in results], results)


def add_slots(loop: Op, starts: Sequence[SSAValue]) -> Op:
    """Carry more values, which to begin with go round unchanged."""
    assert isinstance(loop, Loop)
    if not starts:
        return loop
    for block in blocks_of(loop):
        arguments = [block.insert_arg(start.type, len(block.args)) for start in starts]
        for argument in arguments:
            argument.name_hint = "spare"
        core.terminator(block).operands = [*core.yielded(block), *arguments]
    types = [*loop.result_types, *(start.type for start in starts)]
    return _recreate(loop, [*loop.operands, *starts], types, loop.results)
