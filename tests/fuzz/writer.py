"""Writing a random kernel as upstream MLIR: its values, its arguments and its annotations.

Results are compared exactly. Arithmetic on single elements gives the same bits everywhere, and a float is made a small
integer before it is summed, so that the order of a sum does not matter.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from random import Random

from mpiopt.ir.index import Index, IndexLike

FLOATS = ("f64", "f32", "f16", "bf16")
ELEMENTS = (*["f64", "f32"] * 4, "i32", "i64", "i8", "i16", "i1", "f16", "bf16")
SIZE_NAMES = ("N", "M", "K", "L", "W")
AWKWARD_NAMES = (
    *("i", "j", "k", "first", "end", "lo", "hi", "parts", "part", "ctx", "split", "total", "at", "i_lo", "j_from"),
    *("y1", "new", "I", "int", "N_global", "N_split", "exchange", "temporary", "table", "copy", "clear", "sizes"),
)
Shape = tuple[Index, ...]


class Unfit(Exception):
    """A recipe does not apply to the operands that it drew."""


@dataclass(frozen=True)
class Value:
    ssa: str
    element: str
    shape: Shape | None = None
    """None for a scalar."""
    small: bool = False
    """It holds integers from -16 to 16."""

    @property
    def extents(self) -> Shape:
        assert self.shape is not None
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.extents)

    @property
    def is_float(self) -> bool:
        return self.element in FLOATS

    @property
    def type(self) -> str:
        if self.shape is None:
            return self.element
        return f"tensor<{''.join('?x' if n.constant is None else f'{n}x' for n in self.shape)}{self.element}>"

    def __str__(self) -> str:
        return self.ssa


@dataclass(frozen=True)
class Parameter:
    name: str
    value: Value
    attributes: tuple[str, ...] = ()
    split: str | None = None

    def declaration(self) -> str:
        return f"{self.value.type} {{{', '.join([f'mpiopt.name = {json.dumps(self.name)}', *self.attributes])}}}"


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))


def types(values: Sequence[Value]) -> str:
    return listed([value.type for value in values])


def typed(values: Sequence[Value]) -> str:
    return f"{listed(values)} : {types(values)}"


def evaluated(extent: Index, sizes: dict[str, int]) -> int:
    return extent.substitute(sizes).offset


class Writer:
    def __init__(self, name: str, random: Random) -> None:
        self.name, self.random = name, random
        rank = random.choice((1, 1, 1, 2, 2, 2, 3))
        self.grid = tuple(random.choice((1, 2, 2)) if random.random() < 0.15 else None for _ in range(rank))
        self.annotated = random.choice((0, 0.5, 0.9, 0.9))
        """The share of parameters that get a layout."""
        self.cyclic = random.choice((0, 0, 0.4))
        self.element = random.choice(ELEMENTS)
        self.spare_names = random.sample(AWKWARD_NAMES, 6) if random.random() < 0.15 else []
        self.parameters: list[Parameter] = []
        self.least: dict[str, int] = {}
        """The sizes, each with the least value at which the program is defined. Extents grow with the sizes."""
        self.counts: dict[str, int] = {}
        """The integer arguments, each with its greatest value."""
        self.functions: list[str] = []
        self.prelude: list[str] = []
        self.lines: list[str] = []
        self.arrays: list[Value] = []
        self.scalars: list[Value] = []
        self.used: set[Value] = set()
        self.approximate: list[Value] = []
        """Results that depend on the order of rounding, and so go straight to the caller."""
        self._numbers, self.depth = count(), 1

    # Text

    def fresh(self, element: str, shape: Sequence[IndexLike] | None = None, small: bool = False) -> Value:
        return Value(f"%v{next(self._numbers)}", element, None if shape is None else tuple(map(Index.of, shape)), small)

    def like(self, value: Value, **changes) -> Value:
        return replace(value, ssa=f"%v{next(self._numbers)}", **changes)

    def line(self, text: str) -> None:
        self.lines.append("  " * self.depth + text)

    def define(self, result: Value, text: str) -> Value:
        self.line(f"{result} = {text}")
        return result

    def scalar(self, element: str, text: str) -> Value:
        return self.define(self.fresh(element), text)

    @contextmanager
    def block(self, opening: str, closing: str = "}") -> Iterator[None]:
        """A region. What is made in it goes out of scope at its end."""
        outer = self.arrays, self.scalars
        self.arrays, self.scalars = map(list, outer)
        self.line(opening)
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1
            self.arrays, self.scalars = outer
        if closing:
            self.line(closing)

    def constant(self, number: float, element: str = "index") -> Value:
        text = float(number) if element in FLOATS else int(number) % 2 if element == "i1" else int(number)
        return self.scalar(element, f"arith.constant {text} : {element}")

    def arith(self, name: str, left: Value, right: Value | float) -> Value:
        right = right if isinstance(right, Value) else self.constant(right, left.element)
        result = "i1" if name.startswith("cmp") else left.element
        return self.scalar(result, f"arith.{name} {left}, {right} : {left.element}")

    def select(self, test: Value, then: Value, otherwise: Value) -> Value:
        return self.scalar(then.element, f"arith.select {test}, {then}, {otherwise} : {then.element}")

    def extract(self, array: Value, at: Sequence[Value]) -> Value:
        self.used.add(array)
        return self.scalar(array.element, f"tensor.extract {array}[{listed(at)}] : {array.type}")

    # Extents

    def index(self, extent: IndexLike) -> Value:
        total = None
        for monomial, coefficient in Index.of(extent).terms.items():
            term = self.constant(coefficient) if coefficient != 1 or not monomial else None
            for atom in monomial:
                factor = Value(f"%{atom.text}", "index")
                if atom.function:
                    factor = self.arith("floordivsi", *map(self.index, atom.arguments))
                term = self.arith("muli", term, factor) if term else factor
            total = self.arith("addi", total, term) if total else term
        return total or self.constant(0)

    def mixed(self, extents: Sequence[IndexLike | Value]) -> str:
        """A list in which constants stand as they are."""
        dynamic = (self.index(n) if isinstance(n, Index) and n.constant is None else n for n in extents)
        return f"[{listed(list(dynamic))}]"

    def dynamic(self, shape: Shape) -> str:
        return listed([self.index(extent) for extent in shape if extent.constant is None])

    def empty(self, element: str, shape: Sequence[IndexLike]) -> Value:
        result = self.fresh(element, shape)
        return self.define(result, f"tensor.empty({self.dynamic(result.extents)}) : {result.type}")

    def require(self, extent: Index, least: int) -> None:
        if extent.constant is not None and extent.constant <= least:  # LLVM refuses an empty slice at the end
            raise Unfit
        while evaluated(extent, self.least) < least:
            for name in extent.symbols:
                self.least[name] += 1

    def extent(self) -> Index:
        """A constant, or a size that may be new."""
        if self.random.random() < 0.15:
            return Index.of(self.random.choice((1, 2, 3, 4, 5, 7, 16)))
        if len(self.least) < len(SIZE_NAMES) and (not self.least or self.random.random() < 0.6):
            self.least[self._name(SIZE_NAMES[len(self.least)])] = 0
            return Index.symbol([*self.least][-1]) + self.random.choice((0, 0, 0, 0, 1, 2))
        return Index.symbol(self.random.choice([*self.least]))

    # Parameters

    def _name(self, plain: str) -> str:
        return self.spare_names.pop() if self.spare_names else plain

    def split(self, rank: int) -> list[list[int]]:
        axes: list[list[int]] = [[] for _ in range(rank)]
        for number, dimension in enumerate(self.random.sample(range(len(self.grid)), len(self.grid))):
            if rank and self.random.random() < (0.8 if number else 0.92):
                self.random.choice([axis for axis in axes if not axis or self.random.random() < 0.3] or axes).append(
                    dimension
                )
        return axes

    def place(self, array: Value, split: str) -> Value:
        sharding = self.scalar("", f"shard.sharding @{self.name}_grid split_axes = {split} : !shard.sharding")
        return self.define(self.like(array), f"shard.shard {array} to {sharding} : {array.type}")

    def parameter(self, name: str, value: Value, layout: list[list[int]] | None = None) -> Parameter:
        """With a random layout, unless one is given."""
        if layout:
            return Parameter(name, value, split=str(layout))
        random, split = self.random, self.split(value.rank)
        if not value.rank or random.random() >= self.annotated:
            return Parameter(name, value, ("mpiopt.replicatable",) * (random.random() < 0.2))
        widths = [random.choice((1, 1, 2, 3, 8)) if axis and random.random() < self.cyclic else 0 for axis in split]
        attributes = (f"mpiopt.cyclic = {widths}",) * any(widths) + ("mpiopt.replicatable",) * (not any(split))
        return Parameter(name, value, attributes, str(split))

    @contextmanager
    def _in_prelude(self) -> Iterator[None]:
        outer, self.lines, self.depth = (self.lines, self.depth), self.prelude, 1
        yield
        self.lines, self.depth = outer

    def argument(self, shape: Sequence[IndexLike], element: str, layout: list[list[int]] | None = None) -> Value:
        value = self.fresh(element, shape, small=True)
        unsigned = element in ("i8", "i16", "i32", "i64") and self.random.random() < 0.1
        passed = self.like(value, element=f"u{element}") if unsigned else value
        parameter = self.parameter(self._name(f"a{len(self.parameters)}"), passed, layout)
        spelt = json.dumps([str(n) if n.constant is None else n.constant for n in value.extents])
        self.parameters.append(replace(parameter, attributes=(f"mpiopt.shape = {spelt}", *parameter.attributes)))
        with self._in_prelude():
            for axis, extent in enumerate(value.extents):
                size = (extent - extent.offset).name
                if size and not any(line.startswith(f"  %{size} =") for line in self.prelude):
                    length = self.scalar("index", f"tensor.dim {passed}, {self.constant(axis)} : {passed.type}")
                    self.line(f"%{size} = arith.subi {length}, {self.constant(extent.offset)} : index")
            placed = self.place(passed, parameter.split) if parameter.split else passed
            return (
                self.define(value, f"tensor.bitcast {placed} : {passed.type} to {value.type}") if unsigned else placed
            )

    def count(self, most: int) -> Value:
        """A run-time integer from 0 to `most`."""
        value, name = self.fresh("index"), self._name(f"n{len(self.parameters)}")
        self.parameters.append(Parameter(name, value))
        self.counts[name] = most
        return value

    # Operands

    def pick(self, fits: Callable[[Value], bool]) -> Value | None:
        """Mostly the latest array that nothing has used."""
        candidates = [array for array in self.arrays if fits(array)]
        unused = [array for array in candidates if array not in self.used]
        fresh, position = self.random.random() < 0.8, self.random.random()
        if not candidates:
            return None
        array = unused[-1] if unused and fresh else candidates[int(position * len(candidates))]
        self.used.add(array)
        return array

    def operand(self, ranks: Sequence[int] = (1, 2, 2, 2, 3), elements: Sequence[str] = ELEMENTS) -> Value:
        array = self.pick(lambda array: array.rank in ranks and array.element in elements)
        if array is None:
            element = self.element if self.element in elements else self.random.choice(elements)
            array = self.argument([self.extent() for _ in range(self.random.choice(ranks))], element)
            self.arrays.append(array)
            self.used.add(array)
        return array

    def shaped(self, shape: Sequence[IndexLike], element: str, unlike: Sequence[Value] = ()) -> Value:
        wanted, reuse = (tuple(shape), element), self.random.random() < 0.7
        found = self.pick(lambda array: reuse and (array.shape, array.element) == wanted and array not in unlike)
        return found or self.argument(shape, element)
