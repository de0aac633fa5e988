"""The `sdy` dialect. Annotations change no value, and a `shard_map` runs its body once for each device of the mesh."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from copy import copy
from threading import Barrier, BrokenBarrierError

import numpy as np

from mpiopt.ir.dialects import sdy
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.core import Interpreter, UndefinedBehaviour
from mpiopt.runner.interpreter.stablehlo.collectives import DEVICE, Meeting
from mpiopt.runner.interpreter.stablehlo.rules import Operands, Results, Rules

RULES = Rules("sdy")


@RULES.of("sharding_constraint", "reshard", "sharding_group")
def _annotation(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    return operands[: len(op.results)]


@RULES.of("manual_computation")
def _manual_computation(interpreter: Interpreter, op: TableOp, operands: Operands) -> Results:
    mesh, manual = sdy.mesh_of(op), op.get("manual_axes", sdy.ManualAxesAttr).data
    inputs, outputs = (op.get(name, sdy.ShardingsAttr).data for name in ("in_shardings", "out_shardings"))
    devices = [dict(zip(mesh.names, at, strict=True)) for at in np.ndindex(*mesh.sizes)]
    meeting = Meeting(Barrier(len(devices)))

    def cuts(sharding: sdy.Sharding, device: dict[str, int]) -> list[tuple[int, int]]:
        """For each axis, which part the device has, and of how many."""
        split = [[name for name in names if name in manual] for names in sharding.split]
        parts = [sum(device[n] * mesh.size_of(names[i + 1 :]) for i, n in enumerate(names)) for names in split]
        return list(zip(parts, map(mesh.size_of, split), strict=True))

    def tile(x: Array, sharding: sdy.Sharding, device: dict[str, int]) -> Array:
        for axis, (part, count) in enumerate(cuts(sharding, device)):
            interpreter.require(x.shape[axis] % count == 0, op, f"cannot cut {x.shape[axis]} into {count} equal parts")
            x = np.split(x, count, axis)[part]
        return x

    def run(number: int) -> list[Array]:
        DEVICE.set((number, meeting))
        own = copy(interpreter)
        own.values = dict(interpreter.values)
        try:
            with np.errstate(all="ignore"):
                return own.run(
                    op.blocks[0], [tile(*pair, devices[number]) for pair in zip(operands, inputs, strict=True)]
                )
        except Exception:
            meeting.barrier.abort()
            raise

    def joined(tiles: Operands, sharding: sdy.Sharding) -> Array:
        counts = [count for _, count in cuts(sharding, devices[0])]
        whole = np.empty(np.multiply(tiles[0].shape, counts).astype(int), tiles[0].dtype)
        for device, values in reversed(list(zip(devices, tiles, strict=True))):
            tile(whole, sharding, device)[...] = values
        return whole

    if DEVICE.get() is not None:
        raise UndefinedBehaviour("the reference interpreter cannot run one shard_map inside another", op)
    with ThreadPoolExecutor(len(devices)) as pool:
        runs = [pool.submit(run, number) for number in range(len(devices))]
    for error in sorted(
        filter(None, (each.exception() for each in runs)), key=lambda e: isinstance(e, BrokenBarrierError)
    ):
        raise (
            UndefinedBehaviour("the devices do not reach the same collectives", op)
            if isinstance(error, BrokenBarrierError)
            else error
        )
    by_result = zip(*(each.result() for each in runs), strict=True)
    return [joined(tiles, sharding) for tiles, sharding in zip(by_result, outputs, strict=True)]
