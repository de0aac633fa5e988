"""Runs a softmax over computed scores by blocks of keys, and rescales its sums as the maximum grows.

    %s = compute [i, j] { q . k }; %top = max over j; %p = compute [i, j] { exp(%s - %top) }; %o = sum over j of %p * v

becomes

    %top, %o = for each block of j {
      the same %s; %top' = max(%top, max over j); %p = exp(%s - %top'); yield %top', %o * exp(%top - %top') + sum
    }

What waits for the whole row, such as a division by its sum, is applied to the sums afterwards. So the scores shrink to
one block, and the keys can come in any order: `ring-gathers` then passes them round the ranks. The sums round
differently, so `--strict-fp` turns this off.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import IndexType, f32, i64
from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import following, statement_of, users_of
from mpiopt.analysis.control import STRIPE
from mpiopt.analysis.softmax import Correction, Softmax
from mpiopt.ir.dialects import core, math, scf
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder, Point, identity
from mpiopt.ir.index import at_least, maximum, minimum
from mpiopt.ir.layout import Range
from mpiopt.ir.record_ops import RecordAttr
from mpiopt.transforms.kernel_pass import Form, KernelPass, detached, move_before, replace_op, statements
from mpiopt.transforms.optimize.block_rows import restrict
from mpiopt.transforms.prologue import Prologue
from mpiopt.transforms.simplify.bodies import Copier, bypass_if_a_copy, prune, rebuild
from mpiopt.transforms.simplify.dead_code import remove_dead_code

LARGEST_F32 = float.fromhex("0x1.fffffep127")


@dataclass(frozen=True)
class BlockSoftmax(KernelPass):
    """Run attention, and a logsumexp of a product, by blocks of keys."""

    name = "block-softmax"
    earliest, latest = Form.PARTITIONED, Form.BOUND

    block_keys: int = 512
    """How many keys a block has."""

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        for op in statements(kernel.body):
            softmax = Softmax.around(op)
            if softmax and not prologue.facts().ordered(softmax.key.extent, self.block_keys):
                _Rewriter(softmax, prologue).run(self.block_keys)
        remove_dead_code(kernel)


class _Rewriter:
    def __init__(self, softmax: Softmax, prologue: Prologue) -> None:
        self.softmax, self.prologue, self.symbols, self.facts = softmax, prologue, prologue.symbols, prologue.facts()
        self.reductions = [softmax.top, *softmax.sums]
        self.keys: SSAValue | None = None
        """Their number. It divides the weights until their sum does, so that no weighted sum overflows."""

    def run(self, block_keys: int) -> None:
        softmax, top = self.softmax, self.softmax.top
        self._bring_operands()
        builder, extent, element = Builder.at(self.symbols, top), softmax.key.extent, array_type(top.result).element
        size = self.prologue.define("block_keys", self.facts.simplify(maximum(minimum(extent, block_keys), 1)))
        stripe = core.Stripe(softmax.key, size, *map(self.symbols.fresh, ("key_lo", "key_hi")))
        if any(len(term.corrections) > 1 for term in softmax.terms.values()):
            self.keys = builder.arith("sitofp", builder.arith("index_cast", builder.index(extent), to=i64), to=element)
            self.keys.name_hint = "keys"
        starts = [self._start(op, builder) for op in self.reductions]
        body = Block(arg_types=[IndexType(), *(start.type for start in starts)])
        loop = builder.insert(scf.ForOp(builder.index(0), builder.index(extent), builder.index(size), starts, body))
        loop.attributes[STRIPE] = RecordAttr(stripe)

        finished = [
            self._finish(op, so_far, loop.results[0]) for op, so_far in zip(softmax.sums, loop.results[1:], strict=True)
        ]
        for op, whole in zip(self.reductions, (loop.results[0], *finished), strict=True):
            op.result.replace_all_uses_with(whole)
        with builder.inside(body):
            builder.let(body.args[0], symbol=stripe.lo)
            builder.let(builder.index(minimum(stripe.lo + size, extent)), symbol=stripe.hi)
            builder.insert(scf.YieldOp(*self._one_block(builder, body.args[1:])))
        restrict(softmax.members, softmax.key_axes, Range(stripe.lo, stripe.hi))
        for op, whole in zip(softmax.sums, finished, strict=True):
            if len(op.spec.outputs[0].at) == len(softmax.terms[op].row):
                self._inline(whole)

    def _inline(self, per_row: SSAValue) -> None:
        """Correcting a row's own sum is too little work for a sweep."""
        for user in users_of(per_row):
            if isinstance(user, core.ComputeOp) and not cost.is_contraction(user):
                rebuild(user, Copier(Builder.at(self.symbols, user), self.facts, lambda array, _: array is per_row))

    def _bring_operands(self) -> None:
        """Moves what later members need, such as the fetch of the values, in front of the maximum."""
        softmax, wanted, brought = self.softmax, set[SSAValue](), list[Operation]()
        for op in reversed(list(following(softmax.top, until=list(softmax.members)[-1]))):
            is_brought = not wanted.isdisjoint(op.results) and softmax.late.isdisjoint(op.results)
            if is_brought or op in softmax.members:
                wanted.update(value for inner in op.walk() for value in inner.operands)
                brought += [op] * is_brought
        move_before(reversed(brought), softmax.top)

    def _map(
        self, like: core.ComputeOp, builder: Builder, names: Sequence[str], body: Callable[[Point], Sequence[SSAValue]]
    ) -> Sequence[SSAValue]:
        """Arrays laid out as the result of a reduction, in whose indices `body` is given the point."""
        at, spans = like.spec.outputs[0].at, {span.index: span for span in like.domain}
        with builder.inside(Block()) as block:
            builder.yield_(body(at))
        spec = core.MapReduce(tuple(spans[index] for index in at), (core.Output(at),) * len(names))
        op = builder.insert(core.ComputeOp(spec, types=[like.result.type] * len(names), blocks=[block]))
        op.location = like.location
        for result, name in zip(op.results, names, strict=True):
            result.name_hint = name
        return op.results

    def _start(self, op: core.ComputeOp, builder: Builder) -> SSAValue:
        element, name = array_type(op.result).element, "top" if op is self.softmax.top else "sum"
        value = identity(op.spec.outputs[0].combine or "", element)
        return self._map(op, builder, [f"{name}_so_far"], lambda _: [builder.constant(value, element)])[0]

    def _one_block(self, builder: Builder, so_far: Sequence[SSAValue]) -> list[SSAValue]:
        softmax, top = self.softmax, self.softmax.top
        for op in (op for op in softmax.members if op not in softmax.terms):
            builder.insert(detached(op))

        def advance(at: Point) -> list[SSAValue]:
            old = builder.read(so_far[0], at)
            new = builder.arith(top.spec.outputs[0].combine or "", old, builder.read(top.result, at))
            shift = _finite(new, builder)
            return [new, shift, _exp_of_difference(_finite(old, builder), shift, builder)]

        greatest, shift, scale = self._map(top, builder, ["top", "shift", "rescale"], advance)
        for op, term in softmax.terms.items():
            builder.insert(detached(op))
            for correction in (each for each in term.corrections if each.step.parent is op.body):
                self._leave_out(correction, shift)
            prune(op.body)
            bypass_if_a_copy(op)  # as the normalised weights are, without their division

        def add(op: core.ComputeOp, old: SSAValue) -> SSAValue:
            def body(at: Point) -> list[SSAValue]:
                rescaled = builder.arith("mulf", builder.read(old, at), builder.read(scale, softmax.terms[op].row))
                return [builder.arith("addf", rescaled, builder.read(op.result, at))]

            return self._map(op, builder, ["sum"], body)[0]

        return [greatest, *map(add, softmax.sums, so_far[1:])]

    def _leave_out(self, correction: Correction, shift: SSAValue) -> None:
        step = correction.step
        if step.name != "arith.subf":
            return replace_op(step, [next(operand for operand in step.operands if operand is not correction.late)])
        builder = Builder.at(self.symbols, step)
        weight = _exp_of_difference(step.operands[0], builder.read(shift, correction.row), builder)
        if self.keys:
            weight = builder.arith("mulf", weight, builder.arith("divf", builder.constant(1, weight.type), self.keys))
        for exponential in [use.operation for use in step.results[0].uses if use.operation.name == "math.exp"]:
            replace_op(exponential, [weight])
        return None

    def _finish(self, op: core.ComputeOp, so_far: SSAValue, top: SSAValue) -> SSAValue:
        """The sum that `op` stood for, from the one that was taken with the greatest score as its shift."""
        builder, term = Builder.at(self.symbols, op), self.softmax.terms[op]
        copier, element = Copier(builder, self.facts), array_type(op.result).element

        def corrected() -> list[SSAValue]:
            first, *others = term.corrections
            shift = _finite(builder.read(top, term.row), builder)
            factor = _exp_of_difference(shift, _late_value(first, term.row, copier), builder)
            factor = builder.arith("mulf", factor, self.keys) if self.keys else factor
            for other in others:
                factor = builder.arith(
                    other.step.name.removeprefix("arith."), factor, _late_value(other, term.row, copier)
                )
            return [builder.arith("mulf", builder.read(so_far, op.spec.outputs[0].at), factor)]

        def body(_: Point) -> Sequence[SSAValue]:
            return copier.when(
                [at_least(self.softmax.key.extent, 1)], corrected, lambda: [builder.constant(0, element)]
            )

        return self._map(op, builder, [op.result.name_hint or "sum"], body)[0]


def _finite(top: SSAValue, builder: Builder) -> SSAValue:
    """A shift by an infinity would make NaN of a block whose keys are all masked."""
    largest = LARGEST_F32 if top.type == f32 else sys.float_info.max
    above = builder.arith("maxnumf", top, builder.constant(-largest, top.type))
    return builder.arith("minnumf", above, builder.constant(largest, top.type))


def _exp_of_difference(a: SSAValue, b: SSAValue, builder: Builder) -> SSAValue:
    return builder.insert(math.ExpOp(builder.arith("subf", a, b))).result


def _late_value(correction: Correction, row: Point, copier: Copier) -> SSAValue:
    copies: dict[SSAValue, SSAValue] = {}
    draft = statement_of(correction.step).clone(copies)
    body = draft.regions[0].block
    core.terminator(body).operands = [copies.get(correction.late, correction.late)]
    prune(body)
    (value,), _ = copier.copy(body, dict(zip(map(str, correction.row), row, strict=True)))
    draft.erase()
    return value
