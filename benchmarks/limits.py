"""What the cores can do at best, and how near a kernel comes."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.arena import Arena, Server, inside
from benchmarks.cases import Benchmark
from benchmarks.contest import Rules
from benchmarks.servers.protocol import Job
from mpiopt.runner.build import DEFAULT_FLAGS, compile_c
from mpiopt.runner.manifest import evaluate_formula
from mpiopt.runner.problem import Problem
from mpiopt.runner.toolchain import find_compiler

MEMORY_LOOPS = ("memory_read", "memory_update", "memory_copy")
_LOOPS, _ROUNDS = (*MEMORY_LOOPS, "fma_f32", "fma_f64"), 7


def measure_rates(rules: Rules) -> dict[str, float]:
    """The best bytes or flops a second of each loop, on all the cores at once."""
    source, rates = Path(__file__).parent / "servers" / "limits.c", dict.fromkeys(_LOOPS, 0.0)
    with closing(Arena(rules.ranks)) as arena:
        with inside(rules.wrap_setup):
            flags = ["-shared", "-fPIC", *DEFAULT_FLAGS, source]
            library = compile_c(find_compiler(), "limits.so", source.read_text(), flags)
            session = arena[Server("limits", rules.ranks)]
            session.ask("prepare", "loops", Job({}, {}, str(library)))
        with inside(rules.wrap):
            for name in _LOOPS * _ROUNDS:
                work, seconds = zip(*session.ask("run", "loops", name), strict=True)
                rates[name] = max(rates[name], sum(work) / max(seconds))
    return rates


@dataclass(frozen=True)
class Limit:
    """The longer of the times that a kernel's bytes and its flops need."""

    bytes: int
    flops: int
    name: str
    seconds: float

    @staticmethod
    def of(benchmark: Benchmark, problem: Problem, rates: dict[str, float]) -> "Limit":
        moved, flops = (evaluate_formula(formula, problem.scalars) for formula in (benchmark.bytes, benchmark.flops))
        is_double = any(array.dtype.name == "f64" for array in problem.program.manifest.arrays)
        seconds = {
            "memory": moved / max(rates[name] for name in MEMORY_LOOPS),
            "FMA": flops / rates["fma_f64" if is_double else "fma_f32"],
        }
        return Limit(moved, flops, *max(seconds.items(), key=lambda entry: entry[1]))
