"""Lower the `shard` ops of per-rank code to MPI calls on memrefs.

    %sum = shard.all_reduce %x on @grid grid_axes = [1] : memref<8xf32> -> memref<8xf32>

becomes

    %group = mpi.comm_split(%world, %row_start, %column) {mpix.group = ...} : !mpi.comm
    %sum = memref.alloc() : memref<8xf32>
    mpi.allreduce(%x, %sum, MPI_SUM, %group) : memref<8xf32>, memref<8xf32>

Tensors are bridged by `bufferization` ops. Afterwards no function holds a `shard` op.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from xdsl.dialects.builtin import SymbolRefAttr, TensorType, UnitAttr
from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis.calls import reached_from
from mpiopt.ir.diagnostics import CompileError, warn
from mpiopt.ir.dialects import bufferization, func, mpi, shard
from mpiopt.ir.dialects._common import element_of
from mpiopt.ir.passes import Pass
from mpiopt.ir.symbols import references
from mpiopt.transforms.mpi.explicit import messages
from mpiopt.transforms.mpi.explicit.code import Code, Index, buffer_type, erase, replace
from mpiopt.transforms.mpi.explicit.collectives import Collective
from mpiopt.transforms.mpi.explicit.functions import free_if_local, functions
from mpiopt.transforms.mpi.explicit.grid import KERNEL_GRID, Grid, kernel_grid, neighbour
from mpiopt.transforms.mpi.explicit.shardings import pass_shardings_as_tables, shard_shape, sharding_of


@dataclass(frozen=True)
class ConvertShardToMPI(Pass):
    """Lower the shard ops of per-rank code to MPI calls on memrefs."""

    name: ClassVar[str] = "convert-shard-to-mpi"
    needs_module: ClassVar[bool] = True

    def run(self, root: Operation) -> None:
        if any(op.name == "core.kernel" for op in root.walk()):
            from mpiopt.transforms.mpi.plan_messages import PlanMessages

            PlanMessages().run(root)
        for function in functions(root):
            if "mpiopt.local" in function.attributes and (grid := kernel_grid(function)):
                function.attributes[KERNEL_GRID] = SymbolRefAttr(grid.sym_name)  # Its entry point will need to know.
        grids: dict[shard.GridOp, None] = {}
        for function in functions(root):
            lowering = _FunctionLowering(function)
            lowering.run()
            grids |= lowering.grids
        for op in list(root.walk()):
            if op.dialect_name() == "shard" and not isinstance(op, shard.GridOp):
                raise CompileError(f"'{op.name}' must be in a 'func.func' to be lowered", op)
            if isinstance(op, mpi.InitOp) and op.next_op:
                for grid in grids:
                    Grid(grid, Code(op.next_op), {}).check_world()
        named = {reference.root_reference for op in root.walk() for reference in references(op)}
        for op in list(root.walk()):
            if isinstance(op, shard.GridOp) and op.sym_name not in named:
                erase(op)


class _FunctionLowering:
    def __init__(self, function: func.FuncOp) -> None:
        self.function = function
        self.grids: dict[shard.GridOp, None] = {}
        self.facts: defaultdict[Block, dict[Hashable, object]] = defaultdict(dict)
        self.starts_mpi = cache(_starts_mpi)
        self.markers: list[Operation] = []
        """Each keeps a prologue ahead of the code that is written for the same op."""

    def run(self) -> None:
        ops = [op for op in self.function.walk() if op.name.startswith("shard.")]
        if ops and "mpiopt.kernel" in self.function.attributes and "mpiopt.local" not in self.function.attributes:
            hint = "run sharding-propagation and shard-partition first"
            warn("this kernel is not partitioned, so every rank will compute all of it", self.function, hint=hint)
        for op in ops:
            if isinstance(op, shard.GetShardingOp):
                replace(op, sharding_of(op, op.source).results)
        for op in ops:
            if isinstance(op, shard.ShardOp):
                replace(op, [op.src])
            elif isinstance(op, shard.ShardShapeOp):
                sharding = sharding_of(op, op.sharding)
                _replace_by_indices(op, shard_shape(Code(op), self.grid(op, sharding.grid_op), op, sharding))
            elif isinstance(op, shard.CollectiveOp | shard.UpdateHaloOp):
                _lower_communication(op, self.grid(op, op.grid_op))
            elif query := _QUERIES.get(type(op)):
                assert isinstance(op, shard.GridUser)
                _replace_by_indices(op, query(Code(op), self.grid(op, op.grid_op), op))
        for marker in self.markers:
            erase(marker)
        pass_shardings_as_tables(self.function)
        for op in ops:
            if isinstance(op, shard.ShardingOp):
                for use in op.result.uses:
                    raise CompileError(f"a sharding cannot pass through '{use.operation.name}'", use.operation)
                erase(op)

    def grid(self, user: Operation, op: shard.GridOp) -> Grid:
        """Ranks and communicators are made outside every loop and branch around `user`, but not before `mpi.init`."""
        self.grids[op] = None
        anchor = user
        while (outer := anchor.parent_op()) and outer is not self.function and not self.starts_mpi(outer):
            anchor = outer
        assert anchor.parent is not None
        self.markers.append(Code(anchor).emit(mpi.CommWorldOp()))
        return Grid(op, Code(self.markers[-1]), self.facts[anchor.parent])


def _starts_mpi(op: Operation) -> bool:
    return any(isinstance(inner, mpi.InitOp) for inner in reached_from(op))


def _replace_by_indices(op: Operation, numbers: Sequence[Index]) -> None:
    replace(op, Code(op).values(numbers))


def _neighbours(code: Code, grid: Grid, op: shard.NeighborsLinearIndicesOp) -> list[Index]:
    device = [code.index(coordinate) for coordinate in op.device]
    return [code.select(*neighbour(code, grid, op.split_axes.get_values(), device, step), -1) for step in (-1, 1)]


_QUERIES: dict[type[Operation], Callable[[Code, Grid, Any], Sequence[Index]]] = {
    shard.GridShapeOp: lambda code, grid, op: grid.sizes(op.queried),
    shard.ProcessMultiIndexOp: lambda code, grid, op: grid.coordinates(op.queried),
    shard.ProcessLinearIndexOp: lambda code, grid, op: [grid.rank],
    shard.NeighborsLinearIndicesOp: _neighbours,
}

_MESSAGES: dict[type[Operation], Callable[[Code, Grid, Any, SSAValue], SSAValue]] = {
    shard.SendOp: messages.lower_send,
    shard.RecvOp: messages.lower_recv,
    shard.ShiftOp: messages.lower_shift,
    shard.UpdateHaloOp: messages.lower_update_halo,
}


def _lower_communication(op: shard.CollectiveOp | shard.UpdateHaloOp, grid: Grid) -> None:
    code, source, result_type = Code(op), op.operands[0], op.result.type
    in_place = isinstance(op, shard.UpdateHaloOp)
    if isinstance(source.type, TensorType):
        properties = {} if in_place else {"read_only": UnitAttr()}
        types = [buffer_type(source.type)]
        source = code.make(
            bufferization.ToBufferOp.create(operands=[source], result_types=types, properties=properties)
        )
    if lower := _MESSAGES.get(type(op)):
        buffer = lower(code, grid, op, source)
    else:
        assert isinstance(op, shard.CollectiveOp)
        buffer = Collective(code, grid, op, source, element_of(result_type)).run()
    if isinstance(result_type, TensorType):
        dense = code.cast(buffer, buffer_type(result_type))
        replace(op, [code.make(bufferization.ToTensorOp(dense, restrict=True, writable=True))])
        return
    replace(op, [code.cast(buffer, result_type)])
    if not in_place:
        free_if_local(buffer)
