"""What the readable style prints of a function: which ops matter, and which may become part of their user's text."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto

from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import is_side_effect_free

from mpiopt.ir.dialects import emitc
from mpiopt.ir.dialects.emitc.symbols import StorageAccess
from mpiopt.targets.cpp.emitter import RETURNS
from mpiopt.targets.cpp.expressions import PLACES


class _Shared(Enum):
    MEMORY = auto()
    """Everything but the local variables whose address stays private."""
    EVERYTHING = auto()


_Store = emitc.VariableOp | _Shared
"""What a read or a write may touch."""

_STRUCTURED = (emitc.ForOp, emitc.IfOp, emitc.SwitchOp, emitc.DoOp)


def _has_effects(op: Operation) -> bool:
    """Whether the op itself does more than compute its results. Operators on opaque types are taken to be C's own."""
    if isinstance(op, emitc.OpaqueCall | emitc.CallOp):
        return emitc.PURE not in op.attributes
    if isinstance(op, emitc.ExpressionOp):
        return any(map(_has_effects, op.body.block.ops))
    return not isinstance(op, (emitc.CExpression, emitc.VariableOp, emitc.YieldOp, StorageAccess, *_STRUCTURED))


def _is_part_of_operand(op: Operation | Block) -> bool:
    """Whether the op names a member or an element that is stored inside its first operand."""
    if isinstance(op, emitc.SubscriptOp):
        return isinstance(op.value.type, emitc.ArrayType)
    return isinstance(op, emitc.MemberOp)


def _variable_of(place: SSAValue) -> emitc.VariableOp | None:
    owner = place.owner
    while isinstance(owner, Operation) and _is_part_of_operand(owner):
        owner = owner.operands[0].owner
    return owner if isinstance(owner, emitc.VariableOp) else None


def _escapes(place: SSAValue) -> bool:
    """Whether anything but loads and assignments can reach the place."""
    return any(
        _escapes(use.operation.results[0])
        if _is_part_of_operand(use.operation)
        else not isinstance(use.operation, emitc.LoadOp | emitc.AssignOp | emitc.MemberOfPtrOp)
        for use in place.uses
    )


def is_always_inlined(op: Operation) -> bool:
    """Constants and places, which cost nothing and have no variable to be stored in."""
    if isinstance(op, emitc.ConstantOp):
        if isinstance(op.value, emitc.OpaqueAttr):
            return not op.value.value.data.startswith("{") and not isinstance(op.result.type, emitc.ArrayType)
        return emitc.is_fundamental(op.result.type)
    if isinstance(op, emitc.ExpressionOp):
        return isinstance(op.result.type, emitc.LValueType)
    return isinstance(op, (emitc.LiteralOp, *PLACES))


class Plan:
    def __init__(self, function: Operation) -> None:
        self.live: set[Operation] = set()
        self.users: dict[SSAValue, list[Operation]] = defaultdict(list)
        """The live users of each value, once for each time that its text would be printed."""
        self.inlinable: set[Operation] = set()
        """Each may also be given a variable where it stands, without harm to the rest of the plan."""
        self.declared_by: dict[emitc.VariableOp, emitc.AssignOp] = {}
        self._function = function
        self._assignments: dict[emitc.VariableOp, list[Operation]] = defaultdict(list)
        self._private: dict[emitc.VariableOp, bool] = {}
        self._mark_live()
        for block in function.regions[0].blocks:
            self._plan_block(block)

    def is_constant(self, variable: emitc.VariableOp) -> bool:
        """Whether the assignment that declares the variable is its only one."""
        return self._is_private(variable) and len(self._assignments[variable]) == 1

    def _is_private(self, variable: emitc.VariableOp) -> bool:
        if variable not in self._private:
            self._private[variable] = not _escapes(variable.result)
        return self._private[variable]

    def _store_of(self, place: SSAValue) -> _Store:
        variable = _variable_of(place)
        return variable if variable is not None and self._is_private(variable) else _Shared.MEMORY

    def _mark_live(self) -> None:
        """An assignment to a local variable matters only once something that matters uses that variable."""
        pending: list[Operation] = []
        for op in _statements(self._function):
            if isinstance(op, emitc.AssignOp) and (variable := _variable_of(op.var)):
                self._assignments[variable].append(op)
            elif _has_effects(op) or isinstance(op, emitc.DoOp):
                pending.append(op)
        while pending:
            op = pending.pop()
            if op in self.live or op is self._function:
                continue
            self.live.add(op)
            for operand in _printed_operands(op):
                self.users[operand].append(op)
                if isinstance(operand.owner, Operation):
                    pending.append(operand.owner)
            if isinstance(op, emitc.VariableOp):
                pending += self._assignments[op]
            elif isinstance(op, emitc.DoOp):
                pending.append(op.condition)
            if parent := op.parent_op():
                pending.append(parent)

    def _plan_block(self, block: Block) -> set[_Store]:
        """Plan a block and those nested in it, and return what it may write."""
        ops = [op for op in block.ops if op in self.live]
        writers: dict[_Store, list[int]] = defaultdict(list)
        for position, op in enumerate(ops):
            for store in self._writes(op):
                writers[store].append(position)
        schedule = _Schedule(block, ops)
        for position, op in reversed(list(enumerate(ops))):
            if isinstance(op, emitc.VariableOp):
                self._merge_declaration(op, schedule)
            elif len(op.results) == 1 and (users := self.users[op.results[0]]):
                due = max(schedule.evaluation(op.results[0], user) for user in users)
                rivals = (writers.get(store, []) for store in self._rival_stores(op))
                is_overtaken = any(due == math.inf or _next_after(at, position) < due for at in rivals)
                if is_always_inlined(op) or (not is_overtaken and self._may_inline(op, users, schedule)):
                    self.inlinable.add(op)
                    schedule.due[op] = due
        return set(writers)

    def _writes(self, op: Operation) -> set[_Store]:
        if isinstance(op, _STRUCTURED):
            return {store for region in op.regions for block in region.blocks for store in self._plan_block(block)}
        if isinstance(op, emitc.AssignOp):
            return {self._store_of(op.var)}
        if isinstance(op, emitc.VerbatimOp):
            return {_Shared.EVERYTHING}
        return {_Shared.MEMORY} if _has_effects(op) else set()

    def _rival_stores(self, op: Operation) -> tuple[_Store, ...]:
        """The stores whose writers the op may not be moved past."""
        if isinstance(op, emitc.LoadOp):
            return _Shared.EVERYTHING, *map(self._store_of, (op.operand, *_pointers_read_by(op.operand)))
        if isinstance(op, emitc.ExpressionOp) and is_side_effect_free(op):
            return ()
        reads = isinstance(op, emitc.OpaqueCall | emitc.CallOp | emitc.ApplyOp | emitc.ExpressionOp)
        if not reads and not isinstance(op, emitc.AddressOfOp):
            return ()
        pointers = [pointer for operand in op.operands for pointer in _pointers_read_by(operand)]
        return (_Shared.EVERYTHING, _Shared.MEMORY, *map(self._store_of, pointers)) if reads or pointers else ()

    def _may_inline(self, op: Operation, users: list[Operation], schedule: _Schedule) -> bool:
        hint = op.results[0].name_hint
        if any(isinstance(user, emitc.VerbatimOp) for user in users):
            return False
        if isinstance(op, emitc.LoadOp) and isinstance(op.operand.owner, emitc.VariableOp):
            return hint in (None, op.operand.name_hint)  # A copy of a variable would only be a second name for it.
        if hint or len(users) > 1 or users[0].parent is not op.parent or isinstance(op, emitc.ConstantOp):
            return False
        if isinstance(op, emitc.ExpressionOp) and op.do_not_inline:
            return False
        return not _has_effects(op) or self._is_evaluated_first(op, schedule)

    def _is_evaluated_first(self, op: Operation, schedule: _Schedule) -> bool:
        """Whether the op's one user comes next, and evaluates nothing else that the op's effects could change."""
        user = self.users[op.results[0]][0]
        if schedule.next_statement(op) is not user:
            return False
        if isinstance(user, emitc.CastOp):
            return user not in self.inlinable or self._is_evaluated_first(user, schedule)
        if isinstance(user, emitc.AssignOp):
            return isinstance(user.var.owner, emitc.VariableOp)
        return isinstance(user, emitc.IfOp) or (user.name in RETURNS and len(user.operands) == 1)

    def _merge_declaration(self, variable: emitc.VariableOp, schedule: _Schedule) -> None:
        first = min(self.users[variable.result], key=schedule.position_of)
        if not variable.is_initialized and isinstance(first, emitc.AssignOp) and first.parent is variable.parent:
            self.declared_by[variable] = first


class _Schedule:
    """When, in positions of one block, the text of each op is evaluated."""

    def __init__(self, block: Block, ops: list[Operation]) -> None:
        self._block = block
        self._ops = ops
        self._positions = {op: position for position, op in enumerate(ops)}
        self.due: dict[Operation, float] = {}
        """For an inlined op, the last position at which it is evaluated."""

    def position_of(self, op: Operation) -> float:
        """That of the op, or of the op around it; what is in another block of the function may come at any time."""
        ancestor = self._block.find_ancestor_op_in_block(op)
        return math.inf if ancestor is None else self._positions[ancestor]

    def evaluation(self, value: SSAValue, user: Operation) -> float:
        """Half a position stands for any time during the op: a loop tests its bound between the runs of its body."""
        is_repeated = isinstance(user, emitc.ForOp) and (value is user.upper or value is user.step)
        if is_repeated or user.parent is not self._block:
            return self.position_of(user) + 0.5
        return self.due.get(user, self._positions[user])

    def next_statement(self, op: Operation) -> Operation | None:
        later = (self._ops[position] for position in range(self._positions[op] + 1, len(self._ops)))
        return next((other for other in later if not isinstance(other, emitc.VariableOp | emitc.ConstantOp)), None)


def _next_after(positions: list[int], position: int) -> float:
    index = bisect_right(positions, position)
    return positions[index] if index < len(positions) else math.inf


def _statements(parent: Operation) -> Iterator[Operation]:
    """The nested ops, except for the parts of expressions."""
    for region in parent.regions:
        for block in region.blocks:
            for op in block.ops:
                yield op
                if isinstance(op, _STRUCTURED):
                    yield from _statements(op)


def _printed_operands(op: Operation) -> Iterator[SSAValue]:
    if isinstance(op, emitc.ExpressionOp):
        for operand, argument in zip(op.operands, op.body.block.args, strict=True):
            yield from (operand for _ in argument.uses)
    else:
        yield from op.operands


def _pointers_read_by(place: SSAValue) -> Iterator[SSAValue]:
    """The lvalues `p` in a place such as `p->a.b`, which its text reads afresh at each use."""
    owner = place.owner
    while isinstance(owner, emitc.MemberOp | emitc.MemberOfPtrOp | emitc.SubscriptOp):
        if isinstance(owner, emitc.MemberOfPtrOp):
            yield owner.operand
        owner = owner.operands[0].owner
