"""Hands matrix products to the packed micro-kernel.

    nest %c [b, i, j, k] [Output([b, i, j], combine="addf")] { read %a[b, i, k] * read %w[k, j] }

becomes

    tile.gemm %c, %a, %w [b, i, j, k]

Any sum of products qualifies in which one index runs along the result's rows and one operand, one along its last axis
and the other operand, and one along both operands alone, each at a constant stride. The other indices loop around it.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import bf16, f32, f64
from xdsl.ir import Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import Index
from mpiopt.targets.helpers import integer_macro
from mpiopt.transforms.kernel_pass import KernelPass, erase, statements
from mpiopt.transforms.prologue import Prologue

NARROWEST = 4
"""A product with fewer rows, columns or terms is better done by plain vector loops."""


@dataclass(frozen=True)
class SelectGemms(KernelPass):
    """Compute the nests that are matrix products with the packed, register-blocked micro-kernel."""

    name = "select-gemms"

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue, scratch = Prologue(kernel), None
        for nest in statements(kernel.body):
            if not isinstance(nest, tile.NestOp) or not (found := _as_product(nest)):
                continue
            if scratch is None:
                size = tile.Reservation(Index.of(integer_macro("MPIOPT_GEMM_SCRATCH")), workspace=True)
                scratch = prologue.hoist(tile.ReserveOp(size, types=[tile.BytesType()])).result
                scratch.name_hint = "panels"
            spec, left, right = found
            if (clear := nest.prev_op) and _only_clears_for(clear, nest, spec):
                erase(clear)
                spec = notation.replace(spec, overwrites=True)
            Builder.at(prologue.symbols, nest).insert(tile.GemmOp(spec, [nest.operands[0], left, right, scratch]))
            erase(nest)


def _factor(value: SSAValue) -> core.ReadOp | None:
    op = value.owner
    if isinstance(op, Operation) and op.name == "arith.extf" and (op.operands[0].type, value.type) == (bf16, f32):
        op = op.operands[0].owner
    return op if isinstance(op, core.ReadOp) else None


def _strides_along(index: Index, at: tuple[Index, ...], array: SSAValue) -> bool:
    """Whether the access moves through memory at a constant stride. A halo is contiguous only past its split axes."""
    kind, name = array_type(array), str(index)
    looked_up = (
        max((a + 1 for a, split in enumerate(kind.layout) if split), default=0)
        if kind.geometry.fetched == "halo"
        else 0
    )
    linear = [position.linear_in(name) for position in at]
    return all(form and form[0].constant is not None for form in linear) and name not in notation.symbols_in(
        at[:looked_up]
    )


def _as_product(nest: tile.NestOp) -> tuple[tile.Contraction, SSAValue, SSAValue] | None:
    (output, *others), term = nest.spec.outputs, core.yielded(nest.body)[0]
    product = term.owner
    if others or output.combine != "addf" or term.type not in (f32, f64) or not output.at:
        return None
    if not isinstance(product, Operation) or product.name != "arith.mulf" or product.parent is not nest.body:
        return None
    a, b = map(_factor, product.operands)
    if not a or not b or a.result.type != b.result.type or any(isinstance(op, core.LetOp) for op in nest.body.ops):
        return None
    if not all(index.name for index in output.at) or len(set(output.at)) < len(output.at):
        return None
    left, right = (b, a) if output.at[-1].name in notation.symbols_in(a.spec.at) else (a, b)
    accesses = (output.at, nest.operands[0]), (left.spec.at, left.array), (right.spec.at, right.array)

    def longest(*presence: bool) -> core.Span | None:
        spans = [
            span
            for span in nest.domain
            if tuple(span.name in notation.symbols_in(at) for at, _ in accesses) == presence
            and all(_strides_along(span.index, *access) for access in accesses)
            and cost.nominal_extent(span.extent) >= NARROWEST
            and (presence != (True, False, True) or span.index == output.at[-1])
        ]
        return max(reversed(spans), key=lambda span: cost.nominal_extent(span.extent), default=None)

    roles = [
        span for span in (longest(True, True, False), longest(True, False, True), longest(False, True, True)) if span
    ]
    if len(roles) < 3 or output.at != tuple(i for i in output.at if any(i == s.index for s in nest.domain)):
        return None
    domain = (*(span for span in nest.domain if span not in roles), *roles)
    label = nest.spec.label.replace("compute", "multiply", 1)
    return tile.Contraction(domain, label, output.at, left.spec.at, right.spec.at), left.array, right.array


def _only_clears_for(clear: Operation, nest: tile.NestOp, spec: tile.Contraction) -> bool:
    """Whether `clear` zeroes just what the product then writes once."""
    if not isinstance(clear, tile.NestOp) or clear.spec.label != "clear" or clear.operands[0] is not nest.operands[0]:
        return False
    parts = {span.index: span.part for span in spec.domain[:-1]}
    return len(parts) == len(spec.target) and clear.box == tuple(parts.get(index) for index in spec.target)
