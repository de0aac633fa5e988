"""Runs ops over the same indices in one sweep, where they share an array that would otherwise be read twice.

    %e   = compute [i, j] { exp(read %x[i, j]) }
    %sum = compute [i, j] [Output([i], combine="addf")] { read %e[i, j] }

becomes

    %e, %sum = compute [i, j] [Output([i, j]), Output([i], combine="addf")] { %v = exp(read %x[i, j]); yield %v, %v }
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest

from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core.builder import Builder, Symbols, bound_by, start_of
from mpiopt.ir.index import Index, within
from mpiopt.ir.notation import replace
from mpiopt.transforms.kernel_pass import Form, KernelPass, blocks, detached, erase
from mpiopt.transforms.optimize.fuse_producers import LARGEST_BODY
from mpiopt.transforms.simplify.bodies import Copier, output_of, prune
from mpiopt.transforms.simplify.dead_code import remove_dead_code

LOOKBACK = 32
"""In statements."""
MOST_OUTPUTS = 6


@dataclass(frozen=True)
class FuseSiblings(KernelPass):
    """Merge ops over the same indices that share an array into one sweep."""

    name = "fuse-siblings"
    earliest, latest = Form.PARTITIONED, Form.BOUND

    def rewrite(self, kernel: core.KernelOp) -> None:
        symbols, facts = Symbols.of(kernel), Facts.of(kernel)
        for block in blocks(kernel.body):
            for op in list(block.ops):
                while _can_fuse(op) and isinstance(op, core.ComputeOp) and (partner := _bring_partner(op)):
                    op = _fuse(partner, op, Builder.at(symbols, op), facts)
        remove_dead_code(kernel)


def _can_fuse(op: Operation) -> bool:
    if not isinstance(op, core.ComputeOp) or not op.domain or cost.is_contraction(op):
        return False
    indices = {span.index for span in op.domain}
    return all(indices.issuperset(output.at) for output in op.spec.outputs)


def _earlier(op: Operation) -> Iterator[Operation]:
    while (previous := op.prev_op) is not None:
        yield (op := previous)


def _streams(op: core.ComputeOp) -> set[SSAValue]:
    """The arrays that `op` sweeps over in full, a halo standing for its tile."""
    names = {span.name for span in op.domain}
    arrays = [read.array for read in reads_of(op) if names <= {name for index in read.at for name in index.symbols}]
    tiles = {array.owner.operands[0] if isinstance(array.owner, core.FetchOp) else array for array in arrays}
    return tiles | {result for result in op.results if not output_of(result).combine}


def _bring_partner(op: core.ComputeOp) -> core.ComputeOp | None:
    """An earlier op that is worth fusing with `op`, with the statements between the two moved out of the way."""
    between: list[Operation] = []
    streams = _streams(op)
    for other in islice(_earlier(op), LOOKBACK):
        if bound_by(other) or isinstance(other, core.RequireOp):
            return None
        if isinstance(other, core.ComputeOp) and _can_fuse(other) and _margins(other, op) is not None:
            small = len(other.results) + len(op.results) <= MOST_OUTPUTS
            if (
                small
                and streams & _streams(other)
                and _can_share_a_sweep(other, op)
                and clear_between(other, between, op)
            ):
                return other
        between.insert(0, other)
    return None


def _margins(first: core.ComputeOp, second: core.ComputeOp) -> dict[str, int] | None:
    """Where the box of `second` starts in that of `first`, along the axes where it is shorter.

    Only a total can be taken over a smaller box, such as the norm of a change in a stencil's interior.
    """
    if first.domain == second.domain:
        return {}
    if any(output.at for output in second.spec.outputs) or any(read.array.owner is first for read in reads_of(second)):
        return None
    margins = {}
    for outer, inner in zip_longest(first.domain, second.domain):
        if not outer or not inner or outer.index != inner.index:
            return None
        if (slack := (outer.extent - inner.extent).constant) is None:
            return None
        start = (inner.split.offset - outer.split.offset).constant if inner.split and outer.split else slack // 2
        aligned = outer.split and start is not None and replace(outer.split, offset=outer.split.offset + start)
        strided = outer.split and outer.split.stride != 1
        if start is None or not 0 <= start <= slack or inner.split != aligned or strided:
            return None
        margins[inner.name] = start
    return margins


def _can_share_a_sweep(first: core.ComputeOp, second: core.ComputeOp) -> bool:
    dependences = [(read.at, output_of(read.array)) for read in reads_of(second) if read.array.owner is first]
    pointwise = all(at == output.at and not output.combine for at, output in dependences)
    return pointwise and cost.size(first) + cost.size(second) <= LARGEST_BODY


def clear_between(first: Operation, between: list[Operation], second: Operation) -> bool:
    """Moves what depends on `first` behind `second`, unless `second` depends on that."""
    tainted: set[SSAValue] = set(first.results)
    dependents = []
    for op in between:
        if any(operand in tainted for inner in op.walk() for operand in inner.operands):
            dependents.append(op)
            tainted.update(op.results)
    tainted.difference_update(first.results)
    if any(operand in tainted for inner in second.walk() for operand in inner.operands):
        return False
    assert second.parent is not None
    second.parent.insert_ops_after([detached(op) for op in dependents], second)
    return True


def _fuse(first: core.ComputeOp, second: core.ComputeOp, builder: Builder, facts: Facts) -> core.ComputeOp:
    copier = Copier(builder, facts.inside(first.domain))
    with builder.inside(Block()) as body:
        values, _ = copier.copy(first.body)
        for result, output, value in zip(first.results, first.spec.outputs, values, strict=True):
            copier.known[result, output.at] = [value]
        shifted = {name: Index.symbol(name) - start for name, start in (_margins(first, second) or {}).items()}
        inside = [c for span in second.domain if shifted for c in within(shifted[span.name], 0, span.extent)]

        def identities() -> list[SSAValue]:
            pairs = zip(second.spec.outputs, core.yielded(second.body), strict=True)
            return [builder.constant(start_of(output, v.type), v.type) for output, v in pairs]

        builder.yield_([*values, *copier.when(inside, lambda: copier.copy(second.body, shifted)[0], identities)])
    spec = core.MapReduce(first.domain, first.spec.outputs + second.spec.outputs)
    fused = builder.insert(core.ComputeOp(spec, types=[*first.result_types, *second.result_types], blocks=[body]))
    fused.location = first.location
    prune(body)
    for old, new in zip((*first.results, *second.results), fused.results, strict=True):
        old.replace_all_uses_with(new)
    erase(second)
    erase(first)
    return fused
