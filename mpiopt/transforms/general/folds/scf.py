"""Folds of `scf`: branches that are decided, loops that run once or never, and results that nothing needs."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import arith, scf
from mpiopt.transforms.general.blocks import terminator
from mpiopt.transforms.general.folder import IN_PLACE, Folder, FoldTable, Outcome, integer_of


def _known_condition(op: scf.IfOp, folder: Folder) -> Outcome:
    if (condition := integer_of(op.cond)) is None:
        return None
    taken = op.true_region if condition else op.false_region
    return folder.inline(taken.block) if taken.blocks else ()


def _select_results(op: scf.IfOp, folder: Folder) -> Outcome:
    """A result that both branches take from outside is a `select`."""
    if not op.results:
        return None
    blocks = op.true_region.block, op.false_region.block
    for result, a, b in zip(op.results, *(terminator(block).operands for block in blocks), strict=True):
        if result.uses and not any(op.is_ancestor(value.owner) for value in (a, b)):
            folder.replace(result, a if a is b else folder.insert(arith.SelectOp(op.cond, a, b)).result)
            return IN_PLACE
    return None


def _keep_results(op: Operation, kept: Sequence[int], operands: Sequence[SSAValue], folder: Folder) -> Outcome:
    """Replace `op` by one with only the results at `kept`. The others must be unused."""
    regions = [op.detach_region(region) for region in op.regions]
    for block in (block for region in regions for block in region.blocks):
        folder.set_operands(terminator(block), [terminator(block).operands[i] for i in kept])
    types = [op.results[i].type for i in kept]
    new = op.create(
        operands=operands, result_types=types, properties=op.properties, attributes=op.attributes, regions=regions
    )
    for i, result in zip(kept, folder.insert(new).results, strict=True):
        folder.replace(op.results[i], result)
    folder.erase(op)
    return IN_PLACE


def _unused_branch_results(op: Operation, folder: Folder) -> Outcome:
    kept = [result.index for result in op.results if result.uses]
    return None if len(kept) == len(op.results) else _keep_results(op, kept, op.operands, folder)


def _known_case(op: scf.IndexSwitchOp, folder: Folder) -> Outcome:
    if (value := integer_of(op.arg)) is None:
        return None
    regions = dict(zip(op.cases.get_values(), op.case_regions, strict=True))
    return folder.inline(regions.get(value, op.default_region).block)


def _known_trips(op: scf.ForOp, folder: Folder) -> Outcome:
    if op.lb is op.ub:
        return op.iter_args
    lower, upper, step = map(integer_of, (op.lb, op.ub, op.step))
    if lower is None or upper is None:
        return None
    if upper <= lower:
        return op.iter_args
    return folder.inline(op.body.block, (op.lb, *op.iter_args)) if step is not None and upper - lower <= step else None


def _idle_carried_values(op: scf.ForOp, folder: Folder) -> Outcome:
    """Stop carrying a value that no trip changes, or that nothing reads."""
    body, kept = op.body.block, []
    carried = zip(op.iter_args, body.args[1:], terminator(body).operands, op.results, strict=True)
    for initial, argument, following, result in list(carried):
        if following in (argument, initial) or not (argument.uses or result.uses):
            folder.replace(argument, initial)
            folder.replace(result, initial)
            body.erase_arg(argument)
        else:
            kept.append(result.index)
    if len(kept) == len(op.results):
        return None
    return _keep_results(op, kept, (op.lb, op.ub, op.step, *(op.iter_args[i] for i in kept)), folder)


def _never_repeats(op: scf.WhileOp, folder: Folder) -> Outcome:
    before = op.before_region.block
    return folder.inline(before, op.operands)[1:] if integer_of(terminator(before).operands[0]) == 0 else None


def _single_block(op: scf.ExecuteRegionOp, folder: Folder) -> Outcome:
    if op.region.first_block is not op.region.last_block or op.get_attr_or_prop("no_inline") is not None:
        return None
    return folder.inline(op.region.block) if isinstance(op.region.block.last_op, scf.YieldOp) else None


FOLDS: FoldTable = {
    "scf.if": (_known_condition, _select_results, _unused_branch_results),
    "scf.index_switch": (_known_case, _unused_branch_results),
    "scf.for": (_known_trips, _idle_carried_values),
    "scf.while": (_never_repeats,),
    "scf.execute_region": (_single_block,),
}
