"""A source program together with the C and the manifest of one of its kernels."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import ModuleOp

from mpiopt.ir.pass_manager import run_passes
from mpiopt.runner.errors import RunError
from mpiopt.runner.manifest import Manifest

if TYPE_CHECKING:
    from mpiopt.transforms.pipeline import KernelPipeline


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    module: ModuleOp
    """The program as it was written, which is what the reference interpreter reads."""
    source: str | Path
    """Generated C, or a file of C that claims to do the same."""
    manifest: Manifest
    flags: tuple[str, ...] = ()
    """More flags for the C compiler."""


def compile_program(module: ModuleOp, name: str, pipeline: KernelPipeline, kernel: str = "") -> Program:
    """Compile a copy of the module. `kernel` names a function or a symbol, and is needed if there are several."""
    from mpiopt.targets import kernel_file

    lowered = module.clone()
    run_passes(lowered, [pipeline])
    manifests = [Manifest.from_json(manifest) for manifest in kernel_file.manifests(lowered)]
    chosen = [manifest for manifest in manifests if kernel in ("", manifest.function, manifest.symbol)]
    if len(chosen) != 1:
        problem = f"has no kernel '{kernel}'" if kernel else f"has {len(manifests)} kernels"
        raise RunError(f"{name} {problem}", f"choose with --kernel among {', '.join(m.function for m in manifests)}")
    return Program(name, module, kernel_file.source(lowered, "c"), chosen[0])
