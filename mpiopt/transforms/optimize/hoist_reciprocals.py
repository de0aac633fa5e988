"""Divides once for a whole row.

    compute [i, j] { read %e[i, j] / read %sum[i] }

becomes

    compute [i, j] { read %e[i, j] * (1.0 / read %sum[i]) }

This changes the last bit, and the reciprocal of a subnormal divisor can overflow, so `--strict-fp` turns it off. It is
done before guards are split, so that an element is computed the same way wherever it lies.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core.builder import Builder, Symbols, bound_by
from mpiopt.transforms.kernel_pass import Form, KernelPass, replace_op, statements
from mpiopt.transforms.prologue import symbols_of
from mpiopt.transforms.simplify.bodies import constant_of

STEPS = {"arith.cmpf", "arith.fptosi", "arith.fptoui", "arith.remf"}
STEPS |= {f"math.{name}" for name in ("floor", "ceil", "round", "roundeven", "trunc")}
"""These would turn an error in the last bit into a whole one: `floor(49 * (1 / 49))` is 0."""


@dataclass(frozen=True)
class HoistReciprocals(KernelPass):
    """Multiply by the reciprocal of a divisor that the last index does not change."""

    name = "hoist-reciprocals"
    latest = Form.WHOLE

    def rewrite(self, kernel: core.KernelOp) -> None:
        symbols = Symbols.of(kernel)
        for op in statements(kernel.body):
            if isinstance(op, core.ComputeOp) and len(op.domain) > 1:
                _hoist(op, symbols)


def _hoist(op: core.ComputeOp, symbols: Symbols) -> None:
    moving_symbols, moving = {op.domain[-1].name}, set[SSAValue]()
    for inner in list(op.body.ops):
        parts = list(inner.walk())
        if not any(symbols_of(part) & moving_symbols or moving.intersection(part.operands) for part in parts):
            continue
        moving_symbols.update(map(str, bound_by(inner)))
        moving.update(inner.results)
        if inner.name == "arith.divf" and inner.results[0].type in (f32, f64):
            dividend, divisor = inner.operands
            if divisor not in moving and constant_of(divisor) is None and not _reaches_a_step(inner.results[0]):
                builder = Builder.at(symbols, inner)
                reciprocal = builder.arith("divf", builder.constant(1, divisor.type), divisor)
                reciprocal.name_hint = "reciprocal"
                moving.add(product := builder.arith("mulf", dividend, reciprocal))
                replace_op(inner, [product])


def _reaches_a_step(quotient: SSAValue) -> bool:
    seen, pending = set[Operation](), [quotient]
    while pending:
        for op in {use.operation for use in pending.pop().uses} - seen:
            seen.add(op)
            parent = op.parent_op()
            leaves_a_guard = isinstance(op, core.YieldOp) and isinstance(parent, core.WhenOp)
            pending += parent.results if parent and leaves_a_guard else op.results
    return any(op.name in STEPS for op in seen)
