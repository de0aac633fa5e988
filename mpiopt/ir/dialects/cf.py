"""The `cf` dialect."""

from xdsl.dialects.cf import AssertOp, BranchOp, ConditionalBranchOp, SwitchOp
from xdsl.dialects.cf import Cf as DIALECT

__all__ = ["DIALECT", "AssertOp", "BranchOp", "ConditionalBranchOp", "SwitchOp"]
