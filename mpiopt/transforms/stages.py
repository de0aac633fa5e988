"""Lets a pass over the core be given upstream IR, by running the stages before it."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from mpiopt.ir.passes import Pass


def first_stages() -> list[Pass]:
    from mpiopt.transforms.frontend.import_kernel import ImportKernel
    from mpiopt.transforms.simplify.normalize_core import NormalizeCore
    from mpiopt.transforms.simplify.simplify_core import SimplifyCore

    return [ImportKernel(), NormalizeCore(), SimplifyCore()]


def reach_core(root: Operation) -> Operation:
    """The module around `root`, with its kernels in the core. Anchored on a function, a pass thus covers them all."""
    module = root.get_toplevel_object()
    assert isinstance(module, ModuleOp)
    if not any(op.name == "core.kernel" for op in module.body.ops):
        for stage in first_stages():
            stage.run(module)
    return module
