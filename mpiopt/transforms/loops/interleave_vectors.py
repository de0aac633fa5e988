"""Has a stencil compute several vectors of a row side by side, in stages that each read only a few rows.

    for k: a[k] = x1[k] + x2[k] + ... + x9[k]

runs as

    for k step 8 vectors { for each vector: part = x1 + ... + x5;  for each: part += x6 + ... + x9;  for each: store }

The rows of a stencil often lie a power of two apart, and so share the sets of the first-level cache. Misses in one set
wait for each other, while those in the lines of one row do not. Neighbours in a row come from aligned loads too, which
adjacent vectors share. Every element sees the same operations in the same order.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Attribute

from mpiopt.analysis import cost
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core.builder import names_bound_by
from mpiopt.transforms.kernel_pass import KernelPass, statements
from mpiopt.transforms.loops.schedule import innermost_span, touches_of
from mpiopt.transforms.loops.stages import in_stages, is_wide

MOST_VECTORS = 8
RESULT_REGISTERS = 12
MOST_WORK = 400
"""The C compiler makes a copy of the body for each vector."""
MOST_OPS = 600


@dataclass(frozen=True)
class InterleaveVectors(KernelPass):
    """Compute several vectors of a stencil's row side by side."""

    name = "interleave-vectors"

    def rewrite(self, kernel: core.KernelOp) -> None:
        for nest in statements(kernel.body):
            if isinstance(nest, tile.NestOp) and _has_long_rows(nest) and gains_abreast(nest):
                results = len(nest.operands) * max(nest.spec.steps, default=1)
                vectors = max(min(RESULT_REGISTERS // results, MOST_VECTORS), 2)
                nest.spec = notation.replace(nest.spec, abreast=vectors)


def _has_long_rows(nest: tile.NestOp) -> bool:
    """What is left over at the ends of a row runs slowly, and in three dimensions that is much of it."""
    return nest.spec.joined or (0 < len(nest.domain) <= 2 and cost.nominal_extent(nest.domain[-1].extent) >= 256)


def gains_abreast(nest: tile.NestOp) -> bool:
    """A stencil of few rows gains only while they are in the cache. Fed from memory, it was measured to lose."""
    if not _is_a_plain_stencil(nest):
        return False
    computed = {value for op in nest.body.ops if op.name != "arith.constant" for value in op.results}
    return _is_in_a_wavefront(nest) or is_wide(in_stages(core.yielded(nest.body), computed))


def _is_in_a_wavefront(nest: tile.NestOp) -> bool:
    loop = nest.parent_op()
    return isinstance(loop, scf.ForOp) and bool(notation.symbols_in(nest.box) & names_bound_by(loop.body.block.ops))


def _is_a_plain_stencil(nest: tile.NestOp) -> bool:
    """Whether it reads an array in three places or more, with no guard, and only stores what it computes."""
    spec, ops = nest.spec, list(nest.body.ops)
    if not nest.domain or spec.ordered or spec.slight or any(output.combine for output in spec.outputs):
        return False
    if any(isinstance(op, core.WhenOp | core.LetOp) for op in ops) or innermost_span(nest) != nest.domain[-1]:
        return False
    if len(ops) > MOST_OPS or cost.work(nest) * max(spec.steps, default=1) > MOST_WORK:
        return False
    point = tuple(span.index for span in nest.domain)
    touches = touches_of(nest)
    shifted = [touch for touch in touches if tuple(index - index.offset for index in touch.at) == point]
    fills_lanes = {value.type for value in core.yielded(nest.body)} == {_widest_float(nest)}
    in_place = all(touch in shifted for touch in touches if touch.array in nest.operands)
    return fills_lanes and in_place and len(shifted) >= len({touch.array for touch in shifted}) + 2


def _widest_float(nest: tile.NestOp) -> Attribute:
    """The one with as many lanes as the nest's vectors."""
    return f64 if any(cost.element_bytes(v.type) == 8 for op in nest.body.ops for v in op.results) else f32
