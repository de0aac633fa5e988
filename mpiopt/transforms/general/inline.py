"""Replace calls by the bodies of their callees.

    func.func private @twice(%x) { %y = arith.addi %x, %x  return %y }
    func.func @f(%a) { %r = call @twice(%a)  return %r }        ->      func.func @f(%a) { %y = arith.addi %a, %a ... }

In each cycle of recursion, the calls to one function stay. So do calls marked `no_inline`, and calls to a function of
several blocks from a region that takes only one. Private functions that nothing calls any more are removed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from xdsl.ir import Operation, Region

from mpiopt.ir import limits
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import cf, func
from mpiopt.ir.passes import Pass
from mpiopt.ir.symbols import is_symbol_table, members, symbols_in
from mpiopt.transforms.general.blocks import erase, may_branch_at, replace_op, split_after
from mpiopt.transforms.general.canonicalize import Canonicalize
from mpiopt.transforms.general.symbol_dce import dead_symbols, is_optional

Callees = dict[str, func.FuncOp]


@dataclass(frozen=True)
class Inline(Pass):
    """Replace calls by the bodies of their callees."""

    name = "inline"
    needs_module = True
    default_pipeline: Literal["canonicalize", ""] = "canonicalize"

    def run(self, root: Operation) -> None:
        for table in [op for op in root.walk() if is_symbol_table(op)]:
            _inline_in(table)
        if self.default_pipeline:
            Canonicalize().run(root)
        for symbol in dead_symbols(root):
            if isinstance(symbol, func.FuncOp) and symbol.body.blocks:
                erase(symbol)


def _inline_in(table: Operation) -> None:
    """Work down from the functions that will stay, so that no body is built only to be copied and thrown away."""
    defined = {n: op for n, op in symbols_in(table).items() if isinstance(op, func.FuncOp) and op.body.blocks}
    callees = {name: op for name, op in defined.items() if op.get_attr_or_prop("no_inline") is None}
    growth = _break_cycles(callees)
    staying = [op for op in members(table) if not (is_optional(op) or is_symbol_table(op))]
    seen, added = set(staying), 0
    for function in staying:
        pending = list(_calls(function))
        for call in pending:
            added += growth.get(_callee(call), 0)
            if added > limits.INLINED_OPS:
                raise CompileError(
                    f"inlining would add more than {limits.INLINED_OPS} ops",
                    call,
                    hint="call it in a loop, or mark it no_inline",
                )
        while pending:
            call = pending.pop()
            if (callee := callees.get(_callee(call))) is not None and _may_inline(call, callee):
                pending += _inline_call(call, callee)
            elif (kept := defined.get(_callee(call))) is not None and kept not in seen:
                seen.add(kept)
                staying.append(kept)


def _calls(root: Operation | Region) -> Iterator[func.CallOp]:
    return (op for op in root.walk() if isinstance(op, func.CallOp))


def _callee(call: func.CallOp) -> str:
    return "::".join(part.data for part in (call.callee.root_reference, *call.callee.nested_references))


def _break_cycles(callees: Callees) -> dict[str, int]:
    """Drop from `callees` one function of each cycle. Return, for the others, their size with all calls inlined."""
    sizes: dict[str, int] = {}
    active: set[str] = set()
    stack = [(name, False) for name in reversed(callees)]
    while stack:
        name, leaving = stack.pop()
        if name not in callees or name in sizes:
            continue
        if leaving:
            inner = sum(sizes.get(_callee(call), 0) for call in _calls(callees[name]))
            sizes[name] = inner + sum(1 for _ in callees[name].body.walk())
        elif name in active:
            del callees[name]
        else:
            active.add(name)
            stack += [(name, True), *((_callee(call), False) for call in _calls(callees[name]))]
    return sizes


def _may_inline(call: func.CallOp, callee: func.FuncOp) -> bool:
    straight = len(callee.body.blocks) == 1 and isinstance(callee.body.block.last_op, func.ReturnOp)
    return call.get_attr_or_prop("no_inline") is None and (straight or may_branch_at(call))


def _inline_call(call: func.CallOp, callee: func.FuncOp) -> list[func.CallOp]:
    """Return the calls that came with the body."""
    if _depth(call) + max(_depth(op) - _depth(callee) for op in callee.walk() if op.regions) > limits.NESTING:
        raise CompileError(f"inlining would nest regions more than {limits.NESTING} deep", call)
    body = callee.body.clone()
    calls, entry, block = list(_calls(body)), body.blocks[0], call.parent
    assert block is not None
    for parameter, argument in zip(entry.args, call.operands, strict=True):
        parameter.replace_all_uses_with(argument)
    returns = [block.last_op for block in body.blocks if isinstance(block.last_op, func.ReturnOp)]
    straight = len(body.blocks) == 1 and bool(returns)
    rest = None if straight else split_after(call)
    block.insert_ops_before([entry.detach_op(op) for op in list(entry.ops)], call)
    if rest is None:
        replace_op(call, returns[0].operands)
        block.erase_op(returns[0])
    else:
        block.erase_op(call)
        body.detach_block(entry)
        body.move_blocks_before(rest)
        for op in returns:
            replace_op(op, cf.BranchOp(rest, *op.operands))
    return calls


def _depth(op: Operation) -> int:
    parent = op.parent_op()
    return 0 if parent is None else 1 + _depth(parent)
