"""Upstream's `mpi` dialect: one op for each MPI call, on memrefs.

Most ops have an optional first result, the call's return code. An op that communicates declares no effects, which
means that it may have any: no pass merges, moves or drops it.
"""

from abc import ABC
from enum import IntEnum

from xdsl.dialects.builtin import I32, IntegerAttr, MemRefType, i1, i32
from xdsl.ir import Attribute, Data, Dialect, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_result_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect, Pure

from mpiopt.ir.diagnostics import CompileError

_ERRORS = """
    ACCESS AMODE ARG ASSERT BAD_FILE BASE BUFFER COMM CONVERSION COUNT DIMS DISP DUP_DATAREP ERRHANDLER FILE FILE_EXISTS
    FILE_IN_USE GROUP INFO INFO_KEY INFO_NOKEY INFO_VALUE IN_STATUS INTERN IO KEYVAL LOCKTYPE NAME NO_MEM NO_SPACE
    NO_SUCH_FILE NOT_SAME OP OTHER PENDING PORT PROC_ABORTED QUOTA RANK READ_ONLY REQUEST RMA_ATTACH RMA_CONFLICT
    RMA_FLAVOR RMA_RANGE RMA_SHARED RMA_SYNC ROOT SERVICE SESSION SIZE SPAWN TAG TOPOLOGY TRUNCATE TYPE UNKNOWN
    UNSUPPORTED_DATAREP UNSUPPORTED_OPERATION VALUE_TOO_LARGE WIN LASTCODE
"""
ERROR_CLASSES = ("MPI_SUCCESS", *(f"MPI_ERR_{error}" for error in _ERRORS.split()))


class Reduction(IntEnum):
    """MPI's predefined operations, under their C names and with the numbers that the generic form prints."""

    MPI_OP_NULL = 0
    MPI_MAX = 1
    MPI_MIN = 2
    MPI_SUM = 3
    MPI_PROD = 4
    MPI_LAND = 5
    MPI_BAND = 6
    MPI_LOR = 7
    MPI_BOR = 8
    MPI_LXOR = 9
    MPI_BXOR = 10
    MPI_MINLOC = 11
    MPI_MAXLOC = 12
    MPI_REPLACE = 13


@irdl_attr_definition
class RetvalType(ParametrizedAttribute, TypeAttribute):
    name = "mpi.retval"


@irdl_attr_definition
class CommType(ParametrizedAttribute, TypeAttribute):
    name = "mpi.comm"


@irdl_attr_definition
class RequestType(ParametrizedAttribute, TypeAttribute):
    name = "mpi.request"


@irdl_attr_definition
class StatusType(ParametrizedAttribute, TypeAttribute):
    name = "mpi.status"


@irdl_attr_definition
class ErrorClassAttr(Data[str]):
    """The C name of an error class."""

    name = "mpi.errclass"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            start = parser.pos
            if (name := parser.parse_identifier()) not in ERROR_CLASSES:
                parser.raise_error(f"{name} is not an MPI error class, such as MPI_SUCCESS or MPI_ERR_RANK", start)
            return name

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_custom_directive
class ReductionName(CustomDirective):
    """`MPI_SUM`, for an attribute that holds its number."""

    number: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        start = parser.pos
        if (name := parser.parse_identifier()) not in Reduction.__members__:
            parser.raise_error(f"{name} is not one of {', '.join(Reduction.__members__)}", start)
        self.number.set(state, IntegerAttr(Reduction[name].value, i32))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        assert isinstance(op, WithReduction)
        state.print_whitespace(printer)
        printer.print_string(op.reduction.name)


_RETVAL = " (`->` type($retval)^)?"


@irdl_op_definition
class InitOp(IRDLOperation):
    name = "mpi.init"
    retval = opt_result_def(RetvalType)
    assembly_format = "attr-dict (`:` type($retval)^)?"


@irdl_op_definition
class FinalizeOp(IRDLOperation):
    name = "mpi.finalize"
    retval = opt_result_def(RetvalType)
    assembly_format = "attr-dict (`:` type($retval)^)?"


@irdl_op_definition
class CommWorldOp(IRDLOperation):
    name = "mpi.comm_world"

    comm = result_def(CommType)

    traits = traits_def(Pure())
    assembly_format = "attr-dict `:` type($comm)"

    def __init__(self) -> None:
        super().__init__(result_types=[CommType()])


class CommQuery(IRDLOperation, ABC):
    """Its answer never changes, but it is not speculatable: before `mpi.init` it is an error."""

    comm = operand_def(CommType)

    traits = traits_def(NoMemoryEffect())

    def __init__(self, comm: SSAValue) -> None:
        super().__init__(operands=[comm], result_types=[None, i32])


@irdl_op_definition
class CommRankOp(CommQuery):
    name = "mpi.comm_rank"
    retval = opt_result_def(RetvalType)
    rank = result_def(i32)
    assembly_format = "`(` $comm `)` attr-dict `:` type(results)"


@irdl_op_definition
class CommSizeOp(CommQuery):
    name = "mpi.comm_size"
    retval = opt_result_def(RetvalType)
    size = result_def(i32)
    assembly_format = "`(` $comm `)` attr-dict `:` type(results)"


@irdl_op_definition
class CommSplitOp(IRDLOperation):
    name = "mpi.comm_split"

    comm = operand_def(CommType)
    color = operand_def(i32)
    key = operand_def(i32)
    retval = opt_result_def(RetvalType)
    newcomm = result_def(CommType)

    assembly_format = "`(` $comm `,` $color `,` $key `)` attr-dict `:` type(results)"


class MessageOp(IRDLOperation, ABC):
    """One end of a message. `peer` is the destination of a send and the source of a receive."""

    ref = operand_def(MemRefType)
    tag = operand_def(i32)
    peer = operand_def(i32)
    comm = operand_def(CommType)


_MESSAGE = "`(` $ref `,` $tag `,` $peer `,` $comm `)` attr-dict `:` type($ref) `,` type($tag) `,` type($peer)"


@irdl_op_definition
class SendOp(MessageOp):
    name = "mpi.send"
    retval = opt_result_def(RetvalType)
    assembly_format = _MESSAGE + _RETVAL


@irdl_op_definition
class RecvOp(MessageOp):
    name = "mpi.recv"
    retval = opt_result_def(RetvalType)
    assembly_format = _MESSAGE + _RETVAL


@irdl_op_definition
class ISendOp(MessageOp):
    name = "mpi.isend"
    retval = opt_result_def(RetvalType)
    req = result_def(RequestType)
    assembly_format = _MESSAGE + " `->` type(results)"


@irdl_op_definition
class IRecvOp(MessageOp):
    name = "mpi.irecv"
    retval = opt_result_def(RetvalType)
    req = result_def(RequestType)
    assembly_format = _MESSAGE + " `->` type(results)"


@irdl_op_definition
class WaitOp(IRDLOperation):
    name = "mpi.wait"
    req = operand_def(RequestType)
    retval = opt_result_def(RetvalType)
    assembly_format = "`(` $req `)` attr-dict `:` type($req)" + _RETVAL


@irdl_op_definition
class BarrierOp(IRDLOperation):
    name = "mpi.barrier"
    comm = operand_def(CommType)
    retval = opt_result_def(RetvalType)
    assembly_format = "`(` $comm `)` attr-dict" + _RETVAL


class CollectiveOp(IRDLOperation, ABC):
    sendbuf = operand_def(MemRefType)
    recvbuf = operand_def(MemRefType)
    comm = operand_def(CommType)
    retval = opt_result_def(RetvalType)


_BUFFER_TYPES = "attr-dict `:` type($sendbuf) `,` type($recvbuf)" + _RETVAL


class WithReduction(IRDLOperation, ABC):
    op = prop_def(IntegerAttr[I32])

    @property
    def reduction(self) -> Reduction:
        return Reduction(self.op.value.data)

    def verify_(self) -> None:
        if not 0 <= self.op.value.data < len(Reduction):
            raise CompileError(f"no MPI reduction has the number {self.op.value.data}", self)


class ReducingOp(CollectiveOp, WithReduction, ABC):
    custom_directives = (ReductionName,)


_REDUCTION = "`(` $sendbuf `,` $recvbuf `,` custom<ReductionName>($op) `,` $comm `)` " + _BUFFER_TYPES


@irdl_op_definition
class AllGatherOp(CollectiveOp):
    name = "mpi.allgather"
    assembly_format = "`(` $sendbuf `,` $recvbuf `,` $comm `)` " + _BUFFER_TYPES


@irdl_op_definition
class AllReduceOp(ReducingOp):
    name = "mpi.allreduce"
    assembly_format = _REDUCTION


@irdl_op_definition
class ReduceScatterBlockOp(ReducingOp):
    name = "mpi.reduce_scatter_block"
    assembly_format = _REDUCTION

    def verify_(self) -> None:
        super().verify_()
        if (sent := element_type(self.sendbuf)) != (received := element_type(self.recvbuf)):
            raise CompileError(f"'{self.name}' cannot reduce {sent} into {received}", self)


@irdl_op_definition
class RetvalCheckOp(IRDLOperation):
    name = "mpi.retval_check"

    val = operand_def(RetvalType)
    errclass = prop_def(ErrorClassAttr)
    res = result_def(i1)

    traits = traits_def(Pure())
    assembly_format = "$val `=` $errclass attr-dict `:` type($res)"


@irdl_op_definition
class ErrorClassOp(IRDLOperation):
    name = "mpi.error_class"

    val = operand_def(RetvalType)
    errclass = result_def(RetvalType)

    traits = traits_def(NoMemoryEffect())
    assembly_format = "$val attr-dict `:` type($val)"


def element_type(buffer: SSAValue) -> Attribute:
    assert isinstance(buffer.type, MemRefType)
    element: Attribute = buffer.type.element_type
    return element


DIALECT = Dialect(
    "mpi",
    [
        *(InitOp, FinalizeOp, CommWorldOp, CommRankOp, CommSizeOp, CommSplitOp),
        *(SendOp, RecvOp, ISendOp, IRecvOp, WaitOp),
        *(BarrierOp, AllGatherOp, AllReduceOp, ReduceScatterBlockOp),
        *(RetvalCheckOp, ErrorClassOp),
    ],
    [RetvalType, CommType, RequestType, StatusType, ErrorClassAttr],
)
