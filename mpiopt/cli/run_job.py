"""What `mpiopt-run` does with its options."""

import math
import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
import numpy as np
from xdsl.dialects.builtin import ModuleOp

from mpiopt.cli.job import REFUSED, run_job
from mpiopt.cli.opt_job import kernel_settings
from mpiopt.cli.options import SharedOptions
from mpiopt.cli.outputs import STDOUT, Output, write_outputs
from mpiopt.cli.run_command import Ranks, RunOptions
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.pipeline_parser import PipelineError
from mpiopt.runner import report
from mpiopt.runner.batch import Case, Outcome, run_cases
from mpiopt.runner.build import save_source
from mpiopt.runner.dtypes import Array
from mpiopt.runner.errors import RunError
from mpiopt.runner.inputs import Uniform
from mpiopt.runner.job import Settings
from mpiopt.runner.manifest import Manifest
from mpiopt.runner.plot import scaling_plot
from mpiopt.runner.problem import Value, pose
from mpiopt.runner.program import Program, compile_program
from mpiopt.runner.simulator import Cluster, find_simulator, simulate
from mpiopt.runner.toolchain import Toolchain, find_toolchain
from mpiopt.runner.tuner import Tuner
from mpiopt.transforms.pipeline import KernelPipeline

Given = TypeVar("Given")

_DEFAULT_RANKS, _DEFAULT_REPEAT = 2, 5
_FEWEST_ROUNDS, _DEFAULT_ROUNDS = 3, 7


def run_kernel(options: RunOptions) -> int:
    _check_usage(options)
    outcomes: list[Outcome] = []

    def action(module: ModuleOp) -> list[Output]:
        try:
            outcomes.extend(_run(module, options))
        except RunError as error:
            raise CompileError(str(error), hint=error.hint) from None
        except MemoryError:
            raise CompileError("out of memory", hint="give smaller sizes, or --no-check and no --output") from None
        return []

    status = run_job(SharedOptions(options.input, STDOUT, False, False, False, False), action)
    return status or (0 if all(outcome.ok for outcome in outcomes) else REFUSED)


def _check_usage(options: RunOptions) -> None:
    conflicts = {
        "--scaling gives the rank counts, so leave out -n and --grid": options.scaling
        and (options.ranks or options.grid),
        "--scaling needs timed calls, so --repeat cannot be 0": options.scaling and options.repeat == 0,
        "--latency, --bandwidth and --point-cost need --simulate": _cluster_fields(options) and not options.simulate,
        "--simulate goes with neither --launcher nor --paranoid": options.simulate
        and (options.launcher or options.paranoid),
        "--plot needs --scaling": options.plot and not options.scaling,
        "-n is not the product of --grid": options.grid and options.ranks not in (None, math.prod(options.grid)),
        "--profile needs timed calls, so --repeat cannot be 0": options.profile and options.repeat == 0,
        "--profile goes with neither --source nor --simulate": options.profile and (options.source or options.simulate),
        **(_tuning_conflicts(options) if options.tune is not None else {}),
    }
    for message, arises in conflicts.items():
        if arises:
            raise click.UsageError(message)
    try:
        kernel_settings(options)
    except PipelineError as error:
        raise click.UsageError(str(error)) from None


def _tuning_conflicts(options: RunOptions) -> dict[str, object]:
    others = ("tuning", "profile", "scaling", "source", "workspace", "simulate", "paranoid")
    path = Path(os.path.realpath(options.tune or "tuning.json"))
    return {
        **{f"--tune does not go with --{name}": getattr(options, name) for name in others},
        "--tune has nothing to choose at -O0": options.opt_level == "0",
        f"--tune needs --repeat of at least {_FEWEST_ROUNDS}": options.repeat in range(_FEWEST_ROUNDS),
        f"--tune would overwrite '{options.tune}', which is not JSON": path.is_dir()
        or (path.suffix != ".json" and path.is_file() and path.stat().st_size),
        f"--tune cannot write in '{path.parent}'": not os.access(path.parent, os.W_OK),
    }


def _cluster_fields(options: RunOptions) -> dict[str, float]:
    fields = {"latency_us": options.latency, "gigabits": options.bandwidth, "point_ns": options.point_cost}
    return {name: value for name, value in fields.items() if value is not None}


def _pipeline(options: RunOptions) -> KernelPipeline:
    fields: dict[str, Any] = dict(kernel_settings(options).values())
    return KernelPipeline(**fields, simulated=options.simulate, profile=options.profile)


def _program(module: ModuleOp, options: RunOptions) -> Program:
    program = compile_program(module, options.input, _pipeline(options), options.kernel)
    manifest = replace(program.manifest, workspace_bytes=options.workspace or program.manifest.workspace_bytes)
    return replace(program, name=manifest.symbol, manifest=manifest, source=options.source or program.source)


def _merged(repeats: Sequence[Mapping[str, Given]]) -> dict[str, Given]:
    """The names and values of a repeated option, where the last one wins."""
    return {name: value for given in repeats for name, value in given.items()}


def _values(manifest: Manifest, options: RunOptions) -> Mapping[str, Value]:
    numbers = {**_merged(options.sizes), **_merged(options.scalars)}
    arrays = {array.name: array for array in manifest.arrays}
    if wrong := [name for name in numbers if name in arrays and arrays[name].shape]:
        raise RunError(f"{wrong[0]} is an array", "give it with --input or --range")
    ranges = {name: Uniform(*bounds, options.seed) for name, bounds in _merged(options.ranges).items()}
    return {**numbers, **ranges, **{name: path.absolute() for name, path in _merged(options.inputs).items()}}


def _tune(case: Case, options: RunOptions, toolchain: Toolchain) -> Program:
    """Search, write the tuning file, and give the program that it makes."""
    settings = Settings(repeat=options.repeat or _DEFAULT_ROUNDS, timeout=options.timeout)
    say, symbol = partial(click.echo, err=True), case.problem.program.manifest.symbol
    say(f"tuning {case}")
    tuned = Tuner(case, _pipeline(options), settings, toolchain, say).search()
    path = options.tune or f"{symbol}_tuning.json"
    values = {name: report.finite(value) for name, value in case.problem.scalars.items()}
    measured = {"kernel": symbol, "values": values, "grid": case.grid, "speed-up": round(tuned.gain, 3)}
    write_outputs([Output(path, tuned.best.tuning.to_json(measured))])
    verdict = f"{tuned.gain:.2f}x faster" if tuned.gain > 1 else "which nothing beat beyond noise"
    say(f"wrote {path}: {tuned.best.tuning}, {verdict}")
    return tuned.best.program


def _run(module: ModuleOp, options: RunOptions) -> list[Outcome]:
    toolchain = find_simulator() if options.simulate else find_toolchain(launcher=options.launcher)
    program = _program(module, options)
    manifest, destinations = program.manifest, _merged(options.outputs)
    written = [array.name for array in manifest.arrays if array.written]
    if unknown := [name for name in destinations if name not in written]:
        raise RunError(f"{manifest.symbol} has no result '{unknown[0]}'", f"its results are {', '.join(written)}")
    default = _DEFAULT_RANKS if None in manifest.grid else 1
    series: list[Ranks] = options.scaling or [
        options.grid or options.ranks or default * math.prod(filter(None, manifest.grid))
    ]
    grids = [manifest.choose_grid(ranks) for ranks in series]
    values = _values(manifest, options)
    problem = pose(program, values, seed=options.seed, tolerance=options.tolerance, check=not options.no_check)
    if options.tune is not None:
        program = _tune(Case(problem, grids[0]), options, toolchain)
        problem = replace(problem, program=program)

    source = program.source if isinstance(program.source, Path) else save_source(program.source, manifest.symbol)
    if not options.json:
        write_outputs([Output(STDOUT, report.heading(problem, values, source, toolchain))])
    untimed = options.paranoid and not options.scaling and not options.profile
    settings = Settings(
        repeat=(0 if untimed else _DEFAULT_REPEAT) if options.repeat is None else options.repeat,
        timeout=options.timeout,
        paranoid=options.paranoid,
        sanitize=options.paranoid,
        gather=bool(destinations),
        profile=options.profile,
    )
    if options.simulate:
        cluster = Cluster(**_cluster_fields(options))
        outcomes = [simulate(Case(problem, grid), cluster, settings, traffic=options.traffic) for grid in grids]
    else:  # A launch for each grid: idle ranks would disturb the times.
        outcomes = [run_cases([Case(problem, grid)], settings, toolchain)[0] for grid in grids]

    for name, path in destinations.items():
        if name in outcomes[-1].outputs:
            _save(path, outcomes[-1].outputs[name])
    plot = ""
    if options.scaling and all(outcome.ok for outcome in outcomes):
        plot = options.plot or f"{manifest.symbol}_scaling.svg"
        title = f"{problem}{', simulated' * options.simulate}"
        write_outputs([Output(plot, scaling_plot(title, report.speedups(outcomes)))])
    if options.json:
        text = report.as_json(outcomes, source, toolchain, traffic=options.traffic)
    else:
        text = report.as_text(outcomes, toolchain, traffic=options.traffic, plot=plot)
    write_outputs([Output(STDOUT, text)])
    return outcomes


def _save(path: Path, array: Array) -> None:
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".mpiopt-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            np.save(file, array)
        draft.replace(target)
    except OSError as error:
        raise RunError(f"cannot write '{path}': {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
