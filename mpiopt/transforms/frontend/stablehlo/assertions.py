"""Shape assertions. Each becomes a fact for the proofs that follow, and a check when the kernel is called."""

from __future__ import annotations

from collections.abc import Iterator

from mpiopt.analysis.facts import Facts
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core import array_type, is_array
from mpiopt.ir.index import ZERO, Condition, Index, Monomial, at_least
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Operands, Results
from mpiopt.transforms.frontend.stablehlo.tensors import conjuncts


class _Watched(Facts):
    """One fact, which notes whether any proof has looked at it."""

    def __init__(self, size: Index, outer: Facts) -> None:
        super().__init__([at_least(size, 1)], outer)
        self.size, self.consulted = size, False

    def slacks(self, monomial: Monomial) -> Iterator[Index]:
        self.consulted |= monomial in self.size.terms
        return super().slacks(monomial)


class Assertions:
    def __init__(self) -> None:
        self._not_empty: list[tuple[_Watched, core.RequireOp]] = []

    def rule(self, c: Lowering, op: TableOp, operands: Operands) -> Results:
        if not isinstance(slack := c.read(operands[0]), Index):
            raise CompileError("a shape assertion must depend on sizes alone", c.builder.location)
        conditions = conjuncts(slack)
        is_equation = len(conditions) == 2 and conditions[0].slack == -conditions[1].slack
        if is_equation and c.importer.unify(conditions[0].slack, ZERO):
            return ()
        for condition in conditions:
            if _is_divisibility_by_mesh(c, condition) or c.importer.facts.proves(condition):
                continue
            outer = c.importer.facts
            c.require([condition], f"the export requires {condition}")
            if (size := condition.slack + 1).name and isinstance(check := c.builder.block.last_op, core.RequireOp):
                c.importer.facts = watched = _Watched(size, outer)
                self._not_empty.append((watched, check))
        return ()

    def drop_needless(self, kernel: core.KernelOp) -> None:
        """JAX asserts that every size is at least 1. Where nothing relies on that, a size that is split may be 0.

        Ranks only know their own part of such a size, so checking it would cost a collective in every call.
        """
        whole = {
            extent
            for parameter, argument in zip(kernel.spec.inputs, kernel.body.args, strict=True)
            if is_array(argument)
            for axis, extent in enumerate(array_type(argument).shape)
            if not (parameter.split[axis] if parameter.split else axis == 0)
        }
        for fact, check in self._not_empty:
            if not fact.consulted and fact.size not in whole and check.parent is kernel.body:
                kernel.body.erase_op(check)


def _is_divisibility_by_mesh(c: Lowering, condition: Condition) -> bool:
    """Tiles may be uneven. An op that does need the divisibility, such as a reshape, checks it by itself."""
    sizes, counts = map(Index.symbol, condition.slack.symbols), (*c.mesh.sizes, c.mesh.size_of(c.mesh.names))
    return any(-condition.slack in (size % count, size - size // count * count) for size in sizes for count in counts)
