"""What `mpiopt` and `mpiopt-translate` do alike: read, split, parse, report, and write all or nothing."""

import gc
import importlib
import re
import shlex
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from mpiopt.cli.expectations import mismatches
from mpiopt.cli.options import SharedOptions
from mpiopt.cli.outputs import STDERR, Output, is_stdout, write_outputs
from mpiopt.ir.diagnostics import CompileError, Diagnostic, collect_warnings, note
from mpiopt.ir.parser import parse_module
from mpiopt.ir.pass_manager import InternalError, blame
from mpiopt.ir.report import render
from mpiopt.ir.source import Source, read_source

REFUSED, INTERNAL_ERROR, INTERRUPTED = 1, 70, 130
_SEPARATOR = "// -----"

Action = Callable[[ModuleOp], Sequence[Output]]
Stopwatch = Callable[[str], AbstractContextManager[object]]


def run_job(options: SharedOptions, action: Action, stopwatch: Stopwatch = nullcontext) -> int:
    """Apply `action` to each module of the input, write what it returns, and give the exit status."""
    # IR is a large graph that lives to the end, which frequent collections would only scan again and again.
    gc.set_threshold(200_000, 50, 100)
    try:
        source = read_source(options.input)
        status, outputs = 0, list[Output]()
        for part in _split(source) if options.split_input_file else [source]:
            part_status, part_outputs = _run_part(part, options, action, stopwatch)
            status = max(status, part_status)
            outputs += part_outputs
        if status:
            outputs = [output for output in outputs if is_stdout(output.path)]
        elif not outputs:
            outputs = [Output(options.output, "")]
        return max(status, write_or_report(_join(outputs) if options.split_input_file else outputs))
    except CompileError as error:
        _report([error.diagnostic], None)
        return REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED


def write_or_report(outputs: Sequence[Output]) -> int:
    try:
        write_outputs(outputs)
    except CompileError as error:
        _report([error.diagnostic], None)
        return REFUSED
    return 0


def _split(source: Source) -> Iterator[Source]:
    """The parts of a file, each after enough empty lines to keep its line numbers."""
    lines_before = 0
    for text in re.split(rf"(?m)^[ \t]*{_SEPARATOR}[ \t]*$", source.text):
        yield Source(source.name, "\n" * lines_before + text)
        lines_before += text.count("\n")


def _join(outputs: Sequence[Output]) -> list[Output]:
    paths = dict.fromkeys(output.path for output in outputs)
    return [Output(path, f"{_SEPARATOR}\n".join(o.text for o in outputs if o.path == path)) for path in paths]


def _run_part(
    source: Source, options: SharedOptions, action: Action, stopwatch: Stopwatch
) -> tuple[int, Sequence[Output]]:
    outputs: Sequence[Output] = ()
    with collect_warnings() as diagnostics:
        try:
            with stopwatch("(parse)"), blame("the parser"):
                if "#core.record<" in source.text:  # IR from the middle of the pipeline, with the targets' records
                    importlib.import_module("mpiopt.targets.explain.facts")
                module = parse_module(source.text, source.name, options.allow_unregistered_dialect)
            with blame("the driver"):
                outputs = action(module)
        except CompileError as error:
            diagnostics.append(error.diagnostic)
        except InternalError as error:
            _report([*diagnostics, _internal_error(error, source)], source)
            return INTERNAL_ERROR, ()
    if options.warnings_are_errors:
        diagnostics = [
            replace(d, severity="error", message=f"{d.message} [-Werror]") if d.severity == "warning" else d
            for d in diagnostics
        ]
    if options.verify_diagnostics:
        diagnostics = mismatches(source, diagnostics)
    _report(diagnostics, source)
    return (REFUSED, ()) if any(d.severity == "error" for d in diagnostics) else (0, outputs)


def _report(diagnostics: Sequence[Diagnostic], source: Source | None) -> None:
    with suppress(CompileError):
        write_outputs([Output(STDERR, render(diagnostic, source)) for diagnostic in diagnostics])


def _internal_error(error: InternalError, source: Source) -> Diagnostic:
    """Save the input, with the command and the Python stack in comments after it, and say where."""
    story = f"Command: {shlex.join(sys.argv)}\n{''.join(traceback.format_exception(error.__cause__ or error))}"
    try:
        with tempfile.NamedTemporaryFile(prefix="mpiopt-reproducer-", suffix=".mlir", delete=False) as file:
            comments = "".join(f"// {line}\n" for line in story.splitlines())
            file.write(f"{source.text}\n{comments}".encode(errors="replace"))
        advice = f"this is a bug in mpiopt; please report it with the reproducer {file.name}"
    except OSError as failure:
        advice = f"this is a bug in mpiopt; no reproducer could be saved ({failure.strerror})"
    details = (replace(error.diagnostic, severity="note"),) if error.diagnostic else ()
    return Diagnostic("error", str(error), None, (*details, note(advice)))
