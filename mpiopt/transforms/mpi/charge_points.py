"""Tells a simulator how much each nest computes.

    nest %b [first <= i < end, 0 <= j < N]

becomes

    nest %b [first <= i < end, 0 <= j < N]; tile.charge ((end - first) * N)

A point is one run of a body, so one multiply-add of a matrix product. Only `mpiopt-run --simulate` asks for this pass.
"""

from dataclasses import dataclass

from mpiopt.ir.dialects import core, tile
from mpiopt.ir.index import maximum, product
from mpiopt.transforms.kernel_pass import KernelPass, statements


@dataclass(frozen=True)
class ChargePoints(KernelPass):
    """After each nest, report its number of points to a simulator."""

    name = "charge-points"

    def rewrite(self, kernel: core.KernelOp) -> None:
        for op in statements(kernel.body):
            if isinstance(op, tile.NestOp | tile.GemmOp) and op.spec.domain and op.parent:
                points = product(maximum(span.part.length if span.part else span.extent, 0) for span in op.spec.domain)
                op.parent.insert_op_after(tile.ChargeOp(core.Expression(points)), op)
