"""Surgery on blocks and their ops, which keeps locations and names."""

from collections.abc import Sequence
from typing import TypeVar

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from mpiopt.ir.xdsl_private import set_exact_name

Op = TypeVar("Op", bound=Operation)

_HOLDS_BLOCKS = ("func.func", "emitc.func", "llvm.func", "scf.execute_region", "builtin.unregistered")

erase = Rewriter.erase_op


def terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def may_branch_at(op: Operation) -> bool:
    """Whether the region around `op` may have more than one block."""
    parent = op.parent_op()
    return parent is not None and parent.name in _HOLDS_BLOCKS


def split_after(op: Operation) -> Block:
    """Move what follows `op` to a new block, whose arguments take over from the results of `op`."""
    block, region = op.parent, op.parent_region()
    assert block is not None and region is not None
    rest = Block(arg_types=op.result_types)
    while op.next_op is not None:
        rest.add_op(block.detach_op(op.next_op))
    region.insert_block_after(rest, block)
    replace_values(op.results, rest.args)
    return rest


def replace_values(old: Sequence[SSAValue], new: Sequence[SSAValue]) -> None:
    for before, after in zip(old, new, strict=True):
        if after.name_hint is None and not after.uses:
            set_exact_name(after, before.name_hint)
        before.replace_all_uses_with(after)


def insert_before(anchor: Operation, op: Op) -> Op:
    """Insert `op`, which takes the location of `anchor`."""
    assert anchor.parent is not None
    anchor.parent.insert_op_before(op, anchor)
    op.location = anchor.location
    return op


def replace_op(old: Operation, new: Operation | Sequence[SSAValue]) -> None:
    """Replace `old` by an op that is not inserted yet, or by values."""
    values = insert_before(old, new).results if isinstance(new, Operation) else new
    if values:
        replace_values(old.results, values)
    erase(old)
