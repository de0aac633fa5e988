"""What the signature of an `mpiopt.local` function says: which arrays its memrefs are tiles of."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import prod

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DictionaryAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    ShapedType,
    StringAttr,
    TensorType,
    i1,
)
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.analysis.calls import callee_of, reached_from
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core, func, linalg, mpi, mpix, shard
from mpiopt.ir.dialects._common import shape_of
from mpiopt.ir.index import Index
from mpiopt.ir.layout import Layout, Split
from mpiopt.ir.xdsl_private import set_exact_name
from mpiopt.targets.contract import Contract, make_contract
from mpiopt.transforms.frontend.kernel import Port, Signature
from mpiopt.transforms.frontend.signature import read_signature
from mpiopt.transforms.mpi.explicit.grid import kernel_grid

SPLIT = "mpiopt.split"

_READ_THEIR_OPERAND = ("affine.load", "bufferization.to_tensor", "memref.dim", "memref.load", "memref.rank")
_READ_THEIR_FIRST_OPERAND = ("memref.copy", "mpi.send", "mpi.isend", "linalg.softmax")
_VIEWS = ("memref.cast", "memref.collapse_shape", "memref.expand_shape", "memref.reinterpret_cast", "memref.subview")


@dataclass(frozen=True)
class LocalKernel:
    function: func.FuncOp
    contract: Contract
    parameters: list[str]
    """The contract's name for each of the function's arguments."""
    results: list[str]


def read_local_kernel(function: func.FuncOp, stem: str, replicatable: Collection[str]) -> LocalKernel:
    if function.is_declaration:
        raise CompileError("a kernel needs a body", function)
    for op in reached_from(function):
        if isinstance(op, mpi.InitOp | mpi.FinalizeOp):
            raise CompileError(f"a kernel cannot run '{op.name}'", op, hint="leave that to the kernel's caller")
    signature, declared = _signature(function), kernel_grid(function)
    grid = declared.sizes if declared else (None,)
    results = list(signature.outputs[: len(function.function_type.outputs)])
    inputs: dict[core.Parameter, Attribute] = {}
    outputs = {port.parameter: core.ArrayType.of(port.element, ()) for port in results}
    for port, argument, attributes in zip(signature.inputs, function.args, _attributes(function), strict=True):
        if port.shape is not None:
            whole = port.parameter.replicatable or port.name in replicatable
            layout = _layout(port, argument.type, attributes.get(SPLIT), len(grid), may_be_whole=whole)
            inputs[port.parameter] = array = core.ArrayType.of(port.element, port.shape).having(layout=layout)
            outputs |= {port.parameter: array} if _may_be_written(argument, set()) else {}
        elif port.name not in signature.symbols:
            inputs[port.parameter] = port.element
        elif argument.type != IndexType():
            raise CompileError(f"the size '{port.name}' must be an index, not {argument.type}", port.where)
    sizes, source = tuple(map(Index.symbol, signature.symbols)), function.sym_name.data
    interface = core.Interface(stem or signature.name, grid, sizes, tuple(inputs), tuple(outputs), source)
    contract = make_contract(interface, list(inputs.values()), list(outputs.values()), function)
    return LocalKernel(function, contract, [port.name for port in signature.inputs], [port.name for port in results])


def _attributes(function: func.FuncOp) -> list[Mapping[str, Attribute]]:
    return [each.data for each in function.arg_attrs] if function.arg_attrs else [{}] * len(function.args)


def _signature(function: func.FuncOp) -> Signature:
    """Names and shapes are written as for a kernel on tensors, so they are read off such a kernel."""
    inputs, outputs = function.function_type.inputs.data, function.function_type.outputs.data
    for kind in (*inputs, *outputs):
        if isinstance(kind, ShapedType) and (kind in outputs or not isinstance(kind, MemRefType)):
            hint = "pass each tile as a memref argument, the outputs too"
            raise CompileError(f"an 'mpiopt.local' function cannot take or return {kind} there", function, hint=hint)
    arrays = [TensorType(kind.element_type, kind.shape) if isinstance(kind, MemRefType) else kind for kind in inputs]
    twin = func.FuncOp(function.sym_name.data, (arrays, outputs or [i1]))
    twin.location = function.location
    twin.arg_attrs = ArrayAttr(
        DictionaryAttr({key: value for key, value in each.items() if key != SPLIT}) for each in _attributes(function)
    )
    no_result = ArrayAttr([DictionaryAttr({"mpiopt.name": StringAttr("mpiopt_no_result")})])
    twin.res_attrs = function.res_attrs if outputs else no_result
    for argument, copy in zip(function.args, twin.args, strict=True):
        set_exact_name(copy, argument.name_hint)
        copy.location = argument.location
    return read_signature(twin)


def _layout(port: Port, tile: Attribute, given: Attribute | None, grid_rank: int, *, may_be_whole: bool) -> Layout:
    """Unless the argument says otherwise, its first dynamic axes are split, one over each dimension of the grid."""
    assert port.shape is not None
    shape, widths = shape_of(tile), port.parameter.cyclic or (0,) * len(port.shape)
    if given is not None:
        split = _read_split(given, len(shape), grid_rank, port)
    else:
        dynamic = [axis for axis, extent in enumerate(shape) if extent == DYNAMIC_INDEX and not may_be_whole]
        chosen = list(dict.fromkeys([*(axis for axis, width in enumerate(widths) if width), *dynamic]))
        split = {axis: (dimension,) for dimension, axis in enumerate(sorted(chosen[:grid_rank]))}
    for axis, extent in enumerate(shape):
        if axis in split and extent != DYNAMIC_INDEX:
            raise CompileError(
                f"axis {axis} of '{port.name}' is split, so its extent in {tile} must be '?'", port.where
            )
        if widths[axis] and axis not in split:
            raise CompileError(f"axis {axis} of '{port.name}' has a block width but is not split", port.where)
    if not split and not may_be_whole and (DYNAMIC_INDEX in shape or prod(shape) != 1):
        raise CompileError(
            f"'{port.name}' would be whole on every rank, and is not on the allowlist",
            port.where,
            hint="mark it 'mpiopt.replicatable', or give it an axis of extent '?' to split",
        )
    return tuple(
        Split(split[axis], extent, width=widths[axis]) if axis in split else None
        for axis, extent in enumerate(port.shape)
    )


def _read_split(given: Attribute, rank: int, grid_rank: int, port: Port) -> dict[int, tuple[int, ...]]:
    rows = given.data if isinstance(given, ArrayAttr) else [given]
    entries = [row.data if isinstance(row, ArrayAttr) else [None] for row in rows]
    axes = [tuple(entry.value.data if isinstance(entry, IntegerAttr) else -1 for entry in row) for row in entries]
    named = [dimension for row in axes for dimension in row]
    if len(axes) > rank or len(set(named).intersection(range(grid_rank))) != len(named):
        raise CompileError(
            f"'{SPLIT}' must list, for each axis of '{port.name}', dimensions of the {grid_rank}-D grid, none twice",
            port.where,
            hint="[[], [0]] splits the second axis over the grid's first dimension",
        )
    return {axis: row for axis, row in enumerate(axes) if row}


def _only_reads(user: Operation, position: int) -> bool:
    if isinstance(user, linalg.StructuredOp):
        return position < len(user.ins)
    if isinstance(user, mpix.CallOp):
        return all(user.operands[position] is not getattr(user, name, None) for name in ("recv", "buffer"))
    if isinstance(user, mpi.CollectiveOp | shard.CollectiveOp) or user.name in _READ_THEIR_FIRST_OPERAND:
        return position == 0
    return user.name in _READ_THEIR_OPERAND


def _may_be_written(buffer: SSAValue, seen: set[SSAValue]) -> bool:
    if buffer in seen:
        return False
    seen.add(buffer)
    for use in buffer.uses:
        user, callee = use.operation, callee_of(use.operation)
        if user.name in _VIEWS or (callee and not callee.is_declaration):
            if _may_be_written(callee.args[use.index] if callee else user.results[0], seen):
                return True
        elif not _only_reads(user, use.index):
            return True
    return False
