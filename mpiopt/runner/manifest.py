"""A kernel's manifest, read into the facts that a caller needs."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mpiopt.runner.distribution import Axis, Grid, Place
from mpiopt.runner.dtypes import DTYPES, DType
from mpiopt.runner.errors import RunError

Scalars = Mapping[str, int | float]

_OPERATORS: dict[type[ast.AST], Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def evaluate_formula(formula: str | int, scalars: Scalars) -> int:
    """The value of an extent or of `workspace_bytes`. A manifest is data, so it never reaches `eval`."""

    def value(node: ast.expr) -> int | float:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name) if name in scalars:
                return scalars[name]
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(operand))
            case ast.BoolOp(op, operands):
                return (all if isinstance(op, ast.And) else any)(map(value, operands))
            case ast.IfExp(test, then, otherwise):
                return value(then if value(test) else otherwise)
            case ast.Call(ast.Name("min" | "max" as name), operands):
                return (min if name == "min" else max)(map(value, operands))
        raise RunError(f"cannot evaluate '{ast.unparse(node)}' in the manifest's formula '{formula}'")

    text = str(formula)
    try:
        return math.ceil(scalars[text] if text in scalars else value(ast.parse(text, mode="eval").body))
    except (SyntaxError, ZeroDivisionError) as error:
        raise RunError(f"cannot evaluate the manifest's formula '{formula}': {error}") from None


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str
    dtype: DType
    shape: tuple[str | int, ...]
    axes: tuple[Axis, ...]
    read: bool
    written: bool
    local: bool

    @staticmethod
    def from_json(entry: Mapping[str, Any], layout: Mapping[str, Any]) -> Argument:
        shape, written = tuple(entry.get("shape", ())), entry.get("written", False)
        axes = tuple(map(Axis.from_json, layout.get("axes", [{}] * len(shape))))
        read, local = entry.get("read", not written), entry.get("scope") == "LOCAL"
        return Argument(entry["name"], entry["kind"], DTYPES[entry["dtype"]], shape, axes, read, written, local)

    def global_shape(self, scalars: Scalars) -> tuple[int, ...]:
        shape = tuple(evaluate_formula(extent, scalars) for extent in self.shape)
        for formula, extent in zip(self.shape, shape, strict=True):
            if extent < 0:
                raise RunError(f"the extent {formula} of {self.name} is {extent}", "give larger sizes")
        return shape


@dataclass(frozen=True)
class Manifest:
    function: str
    symbol: str
    arguments: tuple[Argument, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    grid: tuple[int | None, ...]
    workspace_bytes: str
    libraries: tuple[str, ...]

    @staticmethod
    def from_json(manifest: Mapping[str, Any]) -> Manifest:
        layouts = manifest["distribution"]["arrays"]
        return Manifest(
            manifest["kernel"],
            manifest["symbol"],
            tuple(Argument.from_json(entry, layouts.get(entry["name"], {})) for entry in manifest["arguments"]),
            tuple(manifest["inputs"]),
            tuple(manifest["outputs"]),
            tuple(manifest["distribution"]["grid"]) or (None,),
            str(manifest["workspace_bytes"]),
            tuple(manifest["libraries"]),
        )

    @property
    def arrays(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.kind == "array"]

    @property
    def by_value(self) -> list[Argument]:
        """The sizes and scalars."""
        return [argument for argument in self.arguments if argument.kind != "array"]

    def local_scalars(self, scalars: Scalars, place: Place) -> dict[str, int | float]:
        """The sizes and scalars that one rank receives, from the global ones."""
        split = {extent: axis for array in self.arrays for extent, axis in zip(array.shape, array.axes, strict=True)}
        return {
            a.name: len(split[a.name].owned(int(scalars[a.name]), place)) if a.local else scalars[a.name]
            for a in self.by_value
        }

    def choose_grid(self, ranks: int | Grid) -> Grid:
        """Check a grid, or make the squarest one of so many ranks."""
        wanted = "x".join("?" if size is None else str(size) for size in self.grid)
        if not isinstance(ranks, int):
            if len(ranks) != len(self.grid) or any(s not in (None, r) for s, r in zip(self.grid, ranks, strict=True)):
                raise RunError(f"{self.symbol} needs a grid of shape {wanted}, not {'x'.join(map(str, ranks))}")
            return tuple(ranks)
        rest, spare = divmod(ranks, math.prod(filter(None, self.grid)))
        if spare or (rest != 1 and None not in self.grid):
            raise RunError(f"{self.symbol} needs a grid of shape {wanted}, which {ranks} ranks do not fill")
        free = iter(_balanced_factors(rest, self.grid.count(None)))
        return tuple(size or next(free) for size in self.grid)


def _balanced_factors(number: int, count: int) -> list[int]:
    if count <= 1:
        return [number] * count
    divisors = (d for d in range(1, number + 1) if number % d == 0 and d**count >= number)
    return min(sorted([d, *_balanced_factors(number // d, count - 1)], reverse=True) for d in divisors)
