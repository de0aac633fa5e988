"""The passes: one in each file, in a folder for each stage.

A folder lists its passes in `PASSES`. The pass `some-name` is the `Pass` subclass of that name in the folder's
`some_name.py`, which is imported only when the pass is asked for.
"""

from functools import cache
from importlib import import_module

from mpiopt.ir.diagnostics import suggestion
from mpiopt.ir.passes import Pass
from mpiopt.ir.pipeline_parser import PipelineError

STAGES = ("general", "frontend", "simplify", "partition", "optimize", "buffer", "mpi", "loops", "emitc", "llvm")


@cache
def pass_modules() -> dict[str, str]:
    """The module that defines each pass, by the pass's name, in the order of the stages."""
    modules = {
        name: f"{__name__}.{stage}.{name.replace('-', '_')}"
        for stage in STAGES
        for name in import_module(f"{__name__}.{stage}").PASSES
    }
    return modules | {"kernel-pipeline": f"{__name__}.pipeline"}


def find_pass(name: str) -> type[Pass]:
    if name not in pass_modules():
        raise PipelineError(f"unknown pass '{name}'{suggestion(name, list(pass_modules()))}")
    members = vars(import_module(pass_modules()[name])).values()
    return next(c for c in members if isinstance(c, type) and issubclass(c, Pass) and vars(c).get("name") == name)
