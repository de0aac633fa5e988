"""Brings the halos of different arrays side by side, so that they share one message for each neighbour.

    %u_halo = fetch %u; %p = compute { ... %u_halo ... }; %v_halo = fetch %v; %q = compute { ... %v_halo ... }

becomes, where %v is known by then,

    %u_halo = fetch %u; %v_halo = fetch %v; %p = compute { ... %u_halo ... }; %q = compute { ... %v_halo ... }
"""

from dataclasses import dataclass

from xdsl.ir import Operation

from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core.builder import bound_by
from mpiopt.transforms.kernel_pass import Form, KernelPass, blocks, inner_blocks, move_before


@dataclass(frozen=True)
class MergeHalos(KernelPass):
    """Fetch the halos of several arrays together, across the statements between them."""

    name = "merge-halos"
    earliest, latest = Form.PARTITIONED, Form.BOUND

    def rewrite(self, kernel: core.KernelOp) -> None:
        for block in blocks(kernel.body):
            last: Operation | None = None
            since: set[Operation] = set()
            for op in list(block.ops):
                if isinstance(op, core.FetchOp) and op.spec.cause == "halo":
                    if last is None or op.operands[0].owner in since:
                        since = set()
                    elif last.next_op and last.next_op is not op:
                        move_before([op], last.next_op)
                    last = op
                elif bound_by(op) or inner_blocks(op) or isinstance(op, core.RequireOp):
                    last = None
                else:
                    since.add(op)
