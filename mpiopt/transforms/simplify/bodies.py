"""Copying bodies: the one mechanism behind folding, fusing, unrolling and specialising.

A copy substitutes symbols, settles the guards that the facts decide, shares common subexpressions, and can replace a
read by the body of the map that produced the array.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Block, Operation, OpResult, SSAValue

from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core.builder import Builder, Point, identity
from mpiopt.ir.index import Condition, Index
from mpiopt.ir.record_ops import RecordOp
from mpiopt.transforms.kernel_pass import erase

Substitution = Mapping[str, Index]


def producing_map(array: SSAValue) -> core.ComputeOp | None:
    """The op that computes each element of `array` by itself, if there is one."""
    op = array.owner
    return op if isinstance(op, core.ComputeOp) and all(output.combine is None for output in op.spec.outputs) else None


def output_of(array: SSAValue) -> core.Output:
    assert isinstance(array, OpResult) and isinstance(array.op, core.ComputeOp)
    return array.op.spec.outputs[array.index]


def constant_of(value: SSAValue) -> int | float | None:
    op = value.owner
    attribute = op.properties.get("value") if isinstance(op, Operation) and op.name == "arith.constant" else None
    return attribute.value.data if isinstance(attribute, FloatAttr | IntegerAttr) else None


class Copier:
    """Copies bodies to where `builder` stands. `inlines(array, at)` says which reads to replace by their producer."""

    def __init__(
        self, builder: Builder, facts: Facts, inlines: Callable[[SSAValue, Point], bool] = lambda *_: False
    ) -> None:
        self.builder, self.facts, self.inlines = builder, facts, inlines
        self.known: ChainMap[Hashable, Sequence[SSAValue]] = ChainMap()

    def copy(
        self, block: Block, symbols: Substitution | None = None, values: Mapping[SSAValue, SSAValue] | None = None
    ) -> tuple[list[SSAValue], Substitution]:
        """What the copy yields, and the substitution at its end, where its own `let`s have new names."""
        symbols, values = dict(symbols or {}), dict(values or {})
        for op in block.ops:
            operands = [values.get(operand, operand) for operand in op.operands]
            if isinstance(op, core.YieldOp):
                return operands, symbols
            if isinstance(op, core.LetOp):
                symbols[str(op.spec.symbol)] = self._let(op, operands[0], symbols)
                continue
            copies = self._copy_op(op, operands, symbols, values)
            for original, copy in zip(op.results, copies, strict=True):
                values[original] = copy
                copy.name_hint = copy.name_hint or original.name_hint
        return [], symbols

    def _copy_op(
        self, op: Operation, operands: list[SSAValue], symbols: Substitution, values: Mapping[SSAValue, SSAValue]
    ) -> Sequence[SSAValue]:
        if isinstance(op, core.WhenOp):
            conditions = self.simplified(op.spec.conditions, symbols)
            then, otherwise = (lambda b=region.block: self.copy(b, symbols, values)[0] for region in op.regions)
            return self.when(conditions, then, otherwise)
        if isinstance(op, core.ReadOp) and not op.spec.owned:
            outer, self.builder.location = self.builder.location, op.location  # a fetch is blamed on its read
            element = self.read(operands[0], self.simplified(op.spec.at, symbols))
            self.builder.location = outer
            return [element]
        if (kept := _without_identity(op.name, operands)) is not None:
            return [kept]
        copy = op.clone_without_regions(dict(zip(op.operands, operands, strict=True)))
        if isinstance(copy, RecordOp):
            copy.spec = self.simplified(copy.spec, symbols)
        key = (op.name, *operands, *op.result_types, exact_properties(copy))
        if key in self.known and op.results:
            copy.erase()
        else:
            self.known[key] = self.builder.insert(copy).results
        return self.known[key]

    def simplified(self, value: notation.T, symbols: Substitution) -> notation.T:
        return notation.map_indices(value, lambda index: self.facts.simplify(index.substitute(symbols)))

    def _let(self, op: core.LetOp, value: SSAValue, symbols: Substitution) -> Index:
        if isinstance(value.owner, core.IndexOp):
            return value.owner.spec.value
        if (constant := constant_of(value)) is not None:
            return Index.of(int(constant))
        return self.builder.let(value, self.simplified(op.spec.within, symbols))

    def read(self, array: SSAValue, at: Point) -> SSAValue:
        key = (array, at)
        if key not in self.known:
            self.known[key] = [self._inline(array, at) if self.inlines(array, at) else self.builder.read(array, at)]
        return self.known[key][0]

    def _inline(self, array: SSAValue, at: Point) -> SSAValue:
        producer = producing_map(array)
        assert producer is not None and isinstance(array, OpResult)
        symbols = {str(index): place for index, place in zip(output_of(array).at, at, strict=True)}
        return self.copy(producer.body, symbols)[0][array.index]

    def when(
        self,
        conditions: Sequence[Condition],
        then: Callable[[], Sequence[SSAValue]],
        otherwise: Callable[[], Sequence[SSAValue]],
    ) -> Sequence[SSAValue]:
        undecided: list[Condition] = []
        facts = self.facts
        for condition in conditions:
            if facts.refutes(condition):
                return otherwise()
            if not facts.proves(condition):
                undecided.append(condition)
                facts = facts.assuming([condition])
        if not undecided:
            return then()
        opposite = self.facts.assuming([undecided[0].negated()] * (len(undecided) == 1))
        blocks = self._branch(then, facts), self._branch(otherwise, opposite)
        types = [value.type for value in core.yielded(blocks[0])]
        return self.builder.insert(core.WhenOp(core.Guard(tuple(undecided)), types=types, blocks=blocks)).results

    def _branch(self, build: Callable[[], Sequence[SSAValue]], facts: Facts) -> Block:
        saved = self.facts, self.known
        self.facts, self.known = facts, self.known.new_child()
        with self.builder.inside(Block()) as block:
            self.builder.yield_(build())
        self.facts, self.known = saved
        return block


def exact_properties(op: Operation | Block) -> Hashable:
    """A key that tells 0.0 from -0.0."""
    assert isinstance(op, Operation)
    return tuple(repr(p.value.data) if isinstance(p, FloatAttr) else p for p in op.properties.values())


def _without_identity(name: str, operands: Sequence[SSAValue]) -> SSAValue | None:
    """The element of a reduction that is being combined with the value which that reduction started from anyway."""
    combine = name.removeprefix("arith.")
    if combine not in core.COMBINERS:
        return None
    for start, element in (operands, operands[::-1]):
        read = element.owner
        computed = (
            isinstance(read, core.ReadOp) and isinstance(read.array.owner, core.ComputeOp) and output_of(read.array)
        )
        is_plain = computed and computed.combine == combine and not computed.signed
        if is_plain and constant_of(start) == identity(combine, start.type):
            return element
    return None


def prune(block: Block) -> None:
    """Erase what nothing in a body uses."""
    wanted: set[str] = set()
    parent = block.parent_op()
    if isinstance(parent, RecordOp):
        wanted |= notation.symbols_in(parent.spec)
    _prune(block, wanted)


def _prune(block: Block, wanted: set[str]) -> None:
    for op in reversed(list(block.ops)):
        unused = bool(op.results) and not any(result.uses for result in op.results)
        if unused or (isinstance(op, core.LetOp) and str(op.spec.symbol) not in wanted):
            erase(op)
        elif isinstance(op, RecordOp):
            wanted |= notation.symbols_in(op.spec)
            for region in op.regions:
                _prune(region.block, wanted)


def set_body(op: Operation, body: Block) -> None:
    region = op.regions[0]
    old = region.detach_block(0)
    region.add_block(body)
    old.erase()
    prune(body)


def rebuild(op: core.DomainOp[Any], copier: Copier) -> None:
    """Replace the body of `op` by a copy of it."""
    outer = copier.facts
    copier.facts = outer.inside(op.domain)
    with copier.builder.inside(Block(arg_types=op.body.arg_types)) as body:
        values, symbols = copier.copy(op.body, values=dict(zip(op.body.args, body.args, strict=True)))
        copier.builder.yield_(values)
    if isinstance(op.spec, core.MapReduce):
        op.spec = notation.replace(op.spec, outputs=copier.simplified(op.spec.outputs, symbols))
    set_body(op, body)
    copier.facts = outer


def bypass_if_a_copy(op: core.ComputeOp) -> None:
    """Lets the users of a map that only copies an array use that array."""
    read = core.yielded(op.body)[0].owner
    if not isinstance(read, core.ReadOp):
        return
    if op.spec.outputs == (core.Output(read.spec.at),) and read.array.type == op.result.type:
        op.result.replace_all_uses_with(read.array)
