"""Constant arrays, as static data."""

from xdsl.dialects.builtin import AnyFloat, DenseIntOrFPElementsAttr, IntegerType, Signedness, TensorType, bf16
from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import core, emitc
from mpiopt.ir.dialects.core import array_type
from mpiopt.transforms.loops.code import Code, in_memory, pointer_to


def table_global(op: core.TableOp, name: str, code: Code) -> tuple[Operation, SSAValue]:
    """The definition of a flat `static const` array, and a pointer to it."""
    element = array_type(op.result).element
    stored = IntegerType(16, Signedness.UNSIGNED) if element == bf16 else in_memory(element)
    assert isinstance(stored, IntegerType | AnyFloat)
    count = len(op.values)
    values = DenseIntOrFPElementsAttr(TensorType(stored, [count]), op.values.data)
    kind = emitc.ArrayType([count], stored)
    array = code.insert(emitc.GetGlobalOp(name, kind)).result
    return emitc.GlobalOp(name, kind, values, specifiers=["static", "const"]), code.converted(
        array, pointer_to(element, False)
    )
