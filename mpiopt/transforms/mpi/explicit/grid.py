"""This rank's place in a grid, as values computed once in each function."""

from collections.abc import Callable, Hashable, Sequence
from math import prod
from typing import TypeVar, cast

from xdsl.dialects.builtin import DenseArrayBase, DictionaryAttr, IntegerAttr, SymbolRefAttr, i16, i32
from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.calls import reached_from
from mpiopt.ir.diagnostics import CompileError, note
from mpiopt.ir.dialects import dlti, mpi, mpix, shard
from mpiopt.ir.symbols import lookup, members
from mpiopt.transforms.mpi.explicit.code import Code, Index
from mpiopt.transforms.mpi.explicit.functions import given_world

Axes = tuple[int, ...]

KERNEL_GRID = "shard.grid"

_T = TypeVar("_T")


class Grid:
    """The ranks of `mpi.comm_world` in row-major order.

    A fact is computed by `prologue` when it is first asked for, and kept in `facts` for the ops that follow.
    """

    def __init__(self, op: shard.GridOp, prologue: Code, facts: dict[Hashable, object]) -> None:
        if 0 in op.sizes:
            raise CompileError(f"@{op.sym_name.data} has no ranks", op)
        if len(op.sizes) > mpix.MAX_GRID_RANK:
            raise CompileError(f"@{op.sym_name.data} has more than {mpix.MAX_GRID_RANK} axes", op)
        self.op = op
        self._code = prologue
        self._facts = facts

    def _once(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        if key not in self._facts:
            self._facts[key] = compute()
        return cast(_T, self._facts[key])

    @property
    def axes(self) -> Axes:
        return tuple(range(len(self.op.sizes)))

    @property
    def world(self) -> SSAValue:
        return given_world(self._code.anchor) or self._once(
            "world", lambda: self._code.make(mpi.CommWorldOp(), "world")
        )

    def _ask(self, name: str, query: type[mpi.CommQuery]) -> Index:
        stated = dlti.query(self._code.anchor, f"MPI:comm_world_{name}")
        if isinstance(stated, IntegerAttr):
            return int(stated.value.data)
        return self._once(name, lambda: self._code.index(self._code.make(query(self.world), name)))

    @property
    def rank(self) -> Index:
        return self._ask("rank", mpi.CommRankOp)

    @property
    def _stated_ranks(self) -> int:
        return prod(size for size in self.op.sizes if size is not None)

    def size(self, axis: int) -> Index:
        def compute() -> Index:
            if self.op.sizes.count(None) == 1:
                return self._code.div(self._ask("size", mpi.CommSizeOp), self._stated_ranks)
            properties = {"shape": self.op.shape, "axis": IntegerAttr(axis, i32)}
            query = mpix.GridSizeOp(operands=[self.world], properties=properties, result_types=[i32])
            return self._code.index(self._code.make(query))

        return self.op.sizes[axis] or self._once((self.op, "size", axis), compute)

    def sizes(self, axes: Axes) -> list[Index]:
        return [self.size(axis) for axis in axes]

    def members(self, axes: Axes) -> Index:
        return self._once((self.op, "members", axes), lambda: self._code.product(self.sizes(axes)))

    def stride(self, axis: int) -> Index:
        return self.members(self.axes[axis + 1 :])

    def coordinate(self, axis: int) -> Index:
        def compute() -> Index:
            quotient = self._code.div(self.rank, self.stride(axis))
            return self._code.rem(quotient, self.size(axis)) if axis else quotient

        return self._once((self.op, "coordinate", axis), compute)

    def coordinates(self, axes: Axes) -> list[Index]:
        return [self.coordinate(axis) for axis in axes]

    def position(self, axes: Axes) -> Index:
        """This rank's number within its group."""
        if axes == self.axes:
            return self.rank
        return self._once(
            (self.op, "position", axes), lambda: self._code.linearize(self.coordinates(axes), self.sizes(axes))
        )

    def moved(self, code: Code, rank: Index, axes: Axes, start: Sequence[Index], end: Sequence[Index]) -> Index:
        """The rank that one reaches from `rank` by going from `start` to `end` along `axes`."""
        for axis, old, new in zip(axes, start, end, strict=True):
            rank = code.add(rank, code.mul(code.sub(new, old), self.stride(axis)))
        return rank

    def member(self, code: Code, axes: Axes, coordinates: Sequence[Index]) -> Index:
        """The rank of the member of this rank's group that has these coordinates."""
        if axes == self.axes:
            return code.linearize(coordinates, self.sizes(axes))
        return self.moved(code, self.rank, axes, self.coordinates(axes), coordinates)

    def communicator(self, axes: Axes) -> SSAValue:
        def split() -> SSAValue:
            code = self._code
            first = self.member(code, axes, [0] * len(axes))
            group = DictionaryAttr({"axes": DenseArrayBase.from_list(i16, axes), "shape": self.op.shape})
            operands = [self.world, code.int32(first), code.int32(self.position(axes))]
            op = mpi.CommSplitOp(operands=operands, result_types=[None, mpi.CommType()], attributes={mpix.GROUP: group})
            return code.make(op, "group")

        return self.world if axes == self.axes else self._once((self.op, "communicator", axes), split)

    def check_world(self) -> None:
        """Stop a program that was launched on a number of ranks that the grid does not have."""
        code, stated, name = self._code, self._stated_ranks, self.op.sym_name.data
        if None not in self.op.sizes:
            size = self._ask("size", mpi.CommSizeOp)
            code.require(code.compare(size, "eq", stated), f"the grid @{name} needs exactly {stated} ranks")
        elif stated > 1:
            left_over = code.rem(self._ask("size", mpi.CommSizeOp), stated)
            code.require(code.compare(left_over, "eq", 0), f"the grid @{name} needs a multiple of {stated} ranks")


def kernel_grid(function: Operation) -> shard.GridOp | None:
    """The grid that a local kernel names, or that its ops name, or else the module's only one."""
    if (named := function.attributes.get(KERNEL_GRID)) is not None:
        grid = lookup(function, named.root_reference.data) if isinstance(named, SymbolRefAttr) else None
        if not isinstance(grid, shard.GridOp):
            raise CompileError(f"'{KERNEL_GRID}' must name a grid, not {named}", function)
        return grid
    users = {op.grid_op: op for op in reached_from(function) if isinstance(op, shard.GridUser)}
    if len(users) > 1:
        first, second, *_ = users.values()
        notes = [note("it already uses another here", first)]
        raise CompileError("a kernel runs on one grid", second, hint="use one grid with enough axes", notes=notes)
    grids = list(users) or [op for op in members(function.parent_op() or function) if isinstance(op, shard.GridOp)]
    if len(grids) > 1:
        hint = f"say which with the attribute {KERNEL_GRID} = @{grids[0].sym_name.data}"
        raise CompileError("this kernel could run on any of several grids", function, hint=hint)
    return grids[0] if grids else None


def neighbour(code: Code, grid: Grid, axes: Axes, device: Sequence[Index] | None, step: int) -> tuple[Index, Index]:
    """Whether `device`, or else this rank, has a neighbour one `step` along `axes`, and if so its rank."""
    sizes = grid.sizes(axes)
    start = grid.coordinates(axes) if device is None else [device[axis] for axis in axes]
    rank = grid.rank if device is None else code.linearize(device, grid.sizes(grid.axes))
    position = code.add(code.linearize(start, sizes), step)
    exists = code.compare(position, "sge", 0) if step < 0 else code.compare(position, "slt", grid.members(axes))
    if len(axes) == 1:
        return exists, code.add(rank, code.mul(step, grid.stride(axes[0])))
    return exists, grid.moved(code, rank, axes, start, code.delinearize(position, sizes))


def call(code: Code, op: type[Operation], *operands: SSAValue, reduction: mpi.Reduction | None = None) -> None:
    """Emit an MPI call that has no result."""
    properties = {} if reduction is None else {"op": IntegerAttr(reduction.value, i32)}
    code.emit(op.create(operands=operands, properties=properties))
