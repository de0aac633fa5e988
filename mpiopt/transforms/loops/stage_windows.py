"""Lays out the windows of a convolution as a matrix, where its channels are not the last axis or its image is small.

    nest %y [b, f, i, j, m, n, c] { read %w[f, c, m, n] * when (...) { read %x[b, c, i + m - 1, j + n - 1] } }

becomes

    for b, for a strip of i { nest %staged [c, m, n, i, j] { when (...) ... }; nest %y { read %w * read %staged } }

which is one long matrix product for each strip. Any other right factor that is more than a read is staged alike.
With the channels last, the buffer is the left factor, [i, j, m, n, c].
"""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from mpiopt.analysis.accesses import arrays_read, reads_of
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.transforms.kernel_pass import Form, KernelPass, statements
from mpiopt.transforms.loops.products import COLUMN, NARROWEST, ROW, TERM, factors_of, in_role, nominal_length, touch_of
from mpiopt.transforms.loops.stage_factor import is_short, stage_columns, stage_pixels
from mpiopt.transforms.prologue import Prologue


@dataclass(frozen=True)
class StageWindows(KernelPass):
    """Write a factor of a product to a buffer, where it is computed or slides over an image."""

    name = "stage-windows"
    earliest = Form.IN_MEMORY

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        for nest in statements(kernel.body):
            if not isinstance(nest, tile.NestOp) or not (factors := factors_of(nest)):
                continue
            if _needs_staging(nest, *factors):
                left = touch_of(factors[0])
                stage_columns(nest, factors[1], left.at if left else (), prologue)
            elif image := _small_image(nest, *factors):
                stage_pixels(nest, factors[0], *image, prologue)


def _small_image(nest: tile.NestOp, left: SSAValue, right: SSAValue) -> tuple[list[core.Span], list[core.Span]] | None:
    """The pixels and the window, if the left factor slides over lines too short to be a product each.

    The pixels are the rows of a convolution, and the terms of its weights' gradient.
    """
    rows, columns, terms = (in_role(role, nest, (left, right)) for role in (ROW, COLUMN, TERM))
    touch, names = touch_of(right), [{span.name for span in spans} for spans in (rows, terms)]
    slides = any(all(index.symbols & each for each in names) for read in reads_of(nest) for index in read.at)
    if not slides or touch is None or min(map(nominal_length, (rows, columns, terms))) < NARROWEST:
        return None
    if any(array_type(array).geometry.fetched for array in arrays_read(nest)):  # its halo could not be hidden
        return None
    rows.sort(key=lambda span: nest.spec.outputs[0].at.index(span.index))
    terms.sort(key=lambda span: next(axis for axis, index in enumerate(touch.at) if span.name in index.symbols))
    window, pixels = sorted((rows, terms), key=nominal_length)
    return (pixels, window) if len(pixels) > 1 and is_short(pixels[-1:]) else None


def _needs_staging(nest: tile.NestOp, left: SSAValue, right: SSAValue) -> bool:
    roles = [in_role(role, nest, (left, right)) for role in (ROW, COLUMN, TERM)]
    fetches = (array.owner for array in arrays_read(nest))
    if min(map(nominal_length, roles)) < NARROWEST:
        return False
    if any(isinstance(op, core.FetchOp) and op.spec.cause == "ring" for op in fetches):
        return False
    touch, column, terms = touch_of(right), roles[1][0].name, {span.name for span in roles[2]}
    return touch is None or any(column in index.symbols and index.symbols & terms for index in touch.at)
