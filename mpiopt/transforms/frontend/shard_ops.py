"""Handlers for the annotations of `shard`."""

from __future__ import annotations

from xdsl.ir import Operation

from mpiopt.ir.diagnostics import CompileError, note
from mpiopt.ir.dialects import shard
from mpiopt.ir.index import minimum
from mpiopt.transforms.frontend.importer import Handlers, Importer, Results

HANDLERS = Handlers()


@HANDLERS.of(*shard.DIALECT.operations)
def _per_rank(importer: Importer, op: Operation) -> Results:
    raise CompileError(
        f"'{op.name}' speaks of one rank's part, but a kernel computes on whole arrays",
        op,
        hint="leave it out (communication is derived from shard.shard), or mark per-rank code with 'mpiopt.local'",
    )


@HANDLERS.of(shard.ShardingOp)
def _sharding(importer: Importer, op: shard.ShardingOp) -> Results:
    importer.grid = importer.grid or op.grid_op
    if importer.grid is not op.grid_op:
        notes = [note("the kernel already uses this one", importer.grid)]
        raise CompileError("a kernel runs on one grid", op, hint="use one grid with enough dimensions", notes=notes)
    if any(size != 0 for size in op.halo_sizes):
        hint = "leave it out: tiles have no ghost cells, and halos are derived from the accesses"
        raise CompileError("'halo_sizes' is not supported in a kernel", op, hint=hint)
    return op.result  # The core has no such value, so it stands for itself.


def _check_offsets(importer: Importer, op: shard.ShardOp, sharding: shard.ShardingOp) -> None:
    """Explicit boundaries are accepted where they are those of the block scheme."""
    for axis, offsets in sharding.boundaries().items():
        given, pieces = importer.indices(offsets), len(offsets) - 1
        extent = importer.shape(op.src)[axis]
        blocks = [extent // pieces * piece + minimum(piece, extent % pieces) for piece in range(pieces + 1)]
        if list(given) != blocks:
            raise CompileError(
                f"'sharded_dims_offsets' asks for an irregular split of axis {axis}, which a kernel cannot have",
                sharding,
                hint=f"leave it out, or give the boundaries of equal blocks: {blocks}",
            )


@HANDLERS.of(shard.ShardOp)
def _shard(importer: Importer, op: shard.ShardOp) -> Results:
    sharding, rank = importer[op.sharding].owner, len(importer.shape(op.src))
    if not isinstance(sharding, shard.ShardingOp):
        raise CompileError(
            "a layout cannot be chosen at run time", op, hint="use the result of shard.sharding directly"
        )
    split = sharding.split_axes.data
    if any(split[rank:]):
        raise CompileError(f"the sharding splits axis {len(split) - 1}, but {op.src.type} has {rank} axes", op)
    _check_offsets(importer, op, sharding)
    return importer.builder.place(importer[op.src], [*split, *[()] * rank][:rank])
