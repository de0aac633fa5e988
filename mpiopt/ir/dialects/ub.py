"""The `ub` dialect."""

from xdsl.dialects.ub import UB as DIALECT
from xdsl.dialects.ub import PoisonAttr, PoisonOp, UnreachableOp

__all__ = ["DIALECT", "PoisonAttr", "PoisonOp", "UnreachableOp"]
