"""Records: the immutable data that our own ops and types carry, and its text.

A record prints as a Python call, `Split([0], N, offset=1)`, with index expressions as they stand. So one printer and
one reader serve every record, and one traversal substitutes symbols in any of them.
"""

from __future__ import annotations

import ast
import dataclasses
import json
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, dataclass_transform, get_args, get_origin, get_type_hints

from mpiopt.ir.index import FUNCTIONS, Condition, Index, IndexLike, at_least, below, select

T = TypeVar("T")

_RECORDS: dict[str, type[Record]] = {}
_FIELDS: dict[type, tuple[dataclasses.Field[object], ...]] = {}
_OPERATORS: dict[type, Callable[[Index, Index], Index]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


class NotationError(ValueError):
    pass


@dataclass_transform(frozen_default=True)
class Record:
    """Subclasses are frozen dataclasses of ints, bools, strings, indices, conditions, records, None and tuples."""

    def __init_subclass__(cls) -> None:
        _FIELDS[cls] = dataclasses.fields(cast(Any, dataclasses.dataclass(frozen=True, repr=False)(cls)))
        _RECORDS[cls.__name__] = cls

    def __repr__(self) -> str:
        return f"{type(self).__name__}({show_fields(self)})"


@cache
def _field_types(name: str) -> dict[str, object]:
    return get_type_hints(_RECORDS[name])


def replace(record: T, **changes: object) -> T:
    return type(record)(**{f.name: getattr(record, f.name) for f in _FIELDS[type(record)]} | changes)


def show(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(show, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def show_fields(record: Record) -> str:
    """Required fields by position, and the others by name where they differ from their default."""
    shown = []
    for field in _FIELDS[type(record)]:
        value = getattr(record, field.name)
        if field.default is dataclasses.MISSING:
            shown.append(show(value))
        elif value != field.default:
            shown.append(f"{field.name}={show(value)}")
    return ", ".join(shown)


def read(text: str, kind: type[T]) -> T:
    """The value of type `kind` that `text` spells."""
    try:
        return cast(T, _read(ast.parse(f"({text.strip()}\n)", mode="eval").body, kind))
    except (SyntaxError, RecursionError, MemoryError, UnicodeError):
        raise NotationError(f"'{text.strip()[:60]}' is not a well-formed expression") from None


def read_record(text: str) -> Record:
    """A record of whichever kind `text` names."""
    name = text.partition("(")[0].strip()
    if name not in _RECORDS:
        raise NotationError(f"unknown record '{name[:60]}'")
    return read(text, _RECORDS[name])


def _read(node: ast.expr, kind: object) -> object:
    if isinstance(kind, UnionType):
        (present,) = (option for option in get_args(kind) if option is not NoneType)
        return None if isinstance(node, ast.Constant) and node.value is None else _read(node, present)
    if kind is Index:
        return _read_index(node)
    if kind is Condition:
        return _read_condition(node)
    match node:
        case ast.List(items) if get_origin(kind) is tuple:
            return tuple(_read(item, get_args(kind)[0]) for item in items)
        case ast.Constant(value) if type(value) is kind:
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value))) if kind is int:
            return -value
        case ast.Call(ast.Name(name), positional, named) if name in _RECORDS and _RECORDS[name] is kind:
            types = _field_types(name)
            given = dict(zip(types, positional, strict=False)) | {str(k.arg): k.value for k in named}
            required = {f.name for f in _FIELDS[_RECORDS[name]] if f.default is dataclasses.MISSING}
            if len(given) != len(positional) + len(named) or not required <= given.keys() <= types.keys():
                raise NotationError(f"{name} takes the fields {', '.join(types)}")
            return _RECORDS[name](**{field: _read(value, types[field]) for field, value in given.items()})
    raise NotationError(f"expected {getattr(kind, '__name__', kind)}, found '{ast.unparse(node)}'")


def _read_index(node: ast.expr) -> Index:
    match node:
        case ast.Constant(value) if type(value) is int:
            return Index.of(value)
        case ast.Name(name):
            return Index.symbol(name)
        case ast.UnaryOp(ast.USub(), operand):
            return -_read_index(operand)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_read_index(left), _read_index(right))
        case ast.Call(ast.Name("min" | "max" as name), [_, *_] as arguments, []):
            return FUNCTIONS[name](*map(_read_index, arguments))
        case ast.IfExp(test, then, otherwise):
            return select(_read_condition(test).slack, _read_index(then), _read_index(otherwise))
    raise NotationError(f"'{ast.unparse(node)}' is not an integer expression")


def _read_condition(node: ast.expr) -> Condition:
    match node:
        case ast.Compare(left, [ast.GtE() | ast.Lt() as op], [right]):
            return (at_least if isinstance(op, ast.GtE) else below)(_read_index(left), _read_index(right))
        case ast.Compare(left, [ast.LtE() | ast.Gt() as op], [right]):
            return (at_least if isinstance(op, ast.LtE) else below)(_read_index(right), _read_index(left))
    raise NotationError(f"'{ast.unparse(node)}' is not an inequality")


def map_indices(value: T, rewrite: Callable[[Index], Index]) -> T:
    """`value` with every index expression in it rewritten."""
    match value:
        case Index():
            return cast(T, rewrite(value))
        case Condition():
            return cast(T, Condition(rewrite(value.slack)))
        case tuple():
            return cast(T, tuple(map_indices(item, rewrite) for item in value))
        case Record():
            return type(value)(*(map_indices(getattr(value, f.name), rewrite) for f in _FIELDS[type(value)]))
    return value


def substitute(value: T, values: Mapping[str, IndexLike]) -> T:
    return map_indices(value, lambda index: index.substitute(values)) if values else value


def indices_in(value: object) -> Iterator[Index]:
    match value:
        case Index():
            yield value
        case Condition():
            yield value.slack
        case tuple() | list():
            for item in value:
                yield from indices_in(item)
        case Record():
            for field in _FIELDS[type(value)]:
                yield from indices_in(getattr(value, field.name))


def symbols_in(value: object) -> frozenset[str]:
    return frozenset().union(*(index.symbols for index in indices_in(value)))
