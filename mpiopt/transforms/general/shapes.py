"""Folds that tensors and memrefs share."""

from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerAttr, ShapedType
from xdsl.ir import Operation

from mpiopt.transforms.general.folder import IN_PLACE, Folder, Outcome, integer_of, producer

_CASTS = ("tensor.cast", "memref.cast")
_MAKERS = ("tensor.empty", "tensor.generate", "memref.alloc", "memref.alloca")
"""Their first operands are the dynamic sizes of their result."""


def known_dim(op: Operation, _: Folder) -> Outcome:
    source, axis = op.operands[0], integer_of(op.operands[1])
    if not isinstance(source.type, ShapedType) or axis is None or not 0 <= axis < source.type.get_num_dims():
        return None
    shape = source.type.get_shape()
    if shape[axis] != DYNAMIC_INDEX:
        return [IntegerAttr(shape[axis], IndexType())]
    maker = producer(source, *_MAKERS)
    return None if maker is None else [maker.operands[shape[:axis].count(DYNAMIC_INDEX)]]


def known_rank(op: Operation, _: Folder) -> Outcome:
    type = op.operands[0].type
    return [IntegerAttr(type.get_num_dims(), IndexType())] if isinstance(type, ShapedType) else None


def needless_cast(op: Operation, _: Folder) -> Outcome:
    """A cast to the type that the value has, or had one cast ago."""
    [source], [result] = op.operands, op.results
    candidates = [source, *(inner.operands if (inner := producer(source, op.name)) else ())]
    return next(([value] for value in candidates if value.type == result.type), None)


def look_through_casts(op: Operation, _: Folder) -> Outcome:
    """For an op that takes any ranked type: use the value from before a cast."""
    for position, operand in enumerate(op.operands):
        cast = producer(operand, *_CASTS)
        if cast is not None and isinstance(cast.operands[0].type, ShapedType) and isinstance(operand.type, ShapedType):
            op.operands[position] = cast.operands[0]
            return IN_PLACE
    return None
