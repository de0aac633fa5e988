"""Run a folder of StableHLO's interpreter tests through compiled C, and through the reference interpreter.

    python tools/stablehlo_suite.py FOLDER [-n 1 -n 2] [-v]

A case is a function that checks some values. Its constants become the arguments of a kernel, so that the compiler
cannot fold the answer, and the values that it checks become the results. The cases of a file share one kernel.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation, Region

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import func
from mpiopt.ir.parser import parse_module
from mpiopt.runner.batch import Case, run_cases
from mpiopt.runner.dtypes import DType
from mpiopt.runner.interpreter.core import constant, dtype_of, evaluate
from mpiopt.runner.job import Settings
from mpiopt.runner.problem import pose
from mpiopt.runner.program import compile_program
from mpiopt.transforms.frontend.import_kernel import ImportKernel
from mpiopt.transforms.pipeline import KernelPipeline

CHECK = re.compile(
    r"check\.(?P<kind>expect_\w+?)(?:_const)? (?P<value>%[\w#]+),\s*(?P<wanted>dense<[^>]*>|%[\w#]+)"
    r"(?:, \w+ = (?P<slack>[\d.e-]+))?\s*:\s*(?P<type>tensor<(?:[^<>]|<[^<>]*>)*>)(?:, tensor<[^>]*>)?"
    r"(?:\s*\{tolerance = (?P<tolerance>[\d.e-]+)[^}]*\})?"
)
# From which operand on an op takes shapes. Those must stay constants.
FIRST_SHAPE = {"dynamic_iota": 0, "dynamic_reshape": 1, "dynamic_broadcast_in_dim": 1, "real_dynamic_slice": 1}
FIRST_SHAPE |= {"dynamic_conv": 2, "dynamic_gather": 2, "dynamic_pad": 2}
DEFAULT_TOLERANCE = 1e-4


@dataclass
class Expectation:
    kind: str
    slack: float
    dtype: DType
    values: np.ndarray

    def holds(self, got: np.ndarray) -> bool:
        if got.shape != self.values.shape or not self.dtype.is_float:
            return np.array_equal(got, self.values)
        with np.errstate(all="ignore"):
            close = np.abs(got.astype(np.float64) - self.values) <= self.slack * (self.kind == "expect_almost_eq")
        if self.kind == "expect_close":
            close = np.abs(got - self.values) <= self.slack * np.spacing(np.abs(self.values))
        return bool(np.all(close | (got == self.values) | (np.isnan(got) & np.isnan(self.values))))


@dataclass
class Test:
    name: str
    function: func.FuncOp
    helpers: list[Operation]
    inputs: list[np.ndarray]
    expectations: list[Expectation]


def as_custom_call(check: re.Match[str]) -> str:
    """The `check` dialect is only the tests' own, so its ops are rewritten to ones that we read."""
    wanted, type, lines = check["wanted"], check["type"], "\n" * check[0].count("\n")
    setup = ""
    if wanted.startswith("dense"):
        setup, wanted = f"%wanted{check.start()} = stablehlo.constant {wanted} : {type} ", f"%wanted{check.start()}"
        lines = "\n" * (len(lines) - setup.count("\n"))
    slack = check["slack"] or check["tolerance"] or DEFAULT_TOLERANCE
    call = f'stablehlo.custom_call @{check["kind"]}({check["value"]}, {wanted}) {{slack = "{slack}"}}'
    return f"{setup}{call} : ({type}, {type}) -> (){lines}"


def is_check(op: Operation) -> bool:
    return op.name == "stablehlo.custom_call" and "slack" in op.attributes


def is_data(op: Operation) -> bool:
    uses = op.results[0].uses if op.name == "stablehlo.constant" else ()
    return bool(uses) and all(use.index < FIRST_SHAPE.get(use.operation.name.partition(".")[2], 99) for use in uses)


def as_test(name: str, source: func.FuncOp, helpers: list[Operation]) -> Test:
    body = source.clone().body.detach_block(0)
    checks = [op for op in body.ops if is_check(op)]
    checked, wanted = zip(*(op.operands for op in checks), strict=True)
    facts = [(op.word("call_target_name"), float(op.word("slack"))) for op in checks]
    constants = [value.owner.properties.get("value") for value in wanted]
    for op in (*checks, body.last_op):
        body.erase_op(op)
    body.add_op(func.ReturnOp(*checked))
    inputs = [op for op in body.ops if is_data(op)]
    for op in inputs:
        op.results[0].replace_all_uses_with(body.insert_arg(op.results[0].type, len(body.args)))
        body.erase_op(op)
    signature = body.arg_types, [value.type for value in checked]
    function = func.FuncOp(re.sub(r"\W", "_", name), signature, Region(body), "private")
    test = Test(name, function, helpers, [], [])
    ImportKernel().run(merged([test]))  # raises the refusal, if there is one
    test.inputs = [constant(op.properties["value"]) for op in inputs]
    test.expectations = [
        Expectation(*fact, dtype_of(value.type), constant(values))
        for fact, value, values in zip(facts, wanted, constants, strict=True)
    ]
    return test


def merged(tests: Sequence[Test]) -> ModuleOp:
    """A module whose `main` calls each test."""
    body, results = Block(), []
    for test in tests:
        signature = test.function.function_type
        arguments = [body.insert_arg(type, len(body.args)) for type in signature.inputs]
        body.add_op(call := func.CallOp(test.function.sym_name.data, arguments, signature.outputs.data))
        results += call.results
    body.add_op(func.ReturnOp(*results))
    main = func.FuncOp("main", (body.arg_types, [value.type for value in results]), Region(body))
    others = [op.clone() for test in tests for op in (test.function, *test.helpers)]
    return ModuleOp([main, *others], {"mhlo.num_partitions": StringAttr("any")})


def read_tests(path: Path, name: str, verdicts: dict[str, str]) -> Iterator[Test]:
    """The cases of a file that compile. The others get their verdicts."""
    for number, chunk in enumerate(re.split(r"(?m)^// -----$", path.read_text())):
        label, text = f"{name}:{number}", CHECK.sub(as_custom_call, re.sub(r"//.*", "", chunk))
        if "interpreter.run_parallel" in text:
            verdicts[label] = "skipped: several processes"
        elif "stablehlo.custom_call @expect_" not in text or "interpreter." in text:
            verdicts |= {label: "skipped: checks no value"} if "func.func" in text else {}
        else:
            try:
                functions = [op for op in parse_module(text, label).walk() if isinstance(op, func.FuncOp)]
            except CompileError as error:
                verdicts[label] = f"refused: {error}"
                continue
            cases = [function for function in functions if any(map(is_check, function.body.ops))]
            for case in cases:
                try:
                    yield as_test(f"{label}:{case.sym_name.data}", case, [op for op in functions if op not in cases])
                except CompileError as error:
                    verdicts[f"{label}:{case.sym_name.data}"] = f"refused: {error}"


def judge(tests: Sequence[Test], results: Sequence[np.ndarray], by: str, verdicts: dict[str, str]) -> None:
    values = iter(results)
    for test in tests:
        verdicts.setdefault(test.name, "right")
        for expectation, got in zip(test.expectations, values, strict=False):
            if not expectation.holds(got):
                verdicts[test.name] = f"wrong: {by} gives {got.tolist()}, not {expectation.values.tolist()}"


def run_folder(folder: Path, ranks: Sequence[int]) -> dict[str, str]:
    """A verdict for each case."""
    verdicts: dict[str, str] = {}
    batches: list[list[Test]] = []
    for path in sorted(folder.rglob("*.mlir")):
        tests = list(read_tests(path, str(path.relative_to(folder)), verdicts))
        batches += [[test for test in tests if not test.helpers], *([test] for test in tests if test.helpers)]
    cases: list[tuple[list[Test], Case]] = []
    for batch in filter(None, batches):
        module, inputs = merged(batch), [values for test in batch for values in test.inputs]
        judge(batch, evaluate(module, "main", inputs), "the interpreter", verdicts)
        try:
            program = compile_program(module, batch[0].name, KernelPipeline())
        except CompileError as error:
            verdicts |= {test.name: f"failed: {error}" for test in batch}
            continue
        problem = pose(program, dict(zip(program.manifest.inputs, inputs, strict=True)), check=False)
        cases += [(batch, Case(problem, program.manifest.choose_grid(count))) for count in ranks]
    outcomes = run_cases([case for _, case in cases], Settings(gather=True))
    for (batch, case), outcome in zip(cases, outcomes, strict=True):
        if outcome.ok:
            results = [outcome.outputs[name] for name in case.problem.program.manifest.outputs]
            judge(batch, results, f"the C on {case.ranks} ranks", verdicts)
        else:
            verdicts |= {test.name: f"failed: {outcome.faults[0]}" for test in batch}
    return verdicts


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-n", "ranks", type=click.IntRange(1), multiple=True, default=(1, 2), help="A rank count. Default: 1, 2.")
@click.option("-v", "verbose", is_flag=True, help="Also list the cases that are refused or skipped.")
def main(folder: Path, ranks: tuple[int, ...], verbose: bool) -> None:
    verdicts = run_folder(folder, ranks)
    for name, verdict in verdicts.items():
        if verdict.startswith(("wrong", "failed")) or (verbose and verdict != "right"):
            print(f"{name}: {verdict}")
    counts = Counter(verdict.partition(":")[0] for verdict in verdicts.values())
    print(", ".join(f"{counts[kind]} {kind}" for kind in ("right", "wrong", "failed", "refused", "skipped")))
    raise SystemExit(bool(counts["wrong"] or counts["failed"] or not counts["right"]))


if __name__ == "__main__":
    main()
