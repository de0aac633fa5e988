"""The stencils as Devito operators: on MPI ranks, or in one process with OpenMP.

Devito gets its default optimisations and flags, blocks that its autotuner chose, and as few time levels as the kernel
has. Only the call of its C function is timed, without the Python that `Operator.apply` puts around it.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import devito
import numpy as np
from devito import Buffer, Eq, Function, Grid, Operator, SubDomain, TimeFunction

from benchmarks.servers.protocol import Job, Sample, pin_rank, seconds_of, serve

EIGHTH_ORDER = (-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560)
Place = tuple[Function, tuple[int, ...]]
"""A field, and the time level if it has any."""


@dataclass(frozen=True)
class Model:
    equations: list[Eq]
    steps: int
    inputs: Mapping[str, Place]
    outputs: Mapping[str, Place]


def region(grid: Grid, name: str, *sides: tuple) -> SubDomain:
    """Each side is ("middle", before, after) or ("left", thickness)."""
    members = {"name": name, "define": lambda _, dimensions: dict(zip(dimensions, sides, strict=True))}
    return type(name, (SubDomain,), members)(grid=grid)


def shifted(field: Function, axis: int, by: int) -> Function:
    dimension = field.grid.dimensions[axis]
    return field.subs(dimension, dimension + by * dimension.spacing)


def sweeps(grid: Grid, job: Job, stencil: Callable[[Function], object]) -> Model:
    u = TimeFunction(name="u", grid=grid, space_order=1)
    inner = region(grid, "inner", *[("middle", 1, 1)] * grid.dim)
    levels = {"A": (u, (0,)), "B": (u, (1,))}
    return Model([Eq(u.forward, stencil(u), subdomain=inner)], 2 * job.scalars["TSTEPS"], levels, levels)


def jacobi_2d(grid: Grid, job: Job) -> Model:
    return sweeps(grid, job, lambda u: 0.2 * (u + sum(shifted(u, axis, by) for axis in (0, 1) for by in (-1, 1))))


def heat_3d(grid: Grid, job: Job) -> Model:
    def diffuse(u: Function) -> object:
        return u + job.scalars["alpha"] * sum(shifted(u, axis, 1) - 2 * u + shifted(u, axis, -1) for axis in range(3))

    return sweeps(grid, job, diffuse)


def acoustic_wave(grid: Grid, job: Job) -> Model:
    u = TimeFunction(name="u", grid=grid, space_order=(8, 4, 4), time_order=2, save=Buffer(2))
    velocity = Function(name="velocity", grid=grid, space_order=0)
    laplacian = 3 * EIGHTH_ORDER[0] * u
    for by in range(1, 5):
        laplacian += EIGHTH_ORDER[by] * sum(shifted(u, axis, by) + shifted(u, axis, -by) for axis in range(3))
    inner = region(grid, "inner", *[("middle", 4, 4)] * 3)
    step, steps = Eq(u.forward, 2 * u - u.backward + velocity**2 * laplacian, subdomain=inner), job.scalars["steps"]
    inputs = {"current": (u, (0,)), "previous": (u, (1,)), "velocity": (velocity, ())}
    return Model([step], steps, inputs, {"current": (u, (steps % 2,)), "previous": (u, (1 - steps % 2,))})


def fdtd_2d(grid: Grid, job: Job) -> Model:
    ex, ey, hz = (TimeFunction(name=name, grid=grid, space_order=1, save=Buffer(1)) for name in ("ex", "ey", "hz"))
    steps, whole, first, rest = job.scalars["T"], ("middle", 0, 0), ("left", 1), ("middle", 1, 0)
    source = Function(name="source", dimensions=(grid.time_dim,), shape=(steps,), dtype=np.float64)
    curl = shifted(ex.forward, 1, 1) - ex.forward + shifted(ey.forward, 0, 1) - ey.forward
    next_ex, next_ey = ex - 0.5 * (hz - shifted(hz, 1, -1)), ey - 0.5 * (hz - shifted(hz, 0, -1))
    both = region(grid, "both", rest, rest)  # with one region for the two, they share a sweep
    equations = [
        Eq(ey.forward, source, subdomain=region(grid, "top", first, whole)),
        Eq(ex.forward, next_ex, subdomain=region(grid, "row", first, rest)),
        Eq(ey.forward, next_ey, subdomain=region(grid, "column", rest, first)),
        Eq(ex.forward, next_ex, subdomain=both),
        Eq(ey.forward, next_ey, subdomain=both),
        Eq(hz.forward, hz - 0.7 * curl, subdomain=region(grid, "cells", *[("middle", 0, 1)] * 2)),
    ]
    fields = {field.name: (field, (0,)) for field in (ex, ey, hz)}
    return Model(equations, steps, fields | {"source": (source, ())}, fields)


MODELS = {model.__name__: model for model in (jacobi_2d, heat_3d, acoustic_wave, fdtd_2d)}


def local(place: Place) -> np.ndarray:
    field, level = place
    return np.asarray(field.data)[level]


class Compiled:
    def __init__(self, job: Job) -> None:
        kernel, mpi_mode = job.recipe
        devito.configuration["mpi"] = mpi_mode
        shape = max((each.shape for each in job.inputs.values()), key=len)
        grid = self.grid = Grid(shape=shape, dtype=np.float64)
        model = self.model = MODELS[kernel](grid, job)
        self.owned = [np.asarray(indices) for indices in grid.distributor.glb_numb]
        self.inputs = {}
        for name, place in model.inputs.items():
            whole = job.inputs[name].whole()
            self.inputs[name] = local(place)[...] = whole[np.ix_(*self.owned)] if whole.shape == shape else whole
        operator = self.operator = Operator(model.equations)
        # These own the structures that the C function is given pointers to.
        self.arguments = operator.arguments(time_m=0, time_M=model.steps - 1, autotune=("aggressive", "destructive"))
        self.values = [self.arguments[parameter.name] for parameter in operator.parameters]

    def run(self) -> float:
        for name in self.model.outputs:
            local(self.model.inputs[name])[...] = self.inputs[name]
        function = self.operator.cfunction
        if self.grid.distributor.is_parallel:
            self.grid.distributor.comm.Barrier()
        return seconds_of(lambda: function(*self.values))

    def samples(self) -> dict[str, Sample]:
        outputs = self.model.outputs.items()
        return {name: Sample.of(local(place), self.grid.shape, self.owned) for name, place in outputs}


def prepare(job: Job) -> Compiled:
    devito.clear_cache()  # it would keep the fields of earlier cases
    return Compiled(job)


if __name__ == "__main__":
    if os.environ["DEVITO_LANGUAGE"] != "openmp":
        from mpi4py import MPI

        MPI.Init()  # Devito has told mpi4py not to
        pin_rank(MPI.COMM_WORLD.rank)
    serve(prepare)
