"""Folds of `index`, whose values have 64 bits here."""

from xdsl.ir import Operation

from mpiopt.ir.integers import INTEGER_RULES
from mpiopt.transforms.general.folder import Folder, FoldTable, Outcome
from mpiopt.transforms.general.folds.arith import evaluate

# `index.divs` computes what `arith.divsi` does, and so on for each name less its final i.
_RULES = {f"index.{name.removesuffix('i')}": rule for name, rule in INTEGER_RULES.items()}


def _evaluate(op: Operation, _: Folder) -> Outcome:
    return evaluate(op, lambda a, b: _RULES[op.name](a, b, 64))


FOLDS: FoldTable = dict.fromkeys(_RULES, (_evaluate,))
