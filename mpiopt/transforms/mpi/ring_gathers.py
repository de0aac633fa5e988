"""Passes the tiles of an operand round a ring, in place of gathering it, where each is worked on for long.

    %whole = fetch %x ("allgather"); compute [i, j, k] { read %whole[i, k] * read %w[k, j] }

becomes

    %blocks = fetch %x ("ring"); compute [i, j, k] { read %blocks[i, k] * read %w[k, j] }

which plan-messages turns into a loop over the ranks' blocks of i, each arriving while the one before is multiplied.
It applies to a reduction that uses every element that it reads many times: a matrix product, or a sum over all pairs.
A matrix-vector product has too little work to hide a message from each rank behind, and keeps its allgather.
"""

from dataclasses import dataclass

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of, users_of
from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import Index
from mpiopt.ir.layout import Split, grid_dimensions
from mpiopt.ir.xdsl_private import set_type
from mpiopt.targets.contract import contract_of
from mpiopt.transforms.kernel_pass import KernelPass, move_before, statements

LEAST_REUSE = 64
"""How often an element must be used, at nominal sizes."""


@dataclass(frozen=True)
class RingGathers(KernelPass):
    """Turn an allgather in front of a contraction into a ring."""

    name = "ring-gathers"

    def rewrite(self, kernel: core.KernelOp) -> None:
        contract = contract_of(kernel)
        local = {Index.symbol(v.name): split for v in (contract.values if contract else ()) for split in v.layout}
        for op in statements(kernel.body):
            if not isinstance(op, core.ComputeOp) or not reuses_all_it_reads(op):
                continue
            owners = (array.owner for array in dict.fromkeys(read.array for read in reads_of(op)))
            splits = (span.split or local.get(span.extent) for span in op.domain)
            shared = grid_dimensions(tuple(splits))
            routes = {f: route for f in owners if isinstance(f, core.FetchOp) and (route := _route(f, op, shared))}
            first = next(iter(routes.values()), None)
            for fetch in (fetch for fetch, route in routes.items() if route == first):
                # Like a halo, the result takes no buffer of its own, and keeps the tile alive.
                set_type(fetch.result, array_type(fetch.operands[0]).having(fetched="halo"))
                fetch.spec = notation.replace(fetch.spec, cause="ring")
                move_before([fetch], op)


def reuses_all_it_reads(op: core.DomainOp[core.MapReduce]) -> bool:
    """Whether `op` is a plain reduction, with no guard or lookup, that does far more arithmetic than it reads."""
    indices = {span.index for span in op.domain}
    if not all(output.combine and indices.issuperset(output.at) for output in op.spec.outputs):
        return False
    if any(isinstance(inner, core.WhenOp | core.LetOp) for inner in op.body.ops):
        return False
    unused = ([s.extent for s in op.domain if s.name not in notation.symbols_in(read.at)] for read in reads_of(op))
    return all(cost.nominal_volume(extents) >= LEAST_REUSE for extents in unused)


def _route(fetch: core.FetchOp, op: core.ComputeOp, shared: frozenset[int]) -> tuple[Index, Split, Index] | None:
    """The index, the split and the extent of the one axis that the fetch gathers for `op` alone.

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
    return span.index, split, extent
