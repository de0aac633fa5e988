"""Symbols: the ops that `@name` refers to, and the references to them."""

from collections.abc import Iterator
from functools import lru_cache

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation, ParametrizedAttribute
from xdsl.traits import SymbolTable


def symbol_name(op: Operation) -> str | None:
    name = op.get_attr_or_prop("sym_name")
    return name.data if isinstance(name, StringAttr) else None


def is_private(symbol: Operation) -> bool:
    return symbol.get_attr_or_prop("sym_visibility") == StringAttr("private")


def is_symbol_table(op: Operation) -> bool:
    return op.has_trait(SymbolTable, value_if_unregistered=False)


def members(table: Operation) -> Iterator[Operation]:
    return (op for region in table.regions for block in region.blocks for op in block.ops)


def symbols_in(table: Operation) -> dict[str, Operation]:
    return {name: op for op in members(table) if (name := symbol_name(op)) is not None}


@lru_cache(maxsize=8)
def _remembered_symbols(table: Operation) -> dict[str, Operation]:
    return {}


def lookup(user: Operation, name: str) -> Operation | None:
    """The symbol `name` of the nearest table around `user`. Unlike xDSL's lookup, this seldom scans the table."""
    table = user.parent_op()
    while table is not None and not is_symbol_table(table):
        table = table.parent_op()
    if table is None:
        return None
    known = _remembered_symbols(table)
    if name not in known or known[name].parent_op() is not table or symbol_name(known[name]) != name:
        known.clear()
        known.update(symbols_in(table))
    return known.get(name)


def references(op: Operation) -> Iterator[SymbolRefAttr]:
    """The symbol references in the attributes and properties of `op` itself."""
    pending: list[Attribute] = [*op.properties.values(), *op.attributes.values()]
    while pending:
        match attribute := pending.pop():
            case SymbolRefAttr():
                yield attribute
            case ArrayAttr():
                pending += attribute.data
            case DictionaryAttr():
                pending += attribute.data.values()
            case ParametrizedAttribute():
                pending += attribute.parameters
