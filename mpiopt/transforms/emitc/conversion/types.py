"""The C types that stand for each IR type."""

from xdsl.dialects import builtin
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerType, MemRefType, NoneAttr, Signedness, i32, i64
from xdsl.ir import Attribute

from mpiopt.ir.dialects import emitc

BF16 = emitc.OpaqueType("bf16")
MPI_COMM = emitc.OpaqueType("MPI_Comm")
MPI_REQUEST = emitc.OpaqueType("MPI_Request")
VOID_POINTER = emitc.PointerType(emitc.OpaqueType("void"))

SIGNED = {bits: IntegerType(bits) for bits in (8, 16, 32, 64)}
UNSIGNED = {bits: IntegerType(bits, Signedness.UNSIGNED) for bits in SIGNED}

_BY_NAME: dict[str, Attribute] = {
    "index": i64,
    "bf16": BF16,
    "mpi.comm": MPI_COMM,
    "mpi.request": MPI_REQUEST,
    "mpi.retval": i32,
    "mpi.status": emitc.OpaqueType("MPI_Status"),
}


class UnsupportedTypeError(Exception):
    """The driver turns this into an error at the op that is being converted."""


def width(type: Attribute) -> int:
    """The bits of an integer, index or float."""
    if isinstance(type, IndexType):
        return 64
    if isinstance(type, IntegerType | builtin.AnyFloat):
        return type.bitwidth
    raise UnsupportedTypeError(f"expected a scalar here, not {type}")


def storage_width(type: Attribute) -> int:
    """The bits of the C type that holds a scalar."""
    return max(8, 1 << (width(type) - 1).bit_length())


def size_in_bytes(type: Attribute) -> int:
    return storage_width(type) // 8


def is_unsigned(type: Attribute) -> bool:
    return isinstance(type, IntegerType) and type.signedness.data == Signedness.UNSIGNED


def c_type(type: Attribute) -> Attribute:
    """The one C type of anything but a memref. An integer of an odd width is held extended to the next C width."""
    if type.name in _BY_NAME:
        return _BY_NAME[type.name]
    match type:
        case IntegerType() if 1 < type.bitwidth <= 64:
            return IntegerType(storage_width(type), type.signedness.data)
        case emitc.PointerType() if type == emitc.const_pointer(builtin.bf16):
            return emitc.const_pointer(BF16)
        case emitc.PointerType():
            return emitc.PointerType(c_type(type.pointee))
        case emitc.LValueType():
            return emitc.LValueType(c_type(type.value_type))
        case emitc.ArrayType():
            return emitc.ArrayType(type.shape, c_type(type.element_type))
        case builtin.TensorType() if emitc.is_supported(type):
            return builtin.TensorType(c_type(type.element_type), type.shape, type.encoding)
    if not emitc.is_supported(type):
        raise UnsupportedTypeError(f"the type {type} has no counterpart in C")
    return type


def c_types(type: Attribute) -> tuple[Attribute, ...]:
    """A memref is its base pointer, then whichever of its offset, sizes and strides its type leaves open."""
    if not isinstance(type, MemRefType):
        return (c_type(type),)
    return (emitc.PointerType(c_type(type.element_type)), *[i64] * geometry(type).count(None))


def part_names(name: str, type: Attribute) -> list[str]:
    """A name for each of `c_types(type)`."""
    if not isinstance(type, MemRefType):
        return [name]
    axes = range(type.get_num_dims())
    roles = ["offset", *(f"size{axis}" for axis in axes), *(f"stride{axis}" for axis in axes)]
    return [name, *(f"{name}_{role}" for role, known in zip(roles, geometry(type), strict=False) if known is None)]


def geometry(type: MemRefType) -> list[int | None]:
    """The offset, the sizes and, unless the layout is the default one, the strides: None where not static."""
    sizes = [None if size == DYNAMIC_INDEX else size for size in type.get_shape()]
    if isinstance(type.layout, NoneAttr):
        return [0, *sizes]
    if (strides := type.get_strides()) is None:
        raise UnsupportedTypeError(f"the layout of {type} is not written as strided<...>")
    return [type.get_offset(), *sizes, *strides]
