"""Cuts each block of rows in two, so that one half computes while the other's allreduce is on its way.

    for block { nest %top; allreduce %top; nest %y }

becomes

    for block { nest %top; allreduce %top; nest %top'; allreduce %top'; nest %y; nest %y' }

in which overlap-reductions finds work for every allreduce. That takes twice the calls, which only a network repays.
"""

from dataclasses import dataclass
from functools import partial

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.control import BLOCKS, stripe_of
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core.builder import Builder, Symbols, bound_by
from mpiopt.ir.index import ceil_div, minimum
from mpiopt.transforms.kernel_pass import Form, KernelPass, erase, rewrite_records, statements

Reduction = tile.ReduceOp | tile.AllreduceOp


@dataclass(frozen=True)
class PipelineBlocks(KernelPass):
    """Hide the allreduces of a loop over blocks of rows behind the other half of each block."""

    name = "pipeline-blocks"
    earliest = Form.IN_MEMORY

    def rewrite(self, kernel: core.KernelOp) -> None:
        symbols = Symbols.of(kernel)
        for op in statements(kernel.body):
            if isinstance(op, scf.ForOp) and (stripe := stripe_of(op, BLOCKS)):
                _halve(op, stripe, symbols)


def _halve(loop: scf.ForOp, stripe: core.Stripe, symbols: Symbols) -> None:
    *ops, last = loop.body.block.ops
    start = next((number + 1 for number, op in enumerate(ops) if stripe.hi in bound_by(op)), len(ops))
    work = ops[start:]
    if not all(isinstance(op, tile.AllocOp | tile.NestOp | Reduction) for op in work):
        return
    if not any(isinstance(op, Reduction) for op in work):
        return
    builder = Builder.at(symbols, last)
    middle = minimum(stripe.lo + ceil_div(stripe.size, 2), stripe.hi)
    middle = builder.let(builder.index(middle), symbol=symbols.fresh("row_middle"))
    halves = [(dict[SSAValue, SSAValue](), {str(end): middle}) for end in (stripe.hi, stripe.lo)]
    for stage in _stages(work):
        for values, ends in halves:
            for op in stage:
                rewrite_records(builder.insert(op.clone(values)), partial(notation.substitute, values=ends))
    for op in reversed(work):
        erase(op)
    del loop.attributes[BLOCKS]


def _stages(ops: list[Operation]) -> list[list[Operation]]:
    """The buffers, and then runs of statements that each end in a reduction."""
    stages: list[list[Operation]] = [[op for op in ops if isinstance(op, tile.AllocOp)], []]
    for op in (op for op in ops if not isinstance(op, tile.AllocOp)):
        stages[-1].append(op)
        if isinstance(op, Reduction):
            stages.append([])
    return stages
