"""Mutated inputs are refused at a position, or else print, read back and pass through the general passes.

MPIOPT_FUZZ_RUNS sets how many are tried, and MPIOPT_FUZZ_SEED which.
"""

import os
import random
import re
from pathlib import Path

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.parser import parse_module
from mpiopt.ir.pass_manager import run_passes
from mpiopt.ir.pipeline_parser import parse_pipeline
from mpiopt.ir.printer import print_module
from mpiopt.transforms import find_pass

ROOT = Path(__file__).parents[3]
TOKEN = re.compile(r'"[^"\n]*"|[%^#!@]?[A-Za-z_][\w.]*|[%^]?\d+|->|\S|\s+')
ODD = ["0", "-1", "99999999999999999999", "0x", "1.e400", "?", "*", '""', "()", "[]", "{}", "<>", "%0", "i0", "index"]
PASSES = "lower-affine,inline,cse,symbol-dce,reconcile-unrealized-casts,convert-scf-to-cf,canonicalize"


def samples():
    """The tests' own IR, cut at top-level functions so that one mutation is a large part of a sample."""
    for path in sorted([*ROOT.glob("tests/**/*.mlir"), *ROOT.glob("examples/**/*.mlir")]):
        for chunk in path.read_text().split("// -----"):
            text = re.sub(r"(?m)^\s*//.*\n", "", chunk)
            if len(text) < 2500:
                yield text
                continue
            shared = re.findall(r"(?m)^(?:([#!]\w+) = .*|shard\.grid (@\w+).*)\n", text)
            definitions = {name: re.search(rf"(?m)^.*{name}\b.*\n", text)[0] for name in map("".join, shared)}
            for function in re.findall(r"(?ms)^(?:func|emitc)\.func[^\n]*\{$.*?^\}", text):
                yield "".join(line for name, line in definitions.items() if name in function) + function


def mutate(text, rng):
    tokens = TOKEN.findall(text) or [" "]
    solid = [i for i, token in enumerate(tokens) if token.strip()] or [0]
    for at in rng.choices(solid, k=rng.choice([1, 1, 1, 2, 4])):
        alike = [token for token in tokens if token[:1] == tokens[at][:1] or (token + tokens[at]).isdigit()]
        tokens[at] = rng.choice(["", tokens[at] * 2, rng.choice(tokens), rng.choice(ODD), *rng.choices(alike, k=3)])
    return "".join(tokens)


def check(text):
    try:
        module = parse_module(text, allow_unregistered=True)
    except CompileError as error:
        assert error.diagnostic.position is not None
        return
    printed = print_module(module)
    assert print_module(parse_module(printed, allow_unregistered=True)) == printed
    try:
        run_passes(module, parse_pipeline(PASSES, find_pass))
    except CompileError as error:
        assert error.diagnostic.position is not None


def mutants():
    rng, texts = random.Random(os.environ.get("MPIOPT_FUZZ_SEED", "0")), list(samples())
    return (mutate(rng.choice(texts), rng) for _ in range(int(os.environ.get("MPIOPT_FUZZ_RUNS", "400"))))


def test_mutants():
    for text in mutants():
        try:
            check(text)
        except Exception as error:
            error.add_note(f"The input:\n{text}")
            raise
