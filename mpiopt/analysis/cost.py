"""Rough sizes and costs. Extents are known only at run time, so choices are made for nominal ones."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from math import prod

from xdsl.dialects.builtin import FixedBitwidthType
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.analysis.accesses import reads_of
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.index import Index

NOMINAL_EXTENT = 1024
NOMINAL_RANKS = 8
LEAST_REUSE = 64
"""How often a contraction uses each element that it reads, at nominal sizes."""

_FREE = {"arith.constant", "core.read", "core.index", "core.when", "core.yield"}
_CASTS = {"arith.extf", "arith.extsi", "arith.extui", "arith.index_cast", "arith.index_castui", "arith.bitcast"}
_SLOW = {"arith.divf", "arith.remf", "arith.divsi", "arith.divui", "arith.remsi", "arith.remui", "math.sqrt"}


def element_bytes(element: Attribute) -> int:
    return (element.bitwidth + 7) // 8 if isinstance(element, FixedBitwidthType) else 8


@lru_cache(maxsize=4096)
def nominal(index: Index) -> int:
    value = index.substitute(dict.fromkeys(index.symbols, NOMINAL_EXTENT)).constant
    assert value is not None
    return value


def nominal_extent(extent: Index) -> int:
    return max(nominal(extent), 1 if extent.constant is not None else NOMINAL_EXTENT // 8)


def nominal_volume(shape: Iterable[Index]) -> int:
    return prod(map(nominal_extent, shape))


def nominal_bytes(value: SSAValue) -> int:
    """What an array takes up. A scalar counts as nothing."""
    kind = value.type
    return nominal_volume(kind.shape) * element_bytes(kind.element) if isinstance(kind, core.ArrayType) else 0


def work(op: Operation) -> int:
    """The arithmetic in one run of a body, counted in additions. Moving and widening data is free."""
    names = [inner.name for inner in op.walk() if inner is not op and inner.name not in _FREE | _CASTS]
    return sum(8 if name in _SLOW else 16 if name.startswith("math.") and name != "math.absf" else 1 for name in names)


def size(op: Operation) -> int:
    return sum(1 for _ in op.walk())


def is_contraction(op: Operation) -> bool:
    """Whether `op` sums products that it forms many times from the same elements, as a matmul does."""
    if not isinstance(op, core.ComputeOp) or [output.combine for output in op.spec.outputs] != ["addf"]:
        return False
    names = {span.name for span in op.domain if span.extent != 1}
    reads = [inner for inner in op.walk() if isinstance(inner, core.ReadOp)]
    reused = [names - {name for index in read.spec.at for name in index.symbols} for read in reads]
    value = core.yielded(op.body)[0].owner
    return isinstance(value, Operation) and value.name == "arith.mulf" and len(reads) >= 2 and all(reused)


def reuses_all_it_reads(op: core.ComputeOp | tile.NestOp) -> bool:
    """Whether `op` is a plain reduction, with no guard or lookup, that does far more arithmetic than it reads."""
    indices = {span.index for span in op.domain}
    if not all(output.combine and indices.issuperset(output.at) for output in op.spec.outputs):
        return False
    if any(isinstance(inner, core.WhenOp | core.LetOp) for inner in op.body.ops):
        return False
    unused = ([s.extent for s in op.domain if s.name not in notation.symbols_in(read.at)] for read in reads_of(op))
    return all(nominal_volume(extents) >= LEAST_REUSE for extents in unused)
