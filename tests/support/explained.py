"""Evaluate the formulas of `--explain=json` for each rank, and hold them against what went through MPI."""

import json
from collections import Counter
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from mpiopt.ir.parser import parse_module
from mpiopt.ir.pass_manager import run_passes
from mpiopt.runner.batch import Outcome
from mpiopt.runner.manifest import Manifest, evaluate_formula
from mpiopt.runner.program import Program
from mpiopt.targets import kernel_file
from mpiopt.targets.explain import explain
from mpiopt.transforms.pipeline import KernelPipeline
from support.kernels import QUICK_FLAGS

POINT_TO_POINT = {"MPI_Isend", "MPI_Send_init", "MPI_Send"}
MOVING_NOTHING = {"MPI_Comm_dup", "MPI_Comm_split", "MPI_Start", "MPI_Startall", "MPI_Wait", "MPI_Waitall"}
MOVING_NOTHING |= {"MPI_Test", "MPI_Testall", "MPI_Recv", "MPI_Irecv", "MPI_Recv_init"}


@dataclass(frozen=True, eq=False)
class ExplainedProgram(Program):
    report: dict | None = None


def explained(source: str | Path, name: str = "", cflags=QUICK_FLAGS, **options) -> ExplainedProgram:
    """As `kernels.compiled`, with the kernel's report."""
    text, filename = (source.read_text(), source.name) if isinstance(source, Path) else (source, f"{name}.mlir")
    module = parse_module(text, filename)
    lowered = module.clone()
    run_passes(lowered, [KernelPipeline(explain=True, **options)])
    (manifest,), (report,) = kernel_file.manifests(lowered), json.loads(explain(lowered, "json"))["kernels"]
    code = kernel_file.source(lowered, "c")
    return ExplainedProgram(name or filename, module, code, Manifest.from_json(manifest), tuple(cflags), report)


class Rank:
    """The report's symbols on one rank. `values` has the GLOBAL sizes, the scalars, and what the data decides."""

    def __init__(self, report: dict, values: dict, grid: tuple[int, ...], rank: int, loops: dict | None = None):
        self.report, self.values, self.grid, self.rank, self.loops = report, values, grid, rank, loops or {}
        renamed = {size["name"]: size["global"] for size in report["sizes"]}
        self.known = {renamed.get(name, name): value for name, value in values.items()} | self.loops
        for axis, ranks, coordinate in zip(report["grid"], grid, np.unravel_index(rank, grid), strict=True):
            self.known |= {axis["ranks"]: ranks, axis["coordinate"]: int(coordinate)}
        self.definitions = {each["name"]: each for each in report["definitions"] if each["value"] is not None}

    def __contains__(self, name: str) -> bool:
        return name in self.known or name in self.definitions

    def __getitem__(self, name: str) -> int:
        if name not in self.known:
            definition = self.definitions[name]
            ranks = range(prod(self.grid)) if definition["least_of_ranks"] else ()
            views = [Rank(self.report, self.values, self.grid, rank, self.loops) for rank in ranks] or [self]
            self.known[name] = min(view(definition["value"]) for view in views)
        return self.known[name]

    def __call__(self, formula: str) -> int:
        return evaluate_formula(formula, self)

    def turns(self, loops: list[dict]) -> list["Rank"]:
        """This rank in each iteration of a nest of loops."""
        if not loops:
            return [self]
        steps = range(*(self(loops[0][part]) for part in ("start", "stop", "step")))
        inside = (self.loops | {loops[0]["variable"]: step} for step in steps)
        return [
            t for each in inside for t in Rank(self.report, self.values, self.grid, self.rank, each).turns(loops[1:])
        ]

    def indices(self, runs: dict) -> np.ndarray:
        every = np.arange(self(runs["lo"]), self(runs["hi"]))
        return every[(every - self(runs["lo"])) % self(runs["period"]) < runs["width"]] if "width" in runs else every

    def lacking(self, cargo: dict) -> int:
        tile, *needs = ([self.indices(runs) for runs in box] for box in (cargo["tile"], *cargo["needs"]))
        wanted = np.zeros(
            [max(box[axis].max(initial=0) for box in (tile, *needs)) + 1 for axis in range(len(tile))], bool
        )
        for need in needs:
            wanted[np.ix_(*need)] = True
        wanted[np.ix_(*tile)] = False
        return int(wanted.sum()) * cargo["element_bytes"]

    def memory(self) -> int:
        """Workspace and cached blocks. One that is sized inside a loop is largest in its first iteration."""
        loops = [loop for block in self.report["memory"] for loop in block["loops"]]
        for loop in loops:
            self.known[loop["variable"]] = self(loop["start"])
        return sum(self(block["bytes"]) for block in self.report["memory"])


def ranks_of(outcome: Outcome, **decided: int) -> list[Rank]:
    problem, grid = outcome.case.problem, outcome.case.grid
    return [Rank(problem.program.report, {**problem.scalars, **decided}, grid, rank) for rank in range(prod(grid))]


def assert_explained(outcome: Outcome, **decided: int) -> None:
    """Each rank made the calls that the report lists and no others, and received the bytes that it gives."""
    for rank, traffic in zip(ranks_of(outcome, **decided), outcome.traffic, strict=True):
        received, calls = 0, Counter()
        for each in rank.report["communications"]:
            turns, alone = rank.turns(each["loops"]), prod(rank.grid[d] for d in each["grid_dims"]) == 1
            assert each["source"]["line"] > 0
            assert each["times"] is None or rank(each["times"]) == len(turns)
            calls[each["call"]] += len(turns)
            for turn in () if alone else turns:
                stated = turn(each["bytes"])
                exact = sum(map(turn.lacking, each["cargo"])) if each["cargo"] else stated
                assert exact == stated if each["exact"] else exact <= stated, (str(outcome.case), rank.rank, each)
                received += exact
        context = (str(outcome.case), rank.rank, calls, traffic)
        assert received == traffic.received, context
        for call in traffic.calls.keys() - MOVING_NOTHING:
            if call in POINT_TO_POINT:  # a persistent plan sends plainly until it has seen an address twice
                assert call in calls or "MPI_Send_init" in calls, context
            else:
                assert traffic.calls[call] <= calls[call], context
