"""The order in which ops are converted, and from it, where a value is last used."""

from xdsl.ir import Block, Operation, Region, SSAValue

from mpiopt.ir.dominance import reverse_postorder

_BRANCHES = ("scf.if", "scf.index_switch")


def dominance_order(region: Region) -> list[Block]:
    """The blocks with definitions before their uses, and then any that cannot be reached."""
    return list(dict.fromkeys((*reverse_postorder(region), *region.blocks)))


class ProgramOrder:
    """Numbers each op before those nested in it."""

    def __init__(self, root: Operation) -> None:
        self._position: dict[Operation, int] = {}
        self._end: dict[Operation, int] = {}
        self._last_use: dict[SSAValue | None, int] = {}
        self._number(root)

    def _number(self, op: Operation) -> None:
        position = self._position[op] = len(self._position)
        for operand in op.operands:
            self._last_use[operand] = position
        for region in op.regions:
            for block in region.blocks:
                for nested in block.ops:
                    self._number(nested)
        self._end[op] = len(self._position) - 1

    def is_dead_after(self, value: SSAValue | None, op: Operation) -> bool:
        """Whether no later op uses a value that is defined anew each time before `op` runs."""
        return self._last_use.get(value, -1) <= self._end[op]

    def is_last_use(self, value: SSAValue, op: Operation) -> bool:
        """Whether nothing reads the value once `op` has its operands, not even in a later turn of some loop."""
        defining = value.owner if isinstance(value.owner, Block) else value.owner.parent
        if defining is None or defining.prev_block or defining.next_block:
            return False
        outer: Operation | None = op
        while outer is not None and outer.parent is not defining:
            if (outer := outer.parent_op()) is None or outer.name not in _BRANCHES:
                return False
        return self._last_use[value] == self._position[op]
