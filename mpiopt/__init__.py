"""A compiler from programs over whole arrays to readable C that calls MPI.

The names of the Python API are imported when they are first used, so that the commands start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mpiopt.api.jax_export import Spec, export_jax, from_jax
    from mpiopt.api.kernel import Kernel, compile
    from mpiopt.api.loaded import Loaded
    from mpiopt.ir.diagnostics import CompileError
    from mpiopt.runner.errors import RunError

__all__ = ["CompileError", "Kernel", "Loaded", "RunError", "Spec", "compile", "export_jax", "from_jax"]

_HOMES = {
    **dict.fromkeys(("Spec", "export_jax", "from_jax"), "api.jax_export"),
    **dict.fromkeys(("Kernel", "compile"), "api.kernel"),
    "Loaded": "api.loaded",
    "CompileError": "ir.diagnostics",
    "RunError": "runner.errors",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
