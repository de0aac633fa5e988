"""`mpiopt-translate`: EmitC to C++, as upstream's `mlir-translate` does it."""

from typing import Any

import click

from mpiopt.cli.options import LlvmCommand, SharedOptions, input_and_output


@click.command("mpiopt-translate", cls=LlvmCommand)
@click.option("--mlir-to-cpp", is_flag=True, help="Print the emitc dialect as C++.  [required]")
@click.option("--declare-variables-at-top", is_flag=True, help="Declare variables at the top of each function.")
@click.option("--file-id", default="", metavar="ID", help="Print the emitc.file with this id.")
@input_and_output
def translate(mlir_to_cpp: bool, declare_variables_at_top: bool, file_id: str, **shared: Any) -> None:
    """Translate the MLIR in INPUT (default: stdin) to source code."""
    if not mlir_to_cpp:
        raise click.UsageError("name the translation: --mlir-to-cpp")
    from xdsl.dialects.builtin import ModuleOp

    from mpiopt.cli.job import run_job
    from mpiopt.cli.outputs import Output
    from mpiopt.ir.pass_manager import blame
    from mpiopt.targets import cpp

    options = SharedOptions(**shared)

    def to_cpp(module: ModuleOp) -> list[Output]:
        with blame("the C++ emitter"):
            text = cpp.translate(module, declare_variables_at_top=declare_variables_at_top, file_id=file_id)
        return [Output(options.output, text)]

    raise SystemExit(run_job(options, to_cpp))
