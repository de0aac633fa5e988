"""Random nests of loops and branches that swap, rotate and reuse their values, each written in MLIR and in Python."""

import random
from itertools import count

import pytest
from support.conversion import COMPILERS, c_source, run_c

FUNCTIONS = 20
ARGUMENTS = [(0, 0), (1, 2), (7, 3), (12345, 678)]


class Program:
    """Values are i64 and have the same names in both languages."""

    def __init__(self, seed: int) -> None:
        self.rng, self.serial = random.Random(seed), count()
        self.mlir, self.python, self.depth = [], [], 1

    def names(self, how_many: int) -> list[str]:
        return [f"v{next(self.serial)}" for _ in range(how_many)]

    def write(self, mlir: str, python: str = "") -> None:
        self.mlir.append(mlir)
        self.python.append(" " * self.depth + python)

    def pick(self, scope: list[str], how_many: int) -> list[str]:
        """Mostly recent values, so that older ones die and their variables can be taken over."""
        return [self.rng.choice(scope[-3:] if self.rng.random() < 0.7 else scope) for _ in range(how_many)]

    def body(self, scope: list[str]) -> list[str]:
        scope = list(scope)
        for _ in range(self.rng.randint(0, 3) if self.depth > 1 else 4):
            kinds = [self.mix] * 3 + [self.loop, self.loop, self.branch, self.repeat, self.switch] * (self.depth < 4)
            scope += self.rng.choice(kinds)(scope)
        return scope

    def region(self, scope: list[str], targets: list[str]) -> None:
        self.depth += 1
        values = self.pick(self.body(scope), len(targets))
        self.write(f"scf.yield {ssa(values)} : {types(values)} }}", assign(targets, values))
        self.depth -= 1

    def mix(self, scope: list[str]) -> list[str]:
        (a, b), (product, result) = self.pick(scope, 2), self.names(2)
        self.write(f"%{product} = arith.muli %{a}, %c31 : i64")
        self.write(f"%{result} = arith.addi %{product}, %{b} : i64", f"{result} = ({a} * 31 + {b}) % 2**64")
        return [result]

    def small(self, scope: list[str]) -> str:
        (value,), (result,) = self.pick(scope, 1), self.names(1)
        self.write(f"%{result} = arith.andi %{value}, %c3 : i64", f"{result} = {value} & 3")
        return result

    def loop(self, scope: list[str]) -> list[str]:
        width, end = self.rng.randint(1, 3), self.small(scope)
        inits, (index, *carried), results = self.pick(scope, width), self.names(width + 1), self.names(width)
        self.write("", assign(carried, inits))
        head = f"scf.for %{index} = %c0 to %{end} step %c1 iter_args({bound(carried, inits)}) -> ({types(inits)}) : i64"
        self.write(f"{ssa(results)} = {head} {{", f"for {index} in range({end}):")
        self.region([*scope, index, *carried], carried)
        self.write("", assign(results, carried))
        return results

    def branch(self, scope: list[str]) -> list[str]:
        number, (test, *results) = self.small(scope), self.names(self.rng.randint(2, 4))
        self.write(f"%{test} = arith.cmpi sgt, %{number}, %c1 : i64")
        self.write(f"{ssa(results)} = scf.if %{test} -> ({types(results)}) {{", f"if {number} > 1:")
        self.region(scope, results)
        self.write("else {", "else:")
        self.region(scope, results)
        return results

    def switch(self, scope: list[str]) -> list[str]:
        number, (selector, *results) = self.small(scope), self.names(3)
        self.write(f"%{selector} = arith.index_cast %{number} : i64 to index")
        self.write(f"{ssa(results)} = scf.index_switch %{selector} -> {types(results)}")
        for mlir, python in (("case 0", f"if {number} == 0"), ("case 2", f"elif {number} == 2"), ("default", "else")):
            self.write(f"{mlir} {{", f"{python}:")
            self.region(scope, results)
        return results

    def repeat(self, scope: list[str]) -> list[str]:
        inits = [self.small(scope), *self.pick(scope, 2)]
        before, after, results, (test, fewer) = self.names(3), self.names(4), self.names(4), self.names(2)
        self.write("", assign(before, inits))
        signature = f"({types(before)}) -> ({types(after)})"
        self.write(f"{ssa(results)} = scf.while ({bound(before, inits)}) : {signature} {{", "while True:")
        self.depth += 1
        passed = [before[0], *self.pick(self.body([*scope, *before]), 3)]
        self.write(f"%{test} = arith.cmpi sgt, %{before[0]}, %c0 : i64", assign(after, passed))
        self.write(f"scf.condition(%{test}) {ssa(passed)} : {types(passed)} }} do {{", f"if not {before[0]}: break")
        self.write(f"^bb0({', '.join(f'%{name}: i64' for name in after)}):")
        self.write(f"%{fewer} = arith.subi %{after[0]}, %c1 : i64", f"{fewer} = {after[0]} - 1")
        values = [fewer, *self.pick(self.body([*scope, *after]), 2)]
        self.write(f"scf.yield {ssa(values)} : {types(values)} }}", assign(before, values))
        self.depth -= 1
        self.write("", assign(results, after))
        return results


def ssa(names: list[str]) -> str:
    return ", ".join(f"%{name}" for name in names)


def types(names: list[str]) -> str:
    return ", ".join("i64" for _ in names)


def bound(names: list[str], values: list[str]) -> str:
    return ", ".join(f"%{name} = %{value}" for name, value in zip(names, values, strict=True))


def assign(names: list[str], values: list[str]) -> str:
    return f"{', '.join(names)} = {', '.join(values)}"


@pytest.mark.parametrize("route", ["kernel", "whole"])
def test_carried_values(route, tmp_path):
    functions, prints, expected = [], [], []
    for seed in range(FUNCTIONS):
        program = Program(seed)
        *others, result = program.body(["a", "b"])
        for other in others[-2:]:
            (result,) = program.mix([other, other, result])
        constants = [f"%c{number} = arith.constant {number} : i64" for number in (0, 1, 3, 31)]
        head = f"func.func @f{seed}(%a: i64, %b: i64) -> i64 {{"
        functions += [head, *constants, *program.mlir, f"return %{result} : i64 }}"]
        scope = {}
        exec("\n".join(["def f(a, b):", *program.python, f" return {result}"]), scope)
        prints += [f'printf("%llu\\n", (unsigned long long)f{seed}({a}, {b}));' for a, b in ARGUMENTS]
        expected += [str(scope["f"](a, b)) for a, b in ARGUMENTS]
    source = c_source("\n".join(functions), route) + f"#include <stdio.h>\nint main(void) {{ {''.join(prints)} }}\n"
    assert run_c(source, COMPILERS[route], tmp_path).split() == expected
