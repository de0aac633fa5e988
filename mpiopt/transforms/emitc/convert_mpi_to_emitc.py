"""Convert the `mpi` dialect to calls of MPI's C interface.

    mpi.send(%row, %tag, %peer, %comm) : memref<16xf32>, i32, i32

    MPI_Send(row, 16, MPI_FLOAT, peer, tag, comm);

A strided message travels in place, as a derived datatype. A collective copies a buffer through a dense one if it is
strided, or if MPI would not reduce its element type correctly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import IntegerType, bf16, f16, f32, f64, i1, i32
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.ir.diagnostics import CompileError, warn
from mpiopt.ir.dialects import emitc, mpi, mpix
from mpiopt.ir.passes import Pass
from mpiopt.transforms.emitc.conversion import scalars
from mpiopt.transforms.emitc.conversion.builder import Index
from mpiopt.transforms.emitc.conversion.driver import Conversion, Rule, refuse
from mpiopt.transforms.emitc.conversion.memrefs import View, copy
from mpiopt.transforms.emitc.conversion.prelude import convert
from mpiopt.transforms.emitc.conversion.types import (
    MPI_COMM,
    MPI_REQUEST,
    VOID_POINTER,
    c_type,
    is_unsigned,
    size_in_bytes,
    storage_width,
    width,
)

_DATATYPE = emitc.OpaqueType("MPI_Datatype")
_OPERATION = emitc.OpaqueType("MPI_Op")
_STATUS_POINTER = emitc.PointerType(emitc.OpaqueType("MPI_Status"))
_INT_MAX = 2**31 - 1

_DATATYPES: dict[Attribute, str] = {
    f32: "MPI_FLOAT",
    f64: "MPI_DOUBLE",
    i1: "MPI_C_BOOL",
    f16: "MPI_UINT16_T",
    bf16: "MPI_UINT16_T",
}
_ON_BOOLS = {  # MPI has only the logical operations on bool.
    **dict.fromkeys(("MPI_MIN", "MPI_PROD", "MPI_BAND"), "MPI_LAND"),
    **dict.fromkeys(("MPI_MAX", "MPI_BOR"), "MPI_LOR"),
    **dict.fromkeys(("MPI_SUM", "MPI_BXOR"), "MPI_LXOR"),
}
_ON_FLOATS = ("MPI_MAX", "MPI_MIN", "MPI_SUM", "MPI_PROD")
_ON_PAIRS = ("MPI_MINLOC", "MPI_MAXLOC")
_ON_NOTHING = ("MPI_OP_NULL", "MPI_REPLACE")
_FRESH_STORAGE = ("memref.alloc", "memref.alloca")


@dataclass(frozen=True)
class ConvertMpiToEmitC(Pass):
    """Convert the mpi dialect to calls of MPI's C interface."""

    name = "convert-mpi-to-emitc"

    def run(self, root: Operation) -> None:
        convert(root, RULES)


def call_mpi(
    c: Conversion, op: Operation, function: str, arguments: Sequence[SSAValue], gives: Attribute | None = None
) -> list[SSAValue]:
    """The op's results: the return code if it has one, then what the function `gives` through a last argument."""
    outputs = [] if gives is None else [c.variable(gives, f"{op.results[-1].name_hint or 'mpi'}_out")]
    codes = [i32] * (len(op.results) - len(outputs))
    return [*c.perform(function, [*arguments, *map(c.address, outputs)], *codes), *map(c.load, outputs)]


def _direct(function: str, gives: Attribute | None, c: Conversion, op: Operation) -> list[SSAValue]:
    return call_mpi(c, op, function, c.values(op.operands), gives)


def _init(c: Conversion, op: Operation) -> list[SSAValue]:
    return call_mpi(c, op, "MPI_Init", [c.literal("NULL", VOID_POINTER)] * 2)


def count_of(c: Conversion, count: Index) -> SSAValue:
    if isinstance(count, int) and count <= _INT_MAX:
        return c.integer(count, i32)
    return c.perform("mpiopt_count", [count], i32)[0]


def datatype_of(c: Conversion, element: Attribute) -> SSAValue:
    name = _DATATYPES.get(element) or f"MPI_{'U' * is_unsigned(element)}INT{storage_width(element)}_T"
    return c.literal(name, _DATATYPE)


def _message(function: str, c: Conversion, op: Operation) -> list[SSAValue]:
    buffer, tag, peer, comm = op.operands
    view = View.of(c, buffer)
    datatype, derived = datatype_of(c, view.element), None
    if not view.is_contiguous:
        for size, stride in reversed(list(zip(view.sizes, view.strides(c), strict=True))):
            arguments = [datatype, count_of(c, size), c.product(stride, size_in_bytes(view.element))]
            (datatype,) = c.perform("mpiopt_repeat", arguments, _DATATYPE)
        derived = c.variable(_DATATYPE, "layout")
        c.assign(derived, datatype)
        c.perform("MPI_Type_commit", [c.address(derived)])
        datatype = c.load(derived)
    envelope = [view.pointer(c), count_of(c, 1 if derived else view.count(c)), datatype, *c.values([peer, tag, comm])]
    if function == "MPI_Recv":
        envelope.append(c.literal("MPI_STATUS_IGNORE", _STATUS_POINTER))
    results = call_mpi(c, op, function, envelope, MPI_REQUEST if function.startswith("MPI_I") else None)
    if derived:
        c.perform("MPI_Type_free", [c.address(derived)])  # MPI keeps it for a transfer that is under way.
    return results


def grid_arguments(c: Conversion, shape: Sequence[int]) -> list[SSAValue]:
    """A grid's rank and its sizes, with 0 for one that is left to run time."""
    return [c.integer(max(number, 0), i32) for number in (len(shape), *shape)]


def _comm_split(c: Conversion, op: Operation) -> Sequence[SSAValue]:
    """For the groups of a grid, a helper that caches them works out the members without the colour and key."""
    assert isinstance(op, mpi.CommSplitOp)
    if (group := mpix.group_of(op)) is None:
        return _direct("MPI_Comm_split", MPI_COMM, c, op)
    shape, axes = group
    numbers = [c.integer(len(axes), i32), *grid_arguments(c, shape), *(c.integer(axis, i32) for axis in axes)]
    return c.perform("mpiopt_group", [c.value(op.comm), *numbers], MPI_COMM)


def _wait(c: Conversion, op: Operation) -> list[SSAValue]:
    request = c.variable(MPI_REQUEST, "pending")
    c.assign(request, c.value(op.operands[0]))
    return call_mpi(c, op, "MPI_Wait", [c.address(request), c.literal("MPI_STATUS_IGNORE", _STATUS_POINTER)])


def _transfer(c: Conversion, source: View, target: View) -> None:
    def convert_element(value: SSAValue) -> SSAValue:
        if isinstance(target.element, IntegerType):
            return scalars.wrapped(c, value, target.element)
        return scalars.rounded(c, scalars.widened(c, value), target.element)

    copy(c, source, target, None if source.element == target.element else convert_element)


def _staged(c: Conversion, view: View, element: Attribute, *, filled: bool) -> View:
    """`view` itself if it is contiguous and has that element type, else a new buffer that is and has."""
    if view.is_contiguous and view.element == element:
        return view
    stage = View.allocate(c, element, view.sizes)
    if filled:
        _transfer(c, view, stage)
    return stage


def _unstage(c: Conversion, stage: View, view: View, *, changed: bool) -> None:
    if stage is not view:
        if changed:
            _transfer(c, stage, view)
        stage.free(c)


def _buffers(c: Conversion, op: Operation) -> tuple[View, View]:
    send, receive = (View.of(c, buffer) for buffer in op.operands[:2])
    if c_type(send.element) != c_type(receive.element):
        message = f"'{op.name}' cannot put {send.element} into {receive.element}"
        raise CompileError(message, op, hint="give both buffers one element type")
    return send, receive


def _allgather(c: Conversion, op: Operation) -> list[SSAValue]:
    send, receive = _buffers(c, op)
    source, target = (_staged(c, view, view.element, filled=True) for view in (send, receive))
    block = [count_of(c, send.count(c)), datatype_of(c, send.element)]
    arguments = [source.pointer(c), *block, target.pointer(c), *block, c.value(op.operands[2])]
    results = call_mpi(c, op, "MPI_Allgather", arguments)
    _unstage(c, source, send, changed=False)
    _unstage(c, target, receive, changed=True)
    return results


def _reduced_as(element: Attribute, reduction: str) -> Attribute:
    """MPI has no 16-bit floats, and Open MPI 4.1 saturates sums of narrow integers where they should wrap."""
    if element in (f16, bf16):
        return f32
    if reduction in ("MPI_SUM", "MPI_PROD") and isinstance(element, IntegerType) and 1 < element.bitwidth < 32:
        return i32
    return element


def _reduce(function: str, c: Conversion, op: Operation) -> list[SSAValue]:
    assert isinstance(op, mpi.ReducingOp)
    send, receive = _buffers(c, op)
    reduction = op.reduction.name
    element = _reduced_as(send.element, reduction)
    count, datatype = receive.count(c), datatype_of(c, element)
    if reduction in _ON_PAIRS:
        if element != i32 or not receive.sizes or receive.sizes[-1] != 2:
            hint = "use a memref<...x2xi32> of pairs, each a value and its index"
            raise CompileError(f"{reduction} cannot reduce a {op.recvbuf.type}", op, hint=hint)
        count, datatype = c.product(*receive.sizes[:-1]), c.literal("MPI_2INT", _DATATYPE)
    elif reduction in _ON_NOTHING or (element in (f32, f64) and reduction not in _ON_FLOATS):
        warn(f"MPI does not define {reduction} for a reduction of {send.element}: the call fails with MPI_ERR_OP", op)
    elif width(element) == 1:
        reduction = _ON_BOOLS.get(reduction, reduction)
    source, target = _staged(c, send, element, filled=True), _staged(c, receive, element, filled=False)
    data = source.pointer(c)
    if source is send and target is receive:
        if op.sendbuf is op.recvbuf:
            data = c.literal("MPI_IN_PLACE", VOID_POINTER)
        elif not all(getattr(buffer.owner, "name", "") in _FRESH_STORAGE for buffer in op.operands[:2]):
            data = c.call("mpiopt_in_place", [data, target.pointer(c)], VOID_POINTER)
    arguments = [data, target.pointer(c), count_of(c, count), datatype, c.literal(reduction, _OPERATION)]
    results = call_mpi(c, op, function, [*arguments, c.value(op.comm)])
    _unstage(c, source, send, changed=False)
    _unstage(c, target, receive, changed=True)
    return results


def _error_class(c: Conversion, op: Operation) -> SSAValue:
    return c.call("mpiopt_error_class", c.values(op.operands), i32)


def _retval_check(c: Conversion, op: Operation) -> SSAValue:
    """A return code may say more than its class does, unless that is success."""
    assert isinstance(op, mpi.RetvalCheckOp)
    code = c.value(op.val) if op.errclass.data == "MPI_SUCCESS" else _error_class(c, op)
    return c.compare("eq", code, c.literal(op.errclass.data, i32))


RULES: dict[str, Rule] = {
    "mpi": refuse,
    "mpi.init": _init,
    "mpi.finalize": partial(_direct, "MPI_Finalize", None),
    "mpi.comm_world": lambda c, op: c.literal("MPI_COMM_WORLD", MPI_COMM),
    "mpi.comm_rank": partial(_direct, "MPI_Comm_rank", i32),
    "mpi.comm_size": partial(_direct, "MPI_Comm_size", i32),
    "mpi.comm_split": _comm_split,
    "mpi.barrier": partial(_direct, "MPI_Barrier", None),
    "mpi.send": partial(_message, "MPI_Send"),
    "mpi.recv": partial(_message, "MPI_Recv"),
    "mpi.isend": partial(_message, "MPI_Isend"),
    "mpi.irecv": partial(_message, "MPI_Irecv"),
    "mpi.wait": _wait,
    "mpi.allgather": _allgather,
    "mpi.allreduce": partial(_reduce, "MPI_Allreduce"),
    "mpi.reduce_scatter_block": partial(_reduce, "MPI_Reduce_scatter_block"),
    "mpi.error_class": _error_class,
    "mpi.retval_check": _retval_check,
}
