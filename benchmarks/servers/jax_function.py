"""A function under `jax.jit`: on one device whose threads use every core, or on a device for each core.

JAX gets static shapes, its scalars as constants, resident inputs, and the buffers that the kernel updates in place.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from benchmarks.servers.protocol import Job, Sample, seconds_of, serve
from mpiopt.runner.distribution import Grid
from mpiopt.runner.manifest import Argument, Manifest


@dataclass(frozen=True)
class Recipe:
    function: Callable[..., object]
    parameters: Sequence[object]
    """A tree for each parameter of the function, whose leaves stand for the manifest's inputs, in order."""
    manifest: Manifest
    grid: Grid


def _dtype(argument: Argument) -> np.dtype:
    return np.dtype(jax.numpy.bfloat16) if argument.dtype.name == "bf16" else argument.dtype.numpy


class Jitted:
    def __init__(self, job: Job) -> None:
        recipe = job.recipe
        manifest = self.manifest = recipe.manifest
        arguments = self.arguments = {argument.name: argument for argument in manifest.arguments}
        self.wide = any(_dtype(arguments[name]).itemsize == 8 for name in manifest.inputs)
        names = [name for name in manifest.inputs if name in job.inputs]
        self.donated = [number for number, name in enumerate(names) if arguments[name].written]
        constants = {name: _dtype(arguments[name]).type(value) for name, value in job.scalars.items()}

        def function(*arrays: jax.Array) -> list[jax.Array]:
            values = constants | dict(zip(names, arrays, strict=True))
            parameters = jax.tree.structure(recipe.parameters).unflatten(values[name] for name in manifest.inputs)
            return jax.tree.leaves(recipe.function(*parameters))

        def sharding(name: str) -> jax.sharding.Sharding:
            if jax.device_count() != math.prod(recipe.grid):
                return jax.sharding.SingleDeviceSharding(jax.devices()[0])
            mesh = Mesh(np.reshape(jax.devices(), recipe.grid), tuple(map(str, range(len(recipe.grid)))))
            split = [tuple(map(str, axis.grid_dims)) for axis in arguments[name].axes]
            return NamedSharding(mesh, PartitionSpec(*split) if any(split) else PartitionSpec())

        with jax.enable_x64(self.wide):
            wholes = (job.inputs[name].whole().view(_dtype(arguments[name])) for name in names)
            self.inputs = [jax.device_put(x, sharding(name)).copy() for name, x in zip(names, wholes, strict=True)]
            placed = [sharding(name) for name in manifest.outputs]
            jitted = jax.jit(function, donate_argnums=self.donated, out_shardings=placed)
            self.compiled = jitted.lower(*self.inputs).compile()
        self.results: list[jax.Array] = []

    def run(self) -> float:
        self.results = []
        with jax.enable_x64(self.wide):
            inputs = jax.block_until_ready([x.copy() if n in self.donated else x for n, x in enumerate(self.inputs)])
            return seconds_of(lambda: self.results.extend(jax.block_until_ready(self.compiled(*inputs))))

    def samples(self) -> dict[str, Sample]:
        def stored(name: str, result: jax.Array) -> np.ndarray:
            argument = self.arguments[name]
            return np.asarray(result).astype(_dtype(argument), copy=False).view(argument.dtype.storage)

        outputs = zip(self.manifest.outputs, self.results, strict=True)
        return {name: Sample.of_whole(stored(name, result)) for name, result in outputs}


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", int(sys.argv[2]))
    serve(Jitted)
