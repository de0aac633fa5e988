"""The folds that `canonicalize` applies: a module for each dialect, named as the dialect is.

Each exports `FOLDS`, a `FoldTable` from an op's name to its folds. See `folder` for what a fold is.
"""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from mpiopt.transforms.general.folder import Fold, FoldTable


@cache
def folds_for(op_name: str) -> Sequence[Fold]:
    dialect = op_name.partition(".")[0]
    if all(module.name != dialect for module in iter_modules(__path__)):
        return ()
    table: FoldTable = import_module(f"{__name__}.{dialect}").FOLDS
    return table.get(op_name, ())
