"""Remove the casts between conversions that cancel out.

    %b = builtin.unrealized_conversion_cast %a : i64 to index
    %c = builtin.unrealized_conversion_cast %b : index to i64       ->      return %a : i64
    return %c : i64

A cast that is still needed stays.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.ir import Operation

from mpiopt.ir.passes import Pass
from mpiopt.transforms.general.blocks import replace_op
from mpiopt.transforms.general.folds.builtin import cast_origin


@dataclass(frozen=True)
class ReconcileUnrealizedCasts(Pass):
    """Remove the casts between conversions that cancel out."""

    name = "reconcile-unrealized-casts"

    def run(self, root: Operation) -> None:
        pending = [op for op in root.walk() if isinstance(op, UnrealizedConversionCastOp)]
        for cast in pending:
            if (origin := cast_origin(cast)) is not None:
                replace_op(cast, origin)
        while pending:
            cast = pending.pop()
            if cast.parent is not None and not any(result.uses for result in cast.results):
                pending += (v.owner for v in cast.operands if isinstance(v.owner, UnrealizedConversionCastOp))
                cast.parent.erase_op(cast)
