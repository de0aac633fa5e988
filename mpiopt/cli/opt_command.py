"""`mpiopt`: its options. `opt_job` does the work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import click

from mpiopt.cli.options import LlvmCommand, SharedOptions, input_and_output


@dataclass(frozen=True)
class KernelOptions:
    """What sets up the kernel pipeline. `mpiopt-run` takes the same flags."""

    opt_level: str | None
    name: str | None
    replicatable: tuple[str, ...]
    cpu: str | None
    strict_fp: bool
    auto_shard: bool
    blas: bool
    disable: tuple[str, ...]
    enable: tuple[str, ...]
    tuning: str | None


@dataclass(frozen=True)
class OptOptions(SharedOptions, KernelOptions):
    pass_flags: tuple[str, ...]
    pass_pipeline: str | None
    emit: Literal["mlir", "c", "c++"]
    header: str | None
    manifest: str | None
    fortran: str | None
    explain: Literal["text", "json", "html"] | None
    mlir_print_op_generic: bool
    mlir_print_debuginfo: bool
    mlir_print_ir_before_all: bool
    mlir_print_ir_after_all: bool
    dump_to: Path | None
    mlir_timing: bool
    verify_each: bool
    list_passes: bool
    show_dialects: bool
    cmake_dir: bool

    @property
    def side_files(self) -> dict[str, str | None]:
        """The files that describe a kernel, by their flags."""
        return {"--header": self.header, "--manifest": self.manifest, "--fortran": self.fortran}


@click.command("mpiopt", cls=LlvmCommand, options_metavar="[OPTIONS] [--PASS[=OPTIONS]]...")
@click.option(
    "--emit", type=click.Choice(["mlir", "c", "c++"]), default="mlir", show_default=True, help="What to write."
)
@click.option("--header", metavar="FILE", help="Also write the kernel's C header.")
@click.option("--manifest", metavar="FILE", help="Also write the kernel's manifest, in JSON.")
@click.option("--fortran", metavar="FILE", help="Also write a Fortran module that declares the kernel.")
@click.option(
    "--explain",
    type=click.Choice(["text", "json", "html"]),
    metavar="[=text|json|html]",
    help="Report layouts, communication and memory.",
)
@click.option(
    "-O",
    "opt_level",
    type=click.Choice(["0", "1", "2", "3"]),
    metavar="0|2",
    help="-O0: plain loops, blocking calls.  [default: 2]",
)
@click.option("--name", metavar="STEM", help="Call the kernel STEM_mpi.")
@click.option("--replicatable", multiple=True, metavar="A,B", help="Allow these arrays to be whole on every rank.")
@click.option(
    "--cpu",
    type=click.Choice(["native", "avx512", "avx2", "neon", "generic"]),
    help="What to tune for. The C is right on every CPU.",
)
@click.option("--strict-fp", is_flag=True, help="Reassociate reductions, but use no other floating-point identity.")
@click.option("--auto-shard", is_flag=True, help="Choose the layouts that the input leaves open by their cost.")
@click.option("--blas", is_flag=True, help="Call BLAS for matrix products.")
@click.option("--disable", multiple=True, metavar="PASS", help="Leave a pass out of the kernel pipeline.")
@click.option("--enable", multiple=True, metavar="PASS", help="Add an opt-in pass to the kernel pipeline.")
@click.option("--tuning", metavar="FILE", help="Apply what mpiopt-run --tune chose.")
@click.option("--pass", "pass_flags", multiple=True, hidden=True)
@click.option("--pass-pipeline", metavar="TEXT", help="Passes as in 'builtin.module(func.func(cse),inline)'.")
@click.option("--list-passes", is_flag=True, help="List the passes and their options.")
@click.option("--show-dialects", is_flag=True, help="List the dialects.")
@click.option("--cmake-dir", is_flag=True, help="Print the folder of the CMake package.")
@click.option("--mlir-print-op-generic", is_flag=True, help="Print ops in the generic form.")
@click.option("--mlir-print-debuginfo", is_flag=True, help="Print locations.")
@click.option("--mlir-print-ir-before-all", is_flag=True, help="Print the IR to stderr before each pass.")
@click.option("--mlir-print-ir-after-all", is_flag=True, help="Print the IR to stderr after each pass.")
@click.option(
    "--dump-to",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the IR after each pass, the schedule and the buffers to DIR.",
)
@click.option("--mlir-timing", is_flag=True, help="Print the time of each pass to stderr.")
@click.option("--verify-each", is_flag=True, help="Verify the IR inside the kernel pipeline too.")
# Scripts written for mlir-opt pass these, which ask for what we do anyway.
@click.option("--mlir-print-local-scope", "--mlir-disable-threading", is_flag=True, hidden=True, expose_value=False)
@input_and_output
def opt(**options: Any) -> None:
    """Transform the MLIR in INPUT (default: stdin), or compile it to C that calls MPI.

    \b
      mpiopt k.mlir --emit=c -o k_mpi.c --header k_mpi.h
      mpiopt in.mlir --canonicalize --convert-shard-to-mpi

    Passes run in the order given. With --emit=c or c++ and none named, the kernel pipeline runs.
    """
    if options["cmake_dir"]:
        click.echo(Path(__file__).parents[1] / "cmake")
        return

    from mpiopt.cli.opt_job import run_opt

    raise SystemExit(run_opt(OptOptions(**options)))
