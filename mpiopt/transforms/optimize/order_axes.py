"""Stores a temporary in the order in which it is read, so that a transpose vanishes.

    %g = compute [i, j, k] [Output([i, j], combine="addf")] { read %a[k, i] * read %b[k, j] }
    %w = compute [i, j] { read %w0[i, j] - read %g[j, i] }

becomes

    %g = compute [i, j, k] [Output([j, i], combine="addf")] { ... }
    %w = compute [i, j] { read %w0[i, j] - read %g[i, j] }

A matrix product writes either order as fast, and reads either too. A map takes it over only from several users.
"""

from dataclasses import dataclass

from xdsl.ir import OpResult

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import arrays_read, reads_of, users_of
from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.xdsl_private import set_type
from mpiopt.transforms.kernel_pass import Form, KernelPass, statements


@dataclass(frozen=True)
class OrderAxes(KernelPass):
    """Choose the order of each temporary's axes to suit its users."""

    name = "order-axes"
    latest = Form.WHOLE

    def rewrite(self, kernel: core.KernelOp) -> None:
        for op in reversed(list(statements(kernel.body))):
            if (
                isinstance(op, core.ComputeOp)
                and len(op.results) == 1
                and array_type(op.result).geometry.layout is None
            ):
                wanted = _wanted_last(op.results[0])
                if len(set(wanted)) == 1 and wanted[0] != len(op.spec.outputs[0].at) - 1 and _is_cheap(op, wanted):
                    _move_last(op, wanted[0])


def _wanted_last(array: OpResult) -> list[int]:
    """For each map that reads the array, the axis that follows the map's own last one."""
    if not all(isinstance(use.operation, core.ReadOp) for use in array.uses):
        return []
    axes: list[int] = []
    for user in users_of(array):
        if isinstance(user, core.ComputeOp) and not cost.is_contraction(user) and user.spec.outputs[0].at:
            last = user.domain[-1].index if user.spec.outputs[0].combine else user.spec.outputs[0].at[-1]
            reads = (read for read in reads_of(user) if read.array is array)
            axes += {axis for read in reads for axis, index in enumerate(read.at) if index - index.offset == last}
    return axes


def _is_cheap(op: core.ComputeOp, wanted: list[int]) -> bool:
    if not cost.is_contraction(op):
        return len(wanted) > len(arrays_read(op))
    index = op.spec.outputs[0].at[wanted[0]]
    return not all(index.symbols <= notation.symbols_in(read.at) for read in reads_of(op))  # it is no batch index


def _move_last(op: core.ComputeOp, axis: int) -> None:
    def moved(at: Point) -> Point:
        return (*at[:axis], *at[axis + 1 :], at[axis])

    (output,), kind = op.spec.outputs, array_type(op.result)
    op.spec = core.MapReduce(op.domain, (notation.replace(output, at=moved(output.at)),))
    set_type(op.result, kind.having(shape=moved(kind.shape)))
    for use in op.result.uses:
        assert isinstance(use.operation, core.ReadOp)
        use.operation.spec = core.Access(moved(use.operation.spec.at))
