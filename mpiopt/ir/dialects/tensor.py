"""The `tensor` dialect."""

from xdsl.dialects.tensor import (
    CastOp,
    CollapseShapeOp,
    ConcatOp,
    DimOp,
    EmptyOp,
    ExpandShapeOp,
    ExtractOp,
    ExtractSliceOp,
    FromElementsOp,
    InsertOp,
    InsertSliceOp,
    PadOp,
    ReshapeOp,
    SplatOp,
    YieldOp,
)
from xdsl.dialects.tensor import Tensor as DIALECT

__all__ = [
    "DIALECT",
    "CastOp",
    "CollapseShapeOp",
    "ConcatOp",
    "DimOp",
    "EmptyOp",
    "ExpandShapeOp",
    "ExtractOp",
    "ExtractSliceOp",
    "FromElementsOp",
    "InsertOp",
    "InsertSliceOp",
    "PadOp",
    "ReshapeOp",
    "SplatOp",
    "YieldOp",
]
