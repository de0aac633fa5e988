"""Remove private symbols that nothing live refers to.

func.func private @unused() { ... }
func.func private @helper() { ... }             ->      func.func private @helper() { ... }
func.func @main() { call @helper() ... }                func.func @main() { call @helper() ... }
"""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation

from mpiopt.ir.passes import Pass
from mpiopt.ir.symbols import is_private, is_symbol_table, members, references, symbols_in
from mpiopt.transforms.general.blocks import erase

_ENTRY_POINTS = ("mpiopt.kernel", "mpiopt.local")


@dataclass(frozen=True)
class SymbolDCE(Pass):
    """Remove private symbols that nothing live refers to."""

    name = "symbol-dce"

    def run(self, root: Operation) -> None:
        for symbol in dead_symbols(root):
            erase(symbol)


def dead_symbols(root: Operation) -> list[Operation]:
    """The outermost ops that can go. If `root` is nested, its own symbols may have users outside, and stay."""
    tables = {op: symbols_in(op) for op in root.walk() if is_symbol_table(op)}
    live, pending = {root}, [root]
    while pending:
        op = pending.pop()
        prunable = op in tables and (op is not root or root.parent is None)
        found = [member for member in members(op) if not (prunable and is_optional(member))]
        found += (symbol for reference in references(op) for symbol in _resolve(reference, op, tables))
        for reached in found:
            if reached not in live:
                live.add(reached)
                pending.append(reached)
    return [op for table in tables if table in live for op in members(table) if op not in live]


def is_optional(op: Operation) -> bool:
    return is_private(op) and not any(mark in op.attributes for mark in _ENTRY_POINTS)


def _resolve(
    reference: SymbolRefAttr, user: Operation, tables: dict[Operation, dict[str, Operation]]
) -> Iterator[Operation]:
    """The symbols along `@a::@b`. Every table around the user is tried, since not all ops look in the nearest."""
    scope: Operation | None = user
    while scope is not None:
        symbol = scope
        for part in (reference.root_reference, *reference.nested_references):
            if part.data not in tables.get(symbol, {}):
                break
            symbol = tables[symbol][part.data]
            yield symbol
        scope = scope.parent_op()
