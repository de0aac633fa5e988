"""Checks that IR is well formed: each op's own rules, the shape of blocks, dominance and symbols."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Block, BlockArgument, ErasedSSAValue, Operation, OpResult, Region, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator
from xdsl.utils.exceptions import DiagnosticException

from mpiopt.ir.diagnostics import CompileError, note
from mpiopt.ir.dominance import walk_dominator_tree
from mpiopt.ir.symbols import is_symbol_table, members, symbol_name
from mpiopt.ir.wording import reword

MALFORMED = (ArithmeticError, AssertionError, AttributeError, LookupError, NotImplementedError, TypeError, ValueError)
"""How xDSL's constructors and accessors fail when an op's parts are not what they assume."""


def verify(root: Operation) -> None:
    """Raise a `CompileError` at the first op that is wrong. An op is checked after those that it contains."""
    _verify_op(root, set(root.operands))


def _verify_op(op: Operation, visible: set[SSAValue]) -> None:
    for operand in op.operands:
        if operand not in visible:
            raise _out_of_reach(op, operand)
    if op.successors:
        _verify_successors(op)
    if op.regions:
        if is_symbol_table(op):
            _verify_unique_symbols(op)
        isolated = op.has_trait(IsolatedFromAbove, value_if_unregistered=False)
        for region in op.regions:
            _verify_region(op, region, set() if isolated else visible)
    try:
        op.verify_()
    except DiagnosticException as error:
        message = reword(str(error))
        raise CompileError(message if op.name in message else f"'{op.name}' op: {message}", op) from error
    except CompileError as error:
        error.locate(op)
        raise
    except MALFORMED as error:
        raise CompileError(f"'{op.name}' op is malformed: {str(error) or type(error).__name__}", op) from error


def _verify_region(owner: Operation, region: Region, visible: set[SSAValue]) -> None:
    unordered = list(region.blocks)
    # The body of a module is a graph, where order does not count, and so may that of an op that we do not know.
    if len(unordered) > 1 or not isinstance(owner, ModuleOp | UnregisteredOp):
        reached = set()
        for block, entering in walk_dominator_tree(region):
            if entering:
                reached.add(block)
                _verify_block(owner, block, visible)
            else:
                visible.difference_update(_definitions(block))
        unordered = [block for block in unordered if block not in reached]
    if unordered:
        defined = [value for block in region.blocks for value in _definitions(block)]
        visible.update(defined)
        for block in unordered:
            _verify_block(owner, block, visible)
        visible.difference_update(defined)


def _definitions(block: Block) -> Iterator[SSAValue]:
    yield from block.args
    for op in block.ops:
        yield from op.results


def _verify_block(owner: Operation, block: Block, visible: set[SSAValue]) -> None:
    visible.update(block.args)
    for op in block.ops:
        _verify_op(op, visible)
        visible.update(op.results)
    if block.prev_block is None and block.next_block is None and owner.has_trait(NoTerminator):
        return
    if block.last_op is None:
        raise CompileError(f"'{owner.name}' op has an empty block, which needs at least a terminator", owner)
    if not (last := block.last_op).has_trait(IsTerminator):
        message = f"a block of '{owner.name}' must end in a terminator, not '{last.name}'"
        if owner.has_trait(IsolatedFromAbove):
            raise CompileError(message, last)
        raise CompileError(message, owner, notes=[note("the block ends here", last)])


def _verify_successors(op: Operation) -> None:
    if op.next_op is not None:
        raise CompileError(f"'{op.name}' op branches, so it must be the last of its block", op)
    for successor in op.successors:
        if successor.parent is None or successor.parent is not op.parent_region():
            raise CompileError(f"'{op.name}' op branches to a block of another region", op)
        if successor.prev_block is None:
            raise CompileError(f"'{op.name}' op branches to the entry block of its region", op)


def _verify_unique_symbols(table: Operation) -> None:
    defined: dict[str, Operation] = {}
    for op in members(table):
        if (name := symbol_name(op)) is not None and (first := defined.setdefault(name, op)) is not op:
            raise CompileError(f"@{name} is defined twice", op, notes=[note("first defined here", first)])


def _out_of_reach(user: Operation, value: SSAValue) -> CompileError:
    name = f"%{value.name_hint}" if value.name_hint else f"operand #{list(user.operands).index(value)}"
    if isinstance(value, ErasedSSAValue) or not isinstance(value, OpResult | BlockArgument):
        return CompileError(f"'{user.name}' op uses {name}, which has no definition", user)
    home = value.op.parent if isinstance(value, OpResult) else value.block
    notes = [note("defined here", value.op if isinstance(value, OpResult) else value.location)]
    if home is None:
        return CompileError(f"'{user.name}' op uses {name}, whose definition is not in the module", user, notes=notes)
    around = user.parent_op()
    while around is not None and not around.has_trait(IsolatedFromAbove, value_if_unregistered=False):
        around = around.parent_op()
    if around is not None and not around.is_ancestor(home):
        return CompileError(f"{name} is defined outside the '{around.name}' that uses it", user, notes=notes)
    return CompileError(f"{name} is used where its definition does not dominate", user, notes=notes)
