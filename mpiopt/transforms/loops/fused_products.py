"""Which product the C compiler may fuse into each sum.

Left to itself it decides by what else uses a product, and that differs between the copies of a body. An element's bits
would then depend on its address, and replicas could disagree. So each sum gets one product of its own, and any other is
rounded first.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Operation, SSAValue

from mpiopt.ir.dialects import core
from mpiopt.transforms.simplify.bodies import constant_of


def is_a_sum(op: Operation) -> bool:
    return op.name in ("arith.addf", "arith.subf") and op.results[0].type in (f32, f64)


def may_end_in_a_product(value: SSAValue) -> bool:
    name = value.owner.name if isinstance(value.owner, Operation) else ""
    return name in ("arith.mulf", "arith.negf") or name.startswith("math.")


def _only_doubles(factor: SSAValue) -> bool:
    """A product with it is exact, fused or not."""
    return abs(constant_of(factor) or 0) in (2, 4, 8)


class FusedProducts:
    def __init__(self, ops: Iterable[Operation], varying: Collection[SSAValue], stored: Collection[SSAValue]) -> None:
        numbers: dict[Hashable, int] = {}
        forms: dict[SSAValue, int] = {}
        for op in (op for op in ops if op.results and op.results[0] in varying):
            form = (op.array, op.spec.at[:-1]) if isinstance(op, core.ReadOp) else op.name
            operands = frozenset(forms.get(value, value) for value in op.operands)
            forms[op.results[0]] = numbers.setdefault((form, operands), len(numbers))
        self.products = {v: v.owner for v in forms if isinstance(v.owner, Operation) and v.owner.name == "arith.mulf"}
        counts = Counter(forms[value] for value in self.products)
        inexact = (value for value, op in self.products.items() if not any(map(_only_doubles, op.operands)))
        self.shared = {value for value in inexact if counts[forms[value]] > 1 or not value.has_one_use()}
        """These have another use, or may equal a product of another vector in the row."""
        self.stored = stored

    def fused_into(self, total: Operation) -> int | None:
        """The position of the operand."""
        fusable = (n for n, value in enumerate(total.operands) if value in self.products and value not in self.stored)
        return next(fusable, None)
