"""The `llvm` dialect: xDSL's, with the casts that it lacks."""

from xdsl.dialects import llvm
from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition


@irdl_op_definition
class FPToSIOp(llvm.GenericCastOp):
    name = "llvm.fptosi"


@irdl_op_definition
class FPToUIOp(llvm.GenericCastOp):
    name = "llvm.fptoui"


@irdl_op_definition
class UIToFPOp(llvm.GenericCastOp):
    name = "llvm.uitofp"


DIALECT = Dialect("llvm", [*llvm.LLVM.operations, FPToSIOp, FPToUIOp, UIToFPOp], list(llvm.LLVM.attributes))
