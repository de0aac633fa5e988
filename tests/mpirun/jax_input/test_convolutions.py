"""Random convolutions and their gradients against JAX, with enough features to reach the micro-kernel.

`CONVOLUTION_SEEDS=100:200 pytest tests/mpirun/jax_input/test_convolutions.py` tries others.
"""

import os
from random import Random

import numpy as np
import pytest
from support.kernels import cases, check, compiled

from mpiopt import Spec, export_jax

jax = pytest.importorskip("jax", reason="needs the extra 'jax'")

SEEDS = range(*map(int, os.environ.get("CONVOLUTION_SEEDS", "0:10").split(":")))


def random_convolution(seed):
    """Its function, its arguments, and the sizes that are left open."""
    random = Random(seed)
    image = random.choice(["H", "HW", "HW", "HW"])
    layout = random.choice([f"N{image}C", f"N{image}C", f"NC{image}"])
    transposed = random.random() < 0.6
    steps, ones = [random.choice([1, 2, 2, 3]) for _ in image], [1] * len(image)
    options = {
        "window_strides": ones if transposed else steps,
        "lhs_dilation": steps if transposed else ones,
        "rhs_dilation": [random.choice([1, 1, 1, 2]) for _ in image],
        "padding": [(random.randint(-1, 3), random.randint(0, 3)) for _ in image],
        "dimension_numbers": (layout, f"{image}IO", layout),
    }
    sizes = {"N": random.randint(1, 9), "H": random.randint(9, 30), "W": random.randint(9, 25), "C": 5}
    is_gradient = random.random() < 0.4
    symbolic = "N" if is_gradient or not transposed else random.choice(["N", "NH", image])
    split = random.choice("NNH")
    shape = ", ".join(axis if axis in symbolic else str(sizes[axis]) for axis in layout)
    x = Spec(shape, "f64", [("x" if axis == split else None) for axis in layout])
    w = Spec(", ".join([*(str(random.randint(1, 5)) for _ in image), "5", "6"]), "f64")

    def convolve(x, w):
        return jax.lax.conv_general_dilated(x, w, **options)

    def gradient(x, w):
        return jax.grad(lambda x, w: (convolve(x, w) ** 2).sum(), (0, 1))(x, w)

    return gradient if is_gradient else convolve, (x, w), {axis: sizes[axis] for axis in symbolic}


def cases_of(seed):
    function, specs, sizes = random_convolution(seed)
    constraints = [f"{axis} >= 9" for axis in sizes if axis != "N"]
    program = compiled(export_jax(function, *specs, constraints=constraints), f"convolution{seed}")

    def by_jax(x, w):
        with jax.enable_x64():
            return list(map(np.asarray, jax.tree.leaves(function(x, w))))

    return cases(program, [sizes], ranks=[1, 3], reference=by_jax)


@pytest.mark.parametrize("first", SEEDS[::10])
def test_random_convolutions(first):
    check(*map(cases_of, range(first, first + 10)))
