"""The `scf` dialect. Where lanes disagree on a condition, each side runs with its own lanes active."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation, Region

from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.arith import signed, unsigned
from mpiopt.runner.interpreter.core import Interpreter, Rule, integers


def _run_where(
    interpreter: Interpreter, lanes: Array, region: Region, arguments: Sequence[Array], otherwise: Sequence[Array]
) -> list[Array]:
    """What a region yields in some lanes, and `otherwise` in the rest."""
    if not region.blocks or not np.any(interpreter.active & lanes):
        return list(otherwise)
    if lanes.all():
        return interpreter.run(region.block, arguments)
    with interpreter.only(lanes):
        results = interpreter.run(region.block, arguments)
    return [np.where(lanes, new, old) for new, old in zip(results, otherwise, strict=True)]


def _branch(interpreter: Interpreter, op: Operation, arms: Sequence[tuple[Array, Region]]) -> list[Array]:
    results = [np.asarray(False)] * len(op.results)  # a bool changes the type of nothing that it is merged with
    for lanes, region in arms:
        results = _run_where(interpreter, np.asarray(lanes), region, (), results)
    return results


def _if(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    return _branch(interpreter, op, [(operands[0], op.regions[0]), (~operands[0], op.regions[1])])


def _index_switch(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    cases, (default, *regions) = integers(op.get_attr_or_prop("cases")), op.regions
    arms = [(operands[0] == case, region) for case, region in zip(cases, regions, strict=True)]
    return _branch(interpreter, op, [(~np.isin(operands[0], cases), default), *arms])


def _for(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    index, end, step, *carried = operands
    view = unsigned if op.get_attr_or_prop("unsignedCmp") is not None else signed
    interpreter.require(view(step) > 0, op, "has a step that is not positive")
    running = np.asarray(view(index) < view(end))
    while np.any(running & interpreter.active):
        carried = _run_where(interpreter, running, op.regions[0], [index, *carried], carried)
        running = np.asarray(running & (unsigned(np.asarray(end - index)) > unsigned(step)))
        index = np.asarray(index + step)
    return carried


def _while(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    before, after = op.regions
    running, *forwarded = interpreter.run(before.block, operands)
    while np.any(running & interpreter.active):
        operands = _run_where(interpreter, running, after, forwarded, operands)
        running, *forwarded = _run_where(interpreter, running, before, operands, [running, *forwarded])
    return forwarded


RULES: dict[str, Rule] = {
    "scf.if": _if,
    "scf.index_switch": _index_switch,
    "scf.for": _for,
    "scf.while": _while,
    "scf.execute_region": lambda interpreter, op, operands: interpreter.run(op.regions[0].block),
}
