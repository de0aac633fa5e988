"""EmitC's types, its opaque attribute, and the classes of type that its ops accept."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, IndexType, IntAttr, IntegerType, Signedness, StringAttr
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException


@irdl_attr_definition
class OpaqueAttr(ParametrizedAttribute):
    """A C expression or initializer, printed as it is."""

    name = "emitc.opaque"
    value: StringAttr

    def __init__(self, text: str) -> None:
        super().__init__(StringAttr(text))


@irdl_attr_definition
class OpaqueType(ParametrizedAttribute, TypeAttribute):
    """A C type, printed as it is."""

    name = "emitc.opaque"
    value: StringAttr

    def __init__(self, text: str) -> None:
        super().__init__(StringAttr(text))

    def verify(self) -> None:
        if not self.value.data:
            raise VerifyException("an !emitc.opaque type needs a spelling")
        if self.value.data.endswith("*"):
            raise VerifyException("write a pointer type as !emitc.ptr, not as !emitc.opaque")


@irdl_attr_definition
class PointerType(ParametrizedAttribute, TypeAttribute):
    name = "emitc.ptr"
    pointee: Attribute

    def __init__(self, pointee: Attribute) -> None:
        super().__init__(pointee)

    def verify(self) -> None:
        if isinstance(self.pointee, LValueType):
            raise VerifyException("a pointer cannot point to an lvalue type")


@irdl_attr_definition
class LValueType(ParametrizedAttribute, TypeAttribute):
    """A place that can be loaded from and assigned to."""

    name = "emitc.lvalue"
    value_type: Attribute

    def __init__(self, value_type: Attribute) -> None:
        super().__init__(value_type)

    def verify(self) -> None:
        if isinstance(self.value_type, ArrayType) or not is_supported(self.value_type):
            raise VerifyException(f"an lvalue cannot hold {self.value_type}")


@irdl_attr_definition
class ArrayType(ParametrizedAttribute, TypeAttribute, builtin.ShapedType, builtin.ContainerType[Attribute]):
    name = "emitc.array"
    extents: ArrayAttr[IntAttr]
    element_type: Attribute

    def __init__(self, shape: Iterable[int], element_type: Attribute) -> None:
        super().__init__(ArrayAttr(map(IntAttr, shape)), element_type)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(extent.data for extent in self.extents)

    def get_shape(self) -> tuple[int, ...]:
        return self.shape

    def get_num_dims(self) -> int:
        return len(self.extents)

    def get_element_type(self) -> Attribute:
        return self.element_type

    def verify(self) -> None:
        if not self.shape or min(self.shape) < 0:
            raise VerifyException("an !emitc.array needs at least one extent, and all of them static")
        if not (is_arithmetic(self.element_type) or isinstance(self.element_type, PointerType)):
            raise VerifyException(f"an !emitc.array cannot hold {self.element_type}")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            shape, element_type = parser.parse_ranked_shape()
        return ArrayAttr(map(IntAttr, shape)), element_type

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string("".join(f"{extent}x" for extent in self.shape))
            printer.print_attribute(self.element_type)


@irdl_attr_definition
class SizeType(ParametrizedAttribute, TypeAttribute):
    name = "emitc.size_t"


@irdl_attr_definition
class SignedSizeType(ParametrizedAttribute, TypeAttribute):
    name = "emitc.ssize_t"


@irdl_attr_definition
class PtrDiffType(ParametrizedAttribute, TypeAttribute):
    name = "emitc.ptrdiff_t"


_FLOAT_NAMES: dict[Attribute, str] = {
    builtin.f16: "_Float16",
    builtin.bf16: "__bf16",
    builtin.f32: "float",
    builtin.f64: "double",
}
_POINTER_WIDE_NAMES: dict[Attribute, str] = {
    IndexType(): "size_t",
    SizeType(): "size_t",
    SignedSizeType(): "ssize_t",
    PtrDiffType(): "ptrdiff_t",
}
_INTEGER_NAMES: dict[Attribute, str] = {
    IntegerType(width, sign): "bool" if width == 1 else f"{'u' * (sign == Signedness.UNSIGNED)}int{width}_t"
    for sign in (Signedness.SIGNED, Signedness.UNSIGNED, Signedness.SIGNLESS)
    for width in (1, 8, 16, 32, 64)
}
SCALAR_NAMES = _FLOAT_NAMES | _POINTER_WIDE_NAMES | _INTEGER_NAMES
"""The C spelling of every scalar type."""

_SCALARS_BY_NAME = {name: scalar for scalar, name in SCALAR_NAMES.items()}


def is_float(type: Attribute) -> bool:
    return type in _FLOAT_NAMES


def is_pointer_wide(type: Attribute) -> bool:
    return isinstance(type, IndexType | SizeType | SignedSizeType | PtrDiffType)


def is_integer_like(type: Attribute) -> bool:
    """An integer, or an opaque type, which may be one."""
    return isinstance(type, OpaqueType) or is_pointer_wide(type) or type in _INTEGER_NAMES


def is_arithmetic(type: Attribute) -> bool:
    return is_integer_like(type) or is_float(type)


def is_fundamental(type: Attribute) -> bool:
    """A scalar or a pointer: C++ cannot overload its operators."""
    return isinstance(type, PointerType) or type in SCALAR_NAMES


def is_supported(type: Attribute) -> bool:
    """Whether a value of this type has a C or C++ spelling."""
    match type:
        case OpaqueType() | ArrayType():
            return True
        case PointerType():
            return is_supported(type.pointee)
        case builtin.TensorType():
            return type.has_static_shape() and _is_supported_member(type.element_type)
        case builtin.TupleType():
            return all(map(_is_supported_member, type.types))
    return type in SCALAR_NAMES


def _is_supported_member(type: Attribute) -> bool:
    return not isinstance(type, ArrayType) and is_supported(type)


def const_pointer(element: Attribute) -> PointerType:
    """The type `const T *`, for a scalar or opaque `T`."""
    spelling = element.value.data if isinstance(element, OpaqueType) else SCALAR_NAMES[element]
    return PointerType(OpaqueType(f"const {spelling.removeprefix('const ')}"))


def without_const(type: Attribute) -> Attribute:
    """`T` for the opaque type `const T`; any other type as it is."""
    if isinstance(type, OpaqueType) and type.value.data.startswith("const "):
        spelling = type.value.data.removeprefix("const ")
        return _SCALARS_BY_NAME.get(spelling) or OpaqueType(spelling)
    return type


def is_read_as(pointee: Attribute, value_type: Attribute) -> bool:
    """Whether a pointer to `pointee` gives values of `value_type`: the same type, or it without its `const`."""
    if pointee == value_type:
        return True
    return is_arithmetic(value_type) and const_pointer(value_type).pointee == pointee


def held_type(place: Attribute) -> Attribute:
    """What an lvalue holds; any other type as it is."""
    return place.value_type if isinstance(place, LValueType) else place


def place_type(held: Attribute) -> Attribute:
    """The type of a variable that holds `held`: an array is its own place."""
    return held if isinstance(held, ArrayType | LValueType) else LValueType(held)
