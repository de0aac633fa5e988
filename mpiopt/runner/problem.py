"""A program with its sizes, scalars and inputs chosen, and the results that it must then give."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp

from mpiopt.runner.check import TOLERANCES, Expected
from mpiopt.runner.dtypes import Array
from mpiopt.runner.errors import RunError
from mpiopt.runner.inputs import Source, Uniform, open_npy, read_whole
from mpiopt.runner.interpreter.core import UndefinedBehaviour, element_dtype, evaluate
from mpiopt.runner.manifest import Argument, Manifest, Scalars, evaluate_formula
from mpiopt.runner.program import Program

Value = int | float | Source
Reference = Callable[..., Sequence[ArrayLike]]
"""Takes the source function's arguments in order, and gives its results."""

# Primes, so that tiles are uneven and one axis is never mistaken for another. Smaller for arrays of many axes.
_DEFAULT_SIZES = {2: (211, 157, 101, 131, 67), 3: (43, 37, 29, 31, 23), 4: (17, 13, 11, 19, 7)}
_DEFAULT_INTEGER, _DEFAULT_FLOAT = 5, 0.125
_SIGNED, _POSITIVE = (-1.0, 1.0), (0.25, 1.0)
_BYTES_TO_CHECK_AN_ELEMENT = 40  # itself, temporaries, and the comparison in f64
_ONLY_MOVING = ("func", "linalg", "scf", "sdy", "shard", "tensor")  # the ops in their bodies do the computing
_NOISE_TRIALS, _NOISE_MARGIN = 3, 8


@dataclass(frozen=True, eq=False)
class Problem:
    program: Program
    scalars: Scalars
    """Global sizes, and scalars."""
    sources: Mapping[str, Source]
    reference: Reference | None
    """What to use instead of the interpreter."""
    expected: Mapping[str, Expected]
    """Empty if the results are not to be checked."""

    def __str__(self) -> str:
        return " ".join([self.program.name, *(f"{name}={value}" for name, value in self.scalars.items())])

    def inputs(self) -> dict[str, Array]:
        """The whole of each array that the kernel reads."""
        arrays = (array for array in self.program.manifest.arrays if array.name in self.sources)
        return {a.name: read_whole(self.sources[a.name], a, a.global_shape(self.scalars)) for a in arrays}

    def solve(self, inputs: Mapping[str, Array], *, sums_in_order: bool = False) -> dict[str, Array]:
        manifest = self.program.manifest
        values = {**self.scalars, **inputs}
        arguments = [values[name] for name in manifest.inputs]
        if self.reference:
            results = self.reference(*arguments)
        else:
            results = evaluate(self.program.module, manifest.function, arguments, sums_in_order=sums_in_order)
        solution = dict(zip(manifest.outputs, results, strict=True))
        outputs = {a.name: a.dtype.cast(solution[a.name]) for a in manifest.arrays if a.name in solution}
        for array in manifest.arrays:
            shape = array.global_shape(self.scalars)
            if array.name in outputs and (found := outputs[array.name].shape) != shape:
                raise RunError(f"{self}: the program gives {array.name} the shape {found}, and the manifest {shape}")
        return outputs

    def with_rounding_slack(self) -> Problem:
        """Also allow each element what adding in order, or a change in the last bit of the inputs, does to it.

        A long sum, one that cancels, or an iteration that amplifies rounding has no answer to a fixed tolerance.
        """
        wide = {array.name for array in self.program.manifest.arrays if array.dtype.name in ("f32", "f64")}
        inputs, random = self.inputs(), np.random.default_rng(0)
        slack = {name: np.zeros(e.values.shape) for name, e in self.expected.items() if e.tolerance and name in wide}
        for trial in range(_NOISE_TRIALS if slack else 0):
            noisy = {name: _jiggle(values, random) if name in wide else values for name, values in inputs.items()}
            try:
                outputs = self.solve(noisy, sums_in_order=trial > 0)
            except UndefinedBehaviour:
                continue
            for name, allowed in slack.items():
                expected = self.expected[name]
                with np.errstate(all="ignore"):
                    moved = _NOISE_MARGIN * np.abs(outputs[name].astype(np.float64) - expected.values)
                np.maximum(allowed, np.nan_to_num(moved, posinf=0), out=allowed)
        return replace(self, expected={name: replace(e, slack=slack.get(name)) for name, e in self.expected.items()})


def _jiggle(values: Array, random: np.random.Generator) -> Array:
    """Move about half of the elements by a last place or two. Equal ones move alike, so that ties remain."""
    bits = values.view(f"u{values.itemsize}").astype(np.uint64)
    steps = (bits * (random.integers(2**63, dtype=np.uint64) | 1) >> 62).astype(np.int8) % 3 - 1
    return np.asarray(values * (1 + steps * np.finfo(values.dtype).eps), values.dtype)


def _stored_shapes(manifest: Manifest, values: Mapping[str, Value]) -> dict[Argument, tuple[int, ...]]:
    shapes = {}
    for array in manifest.arrays:
        source = values.get(array.name)
        if source is not None and not isinstance(source, Uniform):
            stored = open_npy(source) if isinstance(source, Path) else np.asarray(source)
            if stored.dtype.kind not in ("biuf" if array.dtype.is_float else "biu"):
                raise RunError(f"{array.name} holds {array.dtype.name}, but its input holds {stored.dtype}")
            shapes[array] = stored.shape
    return shapes


def _checked_scalar(argument: Argument, value: Value) -> int | float:
    if isinstance(value, Uniform | Path) or np.ndim(value):
        raise RunError(f"{argument.name} is a {argument.kind}, and not an array")
    number: int | float = np.asarray(value, object).item()
    if argument.dtype.is_float:
        return float(number)
    fits = abs(number) < 2**64 and argument.dtype.cast(number).item() == number
    if not fits or (argument.kind == "size" and number < 0):
        raise RunError(f"{value} is not a value for the {argument.kind} {argument.name}, of type {argument.dtype.name}")
    return int(number)


def choose_scalars(manifest: Manifest, values: Mapping[str, Value]) -> dict[str, int | float]:
    """Every size and scalar: as given, else from the shape of a given array, else a default."""
    known = [argument.name for argument in manifest.arguments if argument.kind != "array" or argument.read]
    if unknown := sorted(set(values) - set(known)):
        raise RunError(f"{manifest.symbol} has no input '{unknown[0]}'", f"its inputs are {', '.join(known)}")
    shapes = _stored_shapes(manifest, values)
    seen = {name: extent for array, shape in shapes.items() for name, extent in zip(array.shape, shape, strict=False)}
    rank = max((len(array.shape) for array in manifest.arrays), default=0)
    sizes = itertools.cycle(_DEFAULT_SIZES[min(max(rank, 2), 4)])
    scalars = {}
    for argument in manifest.by_value:
        dtype = argument.dtype
        default = _DEFAULT_FLOAT if dtype.is_float else 1 if dtype.name == "bool" else _DEFAULT_INTEGER
        value = values.get(argument.name, seen.get(argument.name, next(sizes) if argument.kind == "size" else default))
        scalars[argument.name] = _checked_scalar(argument, value)
    for array, shape in shapes.items():
        if shape != (wanted := array.global_shape(scalars)):
            raise RunError(f"the input for {array.name} has the shape {shape}, but {list(array.shape)} is {wanted}")
    return scalars


def _loosest_tolerance(module: ModuleOp) -> float:
    """That of the narrowest float that the program rounds to: no output is more exact than what it is made from."""
    computing = (op for op in module.walk() if op.dialect_name() not in _ONLY_MOVING)
    dtypes = (element_dtype(result.type) for op in computing for result in op.results)
    return max((TOLERANCES.get(dtype.name, 0) for dtype in dtypes if dtype), default=0)


def _require_memory(manifest: Manifest, scalars: Scalars) -> None:
    need = _BYTES_TO_CHECK_AN_ELEMENT * sum(math.prod(array.global_shape(scalars)) for array in manifest.arrays)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if need > memory:
        sizes = f"about {need / 2**30:,.0f} GiB, and this machine has {memory / 2**30:,.0f}"
        hint = "check at smaller sizes, and run these with --no-check, where each rank holds only its tiles"
        raise RunError(f"the sequential reference holds every array in one process, which needs {sizes}", hint)


def _random_range(array: Argument, floats: tuple[float, float], integers: tuple[int, int]) -> tuple[float, float]:
    if array.dtype.is_float:
        return floats
    if array.dtype.name == "bool":
        return 0, 2
    return integers[0], min(integers[1], int(np.iinfo(array.dtype.numpy).max) + 1)


def pose(
    program: Program,
    values: Mapping[str, Value],
    *,
    seed: int = 0,
    tolerance: float | None = None,
    reference: Reference | None = None,
    check: bool = True,
) -> Problem:
    """Fill in whatever `values` leaves out, and evaluate the reference.

    Random inputs are made to suit the program. Integers get the widest range at which they are valid indices and
    divisors. Floats take both signs, unless positive ones give fewer results that are not finite.
    """
    manifest = program.manifest
    scalars = choose_scalars(manifest, values)
    if check:
        _require_memory(manifest, scalars)
    inputs = [array for array in manifest.arrays if array.read or array.name in manifest.inputs]
    given = {name: v if isinstance(v, Uniform | Path) else np.asarray(v) for name, v in values.items()}
    random = [array.dtype for array in inputs if array.name not in given]
    extents = sorted({evaluate_formula(e, scalars) for array in manifest.arrays for e in array.shape} - {0}) or [1]
    floor = _loosest_tolerance(program.module)

    def attempt(floats: tuple[float, float], integers: tuple[int, int]) -> Problem:
        sources = {a.name: given.get(a.name, Uniform(*_random_range(a, floats, integers), seed)) for a in inputs}
        problem = Problem(program, scalars, sources, reference, {})
        outputs = problem.solve(problem.inputs()) if check else {}
        expected = {}
        for array in manifest.arrays:
            if array.name in outputs:
                allowed = max(TOLERANCES.get(array.dtype.name, 0), floor) if tolerance is None else tolerance
                expected[array.name] = Expected.of(array.name, array.dtype, outputs[array.name], allowed)
        return replace(problem, expected=expected)

    def first_defined(floats: tuple[float, float]) -> Problem:
        ranges = [(0, extent) for extent in reversed(extents)] + [(1, max(2, extents[0])), (0, 1)]
        if not check or all(dtype.is_float for dtype in random):
            ranges = [(0, extents[0])]
        for integers in ranges[:-1]:
            try:
                return attempt(floats, integers)
            except UndefinedBehaviour:
                continue
        return attempt(floats, ranges[-1])

    problem = first_defined(_SIGNED)
    if _not_finite(problem) and any(dtype.is_float for dtype in random):
        return min(problem, first_defined(_POSITIVE), key=_not_finite)
    return problem


def _not_finite(problem: Problem) -> int:
    return sum(int(np.count_nonzero(~np.isfinite(e.values))) for e in problem.expected.values())
