"""Faults of per-rank functions that show without running them."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects.builtin import IntegerAttr, bf16, f16
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from mpiopt.analysis.findings import Doubt, Finding
from mpiopt.analysis.rehearsal.scenarios import Entry
from mpiopt.ir.diagnostics import note
from mpiopt.ir.dialects import arith, memref, mpi, mpix, scf


def narrow_reductions(root: Operation) -> Iterator[Finding]:
    """The `mpi` dialect's are widened when they are lowered to C. Those of `mpix` are the bare MPI call."""
    for op in root.walk():
        if isinstance(op, mpi.WithReduction) and (element := mpi.element_type(op.operands[0])) in (bf16, f16):
            is_bare = isinstance(op, mpix.CallOp)
            effect = "it would combine the bits as integers" if is_bare else "each call copies through a buffer of f32"
            message = f"'{op.name}' reduces {element}, for which MPI has no datatype"
            hint = "reduce in an f32 buffer, and round once at the end"
            yield Finding(op, message, (note(effect),), hint, Doubt.NONE if is_bare else Doubt.GUESSED)


def _constant(value: SSAValue) -> int | None:
    number = value.owner.value if isinstance(value.owner, arith.ConstantOp) else None
    return number.value.data if isinstance(number, IntegerAttr) else None


def _uncast(value: SSAValue) -> SSAValue:
    while isinstance(op := value.owner, arith.IndexCastOp | memref.CastOp):
        value = op.operands[0]
    return value


def _local_size_in(bound: SSAValue, entry: Entry) -> BlockArgument | None:
    """The argument that `bound` is the LOCAL extent of, give or take a constant."""
    bound = _uncast(bound)
    op = bound.owner
    if isinstance(bound, BlockArgument):
        return bound if bound in entry.sizes and entry.sizes[bound][1] else None
    if isinstance(op, arith.AddiOp | arith.SubiOp) and _constant(op.operands[1]) is not None:
        return _local_size_in(op.operands[0], entry)
    if isinstance(op, memref.DimOp) and isinstance(array := _uncast(op.operands[0]), BlockArgument):
        axes = enumerate(entry.tiles.get(array, ()))
        return array if any(split and axis == _constant(op.operands[1]) for axis, (_, split) in axes) else None
    return None


def stale_tails(entry: Entry) -> Iterator[Finding]:
    """Loops that go through a replicated array from its start, but only as far as this rank's LOCAL size."""
    for op in entry.function.walk():
        if not isinstance(op, memref.LoadOp | memref.StoreOp) or not isinstance(
            array := _uncast(op.memref), BlockArgument
        ):
            continue
        if array not in entry.tiles or any(split for _, split in entry.tiles[array]):
            continue
        for index in map(_uncast, op.indices):
            loop = index.owner.parent_op() if isinstance(index.owner, Block) else None
            if not isinstance(loop, scf.ForOp) or index is not loop.body.block.args[0] or _constant(loop.lb) is None:
                continue
            # Another write, or a collective, may make the ranks' copies whole and equal again.
            others = [use.operation for use in array.uses if use.operation is not op]
            is_only_write = all(isinstance(other, memref.LoadOp | memref.DimOp) for other in others)
            stores = isinstance(op, memref.StoreOp)
            if (size := _local_size_in(loop.ub, entry)) and (is_only_write or not stores):
                name = array.name_hint or f"arg{array.index}"
                message = f"%{name} is replicated, but this loop over it ends at a LOCAL size"
                notes = note("this is the loop", loop), note("its bound is this rank's share of this", size.location)
                hint = "loop to the array's own extent, or add the offset of this rank's tile"
                yield Finding(op, message, notes, hint, Doubt.NONE if stores else Doubt.GUESSED)
