"""The `affine` dialect."""

from xdsl.dialects.affine import Affine as DIALECT
from xdsl.dialects.affine import (
    ApplyOp,
    ForOp,
    IfOp,
    LoadOp,
    MinOp,
    ParallelOp,
    StoreOp,
    VectorLoadOp,
    VectorStoreOp,
    YieldOp,
)

__all__ = [
    "DIALECT",
    "ApplyOp",
    "ForOp",
    "IfOp",
    "LoadOp",
    "MinOp",
    "ParallelOp",
    "StoreOp",
    "VectorLoadOp",
    "VectorStoreOp",
    "YieldOp",
]
