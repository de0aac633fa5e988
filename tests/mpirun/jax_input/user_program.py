"""A user's mpi4py program, which `test_api.py` launches with the paths of two saved kernels."""

import sys

import numpy as np
import pytest
from mpi4py import MPI

import mpiopt

rank = MPI.COMM_WORLD.rank
smooth, scale = (mpiopt.Kernel.open(path).load(cflags=["-O1"]) for path in sys.argv[1:])

field = np.arange(35.0).reshape(7, 5) ** 2
tile = smooth.scatter("u", field if rank == 0 else None)
assert np.array_equal(tile, field[np.ix_(*smooth.owned("u", field.shape))])
results = smooth(u=tile, weight=0.25)
field[1:-1] = 0.25 * (field[:-2] + field[2:])
assert results["u"] is tile
assert np.array_equal(smooth.gather("u", tile), field)
assert results["total"] == pytest.approx(field.sum())

again = smooth.bind(u=tile, weight=0.5)
for _ in range(2):
    again()
    field[1:-1] = 0.5 * (field[:-2] + field[2:])
assert np.array_equal(smooth.gather("u", tile), field)

MISTAKES = {
    "needs a value for weight": {"u": tile},
    "no argument 'wieght'": {"u": tile, "wieght": 1.0},
    "rank 1: the tile of u must be a C-contiguous array of float64": {
        "u": tile.astype(np.float32) if rank == 1 else tile,
        "weight": 1.0,
    },
    "rank 0 has a tile of u of the shape": {"u": tile[1:] if rank == 0 else np.vstack([tile, tile]), "weight": 1.0},
    "all ranks must pass the same": {"u": tile} if rank else {"u": tile, "weight": 1.0},
}
for message, arguments in MISTAKES.items():
    with pytest.raises(mpiopt.RunError, match=message):
        smooth(**arguments)

# bf16, a size that is no extent by itself, a boolean result, and a rank with an empty tile.
values = np.array([1.5, -2.0])
with pytest.raises(mpiopt.RunError, match="needs a value for n"):
    scale(x=scale.scatter("x", values))
results = scale(x=scale.scatter("x", values), n=1)
assert scale.gather("out0", results["out0"]).tolist() == [3.0, -4.0]
assert scale.gather("out1", results["out1"]).tolist() == [True, False]
print("done")
