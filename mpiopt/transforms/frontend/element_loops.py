"""Turns loops over single elements into ops over whole arrays.

Linalg has no scan and no scatter-add, so people write them as loops of `tensor.extract` and `tensor.insert`. Run as
written, each iteration would cost a message and a copy of the array, so `raise_loop` hands such a nest to `nest` as a
whole. The body of a core op cannot loop, so `lift_loops` computes what a loop in one gives at every point beforehand.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, takewhile

from xdsl.dialects.builtin import IndexType, TensorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import Pure

from mpiopt.ir.dialects import core, func, scf, tensor
from mpiopt.ir.dialects.core import array_type, terminator
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import Index, below, ceil_div
from mpiopt.transforms.frontend.control_flow import Values, guarded, while_loop
from mpiopt.transforms.frontend.importer import Importer
from mpiopt.transforms.frontend.nest import Nest, Write, lower_nest

_LOOPS = (scf.ForOp, scf.WhileOp)


@dataclass(frozen=True)
class Site:
    """A place in the source that is reached once for each point of a box."""

    importer: Importer
    extents: Point
    reach: Callable[[Point], None]
    """Translates what leads up to the place. It ignores any further indices of the point."""

    def before(self, op: Operation) -> Site:
        """From the start of a block on to one of its ops."""
        assert op.parent is not None
        ops = list(takewhile(lambda other: other is not op, op.parent.ops))

        def reach(point: Point) -> None:
            self.reach(point)
            for each in ops:
                self.importer.translate(each)

        return Site(self.importer, self.extents, reach)

    def at(self, point: Point, then: Callable[[], Values]) -> Values:
        with self.importer.body(point, self.extents):
            self.reach(point)
            return then()

    def arrays(self, values: Callable[[Point], Values]) -> Values:
        return self.importer.builder.maps(self.extents, lambda point: self.at(point, lambda: values(point)))

    def uniform_count(self, loop: scf.ForOp) -> Index | None:
        """The loop's trip count, if that is the same at every point."""
        builder = self.importer.builder
        point = builder.symbols.indices(len(self.extents))
        with builder.inside(Block()) as block, self.importer.body(point, self.extents):
            self.reach(point)
            count = _count(self.importer, loop)
        varying = {*map(str, point), *(str(op.spec.symbol) for op in block.walk() if isinstance(op, core.LetOp))}
        block.erase()
        return None if count.symbols & varying else count

    def inside(self, loop: scf.ForOp, count: Index, carried: Callable[[Point], Values]) -> Site:
        """From just before a loop to the start of its body."""
        importer, depth = self.importer, len(self.extents)

        def reach(point: Point) -> None:
            self.reach(point)
            counter = importer.index(loop.lb) + importer.index(loop.step) * point[depth]
            value = importer.builder.index(counter)
            if loop.lb.type != IndexType():
                value = importer.builder.arith("index_cast", value, to=loop.lb.type)
                importer.integers.remember(value, counter)
            importer.bind(loop.body.block.args, [value, *carried(point)])

        return Site(importer, (*self.extents, count), reach)


def _count(importer: Importer, loop: scf.ForOp) -> Index:
    first, end, step = importer.indices((loop.lb, loop.ub, loop.step))
    return ceil_div(end - first, step)


def loops_depend_on(block: Block, values: Iterable[SSAValue]) -> bool:
    """Whether a loop in the block needs any of the values, which rules out computing it beforehand."""
    tainted = set(values)
    for op in block.ops:
        if any(operand in tainted for each in op.walk() for operand in each.operands):
            if isinstance(op, _LOOPS):
                return True
            tainted.update(op.results)
    return False


def _is_liftable(importer: Importer, ops: Iterable[Operation], *, may_loop: bool = True, depth: int = 0) -> bool:
    """Whether the ops can be part of the body of an array op."""

    def fits(op: Operation) -> bool:
        if any(isinstance(type, TensorType) for type in op.result_types) or op.name == "cf.assert":
            return False
        if isinstance(op, func.CallOp):
            callee = importer.functions.get(op.callee.root_reference.data)
            blocks = list(callee.body.blocks) if isinstance(callee, func.FuncOp) else []
            return (
                depth < 4
                and len(blocks) == 1
                and _is_liftable(importer, blocks[0].ops, may_loop=False, depth=depth + 1)
            )
        if isinstance(op, _LOOPS) and not may_loop:
            return False
        for block in (block for region in op.regions for block in region.blocks):
            inner_loops = isinstance(op, scf.ForOp) and not loops_depend_on(block, block.args[1:])
            if not _is_liftable(importer, block.ops, may_loop=inner_loops, depth=depth):
                return False
        return True

    return all(map(fits, ops))


# Loops in bodies


def lift_loops(site: Site, block: Block) -> bool:
    """Compute what each loop of a body gives at every point, if that can be done. Translating it then reads that."""
    lifted = site.importer.lifted
    for op in block.walk():
        lifted.pop(op, None)
    for op in block.ops:
        if isinstance(op, _LOOPS):
            if not op.results or not _is_liftable(site.importer, [op]):
                return False
            lifted[op] = (
                _lift_for(site.before(op), op) if isinstance(op, scf.ForOp) else _lift_while(site.before(op), op)
            )
            if not lifted[op]:
                return False
    return True


def _lift_for(site: Site, loop: scf.ForOp) -> Values:
    """One more axis for the nest. If trip counts differ, it has the largest, and the rest of a shorter loop idles."""
    importer, builder, depth = site.importer, site.importer.builder, len(site.extents)
    count = longest = site.uniform_count(loop)
    if longest is None:
        counts = builder.reduce(
            site.extents, [], "maxsi", lambda p: site.at(p, lambda: [builder.index(_count(importer, loop))])[0]
        )
        largest = builder.arith("maxsi", builder.read(counts, []), builder.constant(0, IndexType()))
        longest = builder.let(largest, symbol=builder.symbols.fresh("longest"))
    initial = site.arrays(lambda _: importer.all(loop.iter_args))
    body = loop.body.block
    # A loop inside this one is lifted to every point, so none of them may be idle.
    start = site.inside(loop, longest, lambda point: [builder.read(array, point[:depth]) for array in initial])
    if any(isinstance(op, _LOOPS) for op in body.ops) and (count is None or not lift_loops(start, body)):
        return ()

    def step(point: Point, arrays: Values) -> list[Write]:
        old = [builder.read(array, point[:depth]) for array in arrays]
        site.inside(loop, longest, lambda _: old).reach(point)
        running = [] if count is not None else [below(point[depth], _count(importer, loop))]
        new = guarded(importer, running, lambda: importer.run(body, importer.all(body.args)), lambda: old)
        return [Write(point[:depth], value) for value in new]

    results = lower_nest(importer, Nest((*site.extents, longest), initial, step))
    assert results is not None, "accumulators with one place each always make a fold"
    return results


def _lift_while(site: Site, loop: scf.WhileOp) -> Values:
    """All points advance together for as long as any is running."""
    importer, builder = site.importer, site.importer.builder
    test, body = loop.before_region.block, loop.after_region.block

    def any_running(state: Values) -> Values:
        return [
            builder.read(builder.reduce(site.extents, [], "ori", lambda at: builder.read(state[0], at)), []),
            *state,
        ]

    def advance(state: Values, at: Point) -> Values:
        running, *values = old = [builder.read(array, at) for array in state]
        conditions = importer.integers.conditions(running, importer.facts)
        return guarded(importer, conditions, lambda: importer.run(test, importer.run(body, values)), lambda: old)

    initial = site.arrays(lambda _: importer.run(test, importer.all(loop.arguments)))
    return while_loop(importer, initial, any_running, lambda state: site.arrays(lambda at: advance(state, at)), loop)[
        1:
    ]


# Loops that are array ops


def _inner_loop(loop: scf.ForOp) -> scf.ForOp | None:
    """The loop that ends the body, if it takes over the carried values in order, with its own scalars among them."""
    block = loop.body.block
    inner = terminator(block).prev_op
    if not isinstance(inner, scf.ForOp):
        return None
    handed = dict(zip(inner.iter_args, inner.results, strict=True))
    for argument, result in zip(block.args[1:], terminator(block).operands, strict=True):
        uses = [use for use in argument.uses if not isinstance(use.operation, tensor.DimOp)]
        if len(uses) != 1 or handed.get(argument) is not result:
            return None
    own = [value for value in inner.iter_args if value not in block.args[1:]]
    return None if any(isinstance(value.type, TensorType) for value in own) else inner


@dataclass(frozen=True)
class _Update:
    """How an iteration makes the next version of a carried tensor: by one insert, perhaps under a condition."""

    insert: tensor.InsertOp
    guard: scf.IfOp | None = None

    @staticmethod
    def of(argument: SSAValue, result: SSAValue) -> _Update | None:
        guard = result.owner if isinstance(result.owner, scf.IfOp) else None
        if guard:
            then, otherwise = (terminator(region.block) for region in guard.regions)
            if not result.has_one_use() or list(otherwise.operands) != [argument] or otherwise.prev_op:
                return None
            result = then.operands[0]
        insert = result.owner
        if not isinstance(insert, tensor.InsertOp) or insert.dest is not argument or not result.has_one_use():
            return None
        update = _Update(insert, guard)
        late = {value for op in update.guarded_ops if op not in update.harmless_ops for value in op.results}
        return (
            update
            if late.isdisjoint(insert.indices) and insert.parent_op() is (guard or argument.owner.parent_op())
            else None
        )

    @property
    def guarded_ops(self) -> list[Operation]:
        return [op for op in self.guard.true_region.ops if op is not self.insert][:-1] if self.guard else []

    @property
    def harmless_ops(self) -> list[Operation]:
        """Those that may run where the condition is false. The place is needed there too."""
        return list(takewhile(lambda op: op.has_trait(Pure), self.guarded_ops))

    def write(self, importer: Importer) -> Write:
        def value(ops: Iterable[Operation]) -> Values:
            for op in ops:
                importer.translate(op)
            return [importer[self.insert.scalar]]

        for op in self.harmless_ops:
            importer.translate(op)
        place = importer.indices(self.insert.indices)
        conditions = importer.integers.conditions(importer[self.guard.cond], importer.facts) if self.guard else []
        rest = self.guarded_ops[len(self.harmless_ops) :]
        (new,) = guarded(
            importer,
            conditions,
            lambda: value(rest),
            lambda: [importer.builder.read(importer[self.insert.dest], place)],
        )
        return Write(place, new, may_miss=self.guard is not None)


def _updates(block: Block) -> dict[SSAValue, _Update] | None:
    pairs = zip(block.args[1:], terminator(block).operands, strict=True)
    found = {
        argument: _Update.of(argument, result) for argument, result in pairs if isinstance(argument.type, TensorType)
    }
    return {argument: update for argument, update in found.items() if update} if all(found.values()) else None


def _besides(block: Block, updates: Mapping[SSAValue, _Update]) -> list[Operation]:
    """The ops of a body, less the updates and the terminator."""
    own = {update.guard or update.insert for update in updates.values()}
    return [op for op in block.ops if op not in own][:-1]


def _walks_elements(importer: Importer, loops: Sequence[scf.ForOp]) -> bool:
    block = loops[-1].body.block
    updates = _updates(block)
    return (
        updates is not None
        and all(
            _is_liftable(importer, [op for op in loop.body.block.ops if op is not inner], may_loop=False)
            for loop, inner in pairwise(loops)
        )
        and _is_liftable(importer, _besides(block, updates))
        and all(_is_liftable(importer, update.guarded_ops, may_loop=False) for update in updates.values())
        and not loops_depend_on(block, block.args[1:])
        and any(isinstance(op, tensor.ExtractOp | tensor.InsertOp) for op in block.walk())
    )


def only_updates_elements(loop: scf.ForOp) -> bool:
    """Whether the loop does nothing to tensors but insert single elements."""
    makers = [op for op in loop.walk() if any(isinstance(type, TensorType) for type in op.result_types)]
    return {op.name for op in makers if op.dialect_name() != "scf"} == {"tensor.insert"} and not any(
        isinstance(op, scf.ForOp) for op in makers if op is not loop
    )


def _leading(point: Point, array: SSAValue) -> Point:
    return point[: len(array_type(array).shape)]


def raise_loop(importer: Importer, outer: scf.ForOp) -> Values | None:
    """The results of a loop that walks over elements, or None if it has to run as it is written."""
    builder, loops = importer.builder, [outer]
    while inner := _inner_loop(loops[-1]):
        loops.append(inner)
    if not _walks_elements(importer, loops):
        return None

    # Each carried value is an array. A scalar is one over the loops around the loop that starts it.
    targets: dict[SSAValue, SSAValue] = {}
    site = Site(importer, (), lambda _: None)

    def carried(arguments: Values, arrays: Values, point: Point) -> Values:
        return [
            array if isinstance(argument.type, TensorType) else builder.read(array, _leading(point, array))
            for argument, array in zip(arguments, arrays, strict=True)
        ]

    for loop in loops:
        site = site if loop is outer else site.before(loop)
        if (count := site.uniform_count(loop)) is None:
            return None
        for argument, value in zip(loop.body.block.args[1:], loop.iter_args, strict=True):
            if value in targets or isinstance(value.type, TensorType):
                targets[argument] = targets.get(value) or importer[value]
            else:
                targets[argument] = site.arrays(partial(lambda value, _: [importer[value]], value))[0]
        arguments = loop.body.block.args[1:]
        site = site.inside(loop, count, partial(carried, arguments, [targets[each] for each in arguments]))
    block = loops[-1].body.block
    if not lift_loops(site, block):
        return None
    updates = _updates(block) or {}

    def step(point: Point, arrays: Values) -> list[Write]:
        site.reach(point)
        importer.bind(arguments, carried(arguments, arrays, point))
        for op in _besides(block, updates):
            importer.translate(op)
        return [
            updates[argument].write(importer) if argument in updates else Write(_leading(point, array), importer[value])
            for argument, array, value in zip(arguments, arrays, terminator(block).operands, strict=True)
        ]

    if (
        results := lower_nest(importer, Nest(site.extents, [targets[argument] for argument in arguments], step))
    ) is None:
        return None
    importer.bind(loops[-1].results, results)
    for loop in reversed(loops[:-1]):
        importer.bind(loop.results, importer.all(terminator(loop.body.block).operands))
    return [importer[r] if isinstance(r.type, TensorType) else builder.read(importer[r], []) for r in outer.results]
