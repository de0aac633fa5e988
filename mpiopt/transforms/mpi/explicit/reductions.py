"""Reductions with the IR's meaning, from MPI's own.

MPI has no 16-bit floats, may saturate narrow integer sums, and is careless with NaN and signed zeros in a maximum.
So elements travel in a form on which every library's predefined operation is exact.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, Signedness, f32, i1, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import arith, mpi, shard
from mpiopt.ir.dialects.shard import Reduction
from mpiopt.transforms.mpi.explicit.code import Code, Index

_OPERATIONS = {
    Reduction.SUM: mpi.Reduction.MPI_SUM,
    Reduction.AVERAGE: mpi.Reduction.MPI_SUM,
    Reduction.PRODUCT: mpi.Reduction.MPI_PROD,
    Reduction.MAX: mpi.Reduction.MPI_MAX,
    Reduction.MIN: mpi.Reduction.MPI_MIN,
    Reduction.BITWISE_AND: mpi.Reduction.MPI_BAND,
    Reduction.BITWISE_OR: mpi.Reduction.MPI_BOR,
    Reduction.BITWISE_XOR: mpi.Reduction.MPI_BXOR,
}
_BITWISE = (Reduction.BITWISE_AND, Reduction.BITWISE_OR, Reduction.BITWISE_XOR)


def convert(code: Code, value: SSAValue, to: Attribute) -> SSAValue:
    """The same number in another type. Integers are signed, except that `true` is 1."""
    given = value.type

    def cast(op: type[Operation]) -> SSAValue:
        return code.make(op.create(operands=[value], result_types=[to]))

    if given == to:
        return value
    for element in (given, to):
        signless = isinstance(element, IntegerType) and element.signedness.data == Signedness.SIGNLESS
        if not signless and not isinstance(element, AnyFloat | IndexType):
            raise CompileError(
                f"this reduction needs arithmetic on {element}", code.anchor, hint="use floats or signless integers"
            )
    if isinstance(given, IndexType) or isinstance(to, IndexType):
        return cast(arith.IndexCastOp) if i64 in (given, to) else convert(code, convert(code, value, i64), to)
    assert isinstance(given, AnyFloat | IntegerType) and isinstance(to, AnyFloat | IntegerType)
    if isinstance(given, IntegerType):
        if not isinstance(to, IntegerType):
            return cast(arith.UIToFPOp if given == i1 else arith.SIToFPOp)
        return cast(arith.TruncIOp if to.bitwidth < given.bitwidth else arith.ExtUIOp if given == i1 else arith.ExtSIOp)
    if isinstance(to, IntegerType):
        return cast(arith.FPToSIOp)
    if to.bitwidth == given.bitwidth:
        return convert(code, convert(code, value, f32), to)
    return cast(arith.TruncFOp if to.bitwidth < given.bitwidth else arith.ExtFOp)


@dataclass(frozen=True)
class Encoding:
    """How the elements of a collective travel: as they are, unless `kind` says that they are reduced."""

    element: Attribute
    kind: Reduction | None = None
    members: Index = 1

    @staticmethod
    def of(op: shard.CollectiveOp, element: Attribute, members: Index) -> "Encoding":
        reduction = op.properties.get("reduction")
        if not isinstance(reduction, shard.ReductionAttr):
            return Encoding(element)
        if reduction.data not in _OPERATIONS:
            raise CompileError(
                f"the reduction '{reduction.data}' does not say how to combine two values",
                op,
                hint=f"use one of {', '.join(_OPERATIONS)}",
            )
        if reduction.data in _BITWISE and isinstance(element, AnyFloat):
            raise CompileError(f"the reduction '{reduction.data}' needs integers, not {element}", op)
        return Encoding(element, reduction.data, members)

    @property
    def operation(self) -> mpi.Reduction | None:
        return None if self.kind is None else _OPERATIONS[self.kind]

    @property
    def _accumulator(self) -> Attribute:
        element = self.element
        if self.kind is not None and isinstance(element, AnyFloat) and element.bitwidth < 32:
            return f32
        if self.kind is not None and isinstance(element, IntegerType) and element.bitwidth < 64:
            return i64 if self.kind == Reduction.AVERAGE else i32 if element.bitwidth < 32 else element
        return element

    @property
    def _key(self) -> IntegerType | None:
        """In a maximum or minimum, floats become integers in the same order, with NaN at the winning end."""
        if self.kind in (Reduction.MAX, Reduction.MIN) and isinstance(accumulator := self._accumulator, AnyFloat):
            return IntegerType(accumulator.bitwidth)
        return None

    @property
    def wire(self) -> Attribute:
        return self._key or self._accumulator

    @property
    def arrives_finished(self) -> bool:
        return self.wire == self.element and self.kind != Reduction.AVERAGE

    def encode(self, code: Code, value: SSAValue) -> SSAValue:
        value = convert(code, convert(code, value, self.element), self._accumulator)
        if (key := self._key) is None:
            return value
        lowest = -(2 ** (key.bitwidth - 1))
        winner = code.value(lowest if self.kind == Reduction.MIN else ~lowest, key)
        ordered = _flip_negative(code, code.make(arith.BitcastOp(value, key)), key)
        return code.make(arith.SelectOp(code.make(arith.CmpfOp(value, value, "uno")), winner, ordered))

    def decode(self, code: Code, value: SSAValue) -> SSAValue:
        if key := self._key:
            value = code.make(arith.BitcastOp(_flip_negative(code, value, key), self._accumulator))
        if self.kind == Reduction.AVERAGE:
            divide = arith.DivfOp if isinstance(value.type, AnyFloat) else arith.DivSIOp
            value = code.make(divide(value, convert(code, code.value(self.members, i64), value.type)))
        return convert(code, value, self.element)


def _flip_negative(code: Code, bits: SSAValue, key: IntegerType) -> SSAValue:
    """Sign and magnitude to two's complement order, and back."""
    negative = code.make(arith.CmpiOp(bits, code.value(0, key), "slt"))
    flipped = code.make(arith.XOrIOp(bits, code.value(2 ** (key.bitwidth - 1) - 1, key)))
    return code.make(arith.SelectOp(negative, flipped, bits))
