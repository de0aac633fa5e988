"""Lays out the windows of a convolution as a matrix, where its channels are not the last axis.

    nest %y [b, f, i, j, m, n, c] { read %w[f, c, m, n] * when (...) { read %x[b, c, i + m - 1, j + n - 1] } }

becomes

    for b, for a strip of i { nest %staged [c, m, n, i, j] { when (...) ... }; nest %y { read %w * read %staged } }

which is one long matrix product for each strip. Any other right factor that is more than a read is staged alike.
"""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from mpiopt.analysis.accesses import arrays_read
from mpiopt.ir.dialects import core, tile
from mpiopt.transforms.kernel_pass import Form, KernelPass, statements
from mpiopt.transforms.loops.products import COLUMN, NARROWEST, ROW, TERM, factors_of, in_role, nominal_length, touch_of
from mpiopt.transforms.loops.stage_factor import stage_columns
from mpiopt.transforms.prologue import Prologue


@dataclass(frozen=True)
class StageWindows(KernelPass):
    """Write the right factor of a product to a buffer, where it is computed or slides along the columns."""

    name = "stage-windows"
    earliest = Form.IN_MEMORY

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        for nest in statements(kernel.body):
            if isinstance(nest, tile.NestOp) and (factors := factors_of(nest)) and _needs_staging(nest, *factors):
                left = touch_of(factors[0])
                stage_columns(nest, factors[1], left.at if left else (), prologue)


def _needs_staging(nest: tile.NestOp, left: SSAValue, right: SSAValue) -> bool:
    roles = [in_role(role, nest, (left, right)) for role in (ROW, COLUMN, TERM)]
    fetches = (array.owner for array in arrays_read(nest))
    if min(map(nominal_length, roles)) < NARROWEST:
        return False
    if any(isinstance(op, core.FetchOp) and op.spec.cause == "ring" for op in fetches):
        return False
    touch, column, terms = touch_of(right), roles[1][0].name, {span.name for span in roles[2]}
    return touch is None or any(column in index.symbols and index.symbols & terms for index in touch.at)
