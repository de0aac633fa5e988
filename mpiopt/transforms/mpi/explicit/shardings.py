"""`!shard.sharding` values in per-rank code: the shapes that they imply, and their form as data."""

from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, DictionaryAttr, IntegerType, TensorType, i16, i64
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import func, shard, tensor
from mpiopt.ir.dialects.shard.attributes import mixed
from mpiopt.transforms.mpi.explicit.code import Code, Index, erase
from mpiopt.transforms.mpi.explicit.collectives import share
from mpiopt.transforms.mpi.explicit.functions import retype
from mpiopt.transforms.mpi.explicit.grid import Grid

_TABLES = [TensorType(element, [DYNAMIC_INDEX] * 2) for element in (i16, i64, i64)]


def sharding_of(user: Operation, value: SSAValue) -> shard.ShardingOp:
    """The op that made a sharding, or the sharding of a tensor."""
    while not isinstance(op := value.owner, shard.ShardingOp):
        if isinstance(op, shard.GetShardingOp):
            value = op.source
        elif isinstance(op, shard.ShardOp):
            value = op.sharding
        else:
            raise CompileError(
                f"'{user.name}' needs a sharding that is known at compile time",
                user,
                hint="let it come from a 'shard.sharding' in this function, directly or through 'shard.shard'",
            )
    return op


def shard_shape(code: Code, grid: Grid, op: shard.ShardShapeOp, sharding: shard.ShardingOp) -> list[Index]:
    extents = [code.index(extent) for extent in mixed(op, op.dims, op.dims_dynamic)]
    device = [code.index(coordinate) for coordinate in mixed(op, op.device, op.device_dynamic)]
    halos, boundaries = iter(sharding.halo_sizes), sharding.boundaries()
    for axis, grid_axes in enumerate(sharding.split_axes.data):
        if not grid_axes:
            continue
        if axis >= len(extents):
            raise CompileError(f"the sharding splits axis {axis}, which 'dims' does not have", op)
        if max(grid_axes) >= len(device):
            raise CompileError(f"'device' has no coordinate for grid axis {max(grid_axes)}", op)
        position = code.linearize([device[grid_axis] for grid_axis in grid_axes], grid.sizes(grid_axes))
        if edges := [code.index(edge) for edge in boundaries.get(axis, ())]:
            extents[axis] = code.sub(edges[1], edges[0])
            for piece in range(1, len(edges) - 1):
                length = code.sub(edges[piece + 1], edges[piece])
                extents[axis] = code.select(code.compare(position, "eq", piece), length, extents[axis])
        else:
            _, own = share(code, extents[axis], grid.members(grid_axes), position)
            extents[axis] = code.add(own, code.add(code.index(next(halos, 0)), code.index(next(halos, 0))))
    return extents


def _table(code: Code, rows: Sequence[Sequence[Index]], element: IntegerType, padding: int) -> SSAValue:
    width = max(map(len, rows), default=0)
    cells = [code.value(cell, element) for row in rows for cell in (*row, *[padding] * (width - len(row)))]
    table = code.make(
        tensor.FromElementsOp.create(operands=cells, result_types=[TensorType(element, [len(rows), width])])
    )
    return code.make(tensor.CastOp.create(operands=[table], result_types=[TensorType(element, [DYNAMIC_INDEX] * 2)]))


def _as_tables(code: Code, op: shard.ShardingOp) -> list[SSAValue]:
    axes, halos, boundaries = op.split_axes.data, iter(op.halo_sizes), op.boundaries()
    halo_rows = [[next(halos), next(halos)] if split else [0, 0] for split in axes if op.halo_sizes]
    offset_rows = [boundaries.get(axis, []) for axis in range(len(axes)) if boundaries]
    return [_table(code, axes, i16, -1), _table(code, halo_rows, i64, 0), _table(code, offset_rows, i64, DYNAMIC_INDEX)]


def _expanded(value_type: Attribute) -> list[Attribute]:
    return list(_TABLES) if isinstance(value_type, shard.ShardingType) else [value_type]


def pass_shardings_as_tables(function: func.FuncOp) -> None:
    """Between functions a sharding is three tables with a row for each axis: grid axes, halo sizes and offsets."""
    for key, types in (("arg_attrs", function.function_type.inputs), ("res_attrs", function.function_type.outputs)):
        if isinstance(each := function.properties.get(key), ArrayAttr):
            pairs = zip(each.data, types, strict=True)
            function.properties[key] = ArrayAttr(
                attributes if new == old else DictionaryAttr({}) for attributes, old in pairs for new in _expanded(old)
            )
    retype(function, _expanded)

    tables: dict[SSAValue, Sequence[SSAValue]] = {}
    entry = function.body.first_block
    arguments = [argument for argument in (entry.args if entry else ()) if argument.type == shard.ShardingType()]
    for argument in arguments:
        tables[argument] = [argument.block.insert_arg(table, argument.index) for table in _TABLES]

    def spread(op: Operation) -> list[SSAValue]:
        operands: list[SSAValue] = []
        for operand in op.operands:
            if isinstance(operand.type, shard.ShardingType):
                operands += tables.get(operand) or _as_tables(Code(op), sharding_of(op, operand))
            else:
                operands.append(operand)
        return operands

    old_calls = []
    for op in list(function.walk()):
        if not isinstance(op, func.CallOp | func.ReturnOp):
            continue
        op.operands = spread(op)
        if shard.ShardingType() in op.result_types:
            assert isinstance(op, func.CallOp)
            new_types = [new for old in op.result_types for new in _expanded(old)]
            results = iter(Code(op).emit(func.CallOp(op.callee, op.operands, new_types)).results)
            for old in op.results:
                tables[old] = [next(results) for _ in _expanded(old.type)]
                if old.type != shard.ShardingType():
                    old.replace_all_uses_with(tables[old][0])
            old_calls.append(op)
    for value in tables:
        for use in value.uses:
            sharding_of(use.operation, value)
    for op in old_calls:
        erase(op)
    for argument in arguments:
        argument.block.erase_arg(argument)
