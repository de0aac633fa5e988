"""Adds up a product round a ring, one owner's block at a time, in place of a reduce-scatter of all of it.

    nest %partial [i, j, k] { read %h[i, k] * read %w[k, j] }; reduce %partial, %y

becomes

    for step { %block = pass %ring, %y; nest %block [i in the step's block, j, k] { ... }; finish %ring }

While a rank computes its share of one block, its sum for the block before travels on. Its own block comes last.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import f32, f64

from mpiopt.analysis.accesses import arrays_read
from mpiopt.analysis.cost import reuses_all_it_reads
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import ZERO
from mpiopt.ir.layout import Range
from mpiopt.ir.record_ops import Nothing
from mpiopt.transforms.buffer import nests
from mpiopt.transforms.buffer.liveness import tile_behind
from mpiopt.transforms.kernel_pass import KernelPass, erase, statements
from mpiopt.transforms.mpi.rings import clears_for, run_in_a_ring
from mpiopt.transforms.prologue import Prologue


@dataclass(frozen=True)
class RingScatters(KernelPass):
    """Turn a reduce-scatter behind a contraction into a ring."""

    name = "ring-scatters"

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        for op in statements(kernel.body):
            if isinstance(op, tile.ReduceOp) and len(op.operands) == 2 and isinstance(op.prev_op, tile.NestOp):
                _rewrite(op.prev_op, op, prologue)


def _rewrite(nest: tile.NestOp, reduce: tile.ReduceOp, prologue: Prologue) -> None:
    (partial, result), clear = reduce.operands, nest.prev_op
    kind, read = array_type(result), arrays_read(nest)
    is_product = tuple(nest.operands) == (partial,) and reuses_all_it_reads(nest)
    if not is_product or not isinstance(clear, tile.NestOp) or not clears_for(clear, nest):
        return
    if reduce.spec.combine != "addf" or kind.element not in (f32, f64):
        return
    if any(isinstance(array.owner, core.FetchOp) and array.owner.spec.cause == "ring" for array in read):
        return
    pairs = enumerate(zip(kind.layout, array_type(partial).layout, strict=True))
    axis, split = next((axis, split) for axis, (split, whole) in pairs if split and not whole)
    index = nest.spec.outputs[0].at[axis]
    if split.width or next(span.part for span in nest.domain if span.index == index) != Range(ZERO, kind.shape[axis]):
        return
    target = result
    if result in map(tile_behind, read):  # the result takes over an operand's buffer, which the last step still reads
        target = prologue.hoist(tile.AllocOp(Nothing(), types=[kind])).result
        target.name_hint = "sums"
        nests.copy(Builder.at(prologue.symbols, reduce), target, result)
    run_in_a_ring(nest, index, {partial: (target, axis)}, prologue)
    erase(reduce)
