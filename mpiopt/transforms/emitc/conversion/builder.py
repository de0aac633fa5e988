"""Appends EmitC ops to a block, folding what is constant.

The commonest ops are made by `create`, which takes half the time of a constructor.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from xdsl.dialects.builtin import IntegerAttr, IntegerType, LocationAttr, UnknownLoc, i1, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.ir.dialects import emitc
from mpiopt.ir.xdsl_private import set_exact_name
from mpiopt.transforms.emitc.conversion.types import is_unsigned

Index = int | SSAValue
"""A size, offset or stride: a constant or an `int64_t`."""

_Op = TypeVar("_Op", bound=Operation)


class Builder:
    def __init__(self) -> None:
        self.block = Block()
        self.location: LocationAttr = UnknownLoc()
        self.removable: dict[Operation, None] = {}
        """Ops to erase in the end unless they are used, so that a rule need not know what will be."""
        self.callees: set[str] = set()
        self.integers: dict[SSAValue, int] = {}
        """The values that are integer constants."""

    @contextmanager
    def inside(self, block: Block | None = None) -> Iterator[Block]:
        """Append to `block`, by default a new one."""
        outer, self.block = self.block, block or Block()
        yield self.block
        self.block = outer

    def emit(self, op: _Op) -> _Op:
        op.location = self.location
        self.block.add_op(op)
        return op

    def pure(self, op: Operation) -> SSAValue:
        self.removable[self.emit(op)] = None
        return op.results[0]

    def integer(self, number: int, type: Attribute = i64) -> SSAValue:
        """A constant, wrapped into the range of its type."""
        assert isinstance(type, IntegerType)
        lowest = 0 if is_unsigned(type) or type == i1 else -(1 << (type.bitwidth - 1))
        number = (number - lowest) % (1 << type.bitwidth) + lowest
        value = self.pure(emitc.ConstantOp.create(properties={"value": IntegerAttr(number, type)}, result_types=[type]))
        self.integers[value] = number
        return value

    def literal(self, text: str, type: Attribute) -> SSAValue:
        return self.pure(emitc.LiteralOp(text, type))

    def cast(self, value: SSAValue, type: Attribute) -> SSAValue:
        if value.type == type:
            return value
        if value in self.integers and isinstance(type, IntegerType) and type != i1:
            return self.integer(self.integers[value], type)
        return self.pure(emitc.CastOp.create(operands=[value], result_types=[type]))

    def operator(self, operator: type[emitc.BinaryOp], lhs: SSAValue, rhs: SSAValue | int) -> SSAValue:
        operands = [lhs, self.integer(rhs, lhs.type) if isinstance(rhs, int) else rhs]
        return self.pure(operator.create(operands=operands, result_types=[lhs.type]))

    def compare(self, predicate: str, lhs: SSAValue, rhs: SSAValue | int) -> SSAValue:
        return self.pure(emitc.CmpOp(predicate, lhs, self.integer(rhs, lhs.type) if isinstance(rhs, int) else rhs))

    def negation(self, condition: SSAValue) -> SSAValue:
        return self.pure(emitc.LogicalNotOp(condition))

    def call(self, callee: str, arguments: Sequence[Index], type: Attribute) -> SSAValue:
        """Call a function that has no effects."""
        self.callees.add(callee)
        return self.pure(emitc.CallOpaqueOp(callee, list(map(self.materialize, arguments)), [type], pure=True))

    def perform(self, callee: str, arguments: Sequence[Index], *result_types: Attribute) -> Sequence[SSAValue]:
        """Call a function for its effects."""
        self.callees.add(callee)
        return self.emit(emitc.CallOpaqueOp(callee, list(map(self.materialize, arguments)), result_types)).results

    def variable(self, type: Attribute, name: str | None = None) -> SSAValue:
        variable = self.pure(emitc.VariableOp(type))
        set_exact_name(variable, name)
        return variable

    def load(self, place: SSAValue) -> SSAValue:
        return self.pure(emitc.LoadOp.create(operands=[place], result_types=[emitc.held_type(place.type)]))

    def assign(self, place: SSAValue, value: SSAValue) -> None:
        self.emit(emitc.AssignOp.create(operands=[place, value]))

    def address(self, place: SSAValue) -> SSAValue:
        return self.pure(emitc.AddressOfOp(place))

    @contextmanager
    def loop(self, lower: Index, upper: Index, step: Index = 1) -> Iterator[SSAValue]:
        """Append to the body of a new `for`, given its induction variable."""
        bounds = [self.materialize(bound) for bound in (lower, upper, step)]
        with self.inside(Block(arg_types=[bounds[0].type])) as body:
            yield body.args[0]
        self.emit(emitc.ForOp(bounds[0], bounds[1], bounds[2], body))

    def materialize(self, index: Index) -> SSAValue:
        return self.integer(index) if isinstance(index, int) else index

    def folded(self, index: Index) -> Index:
        return index if isinstance(index, int) else self.integers.get(index, index)

    def sum(self, *terms: Index) -> Index:
        return self._combine(emitc.AddOp, terms, 0)

    def product(self, *factors: Index) -> Index:
        return 0 if 0 in map(self.folded, factors) else self._combine(emitc.MulOp, factors, 1)

    def _combine(self, operator: type[emitc.BinaryOp], operands: Sequence[Index], identity: int) -> Index:
        constant = identity
        result: SSAValue | None = None
        for operand in map(self.folded, operands):
            if isinstance(operand, int):
                constant = constant + operand if operator is emitc.AddOp else constant * operand
            else:
                result = operand if result is None else self.operator(operator, result, operand)
        if result is None:
            return constant
        return result if constant == identity else self.operator(operator, result, constant)

    def remove_unused(self) -> None:
        """Erase the removable ops that nothing uses, and variables that are only assigned to."""
        pending = list(self.removable)
        while pending:
            if (op := pending.pop()) not in self.removable or not _is_only_assigned(op):
                continue
            del self.removable[op]
            for dead in (*(use.operation for result in op.results for use in result.uses), op):
                pending += (value.owner for value in dead.operands if isinstance(value.owner, Operation))
                dead.detach()
                dead.erase()


def _is_only_assigned(op: Operation) -> bool:
    uses = (use for result in op.results for use in result.uses)
    return all(isinstance(op, emitc.VariableOp) and isinstance(use.operation, emitc.AssignOp) for use in uses)
