"""The rules for `func` and `cf`, with upstream's calling convention.

A memref argument is passed as the scalars of its descriptor, and several results as one struct.
"""

from collections.abc import Iterator, Sequence

from xdsl.dialects import llvm
from xdsl.dialects.builtin import MemRefType, StringAttr, i8, i32
from xdsl.ir import Attribute, Block, Region, SSAValue

from mpiopt.ir.dialects import cf, func
from mpiopt.transforms.llvm.lowering import EXTERNAL, POINTER, Lowering, Rule, array_of, struct
from mpiopt.transforms.llvm.memrefs import fields

_ASSERT = """
llvm.func @write(i32, !llvm.ptr, i64) -> i64
llvm.func @abort()
llvm.func internal @mpiopt_assert(%holds: i1, %message: !llvm.ptr, %length: i64) {
  llvm.cond_br %holds, ^done, ^fail
^fail:
  %stderr = llvm.mlir.constant(2 : i32) : i32
  %written = llvm.call @write(%stderr, %message, %length) : (i32, !llvm.ptr, i64) -> i64
  llvm.call @abort() : () -> ()
  llvm.unreachable
^done:
  llvm.return
}
"""


def parameter_types(low: Lowering, old: Attribute) -> list[Attribute]:
    return [field for _, field in fields(old)] if isinstance(old, MemRefType) else [low.type(old)]


def from_parameters(low: Lowering, old: Attribute, parameters: Iterator[SSAValue]) -> SSAValue:
    if not isinstance(old, MemRefType):
        return next(parameters)
    return low.aggregate(low.type(old), [(position, next(parameters)) for position, _ in fields(old)])


def _as_arguments(low: Lowering, old: Attribute, value: SSAValue) -> list[SSAValue]:
    return [low.extract(value, *field) for field in fields(old)] if isinstance(old, MemRefType) else [value]


def _result_type(low: Lowering, name: str, olds: Sequence[Attribute]) -> Attribute | None:
    """A `main` that returns nothing returns 0, or mpirun would take what is left in a register for a failure."""
    types = [low.type(old) for old in olds]
    return struct(types) if len(types) > 1 else types[0] if types else i32 if name == "main" else None


def signature(low: Lowering, function: func.FuncOp) -> llvm.LLVMFunctionType:
    inputs = [new for old in function.function_type.inputs for new in parameter_types(low, old)]
    return llvm.LLVMFunctionType(inputs, _result_type(low, function.sym_name.data, function.function_type.outputs.data))


def _call(low: Lowering, op: func.CallOp) -> Sequence[SSAValue]:
    arguments = [new for old in op.operands for new in _as_arguments(low, old.type, low[old])]
    returned = _result_type(low, op.callee.root_reference.data, op.result_types)
    results = low.emit(llvm.CallOp(op.callee, *arguments, return_type=returned)).results
    if len(op.results) > 1:
        return [low.extract(results[0], [number], low.type(old)) for number, old in enumerate(op.result_types)]
    return results[: len(op.results)]


def _return(low: Lowering, op: func.ReturnOp) -> Sequence[SSAValue]:
    function, values = op.parent_op(), low.all(op.operands)
    assert isinstance(function, func.FuncOp)
    returned = _result_type(low, function.sym_name.data, op.operand_types)
    if returned is not None and len(values) != 1:
        numbered = [([number], value) for number, value in enumerate(values)]
        values = [low.aggregate(returned, numbered) if values else low.integer(0, returned)]
    return low.emit(llvm.ReturnOp(*values)).results


def c_interface(low: Lowering, function: func.FuncOp) -> llvm.FuncOp:
    """`_mlir_ciface_NAME`, which takes each memref by pointer, and gives a struct through a first argument."""
    name, inputs = function.sym_name.data, function.function_type.inputs.data
    returned = _result_type(low, name, function.function_type.outputs.data)
    by_pointer = isinstance(returned, llvm.LLVMStructType)
    types = [POINTER] * by_pointer + [POINTER if isinstance(old, MemRefType) else low.type(old) for old in inputs]
    low.op = end = llvm.ReturnOp()
    body = Block([end], arg_types=types)
    arguments: list[SSAValue] = []
    for old, given in zip(inputs, body.args[by_pointer:], strict=True):
        value = low.make(llvm.LoadOp(given, low.type(old))) if isinstance(old, MemRefType) else given
        arguments += _as_arguments(low, old, value)
    results = low.emit(llvm.CallOp(name, *arguments, return_type=returned)).results
    if by_pointer:
        low.emit(llvm.StoreOp(results[0], body.args[0]))
    else:
        end.operands = results
    wrapper = llvm.LLVMFunctionType(types, None if by_pointer else returned)
    return llvm.FuncOp(f"_mlir_ciface_{name}", wrapper, EXTERNAL, body=Region(body))


def _conditional_branch(low: Lowering, op: cf.ConditionalBranchOp) -> Sequence[SSAValue]:
    then, otherwise = low.all(op.then_arguments), low.all(op.else_arguments)
    return low.emit(llvm.CondBrOp(low[op.cond], op.then_block, then, op.else_block, otherwise)).results


def _assert(low: Lowering, op: cf.AssertOp) -> Sequence[SSAValue]:
    line, name = f"{op.msg.data}\n", f"mpiopt_message{len(low.symbols)}"
    length = len(line.encode())
    low.declare(llvm.GlobalOp(array_of(length, i8), name, "private", constant=True, value=StringAttr(line)))
    low.define("mpiopt_assert", _ASSERT)
    return low.call("mpiopt_assert", [low[op.operands[0]], low.address_of(name), low.integer(length)])


RULES: dict[str, Rule] = {
    "cf.assert": _assert,
    "cf.br": lambda low, op: low.emit(llvm.BrOp(op.successor, *low.all(op.operands))).results,
    "cf.cond_br": _conditional_branch,
    "func.call": _call,
    "func.return": _return,
}
