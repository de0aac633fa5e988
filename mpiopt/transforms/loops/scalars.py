"""The body of a nest for one point."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.ir import Block, Operation, SSAValue

from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import start_of
from mpiopt.ir.index import Condition, within
from mpiopt.ir.layout import Range
from mpiopt.transforms.loops.addresses import Addresses, stem
from mpiopt.transforms.loops.code import Code, in_memory, named
from mpiopt.transforms.loops.schedule import Touch


class Scalars:
    """Emits ops one element at a time. `values` maps those of the nest to those of the function."""

    def __init__(self, code: Code, addresses: Addresses, values: dict[SSAValue, SSAValue]) -> None:
        self.code, self.addresses, self.values = code, addresses, values
        self.schedule = addresses.schedule
        nest = self.schedule.nest
        self.writes = list(zip(nest.operands, nest.spec.outputs, core.yielded(nest.body), strict=True))

    def emit(self, ops: Iterable[Operation], hoisted: bool = False) -> None:
        for op in ops:
            for result, value in zip(op.results, self.op(op), strict=True):
                self.values[result] = named(value, self.name_for(result, hoisted))

    def name_for(self, value: SSAValue, hoisted: bool = False) -> str | None:
        """What is used once is written where it is used."""
        op = value.owner
        if value.has_one_use() and not hoisted:
            return None
        return value.name_hint or (f"{stem(self.values[op.array])}_at" if isinstance(op, core.ReadOp) else None)

    def op(self, op: Operation) -> Sequence[SSAValue]:
        code = self.code
        match op:
            case core.ReadOp():
                return [code.converted(code.load(self.addresses.place(Touch(op.array, op.spec.at))), op.result.type)]
            case core.IndexOp():
                return [code.index(op.spec.value)]
            case core.LetOp():
                code.bind(str(op.spec.symbol), self.values[op.operands[0]])
            case core.WhenOp():
                return code.branch(op.spec.conditions, self._branch(op.body), self._branch(op.otherwise))
            case tile.PrefetchOp():
                pass
            case _:
                operands = {operand: self.values[operand] for operand in op.operands}
                return code.insert(op.clone(operands, clone_name_hints=False)).results
        return []

    def _branch(self, block: Block) -> Block:
        with self.code.inside(Block()) as copy:
            self.emit(list(block.ops)[:-1])
            self.code.insert(scf.YieldOp(*(self.values[value] for value in core.yielded(block))))
        return copy

    def accumulates(self, output: core.Output) -> bool:
        """Whether the inner loop combines into one element, which can then stay in a register."""
        return bool(output.combine) and self.schedule.level(output.at) < self.schedule.depth

    def in_range(self, buffer: SSAValue, output: core.Output) -> list[Condition]:
        """What a scatter must check."""
        kind, spans = array_type(buffer), {(span.index, span.extent) for span in self.schedule.nest.domain}
        axes, jammed = zip(output.at, kind.shape, kind.held, strict=True), bool(self.schedule.nest.spec.steps)
        unsure = [
            (i, held) for i, extent, held in axes if output.combine and (i - i.offset * jammed, extent) not in spans
        ]
        conditions = (condition for index, held in unsure for condition in within(index, held.lo, held.hi))
        return [condition for condition in conditions if condition.slack.constant != 0]

    def write(self, buffer: SSAValue, output: core.Output, value: SSAValue) -> None:
        code, touch = self.code, Touch(buffer, output.at)
        with code.only_if(self.in_range(buffer, output)):
            place = self.addresses.place(touch)
            if output.combine:
                value = code.arith(output.combine, code.converted(code.load(place), value.type), value)
            code.assign(place, code.converted(value, in_memory(value.type)))

    def inner_loop(self, span: core.Span, part: Range, step: int) -> None:
        code, totals = self.code, {}
        for position, (_, output, value) in enumerate(self.writes):
            if output.combine and self.accumulates(output):
                start = code.constant(start_of(output, value.type), value.type)
                totals[position] = code.variable(value.type, "total", start)
        with code.loop(span.name, part.lo, part.hi, step):
            self.point(totals)
        for position, total in totals.items():
            self.write(*self.writes[position][:2], code.load(total))

    def point(self, totals: dict[int, SSAValue]) -> None:
        code = self.code
        self.emit(self.schedule.ops_at(self.schedule.depth))
        for position, (buffer, output, value) in enumerate(self.writes):
            if output.combine and (total := totals.get(position)):
                code.assign(total, code.arith(output.combine, code.load(total), self.values[value]))
            else:
                self.write(buffer, output, self.values[value])
