"""The rules that turn `mpix` ops into C calls, each as its `CALL` says."""

from xdsl.dialects.builtin import MemRefType, i32
from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import emitc, mpi, mpix
from mpiopt.ir.dialects._common import integers
from mpiopt.transforms.emitc.conversion.driver import Conversion, Rule
from mpiopt.transforms.emitc.conversion.memrefs import View
from mpiopt.transforms.emitc.conversion.types import MPI_REQUEST, c_type
from mpiopt.transforms.emitc.convert_mpi_to_emitc import count_of, datatype_of, grid_arguments


def _call(c: Conversion, op: Operation) -> list[SSAValue]:
    assert isinstance(op, mpix.CallOp)
    outputs: list[SSAValue] = []

    def argument(taken: str, name: str) -> SSAValue:
        if name == "op" and isinstance(op, mpi.WithReduction):
            name = op.reduction.name
        if name.startswith("MPI_"):
            return c.literal(name, i32)
        operand: SSAValue = getattr(op, name)
        if taken in ("out", "update"):
            outputs.append(c.variable(c_type(operand.type), f"{name}_out"))
            if taken == "update":
                c.assign(outputs[-1], c.value(operand))
            return c.address(outputs[-1])
        if not isinstance(operand.type, MemRefType):
            return c.value(operand)
        view = View.of(c, operand)
        if taken == "count":
            return count_of(c, view.count(c))
        return datatype_of(c, view.element) if taken == "type" else view.pointer(c)

    function, arguments = mpix.parse_call(op.CALL)
    c.perform(function, [argument(*each) for each in arguments])
    return [c.load(output) for output in outputs]


def _wait_all(c: Conversion, op: Operation) -> None:
    """The statuses are kept, because gcc warns of MPICH's MPI_STATUSES_IGNORE."""
    if not (requests := c.values(op.operands)):
        return
    elements = {"requests": MPI_REQUEST, "statuses": emitc.OpaqueType("MPI_Status")}
    arrays = [c.variable(emitc.ArrayType([len(requests)], kind), name) for name, kind in elements.items()]
    for position, request in enumerate(requests):
        c.assign(c.pure(emitc.SubscriptOp(arrays[0], [c.integer(position)])), request)
    c.perform("MPI_Waitall", [c.integer(len(requests), i32), *arrays])


def _grid_size(c: Conversion, op: Operation) -> SSAValue:
    assert isinstance(op, mpix.GridSizeOp)
    arguments = [c.value(op.comm), c.integer(op.axis.value.data, i32), *grid_arguments(c, integers(op.shape))]
    return c.perform("mpiopt_grid_size", arguments, i32)[0]


RULES: dict[str, Rule] = {
    **{op.name: _call for op in mpix.CALLS},
    mpix.GridSizeOp.name: _grid_size,
    mpix.WaitAllOp.name: _wait_all,
}
