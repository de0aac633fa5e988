"""Folds of `tensor`."""

from xdsl.dialects.builtin import ShapedType
from xdsl.ir import Operation

from mpiopt.transforms.general.constants import elements, make_constant
from mpiopt.transforms.general.folder import Folder, FoldTable, Outcome, integer_of, producer
from mpiopt.transforms.general.shapes import known_dim, known_rank, look_through_casts, needless_cast


def _flat_position(extract: Operation) -> int | None:
    source, *indices = extract.operands
    assert isinstance(source.type, ShapedType)
    position = 0
    for index, extent in zip(map(integer_of, indices), source.type.get_shape(), strict=True):
        if index is None or not 0 <= index < extent:
            return None
        position = position * extent + index
    return position


def _known_element(op: Operation, _: Folder) -> Outcome:
    source, position = op.operands[0], _flat_position(op)
    if splat := producer(source, "tensor.splat"):
        return [splat.operands[0]]
    if position is not None and (listed := producer(source, "tensor.from_elements")):
        return [listed.operands[position]]
    values = elements(source)
    if values is None or (position is None and len(values) > 1):
        return None
    constant = make_constant([values[(position or 0) % len(values)]], op.results[0].type)
    return None if constant is None else [constant]


def _dim_of_insertion(op: Operation, folder: Folder) -> Outcome:
    """An insertion has the shape of its destination."""
    if (insertion := producer(op.operands[0], "tensor.insert", "tensor.insert_slice")) is None:
        return None
    return folder.insert(op.clone({op.operands[0]: insertion.operands[1]})).results


FOLDS: FoldTable = {
    "tensor.cast": (needless_cast,),
    "tensor.dim": (known_dim, look_through_casts, _dim_of_insertion),
    "tensor.extract": (_known_element, look_through_casts),
    "tensor.rank": (known_rank,),
}
