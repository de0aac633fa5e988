"""Turn structured control flow into blocks and branches.

                                                cf.br ^head(%lo)
    scf.for %i = %lo to %hi step %c1 {        ^head(%i):  cf.cond_br (%i < %hi), ^body, ^rest
      ...                               ->    ^body:      ...  cf.br ^head(%i + %c1)
    }                                         ^rest:

A loop ends even if its last step would pass the largest integer.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, VectorType, i64
from xdsl.ir import Block, Operation, Region, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import arith, cf, scf
from mpiopt.ir.passes import Pass
from mpiopt.transforms.general.blocks import (
    insert_before,
    may_branch_at,
    replace_op,
    replace_values,
    split_after,
    terminator,
)
from mpiopt.transforms.general.folder import integer_of


@dataclass(frozen=True)
class ConvertScfToCf(Pass):
    """Turn structured control flow into blocks and branches."""

    name = "convert-scf-to-cf"

    def run(self, root: Operation) -> None:
        for parallel in [op for op in root.walk() if isinstance(op, scf.ParallelOp)]:
            _serialise(parallel)
        # Outer ops go first, to make room for blocks, and later ones before earlier ones, so that no op moves twice.
        for op in [op for op in root.walk(reverse=True) if op.name in _LOWERINGS and op is not root]:
            if not may_branch_at(op):
                parent = op.parent_op() or root
                raise CompileError(
                    f"'{op.name}' cannot become branches inside '{parent.name}', which takes a single block",
                    op,
                    hint=f"lower '{parent.name}' first",
                )
            replace_op(op, _LOWERINGS[op.name](op, split_after(op)))


def _splice(region: Region, rest: Block, yield_to: Block) -> Block:
    """Move the blocks of `region` before `rest`, with branches for their yields, and return the first."""
    if (entry := region.first_block) is None:
        return rest
    for block in region.blocks:
        if isinstance(last := block.last_op, scf.YieldOp):
            replace_op(last, cf.BranchOp(yield_to, *last.operands))
    region.move_blocks_before(rest)
    return entry


def _lower_if(op: scf.IfOp, rest: Block) -> Operation:
    then, otherwise = (_splice(region, rest, rest) for region in op.regions)
    return cf.ConditionalBranchOp(op.cond, then, (), otherwise, ())


def _lower_switch(op: scf.IndexSwitchOp, rest: Block) -> Operation:
    *cases, default = (_splice(region, rest, rest) for region in (*op.case_regions, op.default_region))
    if not cases:
        return cf.BranchOp(default)
    flag = insert_before(op, arith.IndexCastOp(op.arg, i64))
    values = DenseIntOrFPElementsAttr.from_list(VectorType(i64, [len(cases)]), op.cases.get_values())
    return cf.SwitchOp(flag, default, (), values, cases, [()] * len(cases))


def _lower_execute_region(op: scf.ExecuteRegionOp, rest: Block) -> Operation:
    return cf.BranchOp(_splice(op.region, rest, rest))


def _lower_while(op: scf.WhileOp, rest: Block) -> Operation:
    before = _splice(op.before_region, rest, rest)
    after = _splice(op.after_region, rest, before)
    condition, *values = terminator(before).operands
    replace_op(terminator(before), cf.ConditionalBranchOp(condition, after, values, rest, values))
    return cf.BranchOp(before, *op.operands)


def _lower_for(op: scf.ForOp, rest: Block) -> Operation:
    body = op.body.block
    head = Block(arg_types=body.arg_types)
    index, *carried = head.args
    replace_values(body.args, head.args)
    for argument in reversed(body.args):
        body.erase_arg(argument)
    last = terminator(body)
    following: Operation = insert_before(last, arith.AddiOp(index, op.step))
    if integer_of(op.step) != 1:
        remaining = insert_before(last, arith.SubiOp(op.ub, index))
        fits = insert_before(last, arith.CmpiOp(op.step, remaining, "ult"))
        following = insert_before(last, arith.SelectOp(fits, following, op.ub))
    last.operands = (*following.results, *last.operands)

    inside = arith.CmpiOp(index, op.ub, "slt")
    head.add_ops([inside, cf.ConditionalBranchOp(inside, body, (), rest, carried)])
    for new in head.ops:
        new.location = op.location
    op.body.insert_block_before(head, body)
    return cf.BranchOp(_splice(op.body, rest, head), op.lb, *op.iter_args)


def _serialise(op: scf.ParallelOp) -> None:
    """Replace `scf.parallel` by a nest of `scf.for` that carries the reductions."""
    anchor: Operation = op
    carried: Sequence[SSAValue] = op.initVals
    loops = []
    for index, *bounds in zip(op.body.block.args, op.lowerBound, op.upperBound, op.step, strict=True):
        body = Block([scf.YieldOp()], arg_types=(index.type, *op.result_types))
        loops.append(insert_before(anchor, scf.ForOp(bounds[0], bounds[1], bounds[2], carried, body)))
        if anchor is not op:
            anchor.operands = loops[-1].results
        replace_values([index], body.args[:1])
        anchor, carried = terminator(body), body.args[1:]

    contributions = _move_before(anchor, op.body.block, ())
    reductions = zip(terminator(op.body.block).regions, carried, contributions, strict=True)
    anchor.operands = [_move_before(anchor, region.block, pair)[0] for region, *pair in reductions]
    replace_op(op, loops[0].results)


def _move_before(anchor: Operation, block: Block, arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
    """Move all but the terminator of `block`, and return that terminator's operands."""
    assert anchor.parent is not None
    for parameter, argument in zip(block.args, arguments, strict=False):
        parameter.replace_all_uses_with(argument)
    anchor.parent.insert_ops_before([block.detach_op(op) for op in list(block.ops)[:-1]], anchor)
    return tuple(terminator(block).operands)


# Each moves the op's blocks before the block that follows the op, and returns the branch that replaces it.
_LOWERINGS: dict[str, Callable[[Any, Block], Operation]] = {
    "scf.if": _lower_if,
    "scf.index_switch": _lower_switch,
    "scf.execute_region": _lower_execute_region,
    "scf.while": _lower_while,
    "scf.for": _lower_for,
}
