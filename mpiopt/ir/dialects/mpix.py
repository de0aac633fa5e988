"""The MPI calls that upstream's `mpi` dialect lacks.

    mpix.bcast(%buffer, %root, %comm) : memref<8xf32>, i32, !mpi.comm

Buffers are contiguous memrefs, and counts and displacements are memrefs of i32, in elements. Each op states its C call
in `CALL`, from which both the C and the LLVM lowering are derived. There `x` is an operand (for a memref, its address),
`count(x)` and `type(x)` are a memref's length and MPI datatype, `op` is the reduction, and `MPI_X` is a constant.
The results are what the call leaves in each `out(x)`, and in each `update(x)`, which starts as the operand x.
"""

from abc import ABC
from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import I32, I64, DenseArrayBase, DictionaryAttr, IntegerAttr, MemRefType, NoneAttr, i32
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def, result_def, traits_def, var_operand_def
from xdsl.traits import NoMemoryEffect

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects._common import integers
from mpiopt.ir.dialects.mpi import CommSplitOp, CommType, ReductionName, RequestType, WithReduction

GROUP = "mpix.group"
"""Marks an `mpi.comm_split` as always making the same groups, so that it is run once and its result kept.

The value is a dictionary: the ranks form a grid of that `shape`, and a group's members differ only along `axes`.
"""

MAX_GRID_RANK = 8
"""MPIOPT_MAX_GRID_RANK of the C helpers."""

_COUNTS = MemRefType.constr(i32)


def group_of(op: CommSplitOp) -> tuple[Sequence[int], Sequence[int]] | None:
    """The grid's shape and the group's axes, if the split is marked with them."""
    if (mark := op.attributes.get(GROUP)) is None:
        return None
    entries = [mark.data.get(key) for key in ("shape", "axes")] if isinstance(mark, DictionaryAttr) else []
    lists = [integers(entry) for entry in entries if isinstance(entry, DenseArrayBase)]
    if len(lists) == 2 and len(lists[0]) <= MAX_GRID_RANK and op.retval is None:
        shape, axes = lists
        if len(set(axes).intersection(range(len(shape)))) == len(axes):
            return shape, axes
    raise CompileError(f"'{GROUP}' takes a grid's shape and distinct axes of it, on a split with no return code", op)


def parse_call(call: str) -> tuple[str, list[tuple[str, str]]]:
    """The function's name and its arguments: `count(x)` gives ("count", "x"), and `x` gives ("", "x")."""
    function, _, rest = call.partition("(")
    arguments = (argument.rstrip(")").rpartition("(") for argument in rest.split(", "))
    return function, [(taken, name) for taken, _, name in arguments if name]


class CallOp(IRDLOperation, ABC):
    CALL: ClassVar[str]

    def verify_(self) -> None:
        for buffer in self.operand_types:
            if isinstance(buffer, MemRefType) and not isinstance(buffer.layout, NoneAttr):
                raise CompileError(f"'{self.name}' takes dense buffers, not {buffer}", self)
        super().verify_()


_OPERANDS = "`(` operands `)` attr-dict `:` type(operands)"
_REDUCTION = "custom<ReductionName>($op) " + _OPERANDS


@irdl_op_definition
class BcastOp(CallOp):
    name = "mpix.bcast"
    CALL: ClassVar = "MPI_Bcast(buffer, count(buffer), type(buffer), root, comm)"

    buffer = operand_def(MemRefType)
    root = operand_def(i32)
    comm = operand_def(CommType)

    assembly_format = _OPERANDS


@irdl_op_definition
class ReduceOp(CallOp, WithReduction):
    name = "mpix.reduce"
    CALL: ClassVar = "MPI_Reduce(send, recv, count(send), type(send), op, root, comm)"

    send = operand_def(MemRefType)
    recv = operand_def(MemRefType)
    root = operand_def(i32)
    comm = operand_def(CommType)

    assembly_format = _REDUCTION
    custom_directives = (ReductionName,)


@irdl_op_definition
class ReduceScatterOp(CallOp, WithReduction):
    name = "mpix.reduce_scatter"
    CALL: ClassVar = "MPI_Reduce_scatter(send, recv, counts, type(send), op, comm)"

    send = operand_def(MemRefType)
    recv = operand_def(MemRefType)
    counts = operand_def(_COUNTS)
    comm = operand_def(CommType)

    assembly_format = _REDUCTION
    custom_directives = (ReductionName,)


@irdl_op_definition
class AllGatherVOp(CallOp):
    name = "mpix.allgatherv"
    CALL: ClassVar = "MPI_Allgatherv(send, count(send), type(send), recv, counts, starts, type(recv), comm)"

    send = operand_def(MemRefType)
    recv = operand_def(MemRefType)
    counts = operand_def(_COUNTS)
    starts = operand_def(_COUNTS)
    comm = operand_def(CommType)

    assembly_format = _OPERANDS


@irdl_op_definition
class GatherVOp(CallOp):
    name = "mpix.gatherv"
    CALL: ClassVar = "MPI_Gatherv(send, count(send), type(send), recv, counts, starts, type(recv), root, comm)"

    send = operand_def(MemRefType)
    recv = operand_def(MemRefType)
    counts = operand_def(_COUNTS)
    starts = operand_def(_COUNTS)
    root = operand_def(i32)
    comm = operand_def(CommType)

    assembly_format = _OPERANDS


@irdl_op_definition
class ScatterVOp(CallOp):
    name = "mpix.scatterv"
    CALL: ClassVar = "MPI_Scatterv(send, counts, starts, type(send), recv, count(recv), type(recv), root, comm)"

    send = operand_def(MemRefType)
    counts = operand_def(_COUNTS)
    starts = operand_def(_COUNTS)
    recv = operand_def(MemRefType)
    root = operand_def(i32)
    comm = operand_def(CommType)

    assembly_format = _OPERANDS


@irdl_op_definition
class AllToAllVOp(CallOp):
    name = "mpix.alltoallv"
    CALL: ClassVar = (
        "MPI_Alltoallv(send, send_counts, send_starts, type(send), recv, recv_counts, recv_starts, type(recv), comm)"
    )

    send = operand_def(MemRefType)
    send_counts = operand_def(_COUNTS)
    send_starts = operand_def(_COUNTS)
    recv = operand_def(MemRefType)
    recv_counts = operand_def(_COUNTS)
    recv_starts = operand_def(_COUNTS)
    comm = operand_def(CommType)

    assembly_format = _OPERANDS


@irdl_op_definition
class RecvAnyOp(CallOp):
    name = "mpix.recv_any"
    CALL: ClassVar = "MPI_Recv(buffer, count(buffer), type(buffer), MPI_ANY_SOURCE, tag, comm, MPI_STATUS_IGNORE)"

    buffer = operand_def(MemRefType)
    tag = operand_def(i32)
    comm = operand_def(CommType)

    assembly_format = _OPERANDS


@irdl_op_definition
class SendRecvOp(CallOp):
    name = "mpix.sendrecv"
    CALL: ClassVar = (
        "MPI_Sendrecv(send, count(send), type(send), dest, tag,"
        " recv, count(recv), type(recv), source, tag, comm, MPI_STATUS_IGNORE)"
    )

    send = operand_def(MemRefType)
    dest = operand_def(i32)
    recv = operand_def(MemRefType)
    source = operand_def(i32)
    tag = operand_def(i32)
    comm = operand_def(CommType)

    assembly_format = _OPERANDS


@irdl_op_definition
class WaitAllOp(CallOp):
    name = "mpix.waitall"
    CALL: ClassVar = "MPI_Waitall(count(requests), requests, MPI_STATUSES_IGNORE)"

    requests = var_operand_def(RequestType)

    assembly_format = "`(` $requests `)` attr-dict"


@irdl_op_definition
class TestOp(CallOp):
    """`done` is not 0 once the transfer is over. `pending` takes the request's place in later calls."""

    name = "mpix.test"
    CALL: ClassVar = "MPI_Test(update(request), out(done), MPI_STATUS_IGNORE)"

    request = operand_def(RequestType)
    pending = result_def(RequestType)
    done = result_def(i32)

    assembly_format = "`(` $request `)` attr-dict"


@irdl_op_definition
class GridSizeOp(IRDLOperation):
    """The size along `axis` when the ranks of `comm` form a grid whose `shape` is partly left to run time.

    A kernel's communicator is Cartesian and knows its sizes. For `MPI_COMM_WORLD`, `MPI_Dims_create` chooses them.
    """

    name = "mpix.grid_size"

    comm = operand_def(CommType)
    shape = prop_def(DenseArrayBase[I64])
    axis = prop_def(IntegerAttr[I32])
    size = result_def(i32)

    traits = traits_def(NoMemoryEffect())
    assembly_format = "`(` $comm `)` `axis` $axis `of` $shape attr-dict"

    def verify_(self) -> None:
        if not 0 <= self.axis.value.data < len(self.shape) <= MAX_GRID_RANK:
            raise CompileError(f"expected an axis of a grid that has at most {MAX_GRID_RANK}", self)


CALLS: tuple[type[CallOp], ...] = (BcastOp, ReduceOp, ReduceScatterOp, AllGatherVOp, GatherVOp, ScatterVOp, AllToAllVOp)
CALLS += (RecvAnyOp, SendRecvOp, WaitAllOp, TestOp)

DIALECT = Dialect("mpix", [*CALLS, GridSizeOp])
