"""Folds data movement into accesses, so that slices, pads, transposes, broadcasts and fills are never stored.

    %west = compute [i, j] { read %a[i + 1, j] }
    %sum  = compute [i, j] { read %west[i, j] + read %b[i, j] }

becomes

    %sum  = compute [i, j] { read %a[i + 1, j] + read %b[i, j] }

An access that wraps or clamps becomes guarded affine pieces, a small window's reduction is unrolled into a stencil, and
arithmetic on arrays of no axes becomes arithmetic on scalars.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of, variables_of
from mpiopt.analysis.alignment import TINY_AXIS
from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core.builder import Builder, Point, Symbols
from mpiopt.ir.index import Atom, Condition, Index, at_least, within
from mpiopt.transforms.kernel_pass import Form, KernelPass, replace_op, statements
from mpiopt.transforms.simplify.bodies import Copier, output_of, producing_map, prune, rebuild
from mpiopt.transforms.simplify.boundaries import shift_pinned_reads
from mpiopt.transforms.simplify.dead_code import remove_dead_code
from mpiopt.transforms.simplify.groups import merge_groups

LARGEST_VIEW = 24
"""In ops. It bounds the growth of bodies along a chain of pads and concatenations."""
LARGEST_WINDOW = 32
MOST_PIECES = 4
"""How many times one access is cut into pieces."""


@dataclass(frozen=True)
class SimplifyCore(KernelPass):
    """Fold slices, pads, transposes and broadcasts into the accesses of their users."""

    name = "simplify-core"
    latest = Form.WHOLE

    def rewrite(self, kernel: core.KernelOp) -> None:
        remove_dead_code(kernel)
        symbols, facts = Symbols.of(kernel), Facts.of(kernel)
        views: set[Operation] = set()
        for op in statements(kernel.body):
            builder = Builder.at(symbols, op)
            if isinstance(op, core.ReadOp) and (producer := op.array.owner) in views:
                assert isinstance(producer, core.ComputeOp)
                if not reads_of(producer) and not any(isinstance(i, core.WhenOp) for i in producer.walk()):
                    replace_op(op, [_Folder(builder, facts, views, set()).read(op.array, ())])
            elif isinstance(op, core.DomainOp):
                if isinstance(op, core.ComputeOp):
                    op = _unroll_window(op, builder, facts)
                _fold_views(op, Builder.at(symbols, op), facts, views)
        remove_dead_code(kernel)
        if merge_groups(kernel, symbols, facts):
            remove_dead_code(kernel)
        for op in statements(kernel.body):
            if isinstance(op, core.ComputeOp):
                shift_pinned_reads(op, facts)


def _fold_views(op: core.DomainOp[Any], builder: Builder, facts: Facts, views: set[Operation]) -> None:
    rebuild(op, _Folder(builder, facts, views, set(variables_of(op))))
    _hoist_scalars(op)
    if not isinstance(op, core.ComputeOp) or not producing_map(op.result):
        return
    if len(op.results) == 1 and (original := _copied_array(op)):
        replace_op(op, [original])
    elif cost.work(op) == 0 and cost.size(op) <= LARGEST_VIEW and len({read.array for read in reads_of(op)}) <= 1:
        views.add(op)


class _Folder(Copier):
    """A copier that inlines views and cuts accesses into affine pieces."""

    def __init__(self, builder: Builder, facts: Facts, views: set[Operation], variables: set[str]) -> None:
        super().__init__(builder, facts, self._stays_affine)
        self.views, self.variables, self.cuts = views, variables, 0

    def _stays_affine(self, array: SSAValue, at: Point) -> bool:
        """A reshape that does not cancel stays an op: folded, it would hide which elements its users need."""
        view = array.owner
        if not isinstance(view, core.ComputeOp) or view not in self.views:
            return False
        symbols = dict(zip(map(str, output_of(array).at), at, strict=True))
        accesses = (index for read in reads_of(view) for index in read.at if any(a.function for a in index.atoms()))
        return not any(self._divides(self.simplified(index, symbols)) for index in accesses)

    def _divides(self, index: Index) -> bool:
        return any(atom.function in ("//", "%") and atom.symbols & self.variables for atom in index.atoms())

    def read(self, array: SSAValue, at: Point) -> SSAValue:
        at = tuple(index.map_atoms(self._within_one_turn) for index in at)
        atoms = [atom for index in at for atom in index.atoms() if atom.function and atom.symbols & self.variables]
        cut = next(filter(None, map(self._cut, atoms)), None) if self.cuts < MOST_PIECES else None
        if cut is None:
            return super().read(array, at)

        def piece() -> Sequence[SSAValue]:
            return [self.read(array, self.simplified(at, {}))]

        self.cuts += 1
        (value,) = self.when([cut], piece, piece)
        self.cuts -= 1
        return value

    def _within_one_turn(self, atom: Atom) -> Index:
        """A roll by a run-time amount is a roll by less than the axis."""
        if atom.function == "%" and len(names := atom.symbols & self.variables) == 1:
            (dividend, divisor), index = atom.arguments, Index.symbol(*names)
            by = dividend - index
            steady = self.variables.isdisjoint(by.symbols | divisor.symbols) and by.constant is None
            if steady and divisor.constant is None and not self._is_about_a_turn(dividend, divisor):
                return (index + by % divisor) % divisor
        return Index({(atom,): 1})

    def _is_about_a_turn(self, dividend: Index, divisor: Index) -> bool:
        margin = TINY_AXIS * (divisor.constant is None)
        return all(map(self.facts.proves, within(dividend, -divisor - margin, 2 * divisor + margin)))

    def _cut(self, atom: Atom) -> Condition | None:
        """A condition on either side of which the atom is simpler. Data-dependent accesses gain nothing by one."""
        cuts: list[Condition] = []
        match atom.function, atom.arguments:
            case (("min" | "max"), (left, right, *_)):
                moving, fixed = (left, right) if left.symbols & self.variables else (right, left)
                cuts = [at_least(moving, fixed) if atom.function == "max" else at_least(fixed, moving)]
            case "select", (test, _, _):
                cuts = [Condition(test)]
            case "%", (dividend, divisor) if self._is_about_a_turn(dividend, divisor):
                cuts = [*within(dividend, 0, divisor), *within(dividend, -divisor, 2 * divisor)]
        undecided = (cut for cut in cuts if not self.facts.proves(cut) and not self.facts.refutes(cut))
        return next((cut for cut in undecided if len(cut.slack.symbols & self.variables) == 1), None)


def _copied_array(op: core.ComputeOp) -> SSAValue | None:
    read = core.yielded(op.body)[0].owner
    same = isinstance(read, core.ReadOp) and read.spec.at == op.spec.outputs[0].at and read.array.type == op.result.type
    return read.array if same and isinstance(read, core.ReadOp) else None


def _hoist_scalars(op: core.DomainOp[Any]) -> None:
    """Move reads of arrays of no axes in front of `op`, and if it has no indices all that depends on them alone."""
    assert op.parent is not None
    for inner in list(op.body.ops):
        scalar = inner.name.startswith(("arith.", "math.")) and not op.domain
        free = all(not op.is_ancestor(operand.owner) for operand in inner.operands)
        if (isinstance(inner, core.ReadOp) and not inner.spec.at) or (scalar and free):
            op.parent.insert_op_before(op.body.detach_op(inner), op)


def _unroll_window(op: core.ComputeOp, builder: Builder, facts: Facts) -> core.ComputeOp:
    """A pooling or a small convolution as a map, which can then be fused and tiled like any stencil."""
    (output, *others) = op.spec.outputs
    kept = [span for span in op.domain if span.index in output.at]
    window = [span for span in op.domain if span.index not in output.at]
    if others or not output.combine or len(kept) != len(output.at):
        return op
    sliding = {name for read in reads_of(op) for index in read.at if len(index.symbols) > 1 for name in index.symbols}
    lengths = [span.extent.constant or 0 for span in window if span.name in sliding or span.extent == 1]
    if len(lengths) < len(window) or min(lengths, default=1) < 1 or prod(lengths) > LARGEST_WINDOW:
        return op
    copier = Copier(builder, facts.inside(kept))
    with builder.inside(Block()) as body:
        total = None
        for point in product(*map(range, lengths)):
            (term,), _ = copier.copy(op.body, {s.name: Index.of(i) for s, i in zip(window, point, strict=True)})
            total = builder.arith(output.combine, total, term) if total else term
        assert total is not None
        builder.yield_([total])
    spec = core.MapReduce(tuple(kept), (notation.replace(output, combine=None),))
    unrolled = builder.insert(core.ComputeOp(spec, types=op.result_types, blocks=[body]))
    prune(body)
    replace_op(op, unrolled.results)
    return unrolled
