"""Running many random kernels in one launch, and shrinking those that fail."""

from __future__ import annotations

import traceback
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser

from fuzz.programs import LARGEST_BATCH, Kernel, Trial, simpler, write
from fuzz.writer import Value, evaluated
from mpiopt.ir.parser import parse_module
from mpiopt.runner.batch import Case, run_cases
from mpiopt.runner.interpreter.core import dtype_of
from mpiopt.runner.job import Settings
from mpiopt.runner.manifest import Manifest
from mpiopt.runner.problem import Problem, pose
from mpiopt.runner.program import Program
from mpiopt.targets import kernel_file
from mpiopt.transforms.pipeline import OPT_IN, KernelPipeline

FLAGS = (
    "-O0",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-ffp-contract=off",
    "-DMPIOPT_LOOKUP_BYTES=64",
    "-DMPIOPT_MERGED_BYTES=256",
    "-DMPIOPT_SHEET_BYTES=4096",
    "-DMPIOPT_CACHED_BYTES=0",
)
TUNING = ("block_bytes=256", "tile_bytes=512", "halo_depth=6", "front_rows=3", "block_keys=3")
"""Makes for many tiles and blocks in small arrays."""
VARIANTS = (
    {"tuning": TUNING},
    {"tuning": TUNING, "auto_shard": True},
    {"tuning": TUNING, "enable": OPT_IN},
    {},
    {
        "tuning": ("block_bytes=2048", "tile_bytes=4096", "halo_depth=12", "front_rows=1"),
        "disable": ("fuse-producers",),
    },
)
"""The options at -O2."""
KERNELS_IN_A_FILE = 10
EXACT = 1e-300
"""As a tolerance: the same number, but a zero of either sign."""


def _options(kernel: Kernel, level: int) -> dict:
    """The same for the kernels that share a file."""
    batch, number = divmod(kernel.plan.seed, LARGEST_BATCH)
    variant = VARIANTS[(batch + number // KERNELS_IN_A_FILE) % len(VARIANTS)]
    return {"opt_level": level, **(variant if level else {})}


@dataclass(frozen=True)
class Fault:
    kernel: Kernel
    opt_level: int
    report: str

    def __str__(self) -> str:
        comments = f"{_options(self.kernel, self.opt_level)}\n{self.report}".splitlines()
        return "".join(f"// {line}\n" for line in comments) + self.kernel.text


def inputs_for(kernel: Kernel, trial: Trial) -> dict:
    """The arguments, in order: the trial's counts, and small integers in every array."""
    random = np.random.default_rng(zlib.crc32(repr(trial).encode()))

    def array(value: Value):
        numbers = random.integers(-8, 9, [evaluated(extent, trial.values) for extent in value.extents])
        dtype = dtype_of(Parser(Context(), value.element).parse_type())
        return dtype.cast(numbers > 0 if value.element == "i1" else numbers)

    return {p.name: trial.values[p.name] if p.value.shape is None else array(p.value) for p in kernel.parameters}


def _problem(program: Program, kernel: Kernel, trial: Trial) -> Problem:
    scalars = {argument.name: trial.values[argument.name] for argument in program.manifest.by_value}
    return pose(program, scalars | inputs_for(kernel, trial), tolerance=EXACT if kernel.is_exact else 1e-5)


class Batch:
    """Kernels that share C files, and one launch."""

    def __init__(self, flags: Sequence[str] = FLAGS, sanitize: bool = False) -> None:
        self.flags, self.settings = tuple(flags), Settings(paranoid=True, timeout=10, sanitize=sanitize)

    def faults(self, kernels: Sequence[Kernel], levels: Sequence[int] = (0, 2), shared: bool = True) -> list[Fault]:
        """The first fault of each kernel that has one."""
        found: list[Fault] = []
        owners: list[tuple[Kernel, int]] = []
        cases: list[Case] = []
        problems: dict[tuple[Kernel, int], Problem] = {}
        size = KERNELS_IN_A_FILE if shared else 1
        for group in (kernels[start : start + size] for start in range(0, len(kernels), size)):
            module = parse_module("\n".join(kernel.text for kernel in group), "fuzz.mlir")
            for level in levels:
                for kernel, program in self._compiled(group, module, level, found):
                    for number, trial in enumerate(kernel.trials):
                        if (kernel, number) not in problems:
                            problems[kernel, number] = _problem(program, kernel, trial)
                        owners.append((kernel, level))
                        cases.append(Case(replace(problems[kernel, number], program=program), trial.grid))
        unsure: dict[Kernel, None] = {}
        for (kernel, level), outcome in zip(owners, run_cases(cases, self.settings) if cases else (), strict=True):
            if not outcome.ok and not outcome.traffic and shared and "job ended" not in str(outcome):
                unsure[kernel] = None  # another kernel may have kept it from being built or run
            elif not outcome.ok:
                found.append(Fault(kernel, level, str(outcome)))
        found += self.faults([*unsure], levels, shared=False) if unsure else []
        return list({fault.kernel: fault for fault in reversed(found)}.values())

    def _compiled(
        self, kernels: Sequence[Kernel], module: ModuleOp, level: int, faults: list[Fault]
    ) -> Iterator[tuple[Kernel, Program]]:
        lowered, options = module.clone(), _options(kernels[0], level)
        try:
            KernelPipeline(**options).run(lowered)
            source, manifests = kernel_file.source(lowered, "c"), kernel_file.manifests(lowered)
        except Exception as error:
            if len(kernels) == 1:
                frames = traceback.format_tb(error.__traceback__)[-4:]
                faults.append(Fault(kernels[0], level, "".join([f"{error!r}\n", *frames])))
                return
            for kernel in kernels:
                yield from self._compiled([kernel], parse_module(kernel.text, "fuzz.mlir"), level, faults)
            return
        for kernel, manifest in zip(kernels, map(Manifest.from_json, manifests), strict=True):
            yield kernel, Program(kernel.name, module, source, manifest, self.flags)

    def shrunk(self, fault: Fault) -> Fault:
        """Leaves out steps while the kernel still fails. All the candidates of a round share a launch."""
        while plans := simpler(fault.kernel.plan):
            candidates = [write(plan, f"{fault.kernel.name[:12]}_{number}") for number, plan in enumerate(plans)]
            smaller = self.faults(candidates, [fault.opt_level], shared=False)
            if not smaller:
                break
            fault = min(smaller, key=lambda found: len(found.kernel.text))
        return fault
