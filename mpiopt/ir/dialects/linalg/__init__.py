"""The `linalg` dialect. Every op that is one loop nest is a `StructuredOp`, named or not."""

from xdsl.ir import Dialect

from mpiopt.ir.dialects.linalg.named import NAMED_OPS, ElementwiseKindAttr, NamedOp, TypeFnAttr
from mpiopt.ir.dialects.linalg.ops import (
    BroadcastOp,
    GenericOp,
    IndexOp,
    IteratorTypeAttr,
    MapOp,
    ReduceOp,
    SoftmaxOp,
    TransposeOp,
)
from mpiopt.ir.dialects.linalg.relayout import PackOp, UnPackOp
from mpiopt.ir.dialects.linalg.structured import IteratorType, StructuredOp, YieldOp

DIALECT = Dialect(
    "linalg",
    [
        GenericOp,
        MapOp,
        ReduceOp,
        TransposeOp,
        BroadcastOp,
        SoftmaxOp,
        PackOp,
        UnPackOp,
        IndexOp,
        YieldOp,
        *NAMED_OPS.values(),
    ],
    [IteratorTypeAttr, TypeFnAttr, ElementwiseKindAttr],
)

__all__ = [
    "DIALECT",
    "NAMED_OPS",
    "BroadcastOp",
    "GenericOp",
    "IndexOp",
    "IteratorType",
    "IteratorTypeAttr",
    "MapOp",
    "NamedOp",
    "PackOp",
    "ReduceOp",
    "SoftmaxOp",
    "StructuredOp",
    "TransposeOp",
    "UnPackOp",
    "YieldOp",
]
