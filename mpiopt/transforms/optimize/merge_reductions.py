"""Finishes independent reductions of one kind in one call.

    %a = combine %pa; %mean = compute { read %a ... }; %pb = compute ...; %b = combine %pb

becomes, where %pb does not depend on %a,

    %pb = compute ...; %a, %b = combine %pa, %pb; %mean = compute { read %a ... }

Their elements are copied into one buffer, so only small arrays qualify, whose cost is the call's latency.
"""

from dataclasses import dataclass

from xdsl.ir import Operation

from mpiopt.analysis import cost
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder, Symbols, bound_by
from mpiopt.transforms.kernel_pass import Form, KernelPass, blocks, erase, inner_blocks
from mpiopt.transforms.optimize.fuse_siblings import LOOKBACK, clear_between

MOST_ELEMENTS = 1 << 16
"""At nominal sizes."""


@dataclass(frozen=True)
class MergeReductions(KernelPass):
    """Combine independent small reductions of one kind in one allreduce."""

    name = "merge-reductions"
    earliest, latest = Form.PARTITIONED, Form.BOUND

    def rewrite(self, kernel: core.KernelOp) -> None:
        symbols = Symbols.of(kernel)
        for block in blocks(kernel.body):
            for op in list(block.ops):
                if isinstance(op, core.CombineOp) and _is_small_allreduce(op) and (partner := _bring_partner(op)):
                    operands, results = (*partner.operands, *op.operands), (*partner.results, *op.results)
                    merged = core.CombineOp(op.spec, operands, [result.type for result in results])
                    Builder.at(symbols, op).insert(merged)
                    for old, new in zip(results, merged.results, strict=True):
                        old.replace_all_uses_with(new)
                    erase(partner)
                    erase(op)


def _is_small_allreduce(op: core.CombineOp) -> bool:
    kind = array_type(op.result)
    parts = kind.geometry.part or (None,) * len(kind.shape)
    small = cost.nominal_volume(part.length if part else n for part, n in zip(parts, kind.shape, strict=True))
    return small <= MOST_ELEMENTS and not op.spec.exclusive and array_type(op.operands[0]).layout == kind.layout


def _bring_partner(op: core.CombineOp) -> core.CombineOp | None:
    """An earlier reduction that can wait for `op`, with what depends on it moved behind `op`."""
    between: list[Operation] = []
    other = op.prev_op
    while other and len(between) < LOOKBACK:
        if bound_by(other) or inner_blocks(other) or isinstance(other, core.RequireOp):
            return None
        if isinstance(other, core.CombineOp) and other.spec == op.spec and _is_small_allreduce(other):
            alike = array_type(other.result).element == array_type(op.result).element
            if alike and set(other.results).isdisjoint(op.operands) and clear_between(other, between, op):
                return other
        between.insert(0, other)
        other = other.prev_op
    return None
