"""Telling the statements that can hide a message from those that cannot."""

from collections.abc import Iterable
from math import prod

from xdsl.ir import Operation

from mpiopt.analysis import cost
from mpiopt.analysis.hazards import Sweep
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.index import Index
from mpiopt.transforms.kernel_pass import statements
from mpiopt.transforms.prologue import Prologue

FEWEST_POINTS = 4096
"""Less work than this hides nothing worth hiding."""

_FIRST = cost.NOMINAL_EXTENT // 2
_TILE = cost.NOMINAL_EXTENT // cost.NOMINAL_RANKS


def _computes(nest: tile.NestOp) -> bool:
    return cost.work(nest) > 0 or any(output.combine for output in nest.spec.outputs)


class Workload:
    """Nominal counts of points, for a rank in the middle of its grid. So a rim counts as thin."""

    def __init__(self, prologue: Prologue) -> None:
        self.prologue = prologue
        self.places: dict[str, int] = {}
        self.unknown: set[str] = set()
        for op in statements(prologue.kernel.body):
            if isinstance(op, core.OwnOp):
                self.places |= {str(op.spec.first): _FIRST, str(op.spec.end): _FIRST + _TILE}
            elif isinstance(op, core.LetOp):
                self.unknown.add(str(op.spec.symbol))

    def length(self, length: Index) -> int:
        length = self.prologue.expanded(length).substitute(self.places)
        return max(cost.nominal(length), 1) if length.symbols.isdisjoint(self.unknown) else _TILE

    def points(self, ops: Iterable[Operation]) -> int:
        """Clearing and copying do not count."""
        sweeps = (op for op in ops if isinstance(op, Sweep))
        domains = (op.spec.domain for op in sweeps if isinstance(op, tile.GemmOp) or _computes(op))
        return sum(prod(self.length(s.part.length if s.part else s.extent) for s in domain) for domain in domains)

    def elements(self, kind: core.ArrayType) -> int:
        return prod(self.length(held.length) for held in kind.held)
