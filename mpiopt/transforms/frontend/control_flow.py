"""Loops and branches over arrays and scalars, for any source dialect. Bodies are given as Python functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core, scf
from mpiopt.ir.dialects.core import ArrayType
from mpiopt.ir.index import Condition, within
from mpiopt.ir.layout import Range
from mpiopt.transforms.frontend.importer import Importer

Values = Sequence[SSAValue]
Arm = Callable[[], Values]


def _keep_shapes(importer: Importer, values: Values, types: Sequence[Attribute], op: Operation) -> list[SSAValue]:
    """Memory is laid out before the kernel runs, so the shape of a value cannot depend on the path taken to it."""
    kept = []
    for value, type in zip(values, types, strict=True):
        if isinstance(type, ArrayType) and isinstance(value.type, ArrayType):
            if not all(map(importer.unify, type.shape, value.type.shape)):
                raise CompileError(
                    f"a tensor has the shape {list(type.shape)} on one path through {op.name}"
                    f" and {list(value.type.shape)} on another",
                    op,
                    hint="give it one shape throughout: pad it to the largest, or name equal sizes alike",
                )
            value = importer.conform(value, type.shape)
        kept.append(value)
    return kept


def _check_escape(values: Values, block: Block, op: Operation) -> None:
    local = {str(each.spec.symbol) for each in block.walk() if isinstance(each, core.LetOp)}
    for value in values:
        if isinstance(value.type, ArrayType) and any(extent.symbols & local for extent in value.type.shape):
            raise CompileError(
                f"the shape of a result of {op.name} is computed inside it", op, hint="compute the sizes before it"
            )


def for_loop(
    importer: Importer, bounds: Values, initial: Values, body: Callable[[Values], Values], op: Operation
) -> Values:
    """`bounds` are the first value, the end and the step. `body` takes the counter and the carried values."""
    builder, (first, end, step) = importer.builder, bounds
    span = Range(*(importer.integers.index(bound, importer.facts) for bound in (first, end)))
    block = Block(arg_types=[first.type, *(value.type for value in initial)])
    counter = builder.symbols.fresh(next((each.name_hint for each in op.regions[0].block.args), None))
    with builder.inside(block), importer.scope(within(counter, span.lo, span.hi)):
        importer.integers.remember(block.args[0], builder.let(block.args[0], span, counter))
        builder.insert(scf.YieldOp(*_keep_shapes(importer, body(block.args), block.arg_types[1:], op)))
    return builder.insert(scf.ForOp(first, end, step, initial, block)).results


def while_loop(
    importer: Importer,
    initial: Values,
    before: Callable[[Values], Values],
    after: Callable[[Values], Values],
    op: Operation,
) -> Values:
    """`before` gives the condition and then what it passes to `after` or, in the end, out of the loop."""
    builder, test = importer.builder, Block(arg_types=[value.type for value in initial])
    with builder.inside(test), importer.scope():
        proceed, *passed = before(test.args)
        builder.insert(scf.ConditionOp(proceed, *passed))
    _check_escape(passed, test, op)
    body = Block(arg_types=[value.type for value in passed])
    with builder.inside(body), importer.scope():
        builder.insert(scf.YieldOp(*_keep_shapes(importer, after(body.args), test.arg_types, op)))
    return builder.insert(scf.WhileOp(initial, body.arg_types, [test], [body])).results


def branch(importer: Importer, flag: SSAValue, then: Arm, otherwise: Arm, op: Operation) -> Values:
    """An `scf.if`, or in the body of an array op a `core.when`."""
    if importer.point is not None:
        return guarded(importer, importer.integers.conditions(flag, importer.facts), then, otherwise)
    builder, blocks = importer.builder, (Block(), Block())
    types: list[Attribute] = []
    for block, arm in zip(blocks, (then, otherwise), strict=True):
        with builder.inside(block), importer.scope():
            values = arm()
            types = types or [value.type for value in values]
            values = _keep_shapes(importer, values, types, op)
            builder.insert(scf.YieldOp(*values))
        _check_escape(values, block, op)
    return builder.insert(scf.IfOp(flag, types, Region(blocks[0]), Region(blocks[1]))).results


def guarded(importer: Importer, conditions: Sequence[Condition], then: Arm, otherwise: Arm) -> Values:
    """A `core.when` with any number of results."""
    if not conditions:
        return then()
    builder, blocks = importer.builder, (Block(), Block())
    for block, arm, assumed in zip(blocks, (then, otherwise), (conditions, ()), strict=True):
        with builder.inside(block), importer.scope(assumed):
            builder.yield_(arm())
    types = [value.type for value in core.yielded(blocks[0])]
    return builder.insert(core.WhenOp(core.Guard(tuple(conditions)), types=types, blocks=blocks)).results
