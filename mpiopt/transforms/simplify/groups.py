"""Keeps a split axis whole where a reshape cuts it into a few long groups, as a group norm does.

    %mean = compute [g < 4, k < C] { read %y[C * g + k] } into [g]

becomes

    %mean = compute [j < 4 * C] { read %y[j] } into [j // C]

Ranks own ranges of j, which are no boxes of (g, k). So the first form moves the array, and the second only its sums.
"""

from __future__ import annotations

from collections.abc import Collection

from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of, users_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import ArrayType, array_type, is_array
from mpiopt.ir.dialects.core.builder import Builder, Symbols
from mpiopt.ir.index import Index
from mpiopt.transforms.kernel_pass import replace_op, statements
from mpiopt.transforms.simplify.bodies import Copier, prune, rebuild

MOST_GROUPS = 64

Pair = tuple[core.Span, core.Span]
"""The index of the group, and the index within it."""


def merge_groups(kernel: core.KernelOp, symbols: Symbols, facts: Facts) -> bool:
    """Whether anything changed."""
    split = {
        extent
        for parameter, value in zip(kernel.spec.inputs, kernel.body.args, strict=True)
        if is_array(value) and parameter.split
        for grid, extent in zip(parameter.split, array_type(value).shape, strict=True)
        if grid
    }
    changed = False
    for op in statements(kernel.body):
        if isinstance(op, core.ComputeOp) and (pair := _divided_axis(op, split)) and _can_merge(op, pair):
            _merge(op, pair, Builder.at(symbols, op), facts)
            changed = True
    return changed


def _divided_axis(op: core.ComputeOp, split: Collection[Index]) -> Pair | None:
    for group, member in zip(op.domain, op.domain[1:], strict=False):
        count, whole = group.extent.constant or 0, group.extent * member.extent
        if 1 < count <= min(MOST_GROUPS, cost.nominal(member.extent)) and whole in split:
            axes = (axis for read in reads_of(op) for axis in zip(read.at, array_type(read.array).shape, strict=True))
            if (group.index * member.extent + member.index, whole) in axes:
                return group, member
    return None


def _can_merge(op: Operation, pair: Pair) -> bool:
    """Whether an op sums within the groups, or maps elements that all end in such sums or in one axis again."""
    if not isinstance(op, core.ComputeOp) or len(op.results) != 1 or cost.is_contraction(op):
        return False
    (output,), (group, member) = op.spec.outputs, pair
    if output.combine:
        return group.index in output.at and member.name not in notation.symbols_in(output.at)
    axis = output.at.index(group.index)
    if output.at[axis + 1 : axis + 2] != (member.index,):
        return False

    def follows(user: Operation) -> bool:
        if not isinstance(user, core.ComputeOp) or user.parent is not op.parent:
            return False
        places = {read.at[axis : axis + 2] for read in reads_of(user) if read.array is op.result}
        if any(places == {(span.index // member.extent, span.index % member.extent)} for span in user.domain):
            return True
        pairs = zip(user.domain, user.domain[1:], strict=False)
        return any(
            places == {(a.index, b.index)} and b.extent == member.extent and _can_merge(user, (a, b)) for a, b in pairs
        )

    return all(map(follows, users_of(op.result)))


def _merge(op: core.ComputeOp, pair: Pair, builder: Builder, facts: Facts) -> None:
    (output,), (group, member) = op.spec.outputs, pair
    merged = core.Span(group.index, group.extent * member.extent)
    domain = tuple(merged if span is group else span for span in op.domain if span is not member)
    digits = {group.name: group.index // member.extent, member.name: group.index % member.extent}
    with builder.inside(Block()) as body:
        values, names = Copier(builder, facts.inside(domain)).copy(op.body, digits)
        builder.yield_(values)
    if output.combine:
        spec = core.MapReduce(domain, (notation.substitute(output, names),))
        replace_op(op, builder.insert(core.ComputeOp(spec, types=op.result_types, blocks=[body])).results)
        prune(body)
        return
    axis, old = output.at.index(group.index), array_type(op.result)
    spec = core.MapReduce(domain, (core.Output(tuple(index for index in output.at if index != member.index)),))
    kind = ArrayType.of(old.element, (*old.shape[:axis], merged.extent, *old.shape[axis + 2 :]))
    flat = builder.insert(core.ComputeOp(spec, types=[kind], blocks=[body])).result
    prune(body)
    users = list(users_of(op.result))
    view: SSAValue = builder.map(
        old.shape, lambda at: builder.read(flat, (*at[:axis], at[axis] * member.extent + at[axis + 1], *at[axis + 2 :]))
    )
    flat.name_hint = op.result.name_hint
    replace_op(op, [view])
    for user in users:
        assert isinstance(user, core.ComputeOp)
        rebuild(user, Copier(Builder.at(builder.symbols, user), facts, lambda array, _: array is view))
