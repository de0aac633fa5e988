"""The dialects that we know. Each is imported when its first op, type or attribute is read."""

import pkgutil
from functools import cache, partial
from importlib import import_module

from xdsl.context import Context
from xdsl.ir import Dialect

from mpiopt.ir import dialects

# Taken from xDSL unless `dialects` has a module of the same name; the value is what xDSL calls the dialect object.
_FROM_XDSL = {"builtin": "Builtin", "llvm": "LLVM", "vector": "Vector"}


@cache
def _own_modules() -> frozenset[str]:
    return frozenset(module.name for module in pkgutil.iter_modules(dialects.__path__) if module.name[0] != "_")


def dialect_names() -> list[str]:
    return sorted(_own_modules() | _FROM_XDSL.keys())


def load_dialect(name: str) -> Dialect:
    package, member = (dialects.__name__, "DIALECT") if name in _own_modules() else ("xdsl.dialects", _FROM_XDSL[name])
    dialect: Dialect = getattr(import_module(f"{package}.{name}"), member)
    return dialect


def make_context(allow_unregistered: bool = False) -> Context:
    context = Context(allow_unregistered)
    for name in dialect_names():
        context.register_dialect(name, partial(load_dialect, name))
    return context
