"""Compiling a kernel's C into a shared library."""

from __future__ import annotations

import os
import platform
import re
import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mpiopt.runner.cache import cached_file
from mpiopt.runner.errors import RunError
from mpiopt.runner.manifest import Manifest
from mpiopt.runner.toolchain import Compiler, output_of

DEFAULT_FLAGS = (
    *("-std=c11", "-O3", "-march=native", "-fopenmp-simd"),
    *("-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast"),
)
SANITIZER_FLAGS = ("-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")

# A communicator's delete callback can run after `dlclose`, and the kernel's MPI calls must find the probe's first.
_LINK_FLAGS = ("-Wl,-z,nodelete", "-Wl,-Bsymbolic-functions") if platform.system() == "Linux" else ()


@cache
def _processor() -> str:
    """What `-march=native` means here: one cache may serve several kinds of machine."""
    info = Path("/proc/cpuinfo")
    features = re.search(r"(?m)^(flags|Features).*", info.read_text()) if info.exists() else None
    return features[0] if features else platform.platform()


def compile_c(compiler: Compiler, name: str, text: str, arguments: Sequence[str | Path]) -> Path:
    key = [*compiler.command, compiler.identity, str(compiler.library), compiler.version, _processor(), text]
    command = [*compiler.command, *arguments]
    return cached_file(name, [*key, *map(str, arguments)], lambda path: output_of([*command, "-o", path]))


def save_source(source: str, symbol: str) -> Path:
    """Generated C as a file in the cache."""
    return cached_file(f"{symbol}.c", [source], lambda path: path.write_text(source, encoding="utf-8"))


def build_kernel(
    compiler: Compiler, source: str | Path, manifest: Manifest, flags: Sequence[str] = (), *, probe: bool = False
) -> Path:
    """The library for generated C, or for a file of C. CFLAGS and then `flags` follow the default flags.

    With `probe`, the kernel's MPI calls go through probe.c, and the marks of its phases to profile.c.
    """
    flags = [*DEFAULT_FLAGS, *shlex.split(os.environ.get("CFLAGS", "")), *flags]
    if isinstance(source, Path):
        file = source.absolute()
        text = output_of([*compiler.command, "-E", *flags, file])  # the headers that it includes count too
    else:
        file, text = save_source(source, manifest.symbol), source
    files = [file]
    if probe:
        for part in map(Path(__file__).with_name, ("probe.c", "profile.c")):
            files.append(compile_c(compiler, f"{part.stem}.o", part.read_text(), ["-O1", "-fPIC", "-c", part]))
    libraries = [f"-l{library}" for library in dict.fromkeys([*manifest.libraries, "m"])]
    arguments: list[str | Path] = ["-shared", "-fPIC", *files, *flags, *_LINK_FLAGS, *libraries]
    return compile_c(compiler, f"{manifest.symbol}.so", text, arguments)


def sanitizer_environment(compiler: Compiler) -> dict[str, str]:
    """What lets Python load a library that was built with `SANITIZER_FLAGS`."""
    name = f"libclang_rt.asan-{platform.machine()}.so" if "clang version" in compiler.identity else "libasan.so"
    runtime = output_of([*compiler.command, f"-print-file-name={name}"]).strip()
    if not os.path.isabs(runtime):
        raise RunError(f"{compiler.command[0]} has no {name}", "install your C compiler's sanitizer libraries")
    return {
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0:print_legend=0:print_summary=0",
    }  # Python and MPI both leak
