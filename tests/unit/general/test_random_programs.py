"""Random programs of arithmetic, memory, calls, branches and loops compute the same after the general passes."""

import itertools
import random

import pytest
from support.llvm import lower_with_llvm, needs_llvm

from mpiopt.ir.dialects.arith import CMPI_COMPARISON_OPERATIONS
from mpiopt.ir.parser import parse_module
from mpiopt.ir.pass_manager import run_passes
from mpiopt.ir.pipeline_parser import parse_pipeline
from mpiopt.transforms import find_pass

TOTAL = ("addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui")
BY_SMALL_CONSTANT = ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivui", "shli", "shrsi", "shrui")
INPUTS = [(0, 0), (1, -1), (2, 3), (-128, 127), (77, -5), (-31, -90)]


class Writer:
    """Writes functions on i8 with no undefined behaviour. Few values and edge constants make the folds apply."""

    def __init__(self, seed):
        self.rng, self.names, self.lines = random.Random(seed), (f"%v{n}" for n in itertools.count()), []

    def emit(self, text):
        self.lines.append(f"{(name := next(self.names))} = {text}")
        return name

    def constant(self, *choices):
        return self.emit(f"arith.constant {self.rng.choice(choices)} : i8")

    def pick(self, values):
        return self.rng.choice(values[-4:] if self.rng.random() < 0.6 else values)

    def statement(self, values, depth):
        a, b, choose = self.pick(values), self.pick(values), self.rng.choice
        condition = self.emit(f"arith.cmpi {choose(CMPI_COMPARISON_OPERATIONS)}, {a}, {self.pick(values)} : i8")
        match self.rng.randrange(13 if depth else 11):
            case 0 | 1:
                return [self.constant(0, 1, -1, 2, 127, -128)]
            case 2 | 3 | 4:
                return [self.emit(f"arith.{choose(TOTAL)} {a}, {b} : i8")]
            case 5:
                return [self.emit(f"arith.{choose(BY_SMALL_CONSTANT)} {a}, {self.constant(1, 2, 3)} : i8")]
            case 6:
                return [self.emit(f"arith.select {condition}, {a}, {b} : i8")]
            case 7:
                narrow = self.emit(f"arith.ext{choose('su')}i {condition} : i1 to i4")
                return [self.emit(f"arith.ext{choose('su')}i {narrow} : i4 to i8")]
            case 8:
                return [self.emit("memref.load %cell[] : memref<i8>")]
            case 9:
                self.lines.append(f"memref.store {a}, %cell[] : memref<i8>")
                return []
            case 10:
                return [self.emit(f"func.call @mix({a}, {b}) : (i8, i8) -> i8")]
            case 11:
                head, arms = f"scf.if {condition} -> (i8, i8)", [[], []]
            case _:
                index, x, y = itertools.islice(self.names, 3)
                bound = choose([self.constant(0, 1, 3), self.emit(f"arith.andi {a}, {self.constant(3)} : i8")])
                trips = f"{index} = {self.constant(-1, 0, 1)} to {bound} step {self.constant(1, 2)}"
                head, arms = f"scf.for {trips} iter_args({x} = {a}, {y} = {b}) -> (i8, i8) : i8", [[index, x, y]]
        results = list(itertools.islice(self.names, 2))
        for number, arguments in enumerate(arms):
            self.lines.append("else {" if number else f"{', '.join(results)} = {head} {{")
            self.block(values + arguments, choose([0, 1, 5]), depth - 1, "scf.yield")
        return results

    def block(self, values, length, depth, terminator):
        for _ in range(length):
            values = values + self.statement(values, depth)
        self.lines.append(f"{terminator} {self.pick(values)}, {self.pick(values)} : i8, i8 }}")

    def module(self, functions):
        self.lines.append("func.func private @mix(%a: i8, %b: i8) -> i8 { %d = arith.subi %a, %b : i8 return %d : i8 }")
        for number in range(functions):
            self.lines.append(f"func.func @f{number}(%a: i8, %b: i8) -> (i8, i8) {{")
            self.lines.append("%cell = memref.alloca() : memref<i8> memref.store %a, %cell[] : memref<i8>")
            self.block(["%a", "%b"], 14, 2, "return")
        return "\n".join(self.lines)


def results(module):
    return {name: [list(map(int, f(*pair))) for pair in INPUTS] for name, f in lower_with_llvm(module).items()}


@needs_llvm
@pytest.mark.parametrize("pipeline", ["cse,inline,cse,canonicalize", "convert-scf-to-cf,cse,inline"])
def test_values_stay(pipeline):
    module = parse_module(Writer(seed=len(pipeline)).module(functions=20))
    before, size = results(module), len(list(module.walk()))
    run_passes(module, parse_pipeline(pipeline, find_pass))
    assert results(module) == before
    assert len(list(module.walk())) < size
