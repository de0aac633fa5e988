"""The `bufferization` dialect."""

from xdsl.dialects.bufferization import AllocTensorOp, CloneOp, MaterializeInDestinationOp, ToBufferOp, ToTensorOp
from xdsl.dialects.bufferization import Bufferization as DIALECT

__all__ = ["DIALECT", "AllocTensorOp", "CloneOp", "MaterializeInDestinationOp", "ToBufferOp", "ToTensorOp"]
