"""What each statement of a kernel in memory spends its time on, in the words of `--profile` and of the schedule."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

from xdsl.ir import Operation, SSAValue

from mpiopt.ir.diagnostics import position_of
from mpiopt.ir.dialects import core, tile

COMPUTE, POST, WAIT, SET_UP = "compute", "post", "wait", "set-up"
"""To post is to pack and start messages, or to poll them. A blocking collective waits."""


@dataclass(frozen=True)
class Phase:
    kind: str
    title: str
    source: str


def phase_of(op: Operation) -> Phase | None:
    """Nothing for a statement that takes no time worth measuring."""
    found, position = _kind_and_title(op), position_of(op)
    return Phase(*found, f"{PurePath(position.file).name}:{position.line}" if position else "") if found else None


def _names(arrays: Iterable[SSAValue]) -> str:
    return ", ".join(dict.fromkeys(array.name_hint or "a temporary" for array in arrays))


def _messages(op: Operation | None) -> str:
    """What goes between the ranks, from the op that plans or starts it."""
    match op:
        case tile.PlanOp():
            uses = (use.operation for field in op.fields for use in field.uses)
            arrays = sorted((u.operands[1] for u in uses if isinstance(u, tile.ConnectOp)), key=lambda a: _names([a]))
            return f"{op.spec.cause} of {_names(arrays)}"
        case tile.RingOp():
            return "ring of sums" if op.spec.sums else "ring"
        case tile.ReduceOp() if len(op.operands) == 2:
            return f"reduce-scatter of {_names(op.operands[:1])}"
        case tile.ReduceOp() | tile.AllreduceOp():
            return f"{'scan' if op.spec.exclusive else 'allreduce'} of {_names(op.operands)}"
    return "messages"


def _behind(op: Operation) -> str:
    owner = op.operands[0].owner
    return _messages(owner if isinstance(owner, Operation) else None)


def _kind_and_title(op: Operation) -> tuple[str, str] | None:
    match op:
        case tile.NestOp() | tile.GemmOp() if op.spec.domain:
            return COMPUTE, op.spec.label
        case tile.SettleOp():
            return COMPUTE, "copy back"
        case tile.StartOp() | tile.PassOp() | tile.PollOp():
            return POST, _behind(op)
        case tile.WaitOp() | tile.FinishOp():
            return WAIT, _behind(op)
        case tile.ReduceOp() | tile.AllreduceOp():
            return POST if op.results else WAIT, _messages(op)
        case tile.LookupOp():
            return WAIT, f"lookup in {_names(op.operands[:1])}"
        case tile.RelayOp():
            return WAIT, f"relay of {_names(op.operands)}"
        case core.AgreeOp():
            return WAIT, "agreement"
        case core.GlobalSizesOp():
            return WAIT, "global sizes"
        case tile.PlanOp() | tile.RingOp():
            return SET_UP, _messages(op)
    return None
