"""Applies folds until none applies, and removes dead ops on the way.

A fold takes an op and the `Folder`, and returns:

- `None` if it does not apply, having changed nothing;
- for each result, the value or the constant attribute that replaces it, after which the op is erased;
- `IN_PLACE` if it changed the op itself, or the uses of its results, or erased it through the folder.

Every fold must make progress, so that they come to an end.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, Final, TypeVar

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue

from mpiopt.ir.dialects import arith
from mpiopt.ir.effects import is_dead
from mpiopt.transforms.general import blocks

Op = TypeVar("Op", bound=Operation)


class Changed(Enum):
    IN_PLACE = "in place"


IN_PLACE: Final = Changed.IN_PLACE
Outcome = Sequence[SSAValue | Attribute] | Changed | None
Fold = Callable[[Any, "Folder"], Outcome]
"""Its first argument has the class of the op under whose name it is listed."""
FoldTable = Mapping[str, Sequence[Fold]]


def producer(value: SSAValue, *names: str) -> Operation | None:
    """The op that defines `value`, if it has one of these names."""
    return value.op if isinstance(value, OpResult) and value.op.name in names else None


def constant_of(value: SSAValue) -> Attribute | None:
    op = producer(value, "arith.constant", "index.constant", "index.bool.constant")
    return None if op is None else op.get_attr_or_prop("value")


def integer_of(value: SSAValue) -> int | None:
    """The value of a scalar constant, with a sign: `true` is -1."""
    constant = constant_of(value)
    return constant.value.data if isinstance(constant, IntegerAttr) else None


def _users(value: SSAValue) -> Iterator[Operation]:
    """The ops whose folds look at `value`: those that use it, and those whose terminator does."""
    for use in value.uses:
        yield use.operation
        if use.operation.next_op is None and (parent := use.operation.parent_op()) is not None:
            yield parent


def _is_last(op: Operation | None) -> bool:
    return op is None or op.next_op is None


class Folder:
    _root: Operation
    _op: Operation

    def __init__(self, folds_for: Callable[[str], Sequence[Fold]]) -> None:
        self._folds_for = folds_for
        self._pending = OrderedDict[Operation, None]()

    def run(self, root: Operation) -> bool:
        """Fold what is nested in `root`, and return whether anything changed."""
        self._root, changed = root, False
        self._pending = OrderedDict.fromkeys(reversed(list(root.walk(region_first=True))[:-1]))
        while self._pending:
            self._op, _ = self._pending.popitem()
            if is_dead(self._op):
                self.erase(self._op)
                changed = True
            else:
                changed |= self._fold(self._op)
        return changed

    def _fold(self, op: Operation) -> bool:
        operands = tuple(op.operands)
        for fold in self._folds_for(op.name):
            outcome = fold(op, self)
            if isinstance(outcome, Changed):
                self._revisit(value.owner for value in operands)
                self._revisit([op, *(user for result in op.results for user in _users(result))])
                return True
            if outcome is not None:
                for result, new in zip(op.results, outcome, strict=True):
                    self.replace(result, self.constant(new) if isinstance(new, Attribute) else new)
                self.erase(op)
                return True
        return False

    def insert(self, op: Op) -> Op:
        """Put a new op, or one taken from elsewhere, before the op being folded."""
        assert self._op.parent is not None
        self._op.parent.insert_op_before(op, self._op)
        if isinstance(op.location, UnknownLoc):
            op.location = self._op.location
        self._revisit([op])
        return op

    def constant(self, value: Attribute) -> SSAValue:
        assert isinstance(value, IntegerAttr | FloatAttr | DenseIntOrFPElementsAttr)
        return self.insert(arith.ConstantOp(value)).result

    def inline(self, block: Block, arguments: Sequence[SSAValue] = ()) -> Sequence[SSAValue]:
        """Move the ops of `block` before the op being folded, and return the operands of its terminator."""
        for parameter, argument in zip(block.args, arguments, strict=True):
            self.replace(parameter, argument)
        *body, terminator = block.ops
        for op in body:
            self.insert(block.detach_op(op))
        return tuple(terminator.operands)

    def replace(self, old: SSAValue, new: SSAValue) -> None:
        self._revisit(_users(old))
        if new.name_hint is None and isinstance(new, OpResult):
            new.name_hint = old.name_hint
        old.replace_all_uses_with(new)

    def set_operands(self, op: Operation, operands: Sequence[SSAValue]) -> None:
        self._revisit(value.owner for value in op.operands)
        op.operands = operands

    def erase(self, op: Operation) -> None:
        doomed = list(op.walk())
        self._revisit(value.owner for inner in doomed for value in inner.operands)
        if (parent := op.parent_op()) is not None and op.prev_op is None and _is_last(op.next_op):
            # With its body emptied, the op around may be dead or trivial.
            self._revisit([parent])
        for inner in doomed:
            self._pending.pop(inner, None)
        blocks.erase(op)

    def _revisit(self, owners: Iterable[Operation | Block]) -> None:
        for owner in owners:
            op = owner if isinstance(owner, Operation) else owner.parent_op()
            if op is not None and op is not self._root and op.parent is not None and op not in self._pending:
                self._pending[op] = None
                # Looking at an op with regions costs as much as they hold, so let what is inside settle first.
                self._pending.move_to_end(op, last=not op.regions)
