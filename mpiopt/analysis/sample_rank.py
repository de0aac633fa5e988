"""The symbols of a kernel on one rank in the middle of a large grid: a witness for what a nest touches."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import prod

from mpiopt.analysis.accesses import Read
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import Atom, Index
from mpiopt.ir.layout import Range

_SIZE, _PARTS = 960, 3

_FUNCTIONS: dict[str, Callable[..., int]] = {
    "min": min,
    "max": max,
    "select": lambda test, then, otherwise: then if test >= 0 else otherwise,
    "//": lambda a, b: a // b,
    "%": lambda a, b: a % b,
}


def _evaluate(index: Index, values: Mapping[str, int]) -> int:
    def atom(part: Atom) -> int:
        if not part.function:
            return values[part.text]
        return _FUNCTIONS[part.function](*(_evaluate(argument, values) for argument in part.arguments))

    return sum(factor * prod(map(atom, monomial)) for monomial, factor in index.terms.items())


class SampleRank:
    """Each answer is False if it depends on a symbol that only run time gives."""

    def __init__(self, kernel: core.KernelOp) -> None:
        self._kernel = kernel

    @cached_property
    def _values(self) -> dict[str, int]:
        values = dict.fromkeys(map(str, self._kernel.spec.sizes), _SIZE)
        for op in self._kernel.body.walk():
            if isinstance(op, core.GlobalSizesOp):
                values |= {str(size.symbol): _SIZE * _PARTS for size in op.spec.sizes}
            elif isinstance(op, core.LetOp) and isinstance(source := op.operands[0].owner, core.IndexOp):
                values |= zip([str(op.spec.symbol)], self._numbers([source.spec.value], values), strict=False)
            elif isinstance(op, core.OwnOp) and (split := op.spec.split).stride == split.granule == 1:
                ends = [split.parent * part // _PARTS - split.offset for part in (1, 2)]
                numbers = self._numbers([*ends, op.spec.extent], values)
                if numbers and 0 < numbers[0] < numbers[1] < numbers[2] and not split.width:
                    values |= zip(map(str, op.binds), (*numbers[:2], _PARTS, 1), strict=True)
        return values

    @staticmethod
    def _numbers(indices: Sequence[Index], values: Mapping[str, int]) -> list[int]:
        try:
            return [_evaluate(index, values) for index in indices]
        except (KeyError, ZeroDivisionError):
            return []

    def _corners(self, nest: tile.NestOp) -> list[Mapping[str, int]]:
        """The symbols at the first and at the last point of the nest, if it has any."""
        lows, highs = (
            self._numbers(ends, self._values) for ends in ([r.lo for r in nest.box], [r.hi for r in nest.box])
        )
        if not lows or not highs or any(map(int.__ge__, lows, highs)) or nest.spec.steps:
            return []
        names = [span.name for span in nest.domain]
        points = lows, [hi - 1 for hi in highs]
        return [ChainMap(dict(zip(names, point, strict=True)), self._values) for point in points]

    def leaves(self, nest: tile.NestOp, read: Read, box: Sequence[Range]) -> bool:
        """Whether the read goes outside the box along a split axis. A collapsed loop overruns the others."""
        axes = zip(read.at, box, array_type(read.array).layout, strict=True)
        margins = [margin for at, side, split in axes if split for margin in (at - side.lo, side.hi - 1 - at)]
        for corner in self._corners(nest):
            numbers = self._numbers([*margins, *(guard.slack for guard in read.guards)], corner)
            if min(numbers[: len(margins)], default=0) < 0 <= min(numbers[len(margins) :], default=0):
                return True
        return False

    def writes_all_along_splits(self, nest: tile.NestOp, position: int) -> bool:
        """Whether the nest writes an operand from edge to edge, and so whatever is sent of it."""
        kind, corners = array_type(nest.operands[position]), self._corners(nest)
        axes = zip(nest.spec.outputs[position].at, kind.held, kind.layout, strict=True)
        split = [(at, held) for at, held, how in axes if how]
        shortfalls = [at - held.lo for at, held in split], [held.hi - 1 - at for at, held in split]
        gaps = [self._numbers(side, corner) for side, corner in zip(shortfalls, corners, strict=False)]
        return bool(gaps) and all(side and max(side) <= 0 for side in gaps)
