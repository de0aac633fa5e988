"""Folds of `builtin`."""

from collections.abc import Sequence

from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.ir import Operation, SSAValue

from mpiopt.transforms.general.folder import FoldTable, producer


def cast_origin(cast: Operation) -> Sequence[SSAValue] | None:
    """The values of the cast's result types from which a chain of casts leads to it."""
    values, seen = tuple(cast.operands), {cast}
    while tuple(value.type for value in values) != tuple(cast.result_types):
        earlier = producer(values[0], cast.name) if values else None
        if earlier is None or earlier in seen or tuple(earlier.results) != values:
            return None
        seen.add(earlier)
        values = tuple(earlier.operands)
    return None if any(value.owner in seen for value in values) else values


FOLDS: FoldTable = {UnrealizedConversionCastOp.name: (lambda op, _: cast_origin(op),)}
