"""What `mpiopt` does with its options: choose the passes, run them, and gather the outputs."""

import dataclasses
import inspect
import os
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import partial
from typing import TypeGuard

import click
from xdsl.dialects.builtin import ModuleOp

from mpiopt.cli.job import run_job, write_or_report
from mpiopt.cli.observers import IrDumper, IrPrinter, Timer
from mpiopt.cli.opt_command import KernelOptions, OptOptions, opt
from mpiopt.cli.outputs import STDERR, STDOUT, Output, is_stdout, is_stream
from mpiopt.ir.context import dialect_names
from mpiopt.ir.diagnostics import CompileError, suggestion
from mpiopt.ir.pass_manager import Observer, Step, blame, run_passes
from mpiopt.ir.passes import Pass
from mpiopt.ir.pipeline_parser import PipelineError, make_pass, option_defaults, parse_pipeline
from mpiopt.ir.printer import print_module
from mpiopt.transforms import find_pass, pass_modules
from mpiopt.transforms.pipeline import KernelPipeline

_KERNEL_PIPELINE = "kernel-pipeline"


def run_opt(options: OptOptions) -> int:
    if options.list_passes or options.show_dialects:
        listing = "".join(_pass_list()) if options.list_passes else f"Available Dialects: {','.join(dialect_names())}\n"
        return write_or_report([Output(STDOUT, listing)])
    _check_destinations(options)
    try:
        steps = _choose_steps(options)
    except (PipelineError, CompileError) as error:
        raise click.UsageError(str(error)) from None

    show = partial(print_module, generic=options.mlir_print_op_generic, debuginfo=options.mlir_print_debuginfo)
    timer = Timer()
    observers: list[Observer] = [IrPrinter(show, options.mlir_print_ir_before_all, options.mlir_print_ir_after_all)]
    if options.dump_to is not None:
        observers.append(IrDumper(show, options.dump_to))
    observers.append(lambda step, _root: timer.measure(step.name))

    def transform(module: ModuleOp) -> list[Output]:
        run_passes(module, steps, observers, options.verify_each)
        with timer.measure("(output)"), blame("the printer" if options.emit == "mlir" else "the C emitter"):
            main = [Output(options.output, show(module))] if options.emit == "mlir" else []
            return main + list(_kernel_outputs(module, options))

    status = run_job(options, transform, timer.measure)
    if options.mlir_timing:
        write_or_report([Output(STDERR, timer.report())])
    return status


def _kernel_outputs(module: ModuleOp, options: OptOptions) -> Iterator[Output]:
    if options.emit != "mlir" or any(options.side_files.values()):
        from mpiopt.targets import kernel_file

        if options.emit != "mlir":
            yield Output(options.output, kernel_file.source(module, options.emit))
        if options.header:
            yield Output(options.header, kernel_file.header(module))
        if options.manifest:
            yield Output(options.manifest, kernel_file.manifest(module))
        if options.fortran:
            yield Output(options.fortran, kernel_file.fortran_interface(module))
    if options.explain:
        from mpiopt.targets.explain import explain

        stdout_taken = any(path and is_stdout(path) for path in (options.output, *options.side_files.values()))
        yield Output(STDERR if stdout_taken else STDOUT, explain(module, options.explain, options.input))


def _check_destinations(options: OptOptions) -> None:
    """No output may land on another, and only IR may replace its own input."""
    paths = {"-o": options.output, **options.side_files}
    taken: dict[str, str] = {}
    for flag, path in paths.items():
        if path == "":
            raise click.UsageError(f"{flag} needs the name of a file")
        if path is None or is_stream(path):
            continue
        file = os.path.realpath(path)
        if (other := taken.setdefault(file, flag)) != flag:
            raise click.UsageError(f"{other} and {flag} both name '{path}'")
        if file == os.path.realpath(options.input) and (flag, options.emit) != ("-o", "mlir"):
            raise click.UsageError(f"{flag} would overwrite the input '{path}'")


def _choose_steps(options: OptOptions) -> Sequence[Step]:
    if options.pass_pipeline is not None and options.pass_flags:
        _check_pass_flags(options.pass_flags)
        raise PipelineError("name passes either as flags or in --pass-pipeline, not both")
    steps: Sequence[Step]
    if options.pass_pipeline is not None:
        steps = parse_pipeline(options.pass_pipeline, find_pass)
    elif options.pass_flags or options.emit == "mlir":
        _check_pass_flags(options.pass_flags)
        flags = (flag.partition("=") for flag in options.pass_flags)
        steps = [make_pass(find_pass(name), pass_options) for name, _, pass_options in flags]
    else:
        steps = [find_pass(_KERNEL_PIPELINE)()]

    settings = kernel_settings(options)
    if not any(map(_is_kernel_pipeline, steps)):
        extras = {**options.side_files, "--explain": options.explain}
        idle = [*settings, *(flag for flag, value in extras.items() if value and not steps and options.emit == "mlir")]
        if idle:
            raise PipelineError(
                f"{idle[0]} needs the kernel pipeline: give --emit=c and no passes, or --kernel-pipeline"
            )
    fields = dict(settings.values()) | ({"explain": True} if options.explain else {})
    return [type(step)(**(vars(step) | fields)) if _is_kernel_pipeline(step) else step for step in steps]


def _is_kernel_pipeline(step: Step) -> TypeGuard[Pass]:
    return isinstance(step, Pass) and step.name == _KERNEL_PIPELINE


def _check_pass_flags(flags: Sequence[str]) -> None:
    for name in (flag.partition("=")[0] for flag in flags):
        if name not in pass_modules():
            known = [*pass_modules(), *(o[2:] for p in opt.params for o in p.opts if o[:2] == "--" and o != "--pass")]
            advice = suggestion(name, {word: f"--{word}" for word in known}) or "; see --list-passes and --help"
            raise PipelineError(f"unknown pass or option '--{name}'{advice}")


def kernel_settings(options: KernelOptions) -> dict[str, tuple[str, object]]:
    """For each flag given that sets a field of the kernel pipeline, the field and its value."""
    disabled, enabled = _comma_separated(options.disable), _comma_separated(options.enable)
    _check_switches(disabled, enabled)
    settings: dict[str, tuple[str, object]] = {
        "--name": ("stem", options.name),
        "--replicatable": ("replicatable", _comma_separated(options.replicatable)),
        "--cpu": ("cpu", options.cpu),
        "--strict-fp": ("strict_fp", options.strict_fp),
        "--auto-shard": ("auto_shard", options.auto_shard),
        "--blas": ("blas", options.blas),
        "--disable": ("disable", disabled),
        "--enable": ("enable", enabled),
    }
    given = {flag: setting for flag, setting in settings.items() if setting[1]}
    if options.tuning is not None:
        from mpiopt.runner.tuning_file import read_tuning

        tuning = read_tuning(options.tuning)
        given["--tuning"] = ("tuning", tuning.settings)
        given["--disable"] = ("disable", disabled + tuning.disable)
    if options.opt_level is not None:
        given["-O"] = ("opt_level", 0 if options.opt_level == "0" else 2)
    return given


def _check_switches(disabled: tuple[str, ...], enabled: tuple[str, ...]) -> None:
    """A pass that cannot be switched is a wrong call, and no fault of the input."""
    for name in disabled + enabled:
        find_pass(name)
    try:
        KernelPipeline(disable=disabled, enable=enabled).check_switches()
    except CompileError as error:
        raise PipelineError("; ".join(each.message for each in (error.diagnostic, *error.diagnostic.notes))) from None


def _comma_separated(values: Sequence[str]) -> tuple[str, ...]:
    return tuple(item.strip() for value in values for item in value.split(",") if item.strip())


def _pass_list() -> Iterator[str]:
    width = max(map(len, pass_modules()))
    for name in pass_modules():
        pass_type = find_pass(name)
        summary = (inspect.getdoc(pass_type) or "").partition("\n")[0]
        yield f"--{name:{width}}  {summary}\n"
        for option, default in option_defaults(pass_type).items():
            yield f"    {option}={spell_option(default)}\n"


def spell_option(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case tuple():
            return ",".join(map(spell_option, value))
        case Enum():
            return str(value.value)
    return "" if value in (None, dataclasses.MISSING) else str(value)
