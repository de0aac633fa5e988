"""Compute each value once.

    %a = memref.load %m[%i]                 %a = memref.load %m[%i]
    %b = memref.load %m[%i]                 memref.store %a, %n[%i]
    memref.store %b, %n[%i]         ->      %c = memref.load %m[%i]
    %c = memref.load %m[%i]

An op with no effects is replaced by an equal one that dominates it. So is one that only reads, if nothing between
the two may write. An op that does not declare its effects may do anything, so communication is never merged.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import Commutative, IsolatedFromAbove, IsTerminator, MemoryEffectKind

from mpiopt.ir.dominance import walk_dominator_tree
from mpiopt.ir.effects import effect_kinds
from mpiopt.ir.passes import Pass
from mpiopt.transforms.general.folder import Folder

_CHANGES_MEMORY = {MemoryEffectKind.WRITE, MemoryEffectKind.FREE}


@dataclass(frozen=True)
class CSE(Pass):
    """Compute each value once, and remove what is dead."""

    name = "cse"

    def run(self, root: Operation) -> None:
        for region in root.regions:
            _Numbering().visit_region(region)
        Folder(lambda _name: ()).run(root)


class _Numbering:
    def __init__(self) -> None:
        self._available: dict[Hashable, Operation] = {}
        self._epoch = 0
        """Advances wherever memory may change. Reads are equal only within one epoch."""

    def visit_region(self, region: Region) -> None:
        sizes = []
        for block, entering in walk_dominator_tree(region):
            if entering:
                sizes.append(len(self._available))
                self._epoch += block is not region.first_block
                for op in list(block.ops):
                    self._visit(op, block)
            else:
                for _ in range(len(self._available) - sizes.pop()):
                    self._available.popitem()

    def _visit(self, op: Operation, block: Block) -> None:
        effects = effect_kinds(op)
        writes = bool(effects & _CHANGES_MEMORY)
        for region in op.regions:
            # In a loop, a write late in the body comes before a read early in it.
            self._epoch += writes
            (_Numbering() if op.has_trait(IsolatedFromAbove) else self).visit_region(region)
        self._epoch += writes
        if op.results and effects <= {MemoryEffectKind.READ} and not op.has_trait(IsTerminator):
            key = _structure(op, {}), self._epoch if effects else None
            if (earlier := self._available.setdefault(key, op)) is not op:
                for result, twin in zip(op.results, earlier.results, strict=True):
                    result.replace_all_uses_with(twin)
                block.erase_op(op)


def _structure(op: Operation, numbers: dict[SSAValue, int]) -> Hashable:
    """A key that equal ops share. Values defined inside the outermost op count by their order."""
    operands = tuple(numbers.get(operand, operand) for operand in op.operands)
    regions = tuple(tuple(_block_structure(block, numbers) for block in region.blocks) for region in op.regions)
    numbers.update((result, len(numbers)) for result in op.results)
    return (
        op.name,
        frozenset(operands) if len(operands) == 2 and op.has_trait(Commutative) else operands,
        frozenset(op.properties.items()),
        frozenset(op.attributes.items()),
        tuple(op.result_types),
        tuple(op.successors),
        regions,
    )


def _block_structure(block: Block, numbers: dict[SSAValue, int]) -> Hashable:
    numbers.update((argument, len(numbers)) for argument in block.args)
    return tuple(block.arg_types), tuple(_structure(op, numbers) for op in block.ops)
