"""How the scalars of a body depend on the values that it carries from one iteration to the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from xdsl.ir import Block, Operation, OpResult, SSAValue

from mpiopt.ir import notation
from mpiopt.ir.dialects import arith, core
from mpiopt.ir.record_ops import RecordOp

# The combiner that an op extends a running value by, and which of its operands may be that value.
_STEPS: dict[str, tuple[str, Sequence[int]]] = {
    **{f"arith.{name}": (name, (0, 1)) for name in core.COMBINERS},
    "arith.subf": ("addf", (0,)),
    "arith.subi": ("addi", (0,)),
    "math.fma": ("addf", (2,)),
}


class Dependence:
    """`carried` gives the number of the accumulator that a value stands for."""

    def __init__(self, block: Block, carried: Mapping[SSAValue, int]) -> None:
        self.block, self.carried = block, carried
        self._values = {value: frozenset((number,)) for value, number in carried.items()}
        self._symbols: dict[str, frozenset[int]] = {}
        self._visit(block)

    def of(self, *values: SSAValue) -> frozenset[int]:
        return frozenset().union(*(self._values.get(value, ()) for value in values))

    def of_symbols(self, holder: object) -> frozenset[int]:
        return frozenset().union(*(self._symbols.get(name, ()) for name in notation.symbols_in(holder)))

    def _visit(self, block: Block) -> None:
        for op in block.ops:
            needs = self.of(*op.operands) | (self.of_symbols(op.spec) if isinstance(op, RecordOp) else frozenset())
            for region in op.regions:
                self._visit(region.block)
                needs |= self.of(*core.yielded(region.block))
            if isinstance(op, core.LetOp):
                self._symbols[str(op.spec.symbol)] = needs
            for result in op.results:
                self._values[result] = needs | self.of(result)

    def combiner(self, value: SSAValue, number: int) -> str | None:
        """The one op by which `value` extends an accumulator, if it does nothing else with any.

        The accumulator may pass through several such ops, and through choices that do not look at it.
        """
        combiners: set[str] = set()
        pending, seen = [value], {value}
        while pending and self.of(value) == {number}:
            if (current := pending.pop()) in self.carried:
                continue
            if not isinstance(current, OpResult) or (sources := self._sources(current, combiners)) is None:
                return None
            pending += set(sources) - seen
            seen.update(sources)
        return combiners.pop() if len(combiners) == 1 else None

    def _sources(self, value: OpResult, combiners: set[str]) -> Iterable[SSAValue] | None:
        op: Operation = value.op
        if not self.of(value):
            return None
        if isinstance(op, arith.SelectOp):
            return None if self.of(op.cond) else (op.lhs, op.rhs)
        if isinstance(op, core.WhenOp):
            return None if self.of_symbols(op.spec) else [core.yielded(r.block)[value.index] for r in op.regions]
        combiner, allowed = _STEPS.get(op.name, ("", ()))
        running = [position for position, operand in enumerate(op.operands) if self.of(operand)]
        if len(running) != 1 or running[0] not in allowed:
            return None
        combiners.add(combiner)
        return [op.operands[running[0]]]
