"""The rules that turn `mpix` ops into C calls, each as its `CALL` says."""

from xdsl.dialects.builtin import MemRefType, i32
from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import mpi, mpix
from mpiopt.ir.dialects._common import integers
from mpiopt.transforms.emitc.conversion.driver import Conversion, Rule
from mpiopt.transforms.emitc.conversion.memrefs import View
from mpiopt.transforms.emitc.convert_mpi_to_emitc import count_of, datatype_of, grid_arguments


def _call(c: Conversion, op: Operation) -> None:
    assert isinstance(op, mpix.CallOp)

    def argument(taken: str, name: str) -> SSAValue:
        if name == "op" and isinstance(op, mpi.WithReduction):
            name = op.reduction.name
        if name.startswith("MPI_"):
            return c.literal(name, i32)
        operand: SSAValue = getattr(op, name)
        if not isinstance(operand.type, MemRefType):
            return c.value(operand)
        view = View.of(c, operand)
        if taken == "count":
            return count_of(c, view.count(c))
        return datatype_of(c, view.element) if taken == "type" else view.pointer(c)

    function, arguments = mpix.parse_call(op.CALL)
    c.perform(function, [argument(*each) for each in arguments])


def _grid_size(c: Conversion, op: Operation) -> SSAValue:
    assert isinstance(op, mpix.GridSizeOp)
    arguments = [c.value(op.comm), c.integer(op.axis.value.data, i32), *grid_arguments(c, integers(op.shape))]
    return c.perform("mpiopt_grid_size", arguments, i32)[0]


RULES: dict[str, Rule] = {**{op.name: _call for op in mpix.CALLS}, mpix.GridSizeOp.name: _grid_size}
