"""Passes the tiles of an operand round a ring, in place of gathering it, where each is worked on for long.

    %whole = fetch %x ("allgather"); compute [i, j, k] { read %whole[i, k] * read %w[k, j] }

becomes

    %blocks = fetch %x ("ring"); compute [i, j, k] { read %blocks[i, k] * read %w[k, j] }

which plan-messages turns into a loop over the ranks' blocks of i, each arriving while the one before is multiplied.
It applies to a reduction that uses every element that it reads many times: a matrix product, or a sum over all pairs.
A matrix-vector product has too little work to hide a message from each rank behind, and keeps its allgather.
"""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import arrays_read, reads_of, users_of
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import Index
from mpiopt.ir.layout import Split, grid_dimensions
from mpiopt.ir.xdsl_private import set_type
from mpiopt.targets.contract import contract_of
from mpiopt.transforms.kernel_pass import Form, KernelPass, move_before, statements

LEAST_REUSE = 64
"""How often an element must be used, at nominal sizes."""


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


def reuses_all_it_reads(op: core.ComputeOp | tile.NestOp) -> bool:
    """Whether `op` is a plain reduction, with no guard or lookup, that does far more arithmetic than it reads."""
    indices = {span.index for span in op.domain}
    if not all(output.combine and indices.issuperset(output.at) for output in op.spec.outputs):
        return False
    if any(isinstance(inner, core.WhenOp | core.LetOp) for inner in op.body.ops):
        return False
    unused = ([s.extent for s in op.domain if s.name not in notation.symbols_in(read.at)] for read in reads_of(op))
    return all(cost.nominal_volume(extents) >= LEAST_REUSE for extents in unused)


class _Route(NamedTuple):
    along: Index
    split: Split
    extent: Index


def _routes(op: Operation) -> dict[core.FetchOp, _Route]:
    if not isinstance(op, core.ComputeOp) or not reuses_all_it_reads(op):
        return {}
    kernel: Operation | None = op
    while kernel and not isinstance(kernel, core.KernelOp):
        kernel = kernel.parent_op()
    contract = contract_of(kernel) if kernel else None
    local = {Index.symbol(size.name): split for size in (contract.values if contract else ()) for split in size.layout}
    shared = grid_dimensions(tuple(span.split or local.get(span.extent) for span in op.domain))
    fetches = (array.owner for array in arrays_read(op) if isinstance(array.owner, core.FetchOp))
    return {fetch: route for fetch in fetches if (route := _route(fetch, op, shared))}


def _route(fetch: core.FetchOp, op: core.ComputeOp, shared: frozenset[int]) -> _Route | None:
    """The one axis that the fetch gathers for `op` alone.

    It must be among the grid dimensions over which the work is `shared`. Each rank takes the blocks in another order,
    so ranks that computed the same sums would differ in their last bits.
    """
    old, new = array_type(fetch.operands[0]), array_type(fetch.result)
    changed = [axis for axis, pair in enumerate(zip(old.layout, new.layout, strict=True)) if pair[0] != pair[1]]
    if new.geometry.fetched or old.geometry.part or new.geometry.part or len(changed) != 1:
        return None
    (axis,) = changed
    split, extent = old.layout[axis], old.shape[axis]
    if not split or split.width or new.layout[axis] or fetch.parent is not op.parent or users_of(fetch.result) != [op]:
        return None
    indices = {read.at[axis] for read in reads_of(op) if read.array is fetch.result}
    span = next((span for span in op.domain if indices == {span.index}), None)
    if span is None or span != core.Span(span.index, extent) or not shared.issuperset(split.grid):
        return None
    return _Route(span.index, split, extent)
