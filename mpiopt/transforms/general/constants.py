"""Computing with constants: scalars, and tensors or vectors element by element."""

import math
from collections.abc import Sequence

from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    TensorType,
    VectorType,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.type import get_element_type_or_self

from mpiopt.ir.dense import Scalar, is_splat
from mpiopt.ir.floats import float_attr_from_bits, float_from_bits, float_to_bits
from mpiopt.ir.integers import signed, unsigned
from mpiopt.transforms.general.folder import constant_of

Number = int | float

_MOST_ELEMENTS = 4096
"""Larger constants are folded only if they are splats."""
_IEEE_FLOATS = ("f16", "bf16", "f32", "f64")


def scalar_type(type: Attribute) -> Scalar | None:
    """The type of the elements, if we can compute with them."""
    element = get_element_type_or_self(type)
    if isinstance(element, AnyFloat):
        return element if element.name in _IEEE_FLOATS else None
    if isinstance(element, IntegerType):
        return element if element.bitwidth > 0 and (element is type or element.bitwidth <= 64) else None
    return element if isinstance(element, IndexType) else None


def width(type: Attribute) -> int:
    element = get_element_type_or_self(type)
    return element.bitwidth if isinstance(element, IntegerType | AnyFloat) else 64


def elements(value: SSAValue) -> Sequence[Number] | None:
    """The elements of a constant, or just one for a scalar or a splat. Integers are signed."""
    constant, element = constant_of(value), scalar_type(value.type)
    if element is None:
        return None
    if isinstance(constant, IntegerAttr | FloatAttr):
        return [constant.value.data]
    if not isinstance(constant, DenseIntOrFPElementsAttr):
        return None
    count, size = 1 if is_splat(constant) else len(constant), element.compile_time_size
    if not 0 < count <= _MOST_ELEMENTS:
        return None
    words = (int.from_bytes(constant.data.data[i * size : (i + 1) * size], "little") for i in range(count))
    return [from_bits(word, element) for word in words]


def splat_value(value: SSAValue) -> Number | None:
    values = elements(value)
    return values[0] if values is not None and len(values) == 1 else None


def from_bits(bits: int, type: Scalar) -> Number:
    return signed(bits, width(type)) if isinstance(type, IntegerType | IndexType) else float_from_bits(bits, type)


def to_bits(value: Number, type: Scalar) -> int:
    return (
        unsigned(int(value), width(type)) if isinstance(type, IntegerType | IndexType) else float_to_bits(value, type)
    )


def make_constant(values: Sequence[Number], type: Attribute) -> Attribute | None:
    """A constant of `type`, wrapped or rounded to fit, if there can be one. A single value makes a splat."""
    if (element := scalar_type(type)) is None:
        return None
    if isinstance(type, IntegerType | IndexType):
        return IntegerAttr(signed(int(values[0]), width(type)), type)
    if isinstance(type, AnyFloat):
        return float_attr_from_bits(float_to_bits(values[0], type), type)
    if not isinstance(type, TensorType | VectorType) or not type.has_static_shape():
        return None
    count = math.prod(type.get_shape())
    if count > _MOST_ELEMENTS**2:
        return None
    if isinstance(element, IntegerType | IndexType):
        storage = element if isinstance(element, IntegerType) else i64
        data = storage.pack([storage.get_normalized_value(to_bits(value, element)) for value in values])
    else:
        data = b"".join(to_bits(value, element).to_bytes(element.compile_time_size, "little") for value in values)
    return DenseIntOrFPElementsAttr(type, BytesAttr(data * (count // len(values))))
