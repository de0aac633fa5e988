"""What tests and benchmarks need to know of each program."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np

from mpiopt import Spec, export_jax
from mpiopt.runner.inputs import Uniform
from mpiopt.runner.manifest import evaluate_formula

Values = Mapping[str, int | float]


@dataclass(frozen=True)
class Entry:
    function: Callable[..., object]
    arguments: Sequence[object]
    """A `Spec`, or a tree of them, for each parameter."""
    small: Values
    """Sizes and scalars for a test. No grid of 2, 3 or 4 ranks divides a size that is split."""
    large: Values
    """What a benchmark changes in them: sizes well past the cache."""
    communication: str
    allowance: str
    """The bytes that this lets a rank send or receive in a call on P ranks."""
    results: object = None
    donate: Sequence[str] = ()
    constraints: Sequence[str] = ()
    ranges: Mapping[str, tuple[float | str, float | str]] = field(default_factory=dict)
    """Of the random inputs that should not lie between -1 and 1. A bound may be a formula of the sizes."""
    source: Path | None = None
    """The MLIR of a program that JAX cannot say. `function` is then only its reference."""

    @property
    def name(self) -> str:
        return self.function.__name__

    def text(self) -> str:
        if self.source:
            return self.source.read_text()
        return export_jax(
            self.function, *self.arguments, results=self.results, donate=self.donate, constraints=self.constraints
        )

    def values(self, large: bool = False) -> dict[str, int | float | Uniform]:
        """The sizes, scalars and input generators, as `mpiopt.runner.problem.pose` takes them."""
        scalars = {**self.small, **(self.large if large else {})}
        bounds = {
            name: [evaluate_formula(end, scalars) if isinstance(end, str) else end for end in ends]
            for name, ends in self.ranges.items()
        }
        return {**scalars, **{name: Uniform(*ends) for name, ends in bounds.items()}}

    def allowed_bytes(self, scalars: Values, ranks: int) -> int:
        return evaluate_formula(self.allowance, {**scalars, "P": ranks})

    def reference(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """JAX's own results, from the kernel's inputs in order."""
        specs, structure = jax.tree.flatten(self.arguments)
        typed = [np.asarray(value).astype(spec.numpy_dtype) for value, spec in zip(inputs, specs, strict=True)]
        with jax.enable_x64(any(value.itemsize == 8 for value in typed)):
            results = map(np.asarray, jax.tree.leaves(jax.jit(self.function)(*structure.unflatten(typed))))
            return [x.astype(np.float32) if x.dtype.name == "bfloat16" else x for x in results]


GALLERY: dict[str, Entry] = {}


def program(*arguments: object, **facts) -> Callable:
    """Adds a function to the gallery."""

    def add(function: Callable) -> Callable:
        GALLERY[function.__name__] = Entry(function, arguments, **facts)
        return function

    return add


def _arrays_of(dtype: str) -> Callable[[str], Spec]:
    """`f64("N/x, M")` is an N x M array whose first axis is split over the grid axis x. `f64()` is a scalar."""

    def spec(extents: str = "") -> Spec:
        axes = [extent.strip().partition("/") for extent in extents.split(",") if extent]
        return Spec(", ".join(extent for extent, _, _ in axes), dtype, [name or None for _, _, name in axes])

    return spec


bf16, f32, f64, i64 = map(_arrays_of, ("bf16", "f32", "f64", "i64"))
