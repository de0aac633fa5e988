"""A short, seeded run of the kernel fuzzer, and checks of the tools that it relies on."""

import os
import subprocess
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from support.llvm import TOOLS, lower_with_llvm, needs_llvm

from fuzz.harness import TUNING, Batch, inputs_for
from fuzz.programs import Plan, Step, draw_plans, write
from fuzz.recipes import RECIPES
from mpiopt.ir.parser import parse_module
from mpiopt.ir.printer import print_module
from mpiopt.ir.verifier import verify
from mpiopt.runner.interpreter.core import evaluate
from mpiopt.transforms.pipeline import KernelPipeline

KERNELS = 50


@pytest.fixture(scope="module")
def kernels():
    return [write(plan, f"k{plan.seed}") for plan in draw_plans(0, KERNELS)]


def test_kernels_compute_what_the_interpreter_does(kernels):
    batch = Batch()
    faults = batch.faults(kernels)
    assert not faults, f"{len(faults)} kernels failed, among them:\n{batch.shrunk(faults[0])}"


def test_every_pass_prints_what_parses_back(kernels):
    for kernel in kernels[::10]:
        module, printed = parse_module(kernel.text), ""
        for stage in KernelPipeline(tuning=TUNING).passes():
            stage.run(module)
            if printed != (printed := print_module(module)):
                verify(module)
                assert print_module(parse_module(printed)) == printed, f"after {stage.name}:\n{kernel.text}"


@needs_llvm
def test_llvm_accepts_the_kernels_and_agrees_with_the_interpreter(kernels):
    subprocess.run([TOOLS[0], "-o", os.devnull], input="\n".join(k.text for k in kernels), text=True, check=True)
    lowerable = [k for k in kernels if "linalg.softmax" not in k.text and "tensor.bitcast" not in k.text]
    module = parse_module("\n".join(kernel.text for kernel in lowerable))
    functions = lower_with_llvm(module)
    for kernel in lowerable:
        for trial in kernel.trials:
            arguments = [*inputs_for(kernel, trial).values()]
            pairs = zip(evaluate(module, kernel.name, arguments), functions[kernel.name](*arguments), strict=True)
            for ours, theirs in pairs:
                np.testing.assert_array_equal(ours, theirs, err_msg=f"{trial}\n{kernel.text}")


def test_a_miscompiled_kernel_is_caught_and_shrunk():
    """The C compiler is told to compute a floor as a ceiling."""
    batch = Batch(["-O0", "-include", "math.h", "-Dfloor=ceil", "-Dfloorf=ceilf"])
    plans = (Plan(seed, (Step(1), Step(2), Step(3))) for seed in range(1000))
    kernels = (write(plan, "wrong") for plan in plans)
    suspects = (k for k in kernels if "math.floor" in k.text and "linalg.matmul" in k.text and len(k.text) < 6000)
    suspects = (
        replace(kernel, trials=kernel.trials[1:2]) for kernel in islice(suspects, 5)
    )  # some floor whole numbers
    fault = next(fault for kernel in suspects for fault in batch.faults([kernel], levels=[0]))
    kernel = fault.kernel
    smaller = batch.shrunk(fault)
    assert "expected" in smaller.report and len(smaller.kernel.plan.steps) < len(kernel.plan.steps)


def test_the_generator_uses_every_recipe():
    assert {name for seed in range(300) for name in write(Plan(seed, (Step(0),) * 3), "k").recipes} >= RECIPES.keys()
