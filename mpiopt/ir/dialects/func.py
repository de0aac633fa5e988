"""The `func` dialect."""

from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.dialects.func import Func as DIALECT

__all__ = ["DIALECT", "CallOp", "FuncOp", "ReturnOp"]
