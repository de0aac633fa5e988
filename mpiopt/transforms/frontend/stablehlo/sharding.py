"""Shardy's annotations, and `shard_map` with its collectives.

What the body of a `shard_map` computes depends on the size of the mesh, so it gets the meaning that it has at the
exported size. A value that differs between devices is an array with a leading axis for each mesh axis, split over the
grid. A collective is then an ordinary read or reduction along those axes, and the messages are derived like any others.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from math import prod

import numpy as np
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, i64

from mpiopt.ir.diagnostics import CompileError, Where
from mpiopt.ir.dialects import sdy
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ZERO, Condition, Index, below, delinearize, linearize, product
from mpiopt.transforms.frontend.stablehlo.elementwise import literal
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Operands, Results, Rules, result_kind
from mpiopt.transforms.frontend.stablehlo.movement import distinct, with_entry
from mpiopt.transforms.frontend.stablehlo.reductions import accumulate, combiners_of
from mpiopt.transforms.frontend.stablehlo.tensors import Device, Scalar, Tensor

RULES = Rules()

Split = tuple[tuple[int, ...], ...]


def split_of(sharding: sdy.Sharding, mesh: sdy.Mesh, rank: int, where: Where) -> Split | None:
    """The grid dimensions of each axis, or None where the sharding leaves everything open."""
    names = [name for axes in sharding.split for name in axes]
    if len(sharding.split) != rank or len(set(names)) != len(names):
        raise CompileError(f"the sharding {sharding} does not suit an array of {rank} axes", where)
    for name in names:
        if name not in mesh.names:
            hint = "a kernel runs on one grid: export with one mesh that has all the axes"
            raise CompileError(f"the mesh has no axis '{name}'", where, hint=hint)
    if dict(sharding.others).get("unreduced"):
        raise CompileError("an array cannot be left unreduced", where, hint="let the compiler place the reduction")
    if not rank or (not names and any(sharding.open)):
        return None
    return tuple(tuple(map(mesh.names.index, axes)) for axes in sharding.split)


def placed(c: Lowering, x: Tensor, split: Split | None) -> Tensor:
    if split is None or not x.is_stored:
        return x
    with c.varying(x.varies):
        return c.stored(x.kind, c.builder.place(c.array(x), [*((axis,) for axis in x.varies), *split]))


@RULES.of("sdy.sharding_constraint", "sdy.reshard")
def _constraint(c: Lowering, op: TableOp, operands: Operands) -> Results:
    (x,) = operands
    return placed(c, x, split_of(op.get("sharding", sdy.ShardingAttr).data, c.mesh, len(x.shape), c.builder.location))


@RULES.of("sdy.sharding_group")
def _sharding_group(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return ()


def _sizes(c: Lowering, axes: Sequence[int]) -> Point:
    return tuple(Index.of(c.mesh.sizes[axis]) for axis in axes)


def _number(c: Lowering, axes: Sequence[int]) -> Index:
    """The position of the current device among those along some mesh axes."""
    return linearize([c.device.get(axis, ZERO) for axis in axes], _sizes(c, axes))


def _device(c: Lowering, axes: Sequence[int], number: Index) -> Device:
    return {**c.device, **dict(zip(axes, delinearize(number, _sizes(c, axes)), strict=True))}


def _equal_parts(c: Lowering, extent: Index, count: Index) -> Index:
    c.require([below(extent % count, 1)], f"shard_map needs {extent} to be a multiple of {count}")
    return extent // count


@RULES.of("sdy.manual_computation")
def _manual_computation(c: Lowering, op: TableOp, operands: Operands) -> Results:
    """Along a mesh axis of size 1 the body sees whole arrays, which are then split like any others."""
    names = op.get("manual_axes", sdy.ManualAxesAttr).data
    manual = [axis for axis in map(c.mesh.names.index, names) if c.mesh.sizes[axis] > 1]

    def splits(x: Tensor, sharding: sdy.Sharding) -> tuple[Split | None, list[list[int]]]:
        split = split_of(sharding, c.mesh, len(x.shape), c.builder.location)
        return split, [[axis for axis in axes if axis in manual] for axes in split or [()] * len(x.shape)]

    def enter(x: Tensor, sharding: sdy.Sharding) -> Tensor:
        split, cuts = splits(x, sharding)
        x = placed(c, x, split)
        if split is None or not any(cuts):
            return x
        shape = [_equal_parts(c, extent, product(_sizes(c, axes))) for extent, axes in zip(x.shape, cuts, strict=True)]

        def element(at: Point) -> Scalar:
            return c.read(x, [_number(c, axes) * n + i for axes, n, i in zip(cuts, shape, at, strict=True)])

        with c.varying([*x.varies, *(axis for axes in cuts for axis in axes)]):
            return placed(
                c, c.make(x.kind, shape, element), tuple(tuple(a for a in s if a not in manual) for s in split)
            )

    def leave(x: Tensor, sharding: sdy.Sharding) -> Tensor:
        split, cuts = splits(x, sharding)

        def element(at: Point) -> Scalar:
            device, local = {**c.device, **dict.fromkeys(manual, ZERO)}, []
            for axes, extent, index in zip(cuts, x.shape, at, strict=True):
                device |= zip(axes, delinearize(index // extent, _sizes(c, axes)), strict=True)
                local.append(index % extent if axes else index)
            return c.read(x, local, device)

        with c.varying(axis for axis in x.varies if axis not in manual):
            shape = [extent * product(_sizes(c, axes)) for extent, axes in zip(x.shape, cuts, strict=True)]
            return placed(c, c.make(x.kind, shape, element), split)

    inputs, outputs = (op.get(name, sdy.ShardingsAttr).data for name in ("in_shardings", "out_shardings"))
    arguments = [enter(*pair) for pair in zip(operands, inputs, strict=True)]
    outer, c.manual = c.manual, (*c.manual, *manual)
    results = c.run(op.blocks[0], arguments)
    c.manual = outer
    return [leave(*pair) for pair in zip(results, outputs, strict=True)]


@RULES.of("partition_id", "replica_id")
def _partition_id(c: Lowering, op: TableOp, operands: Operands) -> Results:
    with c.varying(c.manual):
        return c.make(result_kind(op), (), lambda _: _number(c, range(len(c.mesh.sizes)) if "part" in op.name else ()))


def _looked_up(c: Lowering, table: Sequence[int], position: Index) -> Index:
    """An entry of a table, with each run of consecutive numbers as one piece."""
    starts = [n for n in range(len(table)) if n == 0 or table[n] != table[n - 1] + 1]
    lengths = [end - start for start, end in zip(starts, [*starts[1:], len(table)], strict=True)]
    return c.index(c.choose(position, lengths, i64, lambda piece, rest: rest + table[starts[piece]]), i64)


@dataclass(frozen=True)
class Groups:
    """The groups of devices that a collective runs in."""

    rows: list[list[int]]
    axes: Sequence[int]
    """The mesh axes that a group spans, major first."""
    is_regular: bool
    """Whether each group is all the devices along `axes`. Otherwise `axes` is the whole mesh."""

    @staticmethod
    def of(c: Lowering, op: TableOp) -> Groups:
        table = op.get("replica_groups", DenseIntOrFPElementsAttr)
        rows = np.reshape(op.integers("replica_groups"), table.get_shape())
        if sorted(rows.flat) != list(range(prod(c.mesh.sizes))) or rows.ndim != 2:
            hint = "call it inside jax.shard_map"
            raise CompileError(
                f"the groups of '{op.name}' must cover the mesh's devices", c.builder.location, hint=hint
            )
        devices, everything = np.arange(rows.size).reshape(c.mesh.sizes), range(len(c.mesh.sizes))
        for axes in (axes for count in range(len(c.manual) + 1) for axes in permutations(c.manual, count)):
            lines = devices.transpose([*(axis for axis in everything if axis not in axes), *axes])
            if sorted(lines.reshape(-1, prod(c.mesh.sizes[axis] for axis in axes)).tolist()) == sorted(rows.tolist()):
                return Groups(rows.tolist(), axes, True)
        return Groups(rows.tolist(), everything, False)

    @property
    def size(self) -> Index:
        return Index.of(len(self.rows[0]))

    def rank(self, c: Lowering) -> Index:
        """Of the current device in its group."""
        if self.is_regular:
            return _number(c, self.axes)
        ranks = {device: rank for row in self.rows for rank, device in enumerate(row)}
        return _looked_up(c, [ranks[device] for device in sorted(ranks)], _number(c, self.axes))

    def member(self, c: Lowering, rank: Index) -> Device:
        if not self.is_regular:
            rows = {device: row for row in self.rows for device in row}
            table = [member for device in sorted(rows) for member in rows[device]]
            rank = _looked_up(c, table, _number(c, self.axes) * self.size + rank)
        return _device(c, self.axes, rank)

    def shared(self, x: Tensor) -> list[int]:
        """The mesh axes along which a result differs that all members of a group get."""
        return [axis for axis in x.varies if axis not in self.axes] if self.is_regular else list(self.axes)


def _all_reduced(c: Lowering, op: TableOp, groups: Groups, x: Tensor) -> Tensor:
    members = _sizes(c, groups.axes) if groups.is_regular else (groups.size,)

    def term(skipped: int, at: Point) -> Scalar:
        return c.read(x, at[len(members) :], groups.member(c, linearize(at[: len(members)], members) + skipped))

    with c.varying(groups.shared(x)):
        if combiners := combiners_of(op.blocks[0]):
            kept = range(len(members), len(members) + len(x.shape))
            return c.reduce(x.kind, (*members, *x.shape), kept, combiners[0], partial(term, 0))
        members, first = (groups.size - 1,), c.make(x.kind, x.shape, lambda at: c.read(x, at, groups.member(c, ZERO)))
        return accumulate(
            c, op.blocks[0], [first], (*members, *x.shape), range(1, len(x.shape) + 1), [partial(term, 1)]
        )[0]


@RULES.of("all_reduce")
def _all_reduce(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return [_all_reduced(c, op, Groups.of(c, op), x) for x in operands]


@RULES.of("reduce_scatter")
def _reduce_scatter(c: Lowering, op: TableOp, operands: Operands) -> Results:
    (x,), groups = operands, Groups.of(c, op)
    (axis,), total = distinct([op.integer("scatter_dimension")], len(x.shape)), _all_reduced(c, op, groups, x)
    part = _equal_parts(c, x.shape[axis], groups.size)
    with c.varying([*x.varies, *groups.axes]):
        shape = with_entry(x.shape, axis, part)
        return c.make(x.kind, shape, lambda at: c.read(total, with_entry(at, axis, groups.rank(c) * part + at[axis])))


@RULES.of("all_gather", "all_to_all")
def _concatenating(c: Lowering, op: TableOp, operands: Operands) -> Results:
    """Each device lays end to end what the members have for it: all of their array, or its own part of it."""
    groups, is_gather = Groups.of(c, op), op.mnemonic == "all_gather"
    joined = op.integer("all_gather_dim" if is_gather else "concat_dimension")
    cut = joined if is_gather else op.integer("split_dimension")

    def received(x: Tensor) -> Tensor:
        piece = x.shape if is_gather else with_entry(x.shape, cut, _equal_parts(c, x.shape[cut], groups.size))

        def element(at: Point) -> Scalar:
            local = with_entry(at, joined, at[joined] % piece[joined])
            if not is_gather:
                local = with_entry(local, cut, groups.rank(c) * piece[cut] + local[cut])
            return c.read(x, local, groups.member(c, at[joined] // piece[joined]))

        with c.varying(groups.shared(x) if is_gather else [*x.varies, *groups.axes]):
            return c.make(x.kind, with_entry(piece, joined, piece[joined] * groups.size), element)

    return list(map(received, operands))


@RULES.of("collective_permute")
def _collective_permute(c: Lowering, op: TableOp, operands: Operands) -> Results:
    """Where the pairs are the same along every line of some mesh axes, only those axes enter the access."""
    (x,), pairs = operands, op.integers("source_target_pairs")
    sources = np.full(prod(c.mesh.sizes), -1)
    sources[list(pairs[1::2])] = pairs[::2]
    coordinates = np.indices(c.mesh.sizes).reshape(len(c.mesh.sizes), -1)
    origins = np.where(sources < 0, -1, coordinates[:, sources])

    def table_along(axes: Sequence[int]) -> list[int] | None:
        sizes = [c.mesh.sizes[axis] for axis in axes]
        table: dict[int, int] = {}
        for here, there in zip(coordinates.T, origins.T, strict=True):
            stays = all(there[axis] in (here[axis], -1) for axis in range(len(here)) if axis not in axes)
            target, source = (
                linearize([Index.of(int(p[a])) for a in axes], _sizes(c, axes)).offset for p in (here, there)
            )
            source = -1 if (there < 0).any() else source
            if table.setdefault(target, source) != source or not stays:
                return None
        return [table[target] for target in range(prod(sizes))]

    candidates = [[], *([axis] for axis in c.manual), list(range(len(c.mesh.sizes)))]
    axes, table = next((axes, table) for axes in candidates if (table := table_along(axes)) is not None)

    def element(at: Point) -> Scalar:
        source = _looked_up(c, table, _number(c, axes))
        arrived = partial(c.read, x, at, _device(c, axes, source))
        return c.when([Condition(source)], x.kind, arrived, partial(literal, c, 0, x.kind))

    with c.varying([*x.varies, *axes]):
        return c.make(x.kind, x.shape, element)
