"""Fold what the grid's declaration decides, and merge all-reduces whose results are combined in the same way.

%a = shard.all_reduce %x on @grid ...
%b = shard.all_reduce %y on @grid ...       ->      %xy = arith.addf %x, %y
%c = arith.addf %a, %b                              %c = shard.all_reduce %xy on @grid ...
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation

from mpiopt.ir.dialects import shard
from mpiopt.ir.dialects._common import element_of
from mpiopt.ir.passes import Pass
from mpiopt.transforms.general.folder import Fold, Folder, Outcome
from mpiopt.transforms.general.folds import folds_for

_COMBINERS = {
    "arith.addf": shard.Reduction.SUM,
    "arith.addi": shard.Reduction.SUM,
    "arith.mulf": shard.Reduction.PRODUCT,
    "arith.muli": shard.Reduction.PRODUCT,
    "arith.maximumf": shard.Reduction.MAX,
    "arith.maxsi": shard.Reduction.MAX,
    "arith.minimumf": shard.Reduction.MIN,
    "arith.minsi": shard.Reduction.MIN,
    "arith.andi": shard.Reduction.BITWISE_AND,
    "arith.ori": shard.Reduction.BITWISE_OR,
    "arith.xori": shard.Reduction.BITWISE_XOR,
}


@dataclass(frozen=True)
class ShardSimplify(Pass):
    """Fold shard ops, and merge all-reduces whose results are combined in the same way."""

    name: ClassVar[str] = "shard-simplify"

    def run(self, root: Operation) -> None:
        Folder(_folds).run(root)


def _folds(op_name: str) -> Sequence[Fold]:
    if op_name in _COMBINERS:
        return (_merge_all_reduces,)
    return folds_for(op_name) if op_name.startswith("shard.") else ()


def _in_branch(op: Operation | None) -> bool:
    """Other ranks may take another branch, with as many collectives as this one had."""
    if op is None or (region := op.parent_region()) is None:
        return False
    outer = op.parent_op()
    return len(region.blocks) > 1 or (outer is not None and len(outer.regions) > 1) or _in_branch(outer)


def _merge_all_reduces(op: Operation, folder: Folder) -> Outcome:
    first, second = (operand.owner for operand in op.operands)
    if not isinstance(first, shard.AllReduceOp) or not isinstance(second, shard.AllReduceOp) or first is second:
        return None
    if first.properties != second.properties or first.reduction.data != _COMBINERS[op.name] or _in_branch(op):
        return None
    if op.name in ("arith.maxsi", "arith.minsi") and element_of(first.result.type) == IntegerType(1):
        return None  # To a reduction `true` is 1, and to these it is -1.
    for reduce in (first, second):
        if reduce.parent is not op.parent or not reduce.result.has_one_use() or reduce.input.type != reduce.result.type:
            return None
    local = folder.insert(op.clone({first.result: first.input, second.result: second.input}))
    merged = folder.insert(first.clone({first.input: local.results[0]}))
    for reduce in (first, second):
        folder.replace(reduce.result, reduce.input)
        folder.erase(reduce)
    return merged.results
