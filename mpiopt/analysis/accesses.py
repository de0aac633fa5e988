"""What an op reads: each access with the conditions under which it happens, and the indices that it can touch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.ir import Block, Operation, SSAValue

from mpiopt.ir.dialects import core
from mpiopt.ir.index import ONE, ZERO, Condition, Index, ceil_div, maximum, minimum
from mpiopt.ir.layout import Range
from mpiopt.ir.notation import symbols_in
from mpiopt.ir.record_ops import RecordOp

Bounds = Mapping[str, Range | None]
"""The symbols that vary within an op, each with its range where one is known."""


@dataclass(frozen=True)
class Read:
    op: core.ReadOp
    guards: tuple[Condition, ...]
    """These hold whenever the read happens."""
    variables: Bounds

    @property
    def array(self) -> SSAValue:
        return self.op.array

    @property
    def at(self) -> tuple[Index, ...]:
        return self.op.spec.at

    @cached_property
    def bounds(self) -> Bounds:
        """The ranges of the variables, narrowed by the guards."""
        return narrowed(self.variables, self.guards)


def narrowed(variables: Bounds, conditions: Sequence[Condition]) -> dict[str, Range | None]:
    """Each variable's range under those of the conditions that mention no other variable."""
    bounds = dict(variables)
    for condition in conditions:
        if (limit := limit_of(condition, variables)) and (known := bounds[limit.name]):
            lo, hi = (maximum(known.lo, limit.at), known.hi) if limit.lower else (known.lo, minimum(known.hi, limit.at))
            bounds[limit.name] = Range(lo, hi)
    return bounds


@dataclass(frozen=True)
class Limit:
    """`name >= at` if `lower`, else `name < at`."""

    name: str
    lower: bool
    at: Index


def limit_of(condition: Condition, variables: Bounds) -> Limit | None:
    """The condition as a bound on the one variable that it mentions."""
    names = condition.slack.symbols & variables.keys()
    if len(names) != 1:
        return None
    (name,) = names
    slope, rest = condition.slack.linear_in(name) or (ZERO, ZERO)
    if not slope.constant:
        return None
    return Limit(name, True, ceil_div(-rest, slope)) if slope.constant > 0 else Limit(name, False, rest // -slope + 1)


def variables_of(op: Operation) -> dict[str, Range | None]:
    assert isinstance(op, core.DomainOp)
    variables: dict[str, Range | None] = {span.name: Range(ZERO, span.extent) for span in op.domain}
    if isinstance(op, core.ArgsortOp):
        variables[str(op.spec.other)] = variables[str(op.spec.along)]
    for inner in op.walk():
        if isinstance(inner, core.LetOp):
            known = inner.spec.within
            fixed = known and (known.lo.symbols | known.hi.symbols).isdisjoint(variables)
            variables[str(inner.spec.symbol)] = known if fixed else None
    return variables


def guarded_ops(block: Block, guards: tuple[Condition, ...] = ()) -> Iterator[tuple[Operation, tuple[Condition, ...]]]:
    """Every op in a body, with conditions that hold there."""
    for op in block.ops:
        yield op, guards
        if isinstance(op, core.WhenOp):
            conditions = op.spec.conditions
            yield from guarded_ops(op.body, guards + conditions)
            yield from guarded_ops(op.otherwise, (*guards, conditions[0].negated()) if len(conditions) == 1 else guards)


def reads_of(op: Operation) -> list[Read]:
    variables = variables_of(op)
    body = op.regions[0].block
    return [Read(inner, guards, variables) for inner, guards in guarded_ops(body) if isinstance(inner, core.ReadOp)]


def arrays_read(op: Operation) -> list[SSAValue]:
    """The arrays that `op` reads by index, in order of appearance."""
    return list(dict.fromkeys(inner.array for inner in op.walk() if isinstance(inner, core.ReadOp)))


def sibling_in(block: Block, op: Operation) -> Operation | None:
    """The op of `block` that is or contains `op`."""
    current: Operation | None = op
    while current is not None and current.parent is not block:
        current = current.parent_op()
    return current


def statement_of(op: Operation) -> Operation:
    """The op over a domain whose body holds `op`, or else `op` itself."""
    parent = op.parent_op()
    while isinstance(parent, core.WhenOp):
        parent = parent.parent_op()
    return parent if isinstance(parent, core.DomainOp) else op


def users_of(array: SSAValue) -> list[Operation]:
    return list(dict.fromkeys(statement_of(use.operation) for use in array.uses))


def following(op: Operation, until: Operation | None = None) -> Iterator[Operation]:
    """The later ops of its block, up to and with `until`."""
    while op is not until and (later := op.next_op):
        yield (op := later)


def slice_of(value: SSAValue, body: Block) -> set[Operation]:
    """The ops in a body that one of its values is computed by."""
    seen: set[Operation] = set()
    pending = [value.owner]
    while pending:
        op = pending.pop()
        if isinstance(op, Operation) and op.parent is body and op not in seen:
            seen.update(op.walk())
            pending += (operand.owner for inner in op.walk() for operand in inner.operands)
    return seen


def indices_in(value: SSAValue, op: Operation) -> frozenset[str]:
    """The symbols that a value in the body of `op` depends on."""
    return symbols_in([inner.spec for inner in slice_of(value, op.regions[0].block) if isinstance(inner, RecordOp)])


def extremes(index: Index, bounds: Bounds) -> tuple[Index, Index] | None:
    """The least and the greatest value of an expression that is linear in the variables, if their ranges are known."""
    least = greatest = index
    for name in sorted(index.symbols & bounds.keys()):
        known, linear = bounds[name], index.linear_in(name)
        if known is None or linear is None or not linear[0].symbols.isdisjoint(bounds):
            return None
        slope = linear[0]
        ends = slope * known.lo, slope * (known.hi - 1)
        if slope.constant is None:
            ends = minimum(*ends), maximum(*ends)
        elif slope.constant < 0:
            ends = ends[1], ends[0]
        term = slope * Index.symbol(name)
        least, greatest = least - term + ends[0], greatest - term + ends[1]
    return least, greatest


@dataclass(frozen=True)
class Stride:
    """An index of the form `(scale * name + rest) // divisor`."""

    name: str
    scale: Index
    rest: Index
    divisor: Index = ONE


def stride_in(index: Index, name: str, variables: Bounds) -> Stride | None:
    """How `index` moves with one variable. The scale and the divisor do not vary."""
    dividend, divisor = index, ONE
    for monomial, coefficient in index.terms.items():
        if coefficient == 1 and len(monomial) == 1 and monomial[0].function == "//" and name in monomial[0].symbols:
            inner, divisor = monomial[0].arguments
            dividend = inner + (index - Index({monomial: 1})) * divisor
    linear = dividend.linear_in(name)
    if linear is None or linear[0] == 0 or not (linear[0].symbols | divisor.symbols).isdisjoint(variables):
        return None
    return Stride(name, *linear, divisor)


def is_injective(at: Sequence[Index], domain: Sequence[core.Span], variables: Bounds) -> bool:
    """Whether each point of the domain plainly touches an element of its own."""
    moving = [index.symbols & variables.keys() for index in at]
    if any(len(names) > 1 or any(atom.function and atom.symbols & names for atom in index.atoms())
           for index, names in zip(at, moving, strict=True)):  # fmt: skip
        return False
    return set().union(*moving) >= {span.name for span in domain if span.extent != 1}
