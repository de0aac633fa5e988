"""Formulas for what a rank owns and needs, in the kernel's sizes and the rank's coordinates.

They restate the arithmetic of `split.h` and `reach.h`. The tests compare them with what MPI was given.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import product as combinations

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.alignment import overhang
from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import arith, core
from mpiopt.ir.dialects.core import ArrayType
from mpiopt.ir.dialects.core.builder import Symbols
from mpiopt.ir.index import (
    ONE,
    ZERO,
    Condition,
    Index,
    IndexLike,
    ceil_div,
    clamp,
    maximum,
    minimum,
    product,
    select,
    total,
)
from mpiopt.ir.layout import Need, Range, Reach, Split
from mpiopt.targets.explain.facts import Box, Definition, GridAxis, IndexRuns

_INTEGER_OPS: dict[str, Callable[..., Index]] = {
    "arith.addi": Index.__add__,
    "arith.subi": Index.__sub__,
    "arith.muli": Index.__mul__,
    "arith.minsi": minimum,
    "arith.maxsi": maximum,
    "arith.floordivsi": Index.__floordiv__,
    "arith.ceildivsi": ceil_div,
    "arith.index_cast": Index.of,
    "arith.extsi": Index.of,
}
_COMPARISONS: dict[str, Callable[[Index, Index], Index]] = {
    "slt": lambda a, b: b - a - 1,
    "sle": lambda a, b: b - a,
    "sgt": lambda a, b: a - b - 1,
    "sge": lambda a, b: a - b,
    "eq": lambda a, b: minimum(a - b, b - a),
    "ne": lambda a, b: maximum(a - b, b - a) - 1,
}
"""For each predicate, an expression that is not negative just where it holds."""


class Formulas:
    def __init__(self, kernel: core.KernelOp) -> None:
        self.symbols, self.facts = Symbols.of(kernel), Facts.of(kernel)
        self.definitions: dict[str, Definition] = {}
        self.values: dict[SSAValue, Index] = {
            argument: Index.symbol(parameter.name)
            for parameter, argument in zip(kernel.spec.inputs, kernel.body.args, strict=True)
            if parameter.name.isidentifier()
        }
        self._spellings: dict[str, Index] = {}
        self._names: dict[Index, Index] = {}
        self._tiles: dict[tuple[Split, Index], Range] = {}
        self._local_sizes: dict[Split, Index] = {}
        letters = "PQRSTUVW"[: len(kernel.spec.grid)]
        self.grid = tuple(GridAxis(*map(self.symbols.fresh, (letter, letter.lower()))) for letter in letters)

    def define(self, hint: str, value: Index | None, meaning: str = "") -> Index:
        return self.bind(Definition(self.symbols.fresh(hint), value, meaning))

    def bind(self, definition: Definition) -> Index:
        self.definitions[str(definition.symbol)] = definition
        return definition.symbol

    def assume_natural(self, *values: Index) -> None:
        self.facts = self.facts.assuming(map(Condition, values))

    def reachable(self, names: Iterable[str]) -> tuple[Definition, ...]:
        """The definitions that formulas in these symbols rest on, each after those that it uses."""
        wanted = set(names)
        for name, definition in reversed(self.definitions.items()):
            if name in wanted:
                wanted |= notation.symbols_in(definition.value)
        return tuple(definition for name, definition in self.definitions.items() if name in wanted)

    def spelt(self, index: Index) -> Index:
        """An expression of the kernel, with the ends of tiles written as a first index and a count."""
        return self.facts.simplify(index.substitute(self._spellings))

    def abbreviated(self, index: Index) -> Index:
        """`index` with the kernel's names for its parts."""
        names = {self.spelt(value): name for value, name in self._names.items()}
        return self.spelt(index).map_atoms(lambda atom: names.get(part := Index({(atom,): 1}), part))

    def length(self, extent: Index) -> Index:
        return self.spelt(maximum(extent, 0))

    def elements(self, kind: ArrayType) -> Index:
        return product(self.length(held.length) for held in kind.held)

    # What the kernel's own symbols stand for

    def learn_local_size(self, local: Index, whole: Index, split: Split) -> None:
        self.assume_natural(whole)
        self._local_sizes[split] = local
        self.tile(split, whole)

    def learn_ownership(self, spec: core.Ownership) -> None:
        tile, (part, parts) = self.tile(spec.split, spec.extent), self.place(spec.split.grid)
        names = map(str, (spec.first, spec.end, spec.parts, spec.part))
        self._spellings.update(zip(names, (tile.lo, tile.hi, parts, part), strict=True))

    def learn_binding(self, op: core.LetOp) -> None:
        symbol, source = op.spec.symbol, op.operands[0].owner
        agreed = isinstance(source, core.AgreeOp)
        value = self.value_of(source.operands[0] if isinstance(source, core.AgreeOp) else op.operands[0])
        if value is None:
            self.values[op.operands[0]] = self.bind(Definition(symbol, None, "computed from the data"))
        elif agreed:
            self.values[op.operands[0]] = self.bind(Definition(symbol, value, agreed=True))
        elif any(atom.function for atom in value.atoms()):
            self._names[value] = self.bind(Definition(symbol, value))
            self.assume_natural(symbol - value, value - symbol)
        elif value != symbol:
            self._spellings[str(symbol)] = value
        if known := op.spec.within:
            symbol = self.spelt(symbol)
            self.assume_natural(symbol - self.spelt(known.lo), self.spelt(known.hi) - symbol - 1)

    def value_of(self, value: SSAValue) -> Index | None:
        """An integer of the kernel as a formula, unless it depends on data. A truth value is 0 or 1."""
        op = value.owner
        if value in self.values or not isinstance(op, Operation):
            return self.values.get(value)
        if isinstance(op, core.IndexOp):
            return self.spelt(op.spec.value)
        if isinstance(op, arith.ConstantOp):
            return Index.of(op.value.value.data) if isinstance(op.value, IntegerAttr) else None
        if op.name not in _INTEGER_OPS and not (isinstance(op, arith.CmpiOp) and op.mnemonic in _COMPARISONS):
            return None
        operands = [known for known in map(self.value_of, op.operands) if known is not None]
        if len(operands) < len(op.operands):
            return None
        if isinstance(op, arith.CmpiOp):
            self.values[value] = select(_COMPARISONS[op.mnemonic](*operands), 1, 0)
        else:
            self.values[value] = _INTEGER_OPS[op.name](*operands)
        return self.values[value]

    # Ownership

    def place(self, dimensions: Sequence[int]) -> tuple[Index, Index]:
        """The rank's coordinate along some grid dimensions, major first, and how many coordinates there are."""
        part, parts = ZERO, ONE
        for axis in (self.grid[dimension] for dimension in dimensions):
            part, parts = part * axis.ranks + axis.coordinate, parts * axis.ranks
        return part, parts

    def tile(self, split: Split | None, extent: Index) -> Range:
        """The indices that the rank owns of an axis: local ones under a block-cyclic split."""
        if split is None:
            return Range(ZERO, self.length(extent))
        if (split, extent) not in self._tiles:
            self._tiles[split, extent] = self._name_tile(split, extent)
        return self._tiles[split, extent]

    def share(self, split: Split, extent: Index, places_on: IndexLike) -> Range:
        """The tile of the rank so many places further along a split, which wraps around."""
        part, parts = self.place(split.grid)
        return self._share(split, extent, (part + places_on) % parts)

    def _share(self, split: Split, extent: Index, part: Index) -> Range:
        n, (mine, parts) = self.length(extent), self.place(split.grid)
        if split.width:
            turn = split.width * parts
            return Range(ZERO, n // turn * split.width + clamp(n % turn - part * split.width, 0, split.width))
        if split == split.root and extent == split.parent:
            first = part * (n // parts) + minimum(part, n % parts)
            return Range(first, first + n // parts + select(n % parts - part - 1, 1, 0))
        parent = self.tile(split.root, split.parent) if part == mine else self._share(split.root, split.parent, part)
        stride, offset = map(self.spelt, (maximum(split.stride, 1), split.offset))
        lo, hi = (
            clamp(ceil_div(end * self.length(split.granule) - offset, stride), 0, n) for end in (parent.lo, parent.hi)
        )
        return Range(select(part - 1, lo, 0), select(parts - part - 2, hi, n))

    def _name_tile(self, split: Split, extent: Index) -> Range:
        n, (part, parts) = self.length(extent), self.place(split.grid)
        is_root, tile = split == split.root and extent == split.parent, self._share(split, extent, part)
        first, count = tile.lo, tile.length
        stem = f"{extent.name.removesuffix('_global')}_" if extent.name else ""
        if not split.width:
            first = self.define(f"{stem}first", first, f"the first index of this rank's part of {extent}")
        symbol = (self._local_sizes.get(split) if is_root else None) or self.symbols.fresh(f"{stem}local")
        count = self.bind(Definition(symbol, count, f"this rank's part of {extent}, about 1/{_grouped(parts)} of it"))
        self.assume_natural(first, count, n - first - count)
        return Range(first, first + count)

    def owned(self, split: Split | None, extent: Index) -> IndexRuns:
        if split and split.width:
            part, parts = self.place(split.grid)
            return IndexRuns(part * split.width, self.length(extent), split.width, parts * split.width)
        tile = self.tile(split, extent)
        return IndexRuns(tile.lo, tile.hi)

    # Needs

    def needed(self, need: Need, shape: Sequence[Index]) -> Box:
        return tuple(map(self._reached, need, shape))

    def _reached(self, reach: Reach, extent: Index) -> IndexRuns:
        if reach == Reach.owned(reach.split, extent):
            return self.owned(reach.split, extent)
        lo, hi, slack = reach.over.lo, reach.over.hi, ZERO
        if reach.split:
            tile, divisor = self.tile(reach.split, reach.extent), maximum(reach.divisor, 1)
            first, last = maximum(tile.lo, lo), minimum(tile.hi, hi) - 1
            slack = minimum(last - first, reach.above - reach.below)
            ends = [reach.scale * first, reach.scale * last]
            least, greatest = ends if self.facts.ordered(0, reach.scale) else (minimum(*ends), maximum(*ends))
            lo, hi = (least + reach.below) // divisor, (greatest + reach.above) // divisor + 1
        return IndexRuns(self.length(lo), self.spelt(select(slack, minimum(hi, extent), 0)))

    def lacking(self, kind: ArrayType, needs: Sequence[Need]) -> tuple[Index, bool]:
        """How many elements of the needs a rank lacks, in a form short enough to read, and whether that is exact."""
        axes = list(zip(kind.layout, kind.shape, strict=True))
        if len(needs) == 1 and (kept := self._kept(needs[0], axes)) is not None:
            return product(map(self._span, needs[0], kind.shape)) - kept, True
        near = [need for need in needs if all(not s or overhang(r, s) for r, s in zip(need, kind.layout, strict=True))]
        far = (product(map(self._span, need, kind.shape)) for need in needs if need not in near)
        return self._around(near, axes) + total(far), False

    def _kept(self, need: Need, axes: Sequence[tuple[Split | None, Index]]) -> Index | None:
        """The size of the overlap of a need with the tile, if along each axis one of them holds the other."""
        counts = []
        for reach, (split, extent) in zip(need, axes, strict=True):
            if reach != Reach.owned(reach.split, extent) or (split and reach.split and split != reach.split):
                return None
            counts.append(self.tile(split or reach.split, extent).length)
        return product(counts)

    def _span(self, reach: Reach, extent: Index) -> Index:
        """An upper bound on the length of a reach."""
        if reach == Reach.owned(reach.split, extent):
            return self.tile(reach.split, extent).length
        count = self.length(reach.over.length)
        if reach.split is None:
            return count
        if count.constant is None:
            count = self.tile(reach.split, reach.extent).length
        spread = maximum(reach.scale, -reach.scale) * (count - 1) + reach.above - reach.below
        return self.length(ceil_div(spread, maximum(reach.divisor, 1)) + 1)

    def _around(self, needs: Sequence[Need], axes: Sequence[tuple[Split | None, Index]]) -> Index:
        """An upper bound for needs that are shifts of the tile: a sum over the sides and corners that they touch."""
        pieces = []
        for zone in combinations(*((None, 0, 1) if split else (None,) for split, _ in axes)):
            boxes = [[self._depth(*each) for each in zip(need, axes, zone, strict=True)] for need in needs]
            boxes = [box for box in boxes if ZERO not in box]
            if boxes and set(zone) != {None}:
                pieces.append(product(self.spelt(maximum(*depths)) for depths in zip(*boxes, strict=True)))
        return total(pieces)

    def _depth(self, reach: Reach, axis: tuple[Split | None, Index], side: int | None) -> Index:
        """How far a reach can extend below the tile (side 0), above it (side 1) or along it."""
        margins = axis[0] and overhang(reach, axis[0])
        return self.length(margins[side]) if margins and side is not None else self.tile(*axis).length


def _grouped(index: Index) -> str:
    return index.name or f"({index})"
