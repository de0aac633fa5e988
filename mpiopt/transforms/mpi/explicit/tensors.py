"""What each op on tensors does to buffers. A rule sees operands that are memrefs already, and gives the results."""

from collections.abc import Callable, Sequence
from itertools import count
from itertools import product as cartesian
from typing import Any

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseIntOrFPElementsAttr,
    MemRefType,
    TensorType,
)
from xdsl.ir import Operation, SSAValue
from xdsl.traits import SymbolTable

from mpiopt.ir.dense import is_splat
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import arith, memref, tensor
from mpiopt.ir.dialects._common import element_of, groups_of, kept_axes, mixed, shape_of
from mpiopt.ir.symbols import symbols_in
from mpiopt.transforms.mpi.explicit.code import Code, Index, buffer_type, inline

Take = Callable[[SSAValue], SSAValue]
"""Gives a buffer with an operand's contents that the rule may overwrite."""

Rule = Callable[[Code, Any, Take], Sequence[SSAValue]]


def _new(code: Code, op: Operation, extents: Sequence[Index], result: int = 0) -> SSAValue:
    array = op.results[result].type
    return code.allocate(extents, element_of(array), None, shape_of(array))


def _filled(
    code: Code, op: Operation, extents: Sequence[Index], element: Callable[[list[Index]], SSAValue]
) -> SSAValue:
    buffer = _new(code, op, extents)
    with code.loops(extents) as at:
        code.store(element(at), buffer, at)
    return buffer


def _declared(op: Operation, dynamic: Sequence[SSAValue] = ()) -> list[Index]:
    """The extents of the result of an op that has an operand for each '?'."""
    sizes = iter(dynamic)
    return [next(sizes) if extent == DYNAMIC_INDEX else extent for extent in shape_of(op.results[0].type)]


def _place(code: Code, part: SSAValue, whole: SSAValue, offsets: Sequence[Index]) -> None:
    with code.loops(code.extents(part)) as at:
        code.store(code.load(part, at), whole, code.shifted(at, offsets))


def _elementwise(code: Code, op: Operation, take: Take) -> list[SSAValue]:
    extents = code.extents(next(operand for operand in op.operands if isinstance(operand.type, MemRefType)))
    buffers = [_new(code, op, extents, result) for result in range(len(op.results))]
    with code.loops(extents) as at:
        operands = [code.load(value, at) if isinstance(value.type, MemRefType) else value for value in op.operands]
        types = [element_of(result) for result in op.result_types]
        scalar = code.emit(op.create(operands=operands, result_types=types, properties=dict(op.properties)))
        for value, buffer in zip(scalar.results, buffers, strict=True):
            code.store(value, buffer, at)
    return buffers


def _constant(code: Code, op: arith.ConstantOp, take: Take) -> list[SSAValue]:
    dense, module = op.value, op.parent_op()
    if not isinstance(dense, DenseIntOrFPElementsAttr):
        raise CompileError("only a dense constant can be put in a buffer", op)
    if not len(dense):
        return [_new(code, op, _declared(op))]
    if is_splat(dense):
        first = {"value": next(iter(dense.iter_attrs()))}
        element = code.make(arith.ConstantOp.create(properties=first, result_types=[dense.get_element_type()]))
        return [_filled(code, op, _declared(op), lambda at: element)]
    while module and not module.has_trait(SymbolTable):
        module = module.parent_op()
    assert module is not None
    taken, array = symbols_in(module), buffer_type(op.result.type)
    name = next(name for number in count(len(taken)) if (name := f"constant{number}") not in taken)
    table = memref.GlobalOp.private_constant(name, array, dense)
    table.location = op.location
    module.regions[0].block.insert_op_before(table, next(iter(module.regions[0].ops)))
    return [code.make(memref.GetGlobalOp(name, array))]


def _from_elements(code: Code, op: tensor.FromElementsOp, take: Take) -> list[SSAValue]:
    buffer = _new(code, op, _declared(op))
    for element, at in zip(op.elements, cartesian(*map(range, shape_of(op.result.type))), strict=True):
        code.store(element, buffer, at)
    return [buffer]


def _generate(code: Code, op: tensor.GenerateOp, take: Take) -> list[SSAValue]:
    return [_filled(code, op, _declared(op, op.operands), lambda at: inline(code, op.body.block, at)[0])]


def _insert(code: Code, op: tensor.InsertOp, take: Take) -> list[SSAValue]:
    buffer = take(op.dest)
    code.store(op.scalar, buffer, op.indices)
    return [buffer]


def _slice(
    code: Code, op: tensor.ExtractSliceOp | tensor.InsertSliceOp, part: SSAValue
) -> tuple[list[Index], Callable[[list[Index]], list[Index]]]:
    """The extents of a slice, and the index in the whole array of each index in the slice."""
    sizes = mixed(op.static_sizes, op.sizes)
    offsets, strides = mixed(op.static_offsets, op.offsets), mixed(op.static_strides, op.strides)
    kept = kept_axes(sizes, shape_of(part.type))

    def in_whole(at: list[Index]) -> list[Index]:
        steps = dict(zip(kept, at, strict=True))
        return code.shifted(offsets, [code.mul(steps.get(axis, 0), stride) for axis, stride in enumerate(strides)])

    return [sizes[axis] for axis in kept], in_whole


def _extract_slice(code: Code, op: tensor.ExtractSliceOp, take: Take) -> list[SSAValue]:
    extents, in_whole = _slice(code, op, op.result)
    return [_filled(code, op, extents, lambda at: code.load(op.source, in_whole(at)))]


def _insert_slice(code: Code, op: tensor.InsertSliceOp, take: Take) -> list[SSAValue]:
    buffer = take(op.dest)
    extents, in_whole = _slice(code, op, op.source)
    with code.loops(extents) as at:
        code.store(code.load(op.source, at), buffer, in_whole(at))
    return [buffer]


def _pad(code: Code, op: tensor.PadOp, take: Take) -> list[SSAValue]:
    low, high = mixed(op.static_low, op.low), mixed(op.static_high, op.high)
    extents = code.shifted(code.shifted(code.extents(op.source), low), high)
    buffer = _filled(code, op, extents, lambda at: inline(code, op.region.block, at)[0])
    _place(code, op.source, buffer, low)
    return [buffer]


def _concat(code: Code, op: tensor.ConcatOp, take: Take) -> list[SSAValue]:
    axis, extents = op.dim.value.data, code.extents(op.inputs[0])
    starts: list[Index] = [0]
    for part in op.inputs:
        starts.append(code.add(starts[-1], code.extent(part, axis)))
    extents[axis] = starts.pop()
    buffer = _new(code, op, extents)
    for part, start in zip(op.inputs, starts, strict=True):
        _place(code, part, buffer, [start if other == axis else 0 for other in range(len(extents))])
    return [buffer]


def _reshaped(code: Code, op: Operation, take: Take, extents: Sequence[Index]) -> list[SSAValue]:
    return [code.reshaped(take(op.operands[0]), extents, buffer_type(op.results[0].type))]


def _collapse(code: Code, op: tensor.CollapseShapeOp, take: Take) -> list[SSAValue]:
    extents = code.extents(op.src)
    return _reshaped(code, op, take, [code.product(extents[a] for a in group) for group in groups_of(op.reassociation)])


_RULES: dict[str, Rule] = {
    "arith.constant": _constant,
    "tensor.cast": lambda code, op, take: [code.cast(take(op.source), buffer_type(op.dest.type))],
    "tensor.collapse_shape": _collapse,
    "tensor.concat": _concat,
    "tensor.dim": lambda code, op, take: [code.make(memref.DimOp(op.source, op.index))],
    "tensor.empty": lambda code, op, take: [_new(code, op, _declared(op, op.operands))],
    "tensor.expand_shape": lambda code, op, take: _reshaped(
        code, op, take, mixed(op.static_output_shape, op.dynamic_output_shape)
    ),
    "tensor.extract": lambda code, op, take: [code.load(op.tensor, op.indices)],
    "tensor.extract_slice": _extract_slice,
    "tensor.from_elements": _from_elements,
    "tensor.generate": _generate,
    "tensor.insert": _insert,
    "tensor.insert_slice": _insert_slice,
    "tensor.pad": _pad,
    "tensor.rank": lambda code, op, take: [code.value(len(shape_of(op.tensor.type)))],
    "tensor.reshape": lambda code, op, take: [code.reshaped_by(take(op.source), op.shape, buffer_type(op.result.type))],
    "tensor.splat": lambda code, op, take: [_filled(code, op, _declared(op, op.dynamicSizes), lambda at: op.input)],
}


def rule_for(op: Operation) -> Rule:
    if rule := _RULES.get(op.name):
        return rule
    if op.name.startswith(("arith.", "math.")) and all(isinstance(result, TensorType) for result in op.result_types):
        return _elementwise
    hint = "run convert-shard-to-mpi first" if op.name.startswith("shard.") else "write it with linalg or scf loops"
    raise CompileError(f"'{op.name}' on tensors cannot be lowered in per-rank code", op, hint=hint)
