"""The ops of the `bufferization` dialect that cross between tensors and memrefs."""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType, TensorType, UnitAttr
from xdsl.ir import Attribute, Dialect, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    opt_result_def,
    result_def,
    traits_def,
)
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind, MemoryReadEffect

from mpiopt.ir.dialects._common import Value, element_of, require, require_types, shape_of, shapes_agree


def _require_alike(tensor: Attribute, memref: Attribute) -> None:
    alike = (element_of(tensor), shape_of(tensor)) == (element_of(memref), shape_of(memref))
    require(alike, f"{tensor} and {memref} differ in shape or element type")


@irdl_op_definition
class ToTensorOp(IRDLOperation):
    name = "bufferization.to_tensor"
    memref = operand_def(MemRefType)
    tensor = result_def(TensorType)
    restrict = opt_prop_def(UnitAttr)
    writable = opt_prop_def(UnitAttr)
    traits = traits_def(MemoryReadEffect())
    assembly_format = (
        "$memref (`restrict` $restrict^)? (`writable` $writable^)? attr-dict `:` type($memref) `to` type($tensor)"
    )

    def __init__(self, memref: Value, restrict: bool = False, writable: bool = False) -> None:
        type = SSAValue.get(memref).type
        flags = {name: UnitAttr() for name, given in (("restrict", restrict), ("writable", writable)) if given}
        super().__init__(
            operands=[memref], result_types=[TensorType(element_of(type), shape_of(type))], properties=flags
        )

    def verify_(self) -> None:
        _require_alike(self.tensor.type, self.memref.type)


class _FreshUnlessReadOnly(MemoryEffect):
    """Each user that may write gets a buffer of its own, so two such ops must not be merged."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return set() if "read_only" in op.properties else {EffectInstance(MemoryEffectKind.ALLOC, op.results[0])}


@irdl_op_definition
class ToBufferOp(IRDLOperation):
    name = "bufferization.to_buffer"
    tensor = operand_def(TensorType)
    memref = result_def(MemRefType)
    read_only = opt_prop_def(UnitAttr)
    traits = traits_def(_FreshUnlessReadOnly())
    assembly_format = "$tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` type($memref)"

    def verify_(self) -> None:
        _require_alike(self.tensor.type, self.memref.type)


@irdl_op_definition
class MaterializeInDestinationOp(IRDLOperation):
    name = "bufferization.materialize_in_destination"
    source = operand_def(TensorType)
    dest = operand_def(base(TensorType) | base(MemRefType))
    result = opt_result_def(TensorType)
    restrict = opt_prop_def(UnitAttr)
    writable = opt_prop_def(UnitAttr)
    assembly_format = (
        "$source `in` (`restrict` $restrict^)? (`writable` $writable^)? $dest"
        " attr-dict `:` functional-type(operands, results)"
    )

    def verify_(self) -> None:
        source, dest = self.operand_types
        require(element_of(source) == element_of(dest) and shapes_agree(source, dest), f"{source} does not fit {dest}")
        require_types("the results", self.result_types, [dest] * isinstance(dest, TensorType))


DIALECT = Dialect("bufferization", [ToTensorOp, ToBufferOp, MaterializeInDestinationOp])
