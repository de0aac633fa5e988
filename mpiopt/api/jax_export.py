"""Exporting a JAX function in the way that suits the compiler. JAX is imported only when one of these is called."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from math import inf
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from mpiopt.api.kernel import Kernel, Options, compile
from mpiopt.ir.diagnostics import CompileError
from mpiopt.runner.dtypes import DTYPES

_LARGEST_BOUND = 32
"""The most that a size is ever required to be without the user's saying so."""
_CASE_SPLIT = re.compile(r"\b(?:min|max)\(")
_WHOLE = re.compile(r"(?=sdy\.sharding = #sdy\.sharding<@\w+, \[(?:\{\}(?:, )?)+\]>)")


@dataclass(frozen=True)
class Spec:
    """An argument of a JAX function."""

    shape: str = ""
    """Its extents, such as "N, 3 * M". With none it is a scalar, passed by value."""
    dtype: DTypeLike = "f32"
    """A NumPy or JAX type, or its name in the manifest."""
    split: Sequence[str | tuple[str, ...] | None] = ()
    """As a `PartitionSpec`: for each axis, the grid axes that split it. With none it is whole on every rank."""

    @property
    def numpy_dtype(self) -> np.dtype[Any]:
        if isinstance(self.dtype, str) and self.dtype in DTYPES:
            return np.dtype(_jax().numpy.bfloat16) if self.dtype == "bf16" else DTYPES[self.dtype].numpy
        return np.dtype(self.dtype)


def _jax() -> Any:
    try:
        import jax
    except ImportError as error:
        raise ImportError("exporting a function needs JAX: pip install jax") from error
    return jax


def _grid_axes(splits: Sequence[Sequence[object]]) -> list[str]:
    entries = (entry if isinstance(entry, tuple) else (entry,) for split in splits for entry in split)
    return list(dict.fromkeys(name for entry in entries for name in entry if isinstance(name, str))) or ["x"]


def _least_sizes(names: Sequence[str], case_splits: Callable[[list[str]], float]) -> list[str]:
    """The weakest lower bounds on the sizes under which tracing goes as it does for large ones.

    JAX refuses `a[1:-1] + a[2:]`, or fills it with `min` and `max`, until it is told that the array is long enough.
    """

    def constraints(bounds: Mapping[str, int]) -> list[str]:
        return [f"{name} >= {bound}" for name, bound in bounds.items() if bound > 1]

    bounds = dict.fromkeys(names, _LARGEST_BOUND)
    if (unbounded := case_splits([])) == 0 or (fewest := case_splits(constraints(bounds))) >= unbounded:
        return []
    for name in names:

        def suffices(bound: int, name: str = name) -> bool:
            return case_splits(constraints(bounds | {name: bound})) <= fewest

        bounds[name] = 1 if suffices(1) else bisect_left(range(_LARGEST_BOUND), True, lo=2, key=suffices)
    return constraints(bounds)


def export_jax(
    function: Callable[..., object],
    *arguments: object,
    results: object = None,
    donate: Sequence[str] = (),
    constraints: Sequence[str] = (),
    grid: Sequence[str] | Mapping[str, int] = (),
) -> str:
    """The StableHLO text of a function. See `from_jax`."""
    jax = _jax()
    specs, structure = jax.tree.flatten(arguments)
    for spec in specs:
        if not isinstance(spec, Spec):
            raise CompileError(f"an argument must be described by a mpiopt.Spec, not by {spec!r}")
    axes = grid or _grid_axes([*(spec.split for spec in specs), *jax.tree.leaves(results)])
    # On a mesh of one device JAX asks for no divisibility, and the annotations stay.
    sizes = axes if isinstance(axes, Mapping) else dict.fromkeys(axes, 1)
    mesh = jax.sharding.AbstractMesh(tuple(sizes.values()), tuple(sizes))

    def on_mesh(split: Sequence[object]) -> object:
        return jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*split))

    def abstract(bounds: Sequence[str]) -> Any:
        scope = jax.export.SymbolicScope([*constraints, *bounds])
        shapes = (jax.export.symbolic_shape(spec.shape, scope=scope) for spec in specs)
        return structure.unflatten(
            jax.ShapeDtypeStruct(shape, spec.numpy_dtype, sharding=on_mesh(spec.split))
            for shape, spec in zip(shapes, specs, strict=True)
        )

    def case_splits(bounds: Sequence[str]) -> float:
        try:
            return len(_CASE_SPLIT.findall(str(jitted.trace(*abstract(bounds)).jaxpr)))
        except (TypeError, ValueError, IndexError, jax.errors.InconclusiveDimensionOperation):
            return inf

    donate = [donate] if isinstance(donate, str) else donate
    if unknown := sorted(set(donate) - set(signature(function).parameters)):
        raise CompileError(f"'{unknown[0]}' cannot be donated, because the function has no such parameter")
    placed = {} if results is None else {"out_shardings": jax.tree.map(on_mesh, results)}
    jitted = jax.jit(function, keep_unused=True, donate_argnames=tuple(donate) or None, **placed)
    wide = jax.config.jax_enable_x64 or any(spec.numpy_dtype.itemsize == 8 for spec in specs)
    names = sorted({name for spec in specs for name in re.findall(r"\b[A-Za-z_]\w*\b(?!\()", spec.shape)})
    with jax.enable_x64(wide), jax.sharding.use_abstract_mesh(mesh):
        text = jax.export.export(jitted, platforms=["cpu"])(*abstract(_least_sizes(names, case_splits))).mlir_module()
    return _WHOLE.sub("mpiopt.replicatable, ", text)


def from_jax(
    function: Callable[..., object],
    *arguments: object,
    results: object = None,
    donate: Sequence[str] = (),
    constraints: Sequence[str] = (),
    grid: Sequence[str] | Mapping[str, int] = (),
    name: str = "",
    **options: Unpack[Options],
) -> Kernel:
    """Compile a JAX function. Each of `arguments` is a `Spec`, or a tree of them.

    `results` is a `PartitionSpec`, or a tree of them; by default the compiler chooses. The parameters named in `donate`
    are updated in place. `constraints` are JAX's, such as "N >= M"; the least sizes that slices need are found without
    them. `grid` orders the grid's axes, and for a `shard_map` gives their sizes.
    """
    text = export_jax(function, *arguments, results=results, donate=donate, constraints=constraints, grid=grid)
    return compile(text, name=name, **options)
