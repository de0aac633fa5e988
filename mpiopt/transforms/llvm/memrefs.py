"""The rules for `memref`. A memref is upstream's descriptor: two pointers, an offset, the sizes and the strides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import prod

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    TensorType,
    i8,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import memref
from mpiopt.ir.dialects._common import element_of, groups_of, kept_axes, mixed, shape_of
from mpiopt.ir.symbols import is_private
from mpiopt.transforms.llvm.lowering import POINTER, Index, Lowering, Rule, array_of


def fields(array: MemRefType) -> list[tuple[tuple[int, ...], Attribute]]:
    """The position and type of each scalar in a descriptor. They are what a function takes for a memref."""
    per_axis = [((table, axis), i64) for table in (3, 4) for axis in range(array.get_num_dims())]
    return [((0,), POINTER), ((1,), POINTER), ((2,), i64), *per_axis]


def _product(low: Lowering, factors: Iterable[Index]) -> Index:
    one: Index = 1
    return reduce(low.mul, factors, one)


def row_major(low: Lowering, sizes: Sequence[Index]) -> list[Index]:
    strides: list[Index] = [1] * bool(sizes)
    for size in reversed(sizes[1:]):
        strides.insert(0, low.mul(size, strides[0]))
    return strides


def size_of(low: Lowering, element: Attribute) -> SSAValue:
    null = low.make(llvm.ZeroOp(result_types=[POINTER]))
    return low.make(llvm.PtrToIntOp(low.offset(null, 1, element)))


@dataclass(frozen=True)
class View:
    element: Attribute
    allocated: SSAValue
    aligned: SSAValue
    offset: Index
    sizes: Sequence[Index]
    strides: Sequence[Index]

    @staticmethod
    def of(low: Lowering, old: SSAValue) -> "View":
        array = old.type
        assert isinstance(array, MemRefType)
        if not isinstance(array.layout, NoneAttr | StridedLayoutAttr):
            raise CompileError(f"{array} has no conversion to LLVM", low.op, hint="use a strided layout")
        offset = array.layout.get_offset() if isinstance(array.layout, StridedLayoutAttr) else 0
        sizes = [None if size == DYNAMIC_INDEX else size for size in array.get_shape()]
        static = [None, None, offset, *sizes, *(array.get_strides() or ())]
        allocated, aligned, offset_now, *rest = (
            low.extract(low[old], *field) if known is None else known
            for known, field in zip(static, fields(array), strict=True)
        )
        assert isinstance(allocated, SSAValue) and isinstance(aligned, SSAValue)
        return View(
            low.type(array.element_type), allocated, aligned, offset_now, rest[: len(sizes)], rest[len(sizes) :]
        )

    def descriptor(self, low: Lowering, array: Attribute) -> SSAValue:
        assert isinstance(array, MemRefType)
        values = map(low.integer, (self.allocated, self.aligned, self.offset, *self.sizes, *self.strides))
        positions = (position for position, _ in fields(array))
        return low.aggregate(low.type(array), list(zip(positions, values, strict=True)))

    def position(self, low: Lowering, indices: Sequence[Index]) -> Index:
        return reduce(low.add, map(low.mul, indices, self.strides), self.offset)

    def address(self, low: Lowering, indices: Sequence[Index] = ()) -> SSAValue:
        return low.offset(self.aligned, self.position(low, indices), self.element)

    def count(self, low: Lowering) -> Index:
        return _product(low, self.sizes)

    def bytes(self, low: Lowering) -> Index:
        return low.mul(self.count(low), size_of(low, self.element))


def _indices(low: Lowering, olds: Sequence[int | SSAValue]) -> list[Index]:
    return [old if isinstance(old, int) else low[old] for old in olds]


def _sizes(low: Lowering, array: Attribute, dynamic: Sequence[SSAValue]) -> list[Index]:
    given = iter(dynamic)
    return [low[next(given)] if size == DYNAMIC_INDEX else size for size in shape_of(array)]


def _dense(low: Lowering, op: Operation, allocated: SSAValue, aligned: SSAValue, sizes: list[Index]) -> list[SSAValue]:
    array = op.result_types[0]
    view = View(low.type(element_of(array)), allocated, aligned, 0, sizes, row_major(low, sizes))
    return [view.descriptor(low, array)]


def _allocate(low: Lowering, op: memref.AllocOp | memref.AllocaOp) -> Sequence[SSAValue]:
    array = op.memref.type
    sizes, element = _sizes(low, array, op.dynamic_sizes), low.type(array.element_type)
    if isinstance(array.layout, NoneAttr):
        return _dense(low, op, *_memory(low, op, _product(low, sizes), element), sizes)
    offset, strides = array.get_offset(), [stride for stride in array.get_strides() or () if stride and stride > 0]
    if offset is None or len(strides) != len(sizes):
        raise CompileError(f"cannot allocate {array}", op, hint="allocate it without a layout, and take a subview")
    enough = reduce(low.add, map(low.mul, sizes, strides), low.add(offset, 1))
    return [View(element, *_memory(low, op, enough, element), offset, sizes, strides).descriptor(low, array)]


def _memory(
    low: Lowering, op: memref.AllocOp | memref.AllocaOp, count: Index, element: Attribute
) -> tuple[SSAValue, SSAValue]:
    """The address to free, and the aligned one."""
    alignment = op.alignment.value.data if isinstance(op.alignment, IntegerAttr) else 16
    if isinstance(op, memref.AllocaOp):
        memory = low.make(llvm.AllocaOp(low.integer(count), element, alignment))
        return memory, memory
    padded = low.add(low.mul(count, size_of(low, element)), alignment)
    (memory,) = low.call("malloc", [low.integer(padded)], POINTER)
    behind = low.make(llvm.SubOp(low.integer(0), low.make(llvm.PtrToIntOp(memory))))
    return memory, low.offset(memory, low.make(llvm.AndOp(behind, low.integer(alignment - 1))), i8)


def _load(low: Lowering, op: memref.LoadOp) -> Sequence[SSAValue]:
    view = View.of(low, op.memref)
    return [low.make(llvm.LoadOp(view.address(low, low.all(op.indices)), view.element))]


def _store(low: Lowering, op: memref.StoreOp) -> Sequence[SSAValue]:
    return low.emit(llvm.StoreOp(low[op.value], View.of(low, op.memref).address(low, low.all(op.indices)))).results


def _dim(low: Lowering, op: memref.DimOp) -> Sequence[SSAValue]:
    first, *others = map(low.integer, View.of(low, op.source).sizes)
    for axis, size in enumerate(others, 1):
        first = low.select(low.compare("eq", low[op.index], axis), size, first)
    return [first]


def _copy(low: Lowering, op: memref.CopyOp) -> Sequence[SSAValue]:
    """Of dense buffers: the others have become loops."""
    source, target = (View.of(low, buffer) for buffer in op.operands)
    low.call("memmove", [target.address(low), source.address(low), low.integer(source.bytes(low))], POINTER)
    return []


def _placement(low: Lowering, op: memref.SubviewOp | memref.ReinterpretCastOp) -> list[list[Index]]:
    lists = ((op.static_offsets, op.offsets), (op.static_sizes, op.sizes), (op.static_strides, op.strides))
    return [_indices(low, mixed(static, dynamic)) for static, dynamic in lists]


def _subview(low: Lowering, op: memref.SubviewOp) -> Sequence[SSAValue]:
    whole, (offsets, sizes, steps) = View.of(low, op.source), _placement(low, op)
    kept = kept_axes(sizes, shape_of(op.result.type))
    strides = [low.mul(whole.strides[axis], steps[axis]) for axis in kept]
    part = replace(whole, offset=whole.position(low, offsets), sizes=[sizes[axis] for axis in kept], strides=strides)
    return [part.descriptor(low, op.result.type)]


def _reinterpret(low: Lowering, op: memref.ReinterpretCastOp) -> Sequence[SSAValue]:
    (offset,), sizes, strides = _placement(low, op)
    return [
        replace(View.of(low, op.source), offset=offset, sizes=sizes, strides=strides).descriptor(low, op.result.type)
    ]


def _collapse(low: Lowering, op: memref.CollapseShapeOp) -> Sequence[SSAValue]:
    view, sizes, strides = View.of(low, op.src), [], []
    for group in groups_of(op.reassociation):
        sizes.append(_product(low, (view.sizes[axis] for axis in group)))
        stride = view.strides[group[0]]
        for axis in group[1:]:  # That of the last axis that has more than one element.
            size, own = view.sizes[axis], view.strides[axis]
            if isinstance(size, int):
                stride = stride if size == 1 else own
            else:
                stride = low.select(low.compare("eq", size, 1), low.integer(stride), low.integer(own))
        strides.append(stride)
    return [replace(view, sizes=sizes, strides=strides).descriptor(low, op.result.type)]


def _expand(low: Lowering, op: memref.ExpandShapeOp) -> Sequence[SSAValue]:
    view, sizes = View.of(low, op.src), _indices(low, mixed(op.static_output_shape, op.operands[1:]))
    strides = [
        low.mul(stride, inner)
        for stride, group in zip(view.strides, groups_of(op.reassociation), strict=True)
        for inner in row_major(low, [sizes[axis] for axis in group])
    ]
    return [replace(view, sizes=sizes, strides=strides or [1] * len(sizes)).descriptor(low, op.result.type)]


def _transpose(low: Lowering, op: memref.TransposeOp) -> Sequence[SSAValue]:
    view, order = View.of(low, op.operands[0]), op.permutation.data
    axes = order.eval(range(order.num_dims), [])
    sizes, strides = ([numbers[axis] for axis in axes] for numbers in (view.sizes, view.strides))
    return [replace(view, sizes=sizes, strides=strides).descriptor(low, op.result_types[0])]


def _view(low: Lowering, op: Operation) -> Sequence[SSAValue]:
    source, shift, *dynamic = op.operands
    view = View.of(low, source)
    return _dense(low, op, view.allocated, view.address(low, [low[shift]]), _sizes(low, op.result_types[0], dynamic))


def _metadata(low: Lowering, op: Operation) -> Sequence[SSAValue]:
    view = View.of(low, op.operands[0])
    base = replace(view, offset=0, sizes=[], strides=[]).descriptor(low, op.result_types[0])
    return [base, *map(low.integer, (view.offset, *view.sizes, *view.strides))]


def _get_global(low: Lowering, op: memref.GetGlobalOp) -> Sequence[SSAValue]:
    memory = low.address_of(op.name_.root_reference.data)
    return _dense(low, op, memory, memory, _sizes(low, op.memref.type, []))


def convert_global(low: Lowering, op: memref.GlobalOp) -> Operation:
    element, shape = low.type(element_of(op.type)), shape_of(op.type)
    count = prod(shape)
    flat, value, body = array_of(count, element), None, Region()
    if isinstance(op.initial_value, DenseIntOrFPElementsAttr):
        value = DenseIntOrFPElementsAttr.new([TensorType(element, [count]), op.initial_value.data])
    elif op.initial_value is not None:
        zero = llvm.ZeroOp(result_types=[flat])
        body.add_block(Block([zero, llvm.ReturnOp(zero.results[0])]))
    linkage = "private" if is_private(op) and op.initial_value is not None else "external"
    alignment = op.alignment.value.data if op.alignment else None
    constant = op.constant is not None
    return llvm.GlobalOp(flat, op.sym_name, linkage, constant=constant, value=value, alignment=alignment, body=body)


def _same_descriptor(low: Lowering, op: Operation) -> Sequence[SSAValue]:
    low.type(op.result_types[0])
    return [low[op.operands[0]]]


RULES: dict[str, Rule] = {
    "memref.alloc": _allocate,
    "memref.alloca": _allocate,
    "memref.assume_alignment": _same_descriptor,
    "memref.cast": _same_descriptor,
    "memref.collapse_shape": _collapse,
    "memref.copy": _copy,
    "memref.dealloc": lambda low, op: low.call("free", [View.of(low, op.operands[0]).allocated]),
    "memref.dim": _dim,
    "memref.expand_shape": _expand,
    "memref.extract_aligned_pointer_as_index": lambda low, op: [
        low.make(llvm.PtrToIntOp(View.of(low, op.operands[0]).aligned))
    ],
    "memref.extract_strided_metadata": _metadata,
    "memref.get_global": _get_global,
    "memref.load": _load,
    "memref.rank": lambda low, op: [low.integer(len(shape_of(op.operand_types[0])))],
    "memref.reinterpret_cast": _reinterpret,
    "memref.store": _store,
    "memref.subview": _subview,
    "memref.transpose": _transpose,
    "memref.view": _view,
}
