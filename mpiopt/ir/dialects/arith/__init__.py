"""The `arith` dialect, on scalars, vectors and tensors.

Ops of one form share one IRDL definition and differ by name only, which keeps the import cheap.
"""

# ruff: noqa: F403
from xdsl.ir import Dialect

from mpiopt.ir.dialects._common import ops_named
from mpiopt.ir.dialects.arith import base
from mpiopt.ir.dialects.arith.base import *
from mpiopt.ir.dialects.arith.casts import *
from mpiopt.ir.dialects.arith.comparisons import *
from mpiopt.ir.dialects.arith.operators import *

DIALECT = Dialect("arith", ops_named("arith", globals()), [base.FastMathFlagsAttr, base.IntegerOverflowAttr])
