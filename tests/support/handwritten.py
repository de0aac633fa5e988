"""Programs made of hand-written C, for testing the runner apart from the compiler."""

from xdsl.dialects.builtin import ModuleOp

from mpiopt.runner.manifest import Manifest
from mpiopt.runner.program import Program

BLOCK, WHOLE = {"grid_dim": 0, "scheme": "block"}, {"grid_dim": None}


def vector_manifest(dtype="f64", axis=BLOCK, grid=(None,)) -> dict:
    """That of `y = f(alpha, x)` on vectors of N elements, with a workspace of 64 bytes."""
    array = {"kind": "array", "dtype": dtype, "shape": ["N"]}
    return {
        "kernel": "f",
        "symbol": "f_mpi",
        "arguments": [
            {"name": "x", **array, "read": True, "written": False},
            {"name": "y", **array, "read": False, "written": True},
            {"name": "N", "kind": "size", "dtype": "i64", "scope": "GLOBAL" if axis == WHOLE else "LOCAL"},
            {"name": "alpha", "kind": "scalar", "dtype": dtype},
        ],
        "inputs": ["alpha", "x"],
        "outputs": ["y"],
        "distribution": {"grid": list(grid), "arrays": {name: {"axes": [axis]} for name in "xy"}},
        "workspace_bytes": "64",
        "libraries": ["m"],
    }


def scale_source(then: str = "", c_type: str = "double") -> str:
    """C for `y = alpha * x`, which goes on with some more statements."""
    return f"""
    #include <mpi.h>
    #include <stdint.h>
    #include <stdlib.h>
    void f_mpi({c_type} *x, {c_type} *y, int64_t N, {c_type} alpha, MPI_Fint handle, uint8_t *space, int64_t size) {{
      MPI_Comm comm = MPI_Comm_f2c(handle);
      int rank, ranks;
      MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &ranks);
      {c_type} before = N ? y[0] : 0;
      for (int64_t i = 0; i < N; i++) y[i] = alpha * x[i];
      {then}
    }}
    """


def scale(name: str, then: str = "", *, dtype: str = "f64", c_type: str = "double", **layout) -> Program:
    manifest = Manifest.from_json(vector_manifest(dtype, **layout))
    return Program(name, ModuleOp([]), scale_source(then, c_type), manifest, ("-O1",))


def scaled(alpha, x):
    return [alpha * x]
