"""Fold constants, apply identities, and remove what is dead.

    %a = arith.addi %c2, %c3 : i32              %c5 = arith.constant 5 : i32
    %b = arith.muli %x, %c1 : i32       ->      %r = arith.subi %x, %c5 : i32
    %r = arith.subi %b, %a : i32

Afterwards each constant stands once, at the top of its function. The rules are in `folds`, by dialect.
"""

from dataclasses import dataclass

from xdsl.ir import Attribute, Block, Operation

from mpiopt.ir.dialects import arith, cf
from mpiopt.ir.dominance import reverse_postorder
from mpiopt.ir.passes import Pass
from mpiopt.transforms.general.folder import Folder
from mpiopt.transforms.general.folds import folds_for

_MOST_ROUNDS = 10
"""Merging constants and blocks can allow more folds. Two or three rounds settle real programs."""
_OPEN_DIALECTS = ("scf", "affine", "linalg", "tensor")
"""Their regions may use any value from outside."""


@dataclass(frozen=True)
class Canonicalize(Pass):
    """Fold constants, apply identities, and remove what is dead."""

    name = "canonicalize"

    def run(self, root: Operation) -> None:
        _tidy(root)
        for _ in range(_MOST_ROUNDS):
            if not Folder(folds_for).run(root):
                break
            _tidy(root)


def _tidy(root: Operation) -> None:
    _simplify_blocks(root)
    _pool_constants(root)


def _simplify_blocks(root: Operation) -> None:
    """Remove the blocks that nothing reaches, and join each to its only predecessor."""
    for region in [r for op in root.walk(region_first=True) for r in op.regions if r.first_block is not r.last_block]:
        reached = dict.fromkeys(reverse_postorder(region))
        for block in [block for block in region.blocks if block not in reached]:
            region.detach_block(block).drop_all_references()
        for block in reached:
            if isinstance(branch := block.get_user_of_unique_use(), cf.BranchOp):
                _join(branch, region.detach_block(block))


def _join(branch: cf.BranchOp, successor: Block) -> None:
    predecessor = branch.parent
    assert predecessor is not None
    for parameter, argument in zip(successor.args, branch.operands, strict=True):
        parameter.replace_all_uses_with(argument)
    predecessor.erase_op(branch)
    predecessor.add_ops([successor.detach_op(op) for op in list(successor.ops)])


def _pool_constants(root: Operation) -> None:
    pools: dict[Block, dict[Attribute, arith.ConstantOp]] = {}
    for op in [op for op in root.walk() if isinstance(op, arith.ConstantOp) and not op.attributes]:
        home = _home(op, root)
        pool = pools.setdefault(home, {})
        assert op.parent is not None
        op.parent.detach_op(op)
        if (twin := pool.setdefault(op.value, op)) is not op:
            op.result.replace_all_uses_with(twin.result)
            op.erase()
    for home, pool in pools.items():
        if home.first_op is None:
            home.add_ops(pool.values())
        else:
            home.insert_ops_before(list(pool.values()), home.first_op)


def _home(op: Operation, root: Operation) -> Block:
    while (parent := op.parent_op()) is not None and parent is not root and parent.dialect_name() in _OPEN_DIALECTS:
        op = parent
    region = op.parent_region()
    assert region is not None and region.first_block is not None
    return region.first_block
