"""Collectives. Each device of a `shard_map` is an interpreter on a thread of its own, and they meet at these ops."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Barrier

import numpy as np
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr

from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.core import Interpreter
from mpiopt.runner.interpreter.stablehlo.reductions import fold
from mpiopt.runner.interpreter.stablehlo.rules import Operands, Results, Rules

RULES = Rules()

_PATIENCE_SECONDS = 60


@dataclass
class Meeting:
    barrier: Barrier
    offers: dict[int, Array] = field(default_factory=dict)


DEVICE: ContextVar[tuple[int, Meeting] | None] = ContextVar("device", default=None)
"""The number of the device that this thread is, and where it meets the others."""


def _me() -> int:
    return device[0] if (device := DEVICE.get()) else 0


def _exchange(x: Array, senders: Sequence[int]) -> list[Array]:
    """What some devices have in place of `x`."""
    if (device := DEVICE.get()) is None:
        return [x] * len(senders)
    number, meeting = device
    meeting.offers[number] = x
    meeting.barrier.wait(_PATIENCE_SECONDS)
    received = [meeting.offers[sender] for sender in senders]
    meeting.barrier.wait(_PATIENCE_SECONDS)
    return received


@RULES.of("partition_id", "replica_id")
def _partition_id(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return [_me() if op.mnemonic == "partition_id" else 0]


@RULES.of("all_reduce", "all_gather", "all_to_all", "reduce_scatter")
def _in_groups(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    rows = np.reshape(op.integers("replica_groups"), op.get("replica_groups", DenseIntOrFPElementsAttr).get_shape())
    group = next(row for row in rows.tolist() if _me() in row)

    def mine(x: Array, axis: str) -> Array:
        return np.asarray(np.split(x, len(group), op.integer(axis))[group.index(_me())])

    def result(pieces: Operands) -> Array:
        if op.mnemonic == "all_gather":
            return np.concatenate(pieces, op.integer("all_gather_dim"))
        if op.mnemonic == "all_to_all":
            return np.concatenate([mine(x, "split_dimension") for x in pieces], op.integer("concat_dimension"))
        (total,) = fold(interpreter, op, op.blocks[0], pieces[:1], ([x] for x in pieces[1:]))
        return total if op.mnemonic == "all_reduce" else mine(total, "scatter_dimension")

    return [result(_exchange(x, group)) for x in operands]


@RULES.of("collective_permute")
def _collective_permute(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    pairs = op.integers("source_target_pairs")
    senders = [source for source, target in zip(pairs[::2], pairs[1::2], strict=True) if target == _me()]
    return _exchange(operands[0], senders) or np.zeros_like(operands[0])
