"""Convert the `memref` dialect to pointers.

    %row = memref.subview %A[%i, 0] [1, 8] [1, 1] : memref<?x8xf32> to memref<8xf32, strided<[1], offset: ?>>
    %x = memref.load %row[%j] : memref<8xf32, strided<[1], offset: ?>>

    int64_t row_offset = i * 8;
    float x = A[row_offset + j];

A view costs nothing but the arithmetic on whichever of its offset, sizes and strides are both dynamic and used.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnrealizedConversionCastOp,
    i64,
)
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.traits import IsTerminator

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import emitc
from mpiopt.ir.dialects._common import groups_of, integers, kept_axes
from mpiopt.ir.passes import Pass
from mpiopt.ir.symbols import is_private
from mpiopt.transforms.emitc.conversion.builder import Index
from mpiopt.transforms.emitc.conversion.driver import Conversion, Rule, definition_of, property_of, refuse
from mpiopt.transforms.emitc.conversion.memrefs import View, copy, memref_type, row_major_strides
from mpiopt.transforms.emitc.conversion.prelude import convert
from mpiopt.transforms.emitc.conversion.retype import c_initializer
from mpiopt.transforms.emitc.conversion.types import VOID_POINTER, c_type, geometry, size_in_bytes
from mpiopt.transforms.emitc.convert_scf_to_emitc import inline_region


@dataclass(frozen=True)
class ConvertMemRefToEmitC(Pass):
    """Convert the memref dialect to EmitC."""

    name = "convert-memref-to-emitc"
    needs_module = True
    lower_to_cpp: bool = False
    """The result is valid in both languages."""

    def run(self, root: Operation) -> None:
        convert(root, RULES, lower_to_cpp=self.lower_to_cpp)


def _mixed(c: Conversion, static: Sequence[int], dynamic: Iterator[SSAValue]) -> list[Index]:
    return [c.folded(c.value(next(dynamic))) if entry == DYNAMIC_INDEX else entry for entry in static]


def _integers(op: Operation, name: str) -> Sequence[int]:
    return integers(property_of(op, name, DenseArrayBase))


def _alignment(op: Operation) -> int:
    alignment = op.get_attr_or_prop("alignment")
    return alignment.value.data if isinstance(alignment, IntegerAttr) else 0


# Storage


def _new_buffer(c: Conversion, op: Operation, reserve: Callable[[MemRefType, Sequence[Index]], SSAValue]) -> View:
    """`reserve` gives memory for an array of those sizes, which a layout may make larger than the memref."""
    type = memref_type(op.results[0])
    operands = iter(op.operands)
    sizes = _mixed(c, type.get_shape(), operands)
    if isinstance(type.layout, NoneAttr):
        return View(type.element_type, reserve(type, sizes), sizes)
    layout = geometry(type)
    del layout[1 : 1 + len(sizes)]
    offset, *strides = _mixed(c, [DYNAMIC_INDEX if entry is None else entry for entry in layout], operands)
    return View(
        type.element_type, reserve(type, [c.sum(offset, *map(c.product, sizes, strides), 1)]), sizes, offset, strides
    )


def _alloc(c: Conversion, op: Operation) -> View:
    return _new_buffer(c, op, lambda type, sizes: View.allocate(c, type.element_type, sizes, _alignment(op)).base)


def _alloca(c: Conversion, op: Operation) -> View:
    def reserve(type: MemRefType, sizes: Sequence[Index]) -> SSAValue:
        element, element_bytes = c_type(type.element_type), size_in_bytes(type.element_type)
        slack = max(_alignment(op) // element_bytes - 1, 0)
        count, pointer = c.sum(c.product(*sizes), slack), emitc.PointerType(element)
        if isinstance(count, int) and not _outlives_an_array(op):
            name = op.results[0].name_hint
            memory = c.cast(c.variable(emitc.ArrayType([max(count, 1)], element), name and f"{name}_storage"), pointer)
        else:
            (memory,) = c.perform("__builtin_alloca", [c.product(count, element_bytes)], VOID_POINTER)
        return c.cast(c.call("mpiopt_align", [memory, _alignment(op)], VOID_POINTER) if slack else memory, pointer)

    return _new_buffer(c, op, reserve)


def _outlives_an_array(alloca: Operation) -> bool:
    """An alloca lasts until its function returns, but a C array only to the end of its block."""
    block, owner = alloca.parent, alloca.parent_op()
    if block is None or owner is None or (owner.name in ("func.func", "emitc.func") and block.prev_block is None):
        return False
    views = list(alloca.results)
    for view in views:
        for user in (use.operation for use in view.uses):
            is_handed_on = user.has_trait(IsTerminator) or isinstance(user, UnrealizedConversionCastOp)
            if is_handed_on or block.find_ancestor_op_in_block(user) is None:
                return True
            views += (result for result in user.results if isinstance(result.type, MemRefType) and result not in views)
    return False


def _realloc(c: Conversion, op: Operation) -> View:
    old = View.of(c, op.operands[0])
    sizes = _mixed(c, memref_type(op.results[0]).get_shape(), iter(op.operands[1:]))
    new = View.allocate(c, old.element, sizes, _alignment(op))
    copy(c, replace(old, sizes=[c.call("mpiopt_min", [*old.sizes, *sizes], i64)]), new)
    old.free(c)
    return new


def _global_array(op: Operation) -> emitc.ArrayType:
    """Flat, because C does not let a pointer walk from one row of an array into the next."""
    type = property_of(op, "type", MemRefType)
    if not isinstance(type.layout, NoneAttr):
        raise CompileError("a global in C cannot have a layout", op, hint="take a memref.subview of a plain one")
    return emitc.ArrayType([max(prod(type.get_shape()), 1)], c_type(type.element_type))


def _global(c: Conversion, op: Operation) -> None:
    if op in c.declared:
        return
    c.declared.add(op)
    array, initial = _global_array(op), op.get_attr_or_prop("initial_value")
    value = None
    if isinstance(initial, DenseIntOrFPElementsAttr) and len(initial):
        flat = TensorType(initial.get_element_type(), array.shape)
        value = c_initializer(DenseIntOrFPElementsAttr.from_list(flat, initial.get_values()))
    specifiers = ["extern"] if initial is None else ["static"] * is_private(op)
    if op.get_attr_or_prop("constant") is not None and (value is not None or initial is None):
        specifiers.append("const")
    if _alignment(op):
        c.emit(emitc.VerbatimOp(f"__attribute__((aligned({_alignment(op)})))"))
    c.emit(emitc.GlobalOp(property_of(op, "sym_name", StringAttr).data, array, value, specifiers=specifiers))


def _get_global(c: Conversion, op: Operation) -> View:
    reference, type = property_of(op, "name", SymbolRefAttr), memref_type(op.results[0])
    definition = definition_of(op, reference)
    with c.inside(c.file_scope):
        c.convert(definition)
    array = _global_array(definition)
    base = c.pure(emitc.GetGlobalOp(reference.root_reference.data, array))
    if definition.get_attr_or_prop("constant") is not None:  # A memref's type does not say that it is read-only.
        base = c.cast(base, emitc.const_pointer(array.element_type))
    return View(type.element_type, c.cast(base, emitc.PointerType(array.element_type)), type.get_shape())


# Views


def _offsets_sizes_strides(c: Conversion, op: Operation) -> list[list[Index]]:
    dynamic = iter(op.operands[1:])
    return [_mixed(c, _integers(op, f"static_{role}"), dynamic) for role in ("offsets", "sizes", "strides")]


def _subview(c: Conversion, op: Operation) -> View:
    source = View.of(c, op.operands[0])
    offsets, sizes, steps = _offsets_sizes_strides(c, op)
    strides = list(map(c.product, source.strides(c), steps))
    kept = kept_axes(_integers(op, "static_sizes"), memref_type(op.results[0]).get_shape())
    offset = source.position(c, offsets)
    return View(source.element, source.base, [sizes[axis] for axis in kept], offset, [strides[axis] for axis in kept])


def _reinterpret_cast(c: Conversion, op: Operation) -> View:
    (offset,), sizes, strides = _offsets_sizes_strides(c, op)
    return replace(View.of(c, op.operands[0]), offset=offset, sizes=sizes, explicit_strides=strides)


def _view(c: Conversion, op: Operation) -> View:
    source, shift, *dynamic = op.operands
    type, bytes = memref_type(op.results[0]), View.of(c, source)
    start = replace(bytes, offset=c.sum(bytes.offset, c.value(shift))).pointer(c)
    base = c.cast(start, emitc.PointerType(c_type(type.element_type)))
    return View(type.element_type, base, _mixed(c, type.get_shape(), iter(dynamic)))


def _groups(op: Operation) -> list[list[int]]:
    return groups_of(property_of(op, "reassociation", ArrayAttr))


def _expand_shape(c: Conversion, op: Operation) -> View:
    source = View.of(c, op.operands[0])
    sizes = _mixed(c, _integers(op, "static_output_shape"), iter(op.operands[1:]))
    strides = [
        stride
        for group, innermost in zip(_groups(op), source.explicit_strides or (), strict=False)
        for stride in row_major_strides(c, [sizes[axis] for axis in group], innermost)
    ]
    return replace(source, sizes=sizes, explicit_strides=strides or None)


def _collapse_shape(c: Conversion, op: Operation) -> View:
    source, groups = View.of(c, op.operands[0]), _groups(op)
    sizes = [c.product(*(source.sizes[axis] for axis in group)) for group in groups]
    if not (strides := source.explicit_strides):
        return replace(source, sizes=sizes)

    def stride(outermost: int, *inner: int) -> Index:
        """That of the innermost axis whose size is not 1: the stride of such an axis means nothing."""
        chosen = strides[outermost]
        for axis in inner:
            if isinstance(size := source.sizes[axis], int):
                chosen = chosen if size == 1 else strides[axis]
            else:
                choices = map(c.materialize, (chosen, strides[axis]))
                chosen = c.pure(emitc.ConditionalOp(c.compare("eq", size, 1), *choices))
        return chosen

    return replace(source, sizes=sizes, explicit_strides=[stride(*group) for group in groups])


def _transpose(c: Conversion, op: Operation) -> View:
    source = View.of(c, op.operands[0])
    permutation = property_of(op, "permutation", AffineMapAttr).data.results
    axes = [axis.position for axis in permutation if isinstance(axis, AffineDimExpr)]
    strides = source.strides(c)
    return replace(source, sizes=[source.sizes[a] for a in axes], explicit_strides=[strides[a] for a in axes])


def _reshape(c: Conversion, op: Operation) -> View:
    source, shape = (View.of(c, operand) for operand in op.operands)
    rank = memref_type(op.results[0]).get_num_dims()
    return replace(source, sizes=[c.cast(c.load(shape.place(c, [axis])), i64) for axis in range(rank)])


def _same_view(c: Conversion, op: Operation) -> View:
    return View.of(c, op.operands[0])


# Accesses and queries


def _place(c: Conversion, memref: SSAValue, *indices: SSAValue) -> SSAValue:
    return View.of(c, memref).place(c, c.values(indices))


def _dim(c: Conversion, op: Operation) -> SSAValue:
    *outer, last = View.of(c, op.operands[0]).sizes
    axis = c.folded(c.value(op.operands[1]))
    if isinstance(axis, int):
        return c.materialize(outer[axis] if 0 <= axis < len(outer) else last)
    size = c.materialize(last)
    for number, candidate in enumerate(outer):
        size = c.pure(emitc.ConditionalOp(c.compare("eq", axis, number), c.materialize(candidate), size))
    return size


def _strided_metadata(c: Conversion, op: Operation) -> list[SSAValue]:
    view = View.of(c, op.operands[0])
    return [view.base, *map(c.materialize, (view.offset, *view.sizes, *view.strides(c)))]


def _giving_view(make: Callable[[Conversion, Operation], View]) -> Rule:
    return lambda c, op: make(c, op).parts(c, op.results[0])


_VIEWS = {
    "alloc": _alloc,
    "alloca": _alloca,
    "realloc": _realloc,
    "get_global": _get_global,
    "subview": _subview,
    "reinterpret_cast": _reinterpret_cast,
    "view": _view,
    "expand_shape": _expand_shape,
    "collapse_shape": _collapse_shape,
    "transpose": _transpose,
    "reshape": _reshape,
    **dict.fromkeys(("cast", "memory_space_cast", "assume_alignment"), _same_view),
}

RULES: dict[str, Rule] = {
    "memref": refuse,
    **{f"memref.{name}": _giving_view(make) for name, make in _VIEWS.items()},
    "memref.global": _global,
    "memref.alloca_scope": inline_region,
    "memref.dealloc": lambda c, op: View.of(c, op.operands[0]).free(c),
    "memref.load": lambda c, op: c.load(_place(c, *op.operands)),
    "memref.store": lambda c, op: c.assign(_place(c, *op.operands[1:]), c.value(op.operands[0])),
    "memref.copy": lambda c, op: copy(c, View.of(c, op.operands[0]), View.of(c, op.operands[1])),
    "memref.dim": _dim,
    "memref.rank": lambda c, op: c.integer(memref_type(op.operands[0]).get_num_dims()),
    "memref.extract_strided_metadata": _strided_metadata,
    "memref.extract_aligned_pointer_as_index": lambda c, op: c.cast(View.of(c, op.operands[0]).base, i64),
}
