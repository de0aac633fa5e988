"""Recognises sums that are weighted by `exp(x - c)`, where the greatest x of each row has been taken.

Attention and a logsumexp of a product are of this kind. Such a sum can be built up without knowing c: any other shift
gives the same sum but for a factor.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import islice

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.accesses import following, indices_in, reads_of, slice_of, users_of
from mpiopt.analysis.cost import reuses_all_it_reads
from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Point, bound_by
from mpiopt.ir.index import Index
from mpiopt.ir.record_ops import RecordOp

HORIZON = 64
"""In statements after the maximum."""


@dataclass(frozen=True)
class Correction:
    """A step of a weighted term that waits for the maximum: the `subf` of c, or a `mulf` or `divf` by a row's value."""

    step: Operation
    late: SSAValue
    row: Point
    """In the indices of the op that holds the step."""


@dataclass(frozen=True)
class Term:
    """An exponential times other factors."""

    row: Point
    corrections: tuple[Correction, ...]


@dataclass
class Softmax:
    top: core.ComputeOp
    """The maximum."""
    key: core.Span
    members: dict[core.ComputeOp, Index] = field(default_factory=dict)
    """The ops that run along the key, each with its own index for it."""
    key_axes: dict[SSAValue, int] = field(default_factory=dict)
    """Of the scores and the weights, which only members use."""
    terms: dict[core.ComputeOp, Term] = field(default_factory=dict)
    """What the members after the maximum yield."""
    late: set[SSAValue] = field(default_factory=set)
    """What is known only once every key has been seen."""

    @property
    def sums(self) -> list[core.ComputeOp]:
        return [op for op in self.terms if op.spec.outputs[0].combine]

    @staticmethod
    def around(top: Operation) -> Softmax | None:
        if not isinstance(top, core.ComputeOp) or not _is_plain(top):
            return None
        (output,) = top.spec.outputs
        keys = [span for span in top.domain if span.index not in output.at]
        is_maximum = output.combine in ("maximumf", "maxnumf") and array_type(top.result).element in (f32, f64)
        if not is_maximum or len(keys) != 1 or keys[0].split:
            return None
        found = Softmax(top, keys[0], late={top.result})
        found._add_scores(top, keys[0].index)
        if not any(map(reuses_all_it_reads, found.members)):
            return None  # stored scores would take no more memory than the inputs
        return found if found._add_users() and found.sums else None

    def _add_scores(self, op: core.ComputeOp, key: Index) -> None:
        for read in reads_of(op):
            source, axis = read.array.owner, _axis_of(key, read.at)
            if axis is None or len(read.at) != len(self.top.domain) or source in self.members:
                continue
            if isinstance(source, core.ComputeOp) and source.parent is op.parent and _is_plain(source):
                own = source.spec.outputs[0].at[axis]
                if notation.replace(self.key, index=own) in source.domain:
                    self.key_axes[read.array] = axis
                    self._add_scores(source, own)
        self.members[op] = key

    def _add_users(self) -> bool:
        def is_complete() -> bool:
            return all(user in self.members for array in self.key_axes for user in users_of(array))

        for op in islice(following(self.top), HORIZON):
            if is_complete() or bound_by(op):
                break
            operands = {value for inner in op.walk() for value in inner.operands}
            if not operands.isdisjoint(self.key_axes) and not self._join(op):
                return False
            if not operands.isdisjoint([*self.late, *self.key_axes]):
                self.late.update(op.results)
        return is_complete() and all(self._keys_read(op) <= {key} for op, key in self.members.items())

    def _keys_read(self, op: core.ComputeOp) -> set[Index]:
        return {read.at[self.key_axes[read.array]] for read in reads_of(op) if read.array in self.key_axes}

    def _join(self, op: Operation) -> bool:
        if not isinstance(op, core.ComputeOp) or not _is_plain(op) or len(keys := self._keys_read(op)) != 1:
            return False
        (key,), (output,) = keys, op.spec.outputs
        term = self._term(core.yielded(op.body)[0], op, key)
        if term is None:
            return False
        names = dict(zip((*self.top.spec.outputs[0].at, self.key.index), (*term.row, key), strict=True))
        spans = {notation.replace(span, index=names[span.index]) for span in self.top.domain}
        if len(spans) < len(names) or not spans.issubset(op.domain):
            return False
        if output.combine is None:
            self.key_axes[op.result] = output.at.index(key)
        elif output.combine != "addf" or key in output.at or not set(term.row).issubset(output.at):
            return False
        self.members[op], self.terms[op] = key, term
        return True

    def _term(self, value: SSAValue, op: core.ComputeOp, key: Index) -> Term | None:
        step = value.owner
        if not isinstance(step, Operation) or step.parent is not op.body:
            return None
        if isinstance(step, core.ReadOp):
            source = step.array.owner
            if step.array not in self.key_axes or not isinstance(source, core.ComputeOp) or source not in self.terms:
                return None
            names = dict(zip(map(str, source.spec.outputs[0].at), step.spec.at, strict=True))
            return Term(notation.substitute(self.terms[source].row, names), self.terms[source].corrections)
        if step.name == "math.exp":
            return self._exponential(step.operands[0].owner, op, key)
        orders = {"arith.mulf": (1, -1), "arith.divf": (1,)}.get(step.name, ())
        for weighted, other in (step.operands[::order] for order in orders):
            if term := self._term(weighted, op, key):
                if not self._is_late(other, op):
                    return term
                corrections = (*term.corrections, Correction(step, other, term.row))
                return Term(term.row, corrections) if _is_of_row(other, op, term.row) else None
        return None

    def _exponential(self, difference: object, op: core.ComputeOp, key: Index) -> Term | None:
        if not isinstance(difference, Operation) or difference.name != "arith.subf":
            return None
        score, shift = difference.operands
        first = next(read for read in reads_of(self.top) if read.array in self.key_axes)
        for read in (read for read in reads_of(op) if read.array is first.array):
            names = dict(zip(map(str, first.at), read.at, strict=True))
            if names.keys() != {span.name for span in self.top.domain} or names[self.key.name] != key:
                continue
            row = notation.substitute(self.top.spec.outputs[0].at, names)
            is_the_same = _form(core.yielded(self.top.body)[0], self.top, names, {}) == _form(score, op, {}, {})
            if is_the_same and self._is_late(shift, op) and _is_of_row(shift, op, row):
                return Term(row, (Correction(difference, shift, row),))
        return None

    def _is_late(self, value: SSAValue, op: core.ComputeOp) -> bool:
        return not self.late.isdisjoint([value, *(v for inner in slice_of(value, op.body) for v in inner.operands)])


def _is_plain(op: core.ComputeOp) -> bool:
    """One output that is no scatter, over a whole box, and no lookups."""
    at = op.spec.outputs[0].at
    is_direct = len(op.results) == 1 and len({span.index for span in op.domain}.intersection(at)) == len(at)
    return is_direct and not any(s.part for s in op.domain) and not any(isinstance(x, core.LetOp) for x in op.walk())


def _axis_of(key: Index, at: Point) -> int | None:
    axes = [axis for axis, index in enumerate(at) if key.symbols & index.symbols]
    return axes[0] if len(axes) == 1 and at[axes[0]] == key else None


def _is_of_row(value: SSAValue, op: core.ComputeOp, row: Point) -> bool:
    others = {span.name for span in op.domain if span.index not in row}
    return others.isdisjoint(indices_in(value, op))


def _form(value: SSAValue, op: core.ComputeOp, names: Mapping[str, Index], seen: dict[SSAValue, int]) -> Hashable:
    """Equal for two values that are computed alike, once the indices of `op` have these names."""
    step = value.owner
    if not isinstance(step, Operation) or not (op.is_ancestor(step) or step.name == "arith.constant"):
        return value
    if value in seen:
        return seen[value]
    if step.operands:
        seen[value] = len(seen)
    what = notation.substitute(step.spec, names) if isinstance(step, RecordOp) else repr(step.properties)
    inputs = [*step.operands, *(result for region in step.regions for result in core.yielded(region.block))]
    return step.name, step.results.index(value), value.type, what, *(_form(v, op, names, seen) for v in inputs)
