"""Folds of `cf`. `canonicalize` then removes the blocks that nothing reaches."""

from mpiopt.ir.dialects import cf
from mpiopt.ir.integers import signed
from mpiopt.transforms.general.constants import width
from mpiopt.transforms.general.folder import Folder, FoldTable, Outcome, integer_of


def _known_branch(op: cf.ConditionalBranchOp, folder: Folder) -> Outcome:
    then, otherwise = (op.then_block, tuple(op.then_arguments)), (op.else_block, tuple(op.else_arguments))
    if (condition := integer_of(op.cond)) is None and then != otherwise:
        return None
    block, operands = then if condition else otherwise
    folder.insert(cf.BranchOp(block, *operands))
    return ()


def _known_case(op: cf.SwitchOp, folder: Folder) -> Outcome:
    if (flag := integer_of(op.flag)) is None:
        return None
    values = () if op.case_values is None else op.case_values.get_values()
    cases = zip(values, op.case_blocks, op.case_operand, strict=True)
    taken = ((block, operands) for value, block, operands in cases if signed(value, width(op.flag.type)) == flag)
    block, operands = next(taken, (op.default_block, op.default_operands))
    folder.insert(cf.BranchOp(block, *operands))
    return ()


def _true_assertion(op: cf.AssertOp, _: Folder) -> Outcome:
    return () if integer_of(op.arg) else None


FOLDS: FoldTable = {"cf.cond_br": (_known_branch,), "cf.switch": (_known_case,), "cf.assert": (_true_assertion,)}
