"""Loops, branches and composites. A `while` that counts becomes an `scf.for`, whose counter is an index expression."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects.builtin import DictionaryAttr, IndexType, IntegerAttr, i1, i32, i64
from xdsl.ir import Block, OpResult, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import func, scf
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core import yielded
from mpiopt.ir.index import ONE, ZERO, Index, ceil_div, maximum, minimum, within
from mpiopt.ir.layout import Range
from mpiopt.transforms.frontend.control_flow import branch, while_loop
from mpiopt.transforms.frontend.stablehlo.elementwise import convert, function, pointwise, select
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Operands, Results, Rules, result_kind
from mpiopt.transforms.frontend.stablehlo.scalars import FUNCTIONS, Code
from mpiopt.transforms.frontend.stablehlo.sorting import top_k
from mpiopt.transforms.frontend.stablehlo.tensors import Scalar, Tensor, is_integer_scalar

RULES = Rules()

_DEEPEST_TRACE = 40


def _carried(c: Lowering, tensors: Operands, like: Operands = ()) -> list[SSAValue]:
    """Tensors as a loop or a branch passes them on: arrays, spelt with the shapes of `like`, and scalars."""
    values = []
    for tensor, model in zip(tensors, like or tensors, strict=True):
        if tensor.parts:
            raise CompileError("a loop or a branch cannot pass on a tuple", c.builder.location, hint="flatten it")
        c.agree(tensor.shape, model.shape, "the shapes on two paths")
        values.append(c.array(tensor, model.shape) if tensor.shape or c.varies else c.value(tensor))
    return values


def _received(c: Lowering, values: Sequence[SSAValue], like: Operands) -> list[Tensor]:
    return [c.stored(model.kind, value) for value, model in zip(values, like, strict=True)]


def _trace(c: Lowering, value: SSAValue, depth: int = _DEEPEST_TRACE) -> tuple[SSAValue | None, int]:
    """(v, n) such that a source value is v + n, seen through calls. For a constant integer, v is None."""
    op = value.owner
    if not isinstance(value, OpResult) or not depth:
        return value, 0
    if isinstance(op, func.CallOp):
        callee = c.body_of(op.callee.root_reference.data)
        root, offset = _trace(c, yielded(callee)[value.index], depth - 1)
        if root is None:
            return None, offset
        if root in callee.args:
            root, more = _trace(c, op.operands[callee.args.index(root)], depth - 1)
            return root, offset + more
    elif isinstance(op, TableOp) and is_integer_scalar(value.type):
        if op.mnemonic == "constant":
            return None, op.integer("value")
        if op.mnemonic == "convert" and op.operands[0].type == value.type:
            return _trace(c, op.operands[0], depth - 1)
        if op.mnemonic == "add":
            (left, first), (right, second) = (_trace(c, operand, depth // 2) for operand in op.operands)
            if left is None or right is None:
                return left or right, first + second
    return value, 0


def _needs(value: SSAValue, block: Block) -> set[SSAValue]:
    """The values that `value` is computed from within a block."""
    found = {value}
    for op in reversed(list(block.ops)):
        if found.intersection(op.results):
            found.update(operand for inner in op.walk() for operand in inner.operands)
    return found


@RULES.of("while")
def _while(c: Lowering, op: TableOp, operands: Operands) -> Results:
    test, body = op.blocks
    traces = zip(body.args, (_trace(c, value) for value in yielded(body)), strict=True)
    steps = {argument.index: step for argument, (root, step) in traces if root is argument}
    compare = yielded(test)[0].owner
    with c.varying(c.manual):
        if isinstance(compare, TableOp) and compare.word("comparison_direction") == "LT":
            left, right = compare.operands
            needed = _needs(right, test)
            counter = test.args.index(left) if left in test.args else -1
            is_fixed = all(steps.get(a.index) == 0 for a in test.args if a in needed)
            if steps.get(counter, 0) > 0 and is_fixed:
                c.run(test, operands)
                if not operands[counter].varies and not c.tensors[right].varies:
                    return _counted_loop(c, body, operands, steps, counter, c.index_at(c.tensors[right]))
        return _open_loop(c, op, operands, [number for number in range(len(operands)) if steps.get(number) != 0])


def _merged(operands: Operands, changes: dict[int, Tensor]) -> list[Tensor]:
    return [changes.get(number, operand) for number, operand in enumerate(operands)]


def _counted_loop(
    c: Lowering, body: Block, operands: Operands, steps: dict[int, int], counter: int, end: Index
) -> list[Tensor]:
    """Values that advance by a constant are not carried: they follow from the number of trips so far."""
    builder, first, stride = c.builder, c.index_at(operands[counter]), steps[counter]
    starts = {
        n: x.content for n, x in enumerate(operands) if steps.get(n) and isinstance(x.content, Index) and not x.varies
    }
    starts[counter] = first
    moving = [number for number in range(len(operands)) if steps.get(number) != 0 and number not in starts]
    initial = [operands[number] for number in moving]

    def state(trips: Index, values: Sequence[SSAValue]) -> list[Tensor]:
        changes = dict(zip(moving, _received(c, values, initial), strict=True))
        for number, start in starts.items():
            value, kind = start + trips * steps[number], operands[number].kind
            changes[number] = Tensor(kind, (), value if number == counter else convert(c, value, i64, kind))
        return _merged(operands, changes)

    span = Range(first, end) if stride == 1 else Range(ZERO, ceil_div(end - first, stride))
    bounds = [c.ssa(bound, IndexType()) for bound in (span.lo, span.hi, ONE)]
    values, symbol = _carried(c, initial), builder.symbols.fresh("step")
    block = Block(arg_types=[IndexType(), *(value.type for value in values)])
    block.args[0].name_hint = str(symbol)
    with builder.inside(block), c.importer.scope(within(symbol, span.lo, span.hi)):
        builder.let(block.args[0], span, symbol)
        following = c.run(body, state(symbol - span.lo, block.args[1:]))
        builder.insert(scf.YieldOp(*_carried(c, [following[number] for number in moving], initial)))
    loop = builder.insert(scf.ForOp(bounds[0], bounds[1], bounds[2], values, block))
    return state(c.importer.facts.simplify(maximum(span.length, 0)), loop.results)


def _open_loop(c: Lowering, op: TableOp, operands: Operands, moving: Sequence[int]) -> list[Tensor]:
    """In a `shard_map` the loop runs while any device goes on, and the others keep their values."""
    (test, body), initial = op.blocks, [operands[number] for number in moving]

    def state(values: Sequence[SSAValue]) -> list[Tensor]:
        return _merged(operands, dict(zip(moving, _received(c, values, initial), strict=True)))

    def before(values: Sequence[SSAValue]) -> list[SSAValue]:
        (goes_on,) = c.run(test, state(values))
        if axes := goes_on.varies:
            flags, extents = goes_on, tuple(Index.of(c.mesh.sizes[axis]) for axis in axes)
            with c.varying(()):
                goes_on = c.reduce(
                    i1, extents, (), "ori", lambda at: c.read(flags, (), dict(zip(axes, at, strict=True)))
                )
        return [c.value(goes_on), *values]

    def after(values: Sequence[SSAValue]) -> list[SSAValue]:
        old = state(values)
        new = c.run(body, old)
        if c.varies:
            (goes_on,) = c.run(test, old)
            new = _merged(new, {number: select(c, [goes_on, new[number], old[number]]) for number in moving})
        return _carried(c, [new[number] for number in moving], initial)

    return state(while_loop(c.importer, _carried(c, initial), before, after, op))


Arm = Callable[[], Operands]


def _either(c: Lowering, op: TableOp, flag: Tensor, then: Arm, otherwise: Arm) -> Operands:
    if isinstance(flag.content, Index) and flag.content.constant is not None:
        return then() if flag.content.offset >= 0 else otherwise()
    with c.varying(c.manual):
        if flag.varies or c.importer.point is not None:
            return [select(c, [flag, *pair]) for pair in zip(then(), otherwise(), strict=True)]
        first: list[Tensor] = []

        def passed(arm: Arm) -> list[SSAValue]:
            results = arm()
            first[:] = first or results
            return _carried(c, results, first)

        values = branch(c.importer, c.value(flag), partial(passed, then), partial(passed, otherwise), op)
        return _received(c, values, first)


@RULES.of("if")
def _if(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return _either(c, op, operands[0], *(partial(c.run, block) for block in op.blocks))


@RULES.of("case")
def _case(c: Lowering, op: TableOp, operands: Operands) -> Results:
    """A selector that names no branch takes the last."""
    blocks, code = op.blocks, Code(c.builder, i32)

    def is_one_of(first: int, end: int, selector: Scalar) -> Scalar:
        if isinstance(selector, Index):
            return minimum(selector - first, end - 1 - selector)
        return code("ult", code("subi", selector, first), end - first)

    def among(first: int, end: int) -> Operands:
        if end - first == 1:
            return c.run(blocks[first])
        middle = (first + end) // 2
        with c.varying(operands[0].varies):
            flag = pointwise(c, i1, operands, partial(is_one_of, first, middle))
        return _either(c, op, flag, partial(among, first, middle), partial(among, middle, end))

    if not blocks:
        raise ValueError("it needs a branch")
    return among(0, len(blocks))


@RULES.of("composite")
def _composite(c: Lowering, op: TableOp, operands: Operands) -> Results:
    """An op of `chlo` that we know is better than its decomposition."""
    dialect, _, name = op.word("name").partition(".")
    settings = op.get_attr_or_prop("composite_attributes")
    k = settings.data.get("k") if isinstance(settings, DictionaryAttr) else None
    if dialect == "chlo" and name in FUNCTIONS:
        return function(c, name, result_kind(op), operands)
    if (dialect, name) == ("chlo", "top_k") and isinstance(k, IntegerAttr):
        return top_k(c, operands[0], Index.of(k.value.data))
    return c.call(op.word("decomposition"), operands)
