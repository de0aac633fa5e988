"""Folds of `memref`."""

from xdsl.ir import Operation

from mpiopt.transforms.general.folder import Folder, FoldTable, Outcome
from mpiopt.transforms.general.shapes import known_dim, known_rank, look_through_casts, needless_cast


def _copy_to_itself(op: Operation, _: Folder) -> Outcome:
    return () if op.operands[0] is op.operands[1] else None


def _store_through_cast(op: Operation, folder: Folder) -> Outcome:
    """The stored value must keep its type, even if it is a memref."""
    return None if op.operands[0].type.name == "memref" else look_through_casts(op, folder)


FOLDS: FoldTable = {
    "memref.cast": (needless_cast,),
    "memref.copy": (_copy_to_itself,),
    "memref.dealloc": (look_through_casts,),
    "memref.dim": (known_dim, look_through_casts),
    "memref.load": (look_through_casts,),
    "memref.rank": (known_rank,),
    "memref.store": (_store_through_cast,),
}
