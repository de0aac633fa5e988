"""Fetches each thing once.

    scf.for { %a = fetch %c (left); ...; %b = fetch %c (right); ... }

becomes, where the loop does not change %c,

    %a = fetch %c (left, right); scf.for { ... }
"""

from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis.control import Loop, is_defined_in
from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core.builder import names_bound_by
from mpiopt.transforms.kernel_pass import Form, KernelPass, blocks, inner_blocks, move_before, replace_op, statements
from mpiopt.transforms.partition.needs import united
from mpiopt.transforms.prologue import symbols_of


@dataclass(frozen=True)
class MergeFetches(KernelPass):
    """Hoist fetches of constant arrays out of loops, and merge the fetches of one array."""

    name = "merge-fetches"
    earliest, latest = Form.PARTITIONED, Form.BOUND

    def rewrite(self, kernel: core.KernelOp) -> None:
        for block in blocks(kernel.body):
            _merge(block)
            if isinstance(loop := block.parent_op(), Loop):
                _hoist(block, loop)


def _hoist(block: Block, loop: Operation) -> None:
    varying = names_bound_by(op for inner in inner_blocks(loop) for op in statements(inner))
    for op in list(block.ops):
        if isinstance(op, core.FetchOp) and not is_defined_in(op.operands[0], loop) and not symbols_of(op) & varying:
            move_before([op], loop)


def _merge(block: Block) -> None:
    earlier: dict[SSAValue, list[core.FetchOp]] = {}
    for op in list(block.ops):
        if not isinstance(op, core.FetchOp):
            continue
        candidates = earlier.setdefault(op.operands[0], [])
        twin = next((other for other in candidates if _can_serve(other, op)), None)
        if twin is None:
            candidates.append(op)
        else:
            twin.spec = notation.replace(twin.spec, needs=united(twin.spec.needs + op.spec.needs))
            replace_op(op, [twin.result])


def _can_serve(first: core.FetchOp, second: core.FetchOp) -> bool:
    if first.result.type != second.result.type:
        return False
    both_near = first.spec.cause == second.spec.cause == "halo" and symbols_of(second) <= symbols_of(first)
    return both_near or first.spec.needs == second.spec.needs
