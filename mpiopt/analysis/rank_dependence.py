"""Along which grid dimensions the scalars of a kernel can differ, and the communication that such scalars control.

Ranks differ in what `core.own` and `tile.turn` tell them, and in their LOCAL sizes. A collective over some grid
dimensions may sit in a loop whose bounds differ along the others.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis.control import blocks_of, slots_of
from mpiopt.analysis.findings import Finding
from mpiopt.ir.diagnostics import note
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import Index
from mpiopt.ir.layout import Reach, Split, grid_dimensions

Dependence = Mapping[int, tuple[str, Operation]]
"""For each grid dimension along which something differs, the words for why, and the op that they are about."""


def _union(dependences: Iterable[Dependence]) -> Dependence:
    return {dimension: cause for dependence in dependences for dimension, cause in dependence.items()}


def _statements(block: Block) -> Iterator[Operation]:
    for op in block.ops:
        yield op
        for inner in () if isinstance(op, core.DomainOp) else blocks_of(op):
            yield from _statements(inner)


class RankDependence:
    def __init__(self, kernel: core.KernelOp, local_sizes: Mapping[str, Split]) -> None:
        self.ops = list(_statements(kernel.body))
        self._known: dict[SSAValue | str, Dependence] = {
            name: dict.fromkeys(split.grid, (f"the size {name} is LOCAL", kernel))
            for name, split in local_sizes.items()
        }
        while sum([self._learn(what, dependence) for op in self.ops for what, dependence in self._flows(op)]):
            pass

    def _learn(self, what: SSAValue | str, dependence: Dependence) -> bool:
        known = self._known.get(what, {})
        if is_new := not dependence.keys() <= known.keys():
            self._known[what] = {**dependence, **known}
        return is_new

    def _of(self, items: Iterable[SSAValue | str]) -> Dependence:
        return _union(self._known.get(item, {}) for item in items)

    def _flows(self, op: Operation) -> Iterator[tuple[SSAValue | str, Dependence]]:
        if isinstance(op, core.OwnOp):
            own = dict.fromkeys(op.spec.split.grid, ("each rank gets its own range here", op))
            yield from ((str(symbol), own) for symbol in (op.spec.first, op.spec.end, op.spec.part))
        elif isinstance(op, tile.TurnOp):
            block = dict.fromkeys(_dimensions_of_ring(op), ("each rank gets its own block here", op))
            yield from ((result, block) for result in op.results)
        elif isinstance(op, core.IndexOp):
            yield op.result, self._of(sorted(op.spec.value.symbols))
        elif isinstance(op, core.LetOp):
            yield str(op.spec.symbol), self._of(op.operands)
        elif op.dialect_name() in ("arith", "math"):
            yield from ((result, self._of(op.operands)) for result in op.results)
        elif isinstance(op, scf.ForOp):
            yield op.body.block.args[0], self._of((op.lb, op.step))
        for slot in slots_of(op):
            carried = self._of(sender.value for sender in slot.senders)
            yield from ((argument, carried) for argument in slot.arguments)
            yield slot.result, _union([carried, self.of_control(op)])

    def of_control(self, op: Operation) -> Dependence:
        """Of the way that a branch goes, or of how often a loop runs."""
        if isinstance(op, scf.ForOp):
            lower, upper = op.lb.owner, op.ub.owner
            if isinstance(lower, core.IndexOp) and isinstance(upper, core.IndexOp):
                length: Index = upper.spec.value - lower.spec.value
                return self._of([*sorted(length.symbols), op.step])
            return self._of((op.lb, op.ub, op.step))
        if isinstance(op, scf.WhileOp):
            return self._of(core.yielded(op.before_region.block)[:1])
        return self._of(op.operands) if isinstance(op, scf.IfOp) else {}


def _dimensions_of_ring(user: Operation) -> tuple[int, ...]:
    ring = user.operands[0].owner
    return ring.spec.split.grid if isinstance(ring, tile.RingOp) else ()


def _dimensions_of_plan(plan: tile.PlanOp) -> Iterator[int]:
    for field, needs in zip(plan.fields, plan.spec.needs, strict=False):
        kind = array_type(field)
        for need in needs:
            for reach, split, extent in zip(need, kind.layout, kind.shape, strict=False):
                owned = Reach.owned(split, extent)
                if split and reach != Reach(reach.over, owned.split, owned.extent):
                    yield from split.grid


def dimensions_of(op: Operation, grid_rank: int) -> frozenset[int]:
    """The grid dimensions along which ranks must run `op` together."""
    if isinstance(op, tile.ReduceOp | tile.AllreduceOp):
        return frozenset(op.spec.grid)
    if isinstance(op, tile.StartOp) and isinstance(plan := op.operands[0].owner, tile.PlanOp):
        return frozenset(_dimensions_of_plan(plan))
    if isinstance(op, tile.LookupOp):
        return grid_dimensions(array_type(op.operands[0]).layout[:1])
    if isinstance(op, tile.PassOp):
        return frozenset(_dimensions_of_ring(op))
    if isinstance(op, tile.RelayOp) and op.spec.step == "share":
        return frozenset(op.spec.split.grid)
    return frozenset(range(grid_rank) if isinstance(op, core.AgreeOp | core.GlobalSizesOp) else ())


def divergent_collectives(kernel: core.KernelOp, local_sizes: Mapping[str, Split]) -> Iterator[Finding]:
    dependence, grid_rank = RankDependence(kernel, local_sizes), len(kernel.spec.grid)

    def calls(ops: Iterable[Operation], dimension: int) -> list[Operation]:
        return [op for op in ops if dimension in dimensions_of(op, grid_rank)]

    for control in dependence.ops:
        for dimension, (words, source) in dependence.of_control(control).items():
            arms = [calls(region.walk(), dimension) for region in control.regions]
            spelt = [[(op.name, op.properties) for op in arm] for arm in arms]
            is_branch = isinstance(control, scf.IfOp)
            if any(arms) and not (is_branch and spelt[0] == spelt[1]):
                op = max(arms, key=len)[0]
                place = "under a branch that" if is_branch else "in a loop whose trip count"
                notes = note(f"this differs along grid dimension {dimension}", control), note(words, source)
                hint = "decide by a value that 'core.agree' gives"
                yield Finding(op, f"'{op.name}' is a collective {place} depends on the rank", notes, hint)
