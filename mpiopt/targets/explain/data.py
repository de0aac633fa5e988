"""The report as JSON. Formulas are strings in the language of the manifest's `workspace_bytes`."""

from __future__ import annotations

import json
from collections.abc import Sequence

from mpiopt.ir.layout import Split
from mpiopt.targets.explain.facts import ArrayFacts, Box, Communication, Explained, MemoryBlock, Repetition, SourceLine

FORMAT = 1

Json = dict[str, object]


def as_json(kernels: Sequence[Explained]) -> str:
    return json.dumps({"format": FORMAT, "kernels": list(map(_kernel, kernels))}, indent=2, default=str) + "\n"


def _kernel(kernel: Explained) -> Json:
    contract, facts = kernel.contract, kernel.facts
    sizes = [value for value in contract.values if value.kind == "size"]
    return {
        "kernel": contract.kernel,
        "symbol": contract.symbol,
        "per_rank": kernel.found is None,
        "grid": [
            {"size": size, "ranks": axis.ranks, "coordinate": axis.coordinate}
            for size, axis in zip(contract.grid, facts.grid, strict=False)
        ],
        "sizes": [
            {"name": size.name, "scope": "LOCAL" if size.layout else "GLOBAL", "global": whole}
            for size, whole in zip(sizes, facts.sizes, strict=True)
        ],
        "definitions": [
            {"name": each.symbol, "value": each.value, "meaning": each.meaning, "least_of_ranks": each.agreed}
            for each in facts.definitions
        ],
        "arrays": list(map(_array, facts.arrays)),
        "communications": list(map(_communication, facts.communications)),
        "phases": [{"title": phase.title, "source": _source(phase.source)} for phase in facts.phases],
        "workspace_bytes": contract.workspace_bytes,
        "memory": list(map(_block, facts.memory)),
    }


def _array(array: ArrayFacts) -> Json:
    described = {name: getattr(array, name) for name in ("name", "role", "dtype", "shape")}
    return described | {"axes": list(map(_axis, array.layout)), "tile": _box(array.tile)}


def _axis(split: Split | None) -> Json | None:
    if split is None:
        return None
    return {
        "grid_dims": split.grid,
        "block_size": split.width or None,
        **{name: getattr(split, name) for name in ("parent", "stride", "offset", "granule")},
    }


def _source(source: SourceLine | None) -> Json | None:
    return {"file": source.file, "line": source.line} if source else None


def _box(box: Box) -> list[Json]:
    return [
        {"lo": runs.lo, "hi": runs.hi} | ({"width": runs.width, "period": runs.period} if runs.width else {})
        for runs in box
    ]


def _loops(loops: Sequence[Repetition]) -> list[Json]:
    return [{name: getattr(loop, name) for name in ("variable", "start", "stop", "step")} for loop in loops]


def _communication(each: Communication) -> Json:
    return {
        "source": _source(each.source),
        "cause": each.cause,
        "combine": each.combine or None,
        "arrays": each.arrays,
        "call": each.call,
        "grid_dims": each.grid,
        "bytes": each.bytes,
        "exact": each.exact,
        "cargo": [
            {
                "array": c.array,
                "element_bytes": c.element_bytes,
                "tile": _box(c.tile),
                "needs": list(map(_box, c.needs)),
            }
            for c in each.cargo
        ],
        "times": each.times,
        "loops": _loops(each.loops),
        "phase": each.phase,
    }


def _block(block: MemoryBlock) -> Json:
    tenants = [{"array": each.array, "first_phase": each.first, "last_phase": each.last} for each in block.tenants]
    return {"place": block.place, "bytes": block.bytes, "tenants": tenants, "loops": _loops(block.loops)}
