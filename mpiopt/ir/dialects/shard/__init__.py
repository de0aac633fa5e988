"""Upstream's `shard` dialect: a grid of ranks, how tensors are split over it, and collectives along its axes."""

from xdsl.ir import Dialect

from mpiopt.ir.dialects.shard.attributes import AxisArrayAttr, Reduction, ReductionAttr, ShardingType
from mpiopt.ir.dialects.shard.collectives import (
    AllGatherOp,
    AllReduceOp,
    AllSliceOp,
    AllToAllOp,
    BroadcastOp,
    CollectiveOp,
    GatherOp,
    RecvOp,
    ReduceOp,
    ReduceScatterOp,
    RootedOp,
    ScatterOp,
    SendOp,
    ShiftOp,
)
from mpiopt.ir.dialects.shard.grid import (
    GridOp,
    GridShapeOp,
    GridUser,
    NeighborsLinearIndicesOp,
    ProcessLinearIndexOp,
    ProcessMultiIndexOp,
)
from mpiopt.ir.dialects.shard.sharding import GetShardingOp, ShardingOp, ShardOp, ShardShapeOp, UpdateHaloOp

__all__ = [
    "DIALECT",
    "AllGatherOp",
    "AllReduceOp",
    "AllSliceOp",
    "AllToAllOp",
    "AxisArrayAttr",
    "BroadcastOp",
    "CollectiveOp",
    "GatherOp",
    "GetShardingOp",
    "GridOp",
    "GridShapeOp",
    "GridUser",
    "NeighborsLinearIndicesOp",
    "ProcessLinearIndexOp",
    "ProcessMultiIndexOp",
    "RecvOp",
    "ReduceOp",
    "ReduceScatterOp",
    "Reduction",
    "ReductionAttr",
    "RootedOp",
    "ScatterOp",
    "SendOp",
    "ShardOp",
    "ShardShapeOp",
    "ShardingOp",
    "ShardingType",
    "ShiftOp",
    "UpdateHaloOp",
]

DIALECT = Dialect(
    "shard",
    [
        *(GridOp, GridShapeOp, NeighborsLinearIndicesOp, ProcessLinearIndexOp, ProcessMultiIndexOp),
        *(GetShardingOp, ShardingOp, ShardOp, ShardShapeOp, UpdateHaloOp),
        *(AllGatherOp, AllReduceOp, AllSliceOp, AllToAllOp, ReduceScatterOp),
        *(BroadcastOp, GatherOp, ReduceOp, ScatterOp, RecvOp, SendOp, ShiftOp),
    ],
    [AxisArrayAttr, ReductionAttr, ShardingType],
)
