"""The folds that `canonicalize` applies: a module for each dialect, named as the dialect is.

Each exports `FOLDS`, a `FoldTable` from an op's name to its folds. See `folder` for what a fold is.
"""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from mpiopt.transforms.general.folder import Fold, FoldTable


@cache
def folds_for(op_name: str) -> Sequence[Fold]:
    module = f"{__name__}.{op_name.partition('.')[0]}"
    table: FoldTable = import_module(module).FOLDS if find_spec(module) else {}
    return table.get(op_name, ())
