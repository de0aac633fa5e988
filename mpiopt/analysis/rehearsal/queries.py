"""The ops that tell a rank where it is."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod

from xdsl.ir import Operation

from mpiopt.analysis.rehearsal.local_ops import Rule
from mpiopt.analysis.rehearsal.requests import check_all_complete
from mpiopt.analysis.rehearsal.values import Comm, Number, Origin, Value, derived
from mpiopt.analysis.rehearsal.world import Rank, coordinates, grid_sizes
from mpiopt.ir.dialects import mpi, mpix, shard
from mpiopt.ir.dialects._common import integers

Shape = Sequence[int | None]


def _sizes(rank: Rank, shape: Shape) -> tuple[int, ...]:
    return grid_sizes([max(size or 0, 0) for size in shape], len(rank.world.ranks))


def _linear(point: Sequence[int], sizes: Sequence[int]) -> int:
    return sum(coordinate * prod(sizes[axis + 1 :]) for axis, coordinate in enumerate(point))


def _members(origin: Sequence[int], sizes: Sequence[int], axes: Sequence[int]) -> tuple[int, ...]:
    places = (dict(zip(axes, place, strict=True)) for place in product(*(range(sizes[axis]) for axis in axes)))
    return tuple(_linear([place.get(axis, own) for axis, own in enumerate(origin)], sizes) for place in places)


def group_of(rank: Rank, shape: Shape, axes: Sequence[int]) -> Comm:
    """The ranks of a grid that differ from this one only along `axes`."""
    sizes = _sizes(rank, shape)
    return Comm(_members(coordinates(rank.number, sizes), sizes, axes))


def member_at(rank: Rank, op: shard.CollectiveOp) -> Number | None:
    """The position in its group of the op's root, source or destination."""
    if op.peer is None:
        return None
    sizes, point = _sizes(rank, op.grid_op.sizes), list(map(rank.number_of, op.peer))
    return derived(_linear([number.value for number in point], [sizes[axis] for axis in op.axes]), point)


def _of_rank(op: Operation, value: int) -> Number:
    return Number(value, origin=Origin("the rank is read here", op))


def _comm_size(rank: Rank, op: mpi.CommSizeOp) -> list[Value]:
    size = len(rank.comm_of(op.comm).members)
    origin = Origin("the size of a communicator that holds only some ranks is read here", op)
    return [Number(size, origin=origin if size < len(rank.world.ranks) else None)]


def _coordinates(rank: Rank, op: shard.ProcessMultiIndexOp) -> list[Value]:
    point = coordinates(rank.number, _sizes(rank, op.grid_op.sizes))
    return [_of_rank(op, point[axis]) for axis in op.queried]


def _neighbours(rank: Rank, op: shard.NeighborsLinearIndicesOp) -> list[Value]:
    sizes, point = _sizes(rank, op.grid_op.sizes), list(map(rank.number_of, op.device))
    origin = [number.value % size for number, size in zip(point, sizes, strict=True)]
    line = [-1, *_members(origin, sizes, op.split_axes.get_values()), -1]
    here = line.index(_linear(origin, sizes))
    return [derived(line[here + step], point) for step in (-1, 1)]


def _grid_size(rank: Rank, op: mpix.GridSizeOp) -> list[Value]:
    return [Number(_sizes(rank, integers(op.shape))[op.axis.value.data])]


def _finalize(rank: Rank, op: Operation) -> list[Value]:
    check_all_complete(rank, op, "at 'mpi.finalize'")
    return []


RULES: dict[str, Rule] = {
    "mpi.init": lambda rank, op: [],
    "mpi.finalize": _finalize,
    "mpi.comm_world": lambda rank, op: [rank.world.comm],
    "mpi.comm_rank": lambda rank, op: [_of_rank(op, rank.comm_of(op.comm).members.index(rank.number))],
    "mpi.comm_size": _comm_size,
    "mpi.error_class": lambda rank, op: [],
    "mpi.retval_check": lambda rank, op: [Number(-(op.errclass.data == "MPI_SUCCESS"))],
    "mpix.grid_size": _grid_size,
    "shard.grid_shape": lambda rank, op: [Number(_sizes(rank, op.grid_op.sizes)[axis]) for axis in op.queried],
    "shard.process_linear_index": lambda rank, op: [_of_rank(op, rank.number)],
    "shard.process_multi_index": _coordinates,
    "shard.neighbors_linear_indices": _neighbours,
}
"""They give an op's results, other than a return code. Every call succeeds."""
