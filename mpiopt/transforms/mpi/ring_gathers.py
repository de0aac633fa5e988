"""Passes the tiles of an operand round a ring, in place of gathering it, where each is worked on for long.

    %whole = fetch %x ("allgather"); compute [i, j, k] { read %whole[i, k] * read %w[k, j] }

becomes

    %blocks = fetch %x ("ring"); compute [i, j, k] { read %blocks[i, k] * read %w[k, j] }

which plan-messages turns into a loop over the ranks' blocks of i, each arriving while the one before is multiplied.
It applies to a reduction that uses every element that it reads many times: a matrix product, or a sum over all pairs.
A matrix-vector product has too little work to hide a message from each rank behind, and keeps its allgather.
The loop of `block-softmax` takes its keys and values in any order too, which gives ring attention.
"""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation

from mpiopt.analysis.accesses import arrays_read, reads_of, users_of
from mpiopt.analysis.control import stripe_of
from mpiopt.analysis.cost import reuses_all_it_reads
from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import Index
from mpiopt.ir.layout import Range, Split, grid_dimensions
from mpiopt.ir.xdsl_private import set_type
from mpiopt.targets.contract import contract_of
from mpiopt.transforms.kernel_pass import Form, KernelPass, move_before, statements


@dataclass(frozen=True)
class RingGathers(KernelPass):
    """Turn an allgather in front of a contraction into a ring."""

    name = "ring-gathers"
    earliest, latest = Form.PARTITIONED, Form.BOUND

    def rewrite(self, kernel: core.KernelOp) -> None:
        for op in statements(kernel.body):
            routes = _routes(op)
            first = next(iter(routes.values()), None)
            for fetch in (fetch for fetch, route in routes.items() if route == first):
                # Like a halo, the result takes no buffer of its own, and keeps the tile alive.
                set_type(fetch.result, array_type(fetch.operands[0]).having(fetched="halo"))
                fetch.spec = notation.replace(fetch.spec, cause="ring")
                move_before([fetch], op)


def suits_a_ring(op: core.ComputeOp, index: Index) -> bool:
    """Whether a ring can cut `op` along `index`: an operand is gathered along it, or the result scattered."""
    if any(route.along == index for route in _routes(op).values()):
        return True
    at, partial = op.spec.outputs[0].at, op.results[0]
    if len(op.results) > 1 or index not in at or not reuses_all_it_reads(op):
        return False
    combined = (user.result for user in users_of(partial) if isinstance(user, core.CombineOp))
    return any(array_type(a).layout[at.index(index)] != array_type(partial).layout[at.index(index)] for a in combined)


class _Route(NamedTuple):
    along: Index
    split: Split
    extent: Index


def _routes(op: Operation) -> dict[core.FetchOp, _Route]:
    if not stripe_of(op) and not (isinstance(op, core.ComputeOp) and reuses_all_it_reads(op)):
        return {}
    fetches = (array.owner for array in arrays_read(op) if isinstance(array.owner, core.FetchOp))
    return {fetch: route for fetch in fetches if fetch.parent is op.parent and (route := _route(fetch, op))}


def _route(fetch: core.FetchOp, op: Operation) -> _Route | None:
    """The one axis that the fetch gathers for `op` alone."""
    old, new = array_type(fetch.operands[0]), array_type(fetch.result)
    changed = [axis for axis, pair in enumerate(zip(old.layout, new.layout, strict=True)) if pair[0] != pair[1]]
    if new.geometry.fetched or old.geometry.part or new.geometry.part or len(changed) != 1:
        return None
    (axis,) = changed
    split, extent, stripe = old.layout[axis], old.shape[axis], stripe_of(op)
    if not split or split.width or new.layout[axis] or not all(op.is_ancestor(u.operation) for u in fetch.result.uses):
        return None
    for user in users_of(fetch.result):
        if not isinstance(user, core.ComputeOp):
            return None
        index, *others = {read.at[axis] for read in reads_of(user) if read.array is fetch.result}
        span = core.Span(index, extent, part=Range(stripe.lo, stripe.hi) if stripe else None)
        if others or span not in user.domain or not _shared_over(user).issuperset(split.grid):
            return None
    return _Route(stripe.span.index if stripe else index, split, extent)


def _shared_over(op: core.ComputeOp) -> frozenset[int]:
    """The grid dimensions along which the ranks do different work.

    Each takes the blocks in another order, so ranks that computed the same sums would differ in their last bits.
    """
    kernel: Operation | None = op
    while kernel and not isinstance(kernel, core.KernelOp):
        kernel = kernel.parent_op()
    contract = contract_of(kernel) if kernel else None
    local = {Index.symbol(size.name): split for size in (contract.values if contract else ()) for split in size.layout}
    return grid_dimensions(tuple(span.split or local.get(span.extent) for span in op.domain))
