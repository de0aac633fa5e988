"""The rules for `mpi` and `mpix`: each op is one call of MPI's C interface."""

from collections.abc import Sequence

from xdsl.dialects import llvm
from xdsl.dialects.builtin import IndexType, IntegerType, MemRefType, Signedness, bf16, f16, f32, f64, i1, i8, i32
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import mpi, mpix
from mpiopt.ir.dialects._common import integers, shape_of
from mpiopt.transforms.llvm.lowering import Index, Lowering, Rule, array_of
from mpiopt.transforms.llvm.memrefs import View, size_of
from mpiopt.transforms.llvm.prepare import is_contiguous

# In the notation of `mpix`, and: `copy(x)` is the address of a copy of x,
# `message(x)` is a buffer's address, count and datatype, and `source(x)` its address, or MPI_IN_PLACE.
_CALLS = {
    "mpi.init": "MPI_Init(NULL, NULL)",
    "mpi.finalize": "MPI_Finalize()",
    "mpi.comm_rank": "MPI_Comm_rank(comm, out(rank))",
    "mpi.comm_size": "MPI_Comm_size(comm, out(size))",
    "mpi.comm_split": "MPI_Comm_split(comm, color, key, out(newcomm))",
    "mpi.send": "MPI_Send(message(ref), peer, tag, comm)",
    "mpi.recv": "MPI_Recv(message(ref), peer, tag, comm, MPI_STATUS_IGNORE)",
    "mpi.isend": "MPI_Isend(message(ref), peer, tag, comm, out(req))",
    "mpi.irecv": "MPI_Irecv(message(ref), peer, tag, comm, out(req))",
    "mpi.wait": "MPI_Wait(copy(req), MPI_STATUS_IGNORE)",
    "mpi.barrier": "MPI_Barrier(comm)",
    "mpi.allgather": (
        "MPI_Allgather(source(sendbuf), count(sendbuf), type(sendbuf), recvbuf, count(sendbuf), type(sendbuf), comm)"
    ),
    "mpi.allreduce": "MPI_Allreduce(source(sendbuf), recvbuf, count(recvbuf), type(recvbuf), op, comm)",
    "mpi.reduce_scatter_block": (
        "MPI_Reduce_scatter_block(source(sendbuf), recvbuf, count(recvbuf), type(recvbuf), op, comm)"
    ),
    **{op.name: op.CALL for op in mpix.CALLS},
}
_DATATYPES: dict[Attribute, str] = {
    f32: "MPI_FLOAT",
    f64: "MPI_DOUBLE",
    f16: "MPI_UINT16_T",
    bf16: "MPI_UINT16_T",
    i1: "MPI_C_BOOL",
    IndexType(): "MPI_INT64_T",
    **{
        IntegerType(width, signedness): f"MPI_{'U' * (signedness == Signedness.UNSIGNED)}INT{width}_T"
        for width in (8, 16, 32, 64)
        for signedness in Signedness
    },
}
_ON_PAIRS = (mpi.Reduction.MPI_MINLOC, mpi.Reduction.MPI_MAXLOC)

_SPLIT_ONCE = """
llvm.func @MPI_Comm_split(HANDLE, i32, i32, !llvm.ptr) -> i32
llvm.mlir.global internal @NAME_made(false) : i1
llvm.mlir.global internal @NAME_comm() : HANDLE {
  %none = llvm.mlir.undef : HANDLE
  llvm.return %none : HANDLE
}
llvm.func internal @NAME(%parent: HANDLE, %color: i32, %key: i32) -> HANDLE {
  %flag = llvm.mlir.addressof @NAME_made : !llvm.ptr
  %kept = llvm.mlir.addressof @NAME_comm : !llvm.ptr
  %made = llvm.load %flag : !llvm.ptr -> i1
  llvm.cond_br %made, ^done, ^split
^split:
  %code = llvm.call @MPI_Comm_split(%parent, %color, %key, %kept) : (HANDLE, i32, i32, !llvm.ptr) -> i32
  %true = llvm.mlir.constant(true) : i1
  llvm.store %true, %flag : i1, !llvm.ptr
  llvm.br ^done
^done:
  %comm = llvm.load %kept : !llvm.ptr -> HANDLE
  llvm.return %comm : HANDLE
}
"""


def _constant(low: Lowering, name: str) -> SSAValue:
    abi = low.abi
    if name in abi.numbers:
        return low.integer(abi.numbers[name], i32)
    if name == "NULL" or name in abi.pointers:
        return low.make(llvm.IntToPtrOp(low.integer(abi.pointers.get(name, 0))))
    if isinstance(handle := abi.handles[name], int):
        return low.integer(handle, i32)
    low.declare(llvm.GlobalOp(i8, handle, "external"))
    return low.address_of(handle)


def _int(low: Lowering, number: Index) -> SSAValue:
    return low.resized(low.integer(number, i32), i32)


class _Call:
    """The arguments of one call, and what has to happen after it."""

    def __init__(self, low: Lowering, op: Operation) -> None:
        self.low, self.op = low, op
        self.outputs: list[tuple[SSAValue, Attribute]] = []
        self.derived_types: list[SSAValue] = []
        self.on_pairs = isinstance(op, mpi.WithReduction) and op.reduction in _ON_PAIRS

    def emit(self) -> Sequence[SSAValue]:
        low, op = self.low, self.op
        function, described = mpix.parse_call(_CALLS[op.name])
        code = low.call(function, [value for each in described for value in self._arguments(*each)], i32)
        for slot in self.derived_types:
            low.call("MPI_Type_free", [slot], i32)  # MPI keeps a type for as long as a transfer needs it.
        outputs = [low.make(llvm.LoadOp(slot, of_type)) for slot, of_type in self.outputs]
        return [*code[: len(op.results) - len(outputs)], *outputs]

    def _arguments(self, taken: str, name: str) -> list[SSAValue]:
        low, op = self.low, self.op
        if name == "op" and isinstance(op, mpi.WithReduction):
            name = op.reduction.name
        if name.isupper():
            return [_constant(low, name)]
        old: SSAValue | tuple[SSAValue, ...] = getattr(op, name)
        if isinstance(old, tuple):
            return [_int(low, len(old)) if taken == "count" else self._array(low.all(old))]
        if isinstance(old.type, MemRefType):
            return self._of_buffer(taken, old)
        if not taken:
            return [low[old]]
        slot = low.slot(low.type(old.type))
        if taken != "out":
            low.emit(llvm.StoreOp(low[old], slot))
        if taken != "copy":
            self.outputs.append((slot, low.type(old.type)))
        return [slot]

    def _array(self, handles: Sequence[SSAValue]) -> SSAValue:
        low, element = self.low, self.low.abi.handle_type
        array = low.slot(array_of(len(handles), element))
        for position, handle in enumerate(handles):
            low.emit(llvm.StoreOp(handle, low.offset(array, position, element)))
        return array

    def _of_buffer(self, taken: str, buffer: SSAValue) -> list[SSAValue]:
        low, view = self.low, View.of(self.low, buffer)
        if taken == "type":
            return [self._datatype(buffer)]
        if taken == "count":
            count = low.integer(view.count(low), i32)
            return [_int(low, low.make(llvm.SDivOp(count, low.integer(2, count.type))) if self.on_pairs else count)]
        address = view.address(low)
        if taken == "source":
            same = low.make(llvm.PtrToIntOp(View.of(low, self.op.operands[1]).address(low)))
            in_place = low.compare("eq", low.make(llvm.PtrToIntOp(address)), same)
            return [low.select(in_place, _constant(low, "MPI_IN_PLACE"), address)]
        if taken == "message" and is_contiguous(buffer):
            return [address, _int(low, view.count(low)), self._datatype(buffer)]
        return [address, _int(low, 1), self._strided_type(buffer, view)] if taken == "message" else [address]

    def _datatype(self, buffer: SSAValue) -> SSAValue:
        element = mpi.element_type(buffer)
        if self.on_pairs and (element != i32 or shape_of(buffer.type)[-1:] != (2,)):
            hint = "use a memref<...x2xi32> of pairs, each a value and its index"
            raise CompileError(f"MPI_MINLOC and MPI_MAXLOC cannot reduce a {buffer.type}", self.op, hint=hint)
        if element not in _DATATYPES:
            raise CompileError(f"MPI has no datatype for {element}", self.op)
        return _constant(self.low, "MPI_2INT" if self.on_pairs else _DATATYPES[element])

    def _strided_type(self, buffer: SSAValue, view: View) -> SSAValue:
        low, datatype = self.low, self._datatype(buffer)
        for size, stride in reversed(list(zip(view.sizes, view.strides, strict=True))):
            self.derived_types.append(slot := low.slot(datatype.type))
            gap = low.integer(low.mul(stride, size_of(low, view.element)))
            low.call("MPI_Type_create_hvector", [_int(low, size), _int(low, 1), gap, datatype, slot], i32)
            datatype = low.make(llvm.LoadOp(slot, datatype.type))
        low.call("MPI_Type_commit", [slot], i32)
        return low.make(llvm.LoadOp(slot, datatype.type))


def _call(low: Lowering, op: Operation) -> Sequence[SSAValue]:
    return _Call(low, op).emit()


def _comm_split(low: Lowering, op: mpi.CommSplitOp) -> Sequence[SSAValue]:
    if (group := mpix.group_of(op)) is None:
        return _call(low, op)
    shape, axes = ("_".join(str(max(number, 0)) for number in numbers) for numbers in group)
    name, handle = f"mpiopt_group_{axes}_of_{shape}", low.abi.handle_type
    low.define(name, _SPLIT_ONCE.replace("NAME", name).replace("HANDLE", str(handle)))
    return low.call(name, low.all(op.operands), handle)


def _grid_size(low: Lowering, op: mpix.GridSizeOp) -> Sequence[SSAValue]:
    shape, ranks = integers(op.shape), low.slot(i32)
    sizes = low.slot(array_of(len(shape), i32))
    for axis, size in enumerate(shape):
        low.emit(llvm.StoreOp(_int(low, max(size, 0)), low.offset(sizes, axis, i32)))
    low.call("MPI_Comm_size", [low[op.comm], ranks], i32)
    low.call("MPI_Dims_create", [low.make(llvm.LoadOp(ranks, i32)), _int(low, len(shape)), sizes], i32)
    return [low.make(llvm.LoadOp(low.offset(sizes, op.axis.value.data, i32), i32))]


def _error_class(low: Lowering, op: mpi.ErrorClassOp | mpi.RetvalCheckOp) -> Sequence[SSAValue]:
    slot = low.slot(i32)
    low.call("MPI_Error_class", [low[op.val], slot], i32)
    return [low.make(llvm.LoadOp(slot, i32))]


def _retval_check(low: Lowering, op: mpi.RetvalCheckOp) -> Sequence[SSAValue]:
    """A return code may say more than its class does, unless that is success."""
    (code,) = [low[op.val]] if op.errclass.data == "MPI_SUCCESS" else _error_class(low, op)
    return [low.compare("eq", code, _constant(low, op.errclass.data))]


RULES: dict[str, Rule] = {
    **dict.fromkeys(_CALLS, _call),
    "mpi.comm_split": _comm_split,
    "mpi.comm_world": lambda low, op: [_constant(low, "MPI_COMM_WORLD")],
    "mpi.error_class": _error_class,
    "mpi.retval_check": _retval_check,
    "mpix.grid_size": _grid_size,
}
