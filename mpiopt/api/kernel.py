"""Compiling a program to a kernel."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, Unpack

from mpiopt.ir.diagnostics import CompileError, collect_warnings
from mpiopt.ir.parser import parse_module
from mpiopt.ir.pass_manager import run_passes
from mpiopt.ir.source import read_source
from mpiopt.targets import kernel_file
from mpiopt.transforms.pipeline import KernelPipeline

if TYPE_CHECKING:
    from mpi4py import MPI

    from mpiopt.api.loaded import Loaded

_SUFFIXES = (".c", ".h", ".json")


class Exported(Protocol):
    """What `jax.export.export` returns."""

    def mlir_module(self) -> str: ...


class Options(TypedDict, total=False):
    """Those of the command line."""

    opt_level: int
    cpu: str
    strict_fp: bool
    auto_shard: bool
    blas: bool
    disable: tuple[str, ...]
    enable: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Kernel:
    """A compiled kernel. It needs neither JAX nor MPI until it is loaded."""

    source: str
    header: str
    manifest: Mapping[str, Any]

    @property
    def symbol(self) -> str:
        return str(self.manifest["symbol"])

    def __repr__(self) -> str:
        return f"<Kernel {self.manifest['signature']}>"

    def save(self, folder: str | Path = ".") -> Path:
        """Write the source, the header and the manifest as SYMBOL.c, .h and .json. Returns the source's path."""
        stem = Path(folder, self.symbol)
        stem.parent.mkdir(parents=True, exist_ok=True)
        texts = self.source, self.header, json.dumps(self.manifest, indent=2) + "\n"
        for suffix, text in zip(_SUFFIXES, texts, strict=True):
            stem.with_suffix(suffix).write_text(text, encoding="utf-8")
        return stem.with_suffix(".c")

    @staticmethod
    def open(source: str | Path) -> Kernel:
        """A kernel that was saved, from the path of its source."""
        code, header, manifest = (Path(source).with_suffix(suffix).read_text(encoding="utf-8") for suffix in _SUFFIXES)
        return Kernel(code, header, json.loads(manifest))

    def load(
        self, comm: MPI.Intracomm | None = None, grid: Sequence[int] | None = None, cflags: Sequence[str] = ()
    ) -> Loaded:
        """Build it with mpicc, unless the cache has it, and load it on all ranks of `comm`. This is collective."""
        from mpiopt.api.loaded import Loaded

        return Loaded(self, comm, grid, cflags)


def compile(
    program: str | Path | Exported, *, name: str = "", replicatable: Sequence[str] = (), **options: Unpack[Options]
) -> Kernel:
    """Compile MLIR text, a file of it, or a JAX export. A refusal is a `CompileError` that says where and why."""
    allowed = tuple(replicatable.split(",") if isinstance(replicatable, str) else replicatable)
    try:
        with collect_warnings() as collected:
            text = read_source(program).text if isinstance(program, Path) else program
            filename = str(program) if isinstance(program, Path) else "<program>"
            module = parse_module(text if isinstance(text, str) else text.mlir_module(), filename)
            run_passes(module, [KernelPipeline(stem=name, replicatable=allowed, **options)])
            manifest, *others = kernel_file.manifests(module)
            if others:
                raise CompileError(f"the program has {len(others) + 1} kernels", hint="compile them one at a time")
            kernel = Kernel(kernel_file.source(module), kernel_file.header(module), manifest)
    except CompileError as error:
        for each in (error.diagnostic, *error.diagnostic.notes):
            if each is not error.diagnostic or each.position:
                error.add_note(f"{f'{each.position}: ' * bool(each.position)}{each.severity}: {each.message}")
        raise
    for warning in collected:
        warnings.warn(f"{warning.position or name}: {warning.message}", stacklevel=2)
    return kernel
