"""The state of a conversion to the `llvm` dialect: types, converted values, and the symbols that the module gains."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseArrayBase,
    FunctionType,
    IndexType,
    IntAttr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    ModuleOp,
    TensorType,
    UnrealizedConversionCastOp,
    VectorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import mpi
from mpiopt.ir.parser import parse_module
from mpiopt.ir.symbols import symbol_name, symbols_in
from mpiopt.transforms.llvm.abi import Abi, abi_of

POINTER = llvm.LLVMPointerType()
EXTERNAL = llvm.LinkageAttr("external")

Index = int | SSAValue
"""An i64, or a number if it is known now."""

Rule = Callable[["Lowering", Any], Sequence[SSAValue]]
"""Emits the `llvm` ops for one op, and gives the values of its results."""

_Op = TypeVar("_Op", bound=Operation)


def struct(fields: Sequence[Attribute]) -> llvm.LLVMStructType:
    return llvm.LLVMStructType.from_type_list(fields)


def array_of(length: int, element: Attribute) -> llvm.LLVMArrayType:
    return llvm.LLVMArrayType(IntAttr(length), element)


class Lowering:
    """New ops go before `op`, the op being converted. Old ops stay until their whole function is done."""

    def __init__(self, module: ModuleOp) -> None:
        self.module = module
        self.op: Operation = module
        self.values: dict[SSAValue, SSAValue] = {}
        self.symbols = symbols_in(module)

    @cached_property
    def abi(self) -> Abi:
        return abi_of(self.module)

    def type(self, old: Attribute) -> Attribute:
        match old:
            case IndexType():
                return i64
            case IntegerType():
                return IntegerType(old.bitwidth)
            case mpi.RetvalType():
                return i32
            case mpi.CommType() | mpi.RequestType():
                return self.abi.handle_type
            case FunctionType():
                return POINTER
            case MemRefType():
                rank = old.get_num_dims()
                return struct([POINTER, POINTER, i64, *[array_of(rank, i64)] * (2 if rank else 0)])
        if isinstance(old, AnyFloat) or old.name.startswith("llvm."):
            return old
        hint = "run one-shot-bufferize and convert-linalg-to-loops first" if isinstance(old, TensorType) else ""
        hint = "write it with scalars" if isinstance(old, VectorType) else hint
        raise CompileError(f"the type {old} has no conversion to LLVM", self.op, hint=hint)

    def __getitem__(self, old: SSAValue) -> SSAValue:
        return self.values[old]

    def all(self, olds: Sequence[SSAValue]) -> list[SSAValue]:
        return [self.values[old] for old in olds]

    def emit(self, op: _Op) -> _Op:
        op.location = self.op.location
        assert self.op.parent is not None
        self.op.parent.insert_op_before(op, self.op)
        return op

    def make(self, op: Operation) -> SSAValue:
        return self.emit(op).results[0]

    def bridge(self, value: SSAValue, to: Attribute) -> SSAValue:
        return value if value.type == to else self.make(UnrealizedConversionCastOp.get([value], [to]))

    def integer(self, number: Index, of_type: Attribute = i64) -> SSAValue:
        if not isinstance(number, int):
            return number
        assert isinstance(of_type, IntegerType)
        return self.make(llvm.ConstantOp(IntegerAttr(number, of_type, truncate_bits=True), of_type))

    def resized(self, value: SSAValue, to: Attribute, *, signed: bool = True) -> SSAValue:
        assert isinstance(value.type, IntegerType) and isinstance(to, IntegerType)
        if value.type.bitwidth > to.bitwidth:
            return self.make(llvm.TruncOp(value, to))
        return value if value.type == to else self.make((llvm.SExtOp if signed else llvm.ZExtOp)(value, to))

    def add(self, a: Index, b: Index) -> Index:
        if isinstance(a, int) and isinstance(b, int):
            return a + b
        return b if a == 0 else a if b == 0 else self.make(llvm.AddOp(self.integer(a), self.integer(b)))

    def mul(self, a: Index, b: Index) -> Index:
        if isinstance(a, int) and isinstance(b, int):
            return a * b
        if 0 in (a, b):
            return 0
        return b if a == 1 else a if b == 1 else self.make(llvm.MulOp(self.integer(a), self.integer(b)))

    def compare(self, predicate: str, a: SSAValue, b: Index) -> SSAValue:
        number = IntegerAttr(llvm.ICmpPredicateFlag(predicate).to_int(), i64)
        return self.make(llvm.ICmpOp(a, self.integer(b, a.type), number))

    def select(self, condition: SSAValue, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.make(llvm.SelectOp(condition, a, b))

    def offset(self, pointer: SSAValue, elements: Index, element: Attribute) -> SSAValue:
        if elements == 0:
            return pointer
        return self.make(llvm.GEPOp.from_mixed_indices(pointer, [self.integer(elements)], element))

    def extract(self, aggregate: SSAValue, position: Sequence[int], field: Attribute) -> SSAValue:
        return self.make(llvm.ExtractValueOp(DenseArrayBase.from_list(i64, position), aggregate, field))

    def aggregate(self, of_type: Attribute, fields: Sequence[tuple[Sequence[int], SSAValue]]) -> SSAValue:
        whole = self.make(llvm.UndefOp(of_type))
        for position, field in fields:
            whole = self.make(llvm.InsertValueOp(DenseArrayBase.from_list(i64, position), whole, field))
        return whole

    def slot(self, of_type: Attribute) -> SSAValue:
        """Stack memory for one value. It is taken on entry, so that a loop does not grow the stack."""
        region = self.op.parent_region()
        entry = region.first_block if region else None
        assert isinstance(entry, Block) and entry.first_op is not None
        one = llvm.ConstantOp(IntegerAttr(1, i64), i64)
        memory = llvm.AllocaOp(one, of_type, alignment=8)
        entry.insert_ops_before([one, memory], entry.first_op)
        return memory.results[0]

    def declare(self, symbol: Operation) -> None:
        """Add a function or a global to the module, unless it has one of that name."""
        name, block = symbol_name(symbol), self.module.body.block
        assert name is not None and block.first_op is not None
        if name not in self.symbols:
            self.symbols[name] = symbol
            block.insert_op_before(symbol, block.first_op)

    def define(self, name: str, text: str) -> None:
        """Add a fixed helper, written in the `llvm` dialect with what it needs, on its first use."""
        if name not in self.symbols:
            block = parse_module(text, f"<{name}>").body.block
            for op in list(block.ops):
                self.declare(block.detach_op(op))

    def call(self, name: str, arguments: Sequence[SSAValue], result: Attribute | None = None) -> Sequence[SSAValue]:
        """Call a C function or a helper."""
        signature = llvm.LLVMFunctionType([argument.type for argument in arguments], result)
        self.declare(llvm.FuncOp(name, signature, EXTERNAL))
        return self.emit(llvm.CallOp(name, *arguments, return_type=result)).results

    def address_of(self, name: str) -> SSAValue:
        return self.make(llvm.AddressOfOp(name, POINTER))
