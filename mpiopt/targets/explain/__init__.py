"""`--explain`: each kernel's layouts, communication and memory, for people and for scripts."""

from __future__ import annotations

from typing import Literal

from xdsl.dialects.builtin import ModuleOp

from mpiopt.ir.diagnostics import CompileError
from mpiopt.targets.contract import contract_of
from mpiopt.targets.explain.data import as_json
from mpiopt.targets.explain.facts import Explained, explanation_of
from mpiopt.targets.explain.text import as_text

Form = Literal["text", "json", "html"]


def explain(module: ModuleOp, form: Form = "text", input_path: str = "") -> str:
    """The report on a module that went through `describe-kernel`. The HTML quotes lines of the file `input_path`."""
    kernels = [Explained(contract, explanation_of(op)) for op in module.body.ops if (contract := contract_of(op))]
    if not kernels:
        raise CompileError(
            "the module has no kernel to explain", module, hint="mark a function with mpiopt.kernel or mpiopt.local"
        )
    if form == "html":
        from mpiopt.targets.explain.page import as_html

        return as_html(kernels, input_path)
    return as_json(kernels) if form == "json" else as_text(kernels)
