"""The ops that a rank runs by itself: integer arithmetic and memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseIntOrFPElementsAttr, IntegerAttr, MemRefType, ShapedType
from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.findings import Doubt
from mpiopt.analysis.rehearsal import memory
from mpiopt.analysis.rehearsal.requests import hand_over, release, touch
from mpiopt.analysis.rehearsal.values import Number, Value, View, bits_of, derived, digest, is_integer
from mpiopt.analysis.rehearsal.world import TILE_EXTENT, Aborted, Rank
from mpiopt.ir.dialects import arith, memref
from mpiopt.ir.dialects._common import kept_axes, mixed, shape_of
from mpiopt.ir.integers import INTEGER_RULES, IntegerRule, compare_integers, signed, unsigned
from mpiopt.ir.symbols import lookup

Rule = Callable[[Rank, Any], Sequence[Value] | None]
"""Gives an op's results, or None if they are unknown."""

_WRITTEN = {"memref.store": 1, "memref.copy": 1, "bufferization.materialize_in_destination": 1}
_SHAPE_QUERIES = ("memref.dim", "memref.rank", "tensor.dim", "tensor.rank")
_READERS = ("memref.load", "bufferization.to_tensor", *_WRITTEN)


def accesses(op: Operation) -> tuple[list[SSAValue], list[SSAValue]]:
    """The operands that an op's effects depend on, and the memrefs that it may write."""
    buffers = [operand for operand in op.operands if isinstance(operand.type, MemRefType)]
    if op.name in _SHAPE_QUERIES:
        return [], []
    if op.name in _READERS:
        written = [op.operands[_WRITTEN[op.name]]] if op.name in _WRITTEN else []
    elif op.dialect_name() == "linalg" and hasattr(op, "outs"):
        written = [output for output in op.outs if output in buffers]
    else:
        return list(op.operands), buffers
    return [operand for operand in op.operands if operand not in written], written


def touch_unknown(rank: Rank, op: Operation, written: Sequence[SSAValue]) -> None:
    """Check the buffers of an op that has no rule."""
    is_understood = op.name in _READERS or op.dialect_name() == "linalg"
    gives_view = any(kind.name.endswith("memref") for kind in op.result_types)
    for operand in op.operands:
        value = rank.values[operand]
        if not is_understood:
            hand_over(rank, [value])
        if isinstance(value, View) and gives_view and op.dialect_name() == "memref":
            value.storage.blurred = True
        elif isinstance(value, View) and op.name not in _SHAPE_QUERIES:
            writes = is_understood and operand in written
            touch(rank, op, value, writes=writes, doubt=Doubt.NONE if is_understood else Doubt.GUESSED)


# Integers


def _integers(rank: Rank, op: Operation) -> list[Number] | None:
    kinds = (*op.operand_types, *op.result_types)
    return list(map(rank.number_of, op.operands)) if all(map(is_integer, kinds)) else None


def _result(op: Operation, value: int, sources: Sequence[Number]) -> list[Value]:
    return [derived(signed(value, bits_of(op.results[0].type)), sources)]


def _constant(rank: Rank, op: Operation) -> list[Value] | None:
    value = op.get_attr_or_prop("value")
    return _result(op, value.value.data, ()) if isinstance(value, IntegerAttr) else None


def _binary(rule: IntegerRule, rank: Rank, op: Operation) -> list[Value] | None:
    operands = _integers(rank, op)
    value = rule(operands[0].value, operands[1].value, bits_of(op.results[0].type)) if operands else None
    return None if operands is None or value is None else _result(op, value, operands)


def _cast(rank: Rank, op: Operation) -> list[Value] | None:
    if (operands := _integers(rank, op)) is None:
        return None
    value = operands[0].value
    return _result(op, unsigned(value, bits_of(op.operands[0].type)) if op.name[-2:] == "ui" else value, operands)


def _compare(rank: Rank, op: arith.CmpiOp | arith.CmpfOp) -> list[Value] | None:
    """Floats are compared by the hashes that stand for them, so that `a < b` and `a >= b` stay opposite."""
    if not is_integer(op.results[0].type) or op.mnemonic in ("true", "false", "ord", "uno"):
        return None
    a, b = map(rank.number_of, op.operands)
    predicate = op.mnemonic if isinstance(op, arith.CmpiOp) else op.mnemonic[1:]
    return _result(op, compare_integers(predicate, a.value, b.value, bits_of(op.operands[0].type)), [a, b])


def resting_on(value: Value, condition: Number) -> Value:
    """`value`, as the one that `condition` picked."""
    if isinstance(value, Number):
        return derived(value.value, [value, condition])
    return replace(value, doubt=max(value.doubt, condition.doubt)) if isinstance(value, View) else value


def _select(rank: Rank, op: Operation) -> list[Value] | None:
    if not is_integer(op.operands[0].type):
        return None
    condition = rank.number_of(op.operands[0])
    if op.results[0].type.name.startswith(("mpi.", "memref")):
        rank.doubt = max(rank.doubt, condition.doubt)
    return [resting_on(rank.values[op.operands[1 if condition.value else 2]], condition)]


def _require(holds: bool, sources: Iterable[Number], doubt: Doubt = Doubt.NONE) -> None:
    if not holds and derived(0, sources, doubt).doubt < Doubt.GUESSED:
        raise Aborted


def _assert(rank: Rank, op: Operation) -> list[Value]:
    condition = rank.number_of(op.operands[0])
    _require(bool(condition.value), [condition], rank.doubt)
    return []


# Memory


def _sizes(rank: Rank, shape: Sequence[int], dynamic: Iterable[SSAValue]) -> list[Number]:
    given = iter(dynamic)
    sizes = [rank.number_of(next(given) if size == DYNAMIC_INDEX else size) for size in shape]
    _require(all(size.value >= 0 for size in sizes), sizes, rank.doubt)
    return sizes


def _allocate(rank: Rank, op: Operation) -> list[Value]:
    kind = op.results[0].type
    assert isinstance(kind, MemRefType)
    sizes = _sizes(rank, kind.get_shape(), op.operands)
    view = memory.allocate(kind.element_type, sizes, digest(rank.world.salt(op), ()))
    if op.name == "memref.alloca":
        rank.scopes[-1].append((view.storage, op))
    return [view]


def _free(rank: Rank, op: Operation) -> list[Value] | None:
    release(rank, op, rank.view_of(op.operands[0]).storage)
    return None if op.results else []


def _global(rank: Rank, op: memref.GetGlobalOp) -> list[Value]:
    name = op.name_.root_reference.data
    if name not in rank.globals:
        view = rank.globals[name] = rank.unknown_view(op.memref.type, digest(rank.world.salt(op), ()))
        declared = getattr(lookup(op, name), "properties", {})
        table = declared.get("initial_value")
        is_table = "constant" in declared and is_integer(view.element) and view.count.value <= memory.FOLLOWED
        if is_table and isinstance(table, DenseIntOrFPElementsAttr):
            memory.write(view, [Number(int(value)) for value in table.get_values()])
    return [rank.globals[name]]


def _cell(rank: Rank, op: memref.LoadOp | memref.StoreOp, *, writes: bool) -> View:
    view, indices = rank.view_of(op.memref), list(map(rank.number_of, op.indices))
    is_inside = all(0 <= index.value < size.value for index, size in zip(indices, view.sizes, strict=True))
    _require(is_inside, [*indices, *view.sizes], rank.doubt)
    cell = memory.cell_of(view, indices)
    touch(rank, op, cell, writes=writes)
    return cell


def _load(rank: Rank, op: memref.LoadOp) -> list[Value]:
    cell = _cell(rank, op, writes=False)
    value = memory.load(cell, cell.offset)
    if isinstance(value, Number):
        origin = derived(0, [value, *map(rank.number_of, op.indices)]).origin
        return [
            rank.unknown(cell.element, value, 0)
            if isinstance(cell.element, MemRefType)
            else replace(value, origin=origin)
        ]
    return [value]


def _store(rank: Rank, op: memref.StoreOp) -> list[Value]:
    cell, value = _cell(rank, op, writes=True), rank.values[op.value]
    if cell.doubt == Doubt.GUESSED and len(cell.storage.cells) > 0:
        hand_over(rank, [cell])
        cell.storage.cells.clear()
    memory.write(cell, [resting_on(value, Number(0, cell.doubt))])
    if cell.storage.blurred or cell.doubt == Doubt.GUESSED:
        hand_over(rank, [value])
    return []


def _copy(rank: Rank, op: Operation) -> list[Value]:
    source, target = map(rank.view_of, op.operands)
    touch(rank, op, source, writes=False)
    touch(rank, op, target, writes=True)
    memory.copy(source, target)
    return []


def _fill(rank: Rank, op: Operation) -> list[Value] | None:
    value, view = (rank.values[operand] for operand in op.operands)
    if not isinstance(view, View) or view.count.value > memory.FOLLOWED or op.operands[0].type != view.element:
        return None
    touch(rank, op, view, writes=True)
    memory.write(view, [value] * view.count.value)
    return []


def _dim(rank: Rank, op: Operation) -> list[Value] | None:
    kind, axis = op.operands[0].type, rank.number_of(op.operands[1]).value
    if isinstance(kind, ShapedType) and 0 <= axis < kind.get_num_dims():
        return [rank.view_of(op.operands[0]).sizes[axis]]
    return [Number(TILE_EXTENT, Doubt.GUESSED)]


def _same_view(rank: Rank, op: Operation) -> list[Value] | None:
    view, kind = rank.view_of(op.operands[0]), op.results[0].type
    if not isinstance(kind, MemRefType) or kind.get_num_dims() != len(view.sizes):
        return None
    axes = zip(kind.get_shape(), view.sizes, strict=True)
    return [replace(view, sizes=tuple(size if static == DYNAMIC_INDEX else Number(static) for static, size in axes))]


def _subview(rank: Rank, op: memref.SubviewOp) -> list[Value]:
    view, written = rank.view_of(op.source), mixed(op.static_sizes, op.sizes)
    lists = mixed(op.static_offsets, op.offsets), written, mixed(op.static_strides, op.strides)
    offsets, sizes, steps = (list(map(rank.number_of, numbers)) for numbers in lists)
    for offset, size, step, extent in zip(offsets, sizes, steps, view.sizes, strict=True):
        fits = size.value > 0 and 0 <= offset.value <= extent.value - 1 - (size.value - 1) * step.value
        _require(fits or size.value == 0, (offset, size, step, extent), rank.doubt)
    start, kept = memory.cell_of(view, offsets), kept_axes(written, shape_of(op.result.type))
    strides = tuple(view.strides[axis] * steps[axis].value for axis in kept)
    doubt = derived(0, [*sizes, *steps], start.doubt).doubt
    return [replace(start, sizes=tuple(sizes[axis] for axis in kept), strides=strides, doubt=doubt)]


def _reshape(rank: Rank, op: Operation) -> list[Value] | None:
    view, shape = rank.view_of(op.operands[0]), shape_of(op.results[0].type)
    if not memory.is_dense(view) or (len(shape) > 1 and shape.count(DYNAMIC_INDEX) != len(op.operands) - 1):
        return None
    sizes = [view.count] if len(shape) == 1 else _sizes(rank, shape, op.operands[1:])
    return [replace(view, sizes=tuple(sizes), strides=memory.dense_strides(sizes))]


RULES: dict[str, Rule] = {
    **{f"arith.{name}": partial(_binary, rule) for name, rule in INTEGER_RULES.items()},
    **{f"arith.{name}": _cast for name in ("extsi", "extui", "trunci", "index_cast", "index_castui")},
    "arith.constant": _constant,
    "arith.cmpi": _compare,
    "arith.cmpf": _compare,
    "arith.select": _select,
    "cf.assert": _assert,
    "linalg.fill": _fill,
    "memref.alloc": _allocate,
    "memref.alloca": _allocate,
    "memref.dealloc": _free,
    "memref.realloc": _free,
    "memref.get_global": _global,
    "memref.load": _load,
    "memref.store": _store,
    "memref.copy": _copy,
    "memref.dim": _dim,
    "tensor.dim": _dim,
    "memref.cast": _same_view,
    "memref.assume_alignment": _same_view,
    "memref.subview": _subview,
    "memref.collapse_shape": _reshape,
    "memref.expand_shape": _reshape,
}
