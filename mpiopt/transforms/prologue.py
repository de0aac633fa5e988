"""Placing set-up work as early as its symbols allow: out of loops, and once."""

from __future__ import annotations

from typing import TypeVar

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation

from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core.builder import Symbols, bound_by
from mpiopt.ir.index import ZERO, Condition, Index, at_least
from mpiopt.ir.layout import Range, Split
from mpiopt.ir.record_ops import RecordOp
from mpiopt.transforms.kernel_pass import statements

Op = TypeVar("Op", bound=Operation)

_SET_UP = (
    core.OwnOp
    | core.LetOp
    | core.IndexOp
    | core.RequireOp
    | core.GlobalSizesOp
    | tile.OutputOp
    | tile.AllocOp
    | tile.ReserveOp
    | tile.PlanOp
)


def symbols_of(op: Operation) -> frozenset[str]:
    """The symbols in an op's record and result types, other than those that it binds."""
    geometries = [kind.geometry for kind in op.result_types if isinstance(kind, core.ArrayType)]
    return notation.symbols_in([op.spec if isinstance(op, RecordOp) else (), geometries]) - set(map(str, bound_by(op)))


class Prologue:
    def __init__(self, kernel: core.KernelOp) -> None:
        self.kernel, self.symbols = kernel, Symbols.of(kernel)
        self.definitions: dict[str, Index] = {}
        self._names: dict[Index, Index] = {}
        self._owners: dict[tuple[Split, Index], core.Ownership] = {}
        self._facts: Facts | None = None
        self._new_owners: list[core.Ownership] = []
        self._anchors: dict[str, int] = {}
        self._cursors: list[Operation | Block] = [kernel.body]
        """For each anchor, the op after which (or the block at whose start) the next op goes."""
        for op in statements(kernel.body):
            self.note(op)

    def note(self, op: Operation) -> None:
        """Learn of the symbols that `op` binds. Its place must be the latest of all so far that are in scope there."""
        if bound_by(op):
            self._cursors.append(op.body if isinstance(op, core.BlocksOp) else op)
            self._bind(op, len(self._cursors) - 1)

    def _bind(self, op: Operation, anchor: int) -> None:
        self._anchors.update(dict.fromkeys(map(str, bound_by(op)), anchor))
        if isinstance(op, core.OwnOp):
            self._owners[op.spec.split, op.spec.extent] = op.spec
            self._new_owners.append(op.spec)
        elif isinstance(op, core.LetOp) and isinstance(source := op.operands[0].owner, core.IndexOp):
            self.definitions[str(op.spec.symbol)] = source.spec.value

    def hoist(self, op: Op, after: frozenset[str] = frozenset()) -> Op:
        """Insert a detached op where the symbols that it mentions, and those in `after`, are first known."""
        anchor = max((self._anchors.get(name, 0) for name in symbols_of(op) | after), default=0)
        cursor = self._cursors[anchor]
        following = cursor.first_op if isinstance(cursor, Block) else cursor.next_op
        while isinstance(following, _SET_UP):
            following = following.next_op
        assert following is not None and following.parent is not None
        following.parent.insert_op_before(op, following)
        self._cursors[anchor] = op
        self._bind(op, anchor)
        return op

    def block_of(self, names: frozenset[str]) -> Block:
        """The outermost block in which all these symbols are known."""
        cursor = self._cursors[max((self._anchors.get(name, 0) for name in names), default=0)]
        block = cursor if isinstance(cursor, Block) else cursor.parent
        assert block is not None
        return block

    def knows_at_top_level(self, names: frozenset[str]) -> bool:
        """Whether it has seen these symbols bound, outside all loops and branches."""
        known = self._anchors.keys() | notation.symbols_in(self.kernel.spec)
        return names <= known and self.block_of(names) is self.kernel.body

    def ownership(self, split: Split, extent: Index) -> core.Ownership:
        if (split, extent) not in self._owners:
            names = map(self.symbols.fresh, ("first", "end", "parts", "part"))
            self.hoist(core.OwnOp(core.Ownership(split, extent, *names)))
        return self._owners[split, extent]

    def owned(self, split: Split | None, extent: Index) -> Range:
        """The indices that this rank owns of an axis: local ones under a block-cyclic split."""
        if split is None:
            return Range(ZERO, extent)
        ownership = self.ownership(split, extent)
        return Range(ownership.first, ownership.end)

    def define(self, hint: str, value: Index) -> Index:
        """A name for an expression with a `min`, a `max` or a division in it; a plainer one is returned as it is."""
        if not any(atom.function for atom in value.atoms()):
            return value
        if value not in self._names:
            self._names[value] = self.symbols.fresh(hint)
            index = self.hoist(core.IndexOp(core.Expression(value), types=[IndexType()]))
            self.hoist(core.LetOp(core.Binding(self._names[value]), [index.result]), value.symbols)
        return self._names[value]

    def expanded(self, value: Index) -> Index:
        """`value` with defined symbols replaced by what they stand for."""
        while not value.symbols.isdisjoint(self.definitions):
            value = value.substitute(self.definitions)
        return value

    def facts(self) -> Facts:
        """What holds of the sizes, and of the ranges that this rank owns."""
        if self._facts is None:
            self._facts = Facts.of(self.kernel)
        if self._new_owners:
            owners, self._new_owners = self._new_owners, []
            conditions = [c for owner in owners for c in (Condition(owner.first), at_least(owner.end, owner.first))]
            conditions += [at_least(o.extent, o.end) for o in owners if self._facts.ordered(0, o.extent)]
            self._facts = self._facts.joined(conditions)
        return self._facts
