"""Folds of the `mpi` dialect."""

from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, MemRefType, i32

from mpiopt.ir.dialects import dlti, mpi
from mpiopt.transforms.general.folder import IN_PLACE, Folder, FoldTable, Outcome, producer


def _stated_in_module(op: mpi.CommRankOp | mpi.CommSizeOp, folder: Folder) -> Outcome:
    """comm_rank(comm_world) is "MPI:comm_world_rank" where the module states it; likewise the size."""
    stated = dlti.query(op, op.name.replace("mpi.comm_", "MPI:comm_world_"))
    answer = op.results[-1]
    if not isinstance(stated, IntegerAttr) or not producer(op.comm, "mpi.comm_world") or not answer.first_use:
        return None
    if not 0 <= stated.value.data < 2**31:
        return None
    folder.replace(answer, folder.constant(IntegerAttr(stated.value.data, i32)))
    return IN_PLACE  # The op goes once its return code is unused too.


def _static_buffer(op: mpi.MessageOp, folder: Folder) -> Outcome:
    """send(cast(x)) = send(x), where the cast only forgets a static shape."""
    cast = producer(op.ref, "memref.cast")
    source = cast.operands[0] if cast else op.ref
    if not cast or not isinstance(source.type, MemRefType) or DYNAMIC_INDEX in source.type.get_shape():
        return None
    op.operands[0] = source
    return IN_PLACE


FOLDS: FoldTable = {
    **dict.fromkeys(("mpi.comm_rank", "mpi.comm_size"), (_stated_in_module,)),
    **dict.fromkeys(("mpi.send", "mpi.recv", "mpi.isend", "mpi.irecv"), (_static_buffer,)),
}
