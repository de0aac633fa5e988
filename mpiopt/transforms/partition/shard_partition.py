"""Makes communication explicit: what a rank needs, minus what it owns.

    %sum = compute [Span(i, N, split=rows)] [Output([], combine="addf")] { read %a[i - 1] * read %a[i] }

becomes

    %halo    = fetch %a ([[Reach(..., rows, below=-1, above=-1)]], "halo")
    %partial = compute ... { read %halo[i - 1] * read %a[i] }
    %sum     = combine %partial ("addf", [0])

Afterwards every read is of something that the rank holds, every value sent to a loop, a branch or the caller has its
receiver's layout, and no `place` is left.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import UnitAttr, bf16, f16
from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of
from mpiopt.analysis.agreement import decisions_to_agree_on
from mpiopt.analysis.control import slots_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir.diagnostics import CompileError, warn
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import ArrayType, array_type, is_array
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import product
from mpiopt.ir.layout import Layout
from mpiopt.ir.notation import replace
from mpiopt.ir.record_ops import Nothing
from mpiopt.ir.xdsl_private import set_type
from mpiopt.transforms.kernel_pass import PARTITIONED, Form, KernelPass, kernels_in, replace_op, statements
from mpiopt.transforms.partition.graph import partial_layout, scattered_axis
from mpiopt.transforms.partition.lookups import split_off_lookup
from mpiopt.transforms.partition.needs import cause_of, fetches_for, tile_need
from mpiopt.transforms.partition.sharding_propagation import ShardingPropagation
from mpiopt.transforms.prologue import Prologue
from mpiopt.transforms.simplify.bodies import Copier, prune
from mpiopt.transforms.stages import reach_core

MOST_AXES = 8
"""As `MPIOPT_MAX_RANK` in the helpers."""


@dataclass(frozen=True)
class ShardPartition(KernelPass):
    """Insert the fetches and combines that let each rank compute what it owns."""

    name = "shard-partition"
    needs_module = True

    def run(self, root: Operation) -> None:
        module = reach_core(root)
        ShardingPropagation().run(module)
        for kernel in kernels_in(module):
            if Form.of(kernel) is Form.WHOLE:
                self.rewrite(kernel)
                kernel.attributes[PARTITIONED] = UnitAttr()

    def rewrite(self, kernel: core.KernelOp) -> None:
        if len(kernel.spec.grid) > MOST_AXES:
            raise CompileError(f"the grid has {len(kernel.spec.grid)} dimensions; the most is {MOST_AXES}", kernel)
        partitioner = _Partitioner(kernel)
        wanted = [array_type(value).layout for value in core.yielded(kernel.body)]
        for op in statements(kernel.body):
            partitioner.visit(op)
        for slot in (slot for op in statements(kernel.body) for slot in slots_of(op) if is_array(slot.result)):
            for sender in slot.senders:
                sender.set(partitioner.laid_out(sender.value, array_type(slot.result).layout, sender.op))
        returned = core.terminator(kernel.body)
        returned.operands = [
            partitioner.laid_out(*pair, returned) for pair in zip(returned.operands, wanted, strict=True)
        ]
        for operand in decisions_to_agree_on(kernel):
            agreed = core.AgreeOp(Nothing(), [operand.value], [operand.value.type])
            operand.set(Builder.at(partitioner.prologue.symbols, operand.op).insert(agreed).result)


class _Partitioner:
    def __init__(self, kernel: core.KernelOp) -> None:
        self.prologue, self.facts = Prologue(kernel), Facts.of(kernel)

    def visit(self, op: Operation) -> None:
        if isinstance(op, core.PlaceOp):
            replace_op(op, [self.laid_out(op.operands[0], array_type(op.result).layout, op)])
        elif isinstance(op, core.ComputeOp):
            while lookup := split_off_lookup(op, self.prologue, self.facts):
                self._fetch_operands(lookup)
            self._fetch_operands(op)
            self._combine_results(op)
        elif isinstance(op, core.FoldOp):
            self._fetch_operands(op)
            self._order_ranks(op)

    def laid_out(self, array: SSAValue, layout: Layout, user: Operation) -> SSAValue:
        old = array_type(array)
        if old.layout == layout:
            return array
        needs = core.Needs((tile_need(old, layout),), cause_of(old.layout, layout))
        return self._fetch(array, needs, old.having(layout=layout), user)

    def _fetch(self, array: SSAValue, needs: core.Needs, kind: ArrayType, user: Operation) -> SSAValue:
        if len(kind.shape) > MOST_AXES:
            message = f"an array of {len(kind.shape)} axes would have to move between ranks; the most is {MOST_AXES}"
            raise CompileError(message, user, hint="collapse some of the axes that are not split")
        fetched = Builder.at(self.prologue.symbols, user).insert(core.FetchOp(needs, [array], [kind])).result
        fetched.name_hint = array.name_hint
        return fetched

    def _fetch_operands(self, op: core.DomainOp[Any]) -> None:
        for fetch in fetches_for(reads_of(op), op.domain, self.facts):
            array = fetch.reads[0].array
            if fetch.gathers:
                whole = product(reach.over.length for reach in fetch.needs[0] if not reach.split)
                size = whole * cost.element_bytes(fetch.result.element)
                share = " for each element of its other axes" if any(reach.split for reach in fetch.needs[0]) else ""
                warn(
                    f"this has no distributed rule, so each rank gathers {size} bytes{share}"
                    f" of '{array.name_hint or 'an operand'}'",
                    op,
                    hint="its index along a split axis is not affine in one loop index; split another axis instead",
                )
            fetched = self._fetch(array, core.Needs(fetch.needs, fetch.cause), fetch.result, op)
            assert isinstance(fetched.owner, Operation)
            fetched.owner.location = fetch.reads[0].op.location
            for read in fetch.reads:
                read.op.operands = [fetched]

    def _combine_results(self, op: core.ComputeOp) -> None:
        assert op.next_op is not None
        builder, chosen = Builder.at(self.prologue.symbols, op.next_op), tuple(span.split for span in op.domain)
        builder.location = op.location
        for output, result in zip(op.spec.outputs, op.results, strict=True):
            if output.combine:
                wanted = array_type(result)
                partial, summed = partial_layout(op.domain, chosen, output.at, wanted.shape)
                set_type(result, wanted.having(layout=partial))
                if summed:
                    kind = result.type if scattered_axis(partial, summed, wanted.layout) is None else wanted
                    combination = core.Combination(output.combine, tuple(sorted(summed)))
                    combine = builder.insert(core.CombineOp(combination, [result], [kind]))
                    result.replace_all_uses_with(combine.result)
                    combine.operands = [result]

    def _order_ranks(self, op: core.FoldOp) -> None:
        """Gives a fold along a split index the accumulators at which the ranks before it leave off."""
        parallel = [span for span in op.domain if span.index not in op.spec.along]
        layout = tuple(span.split for span in parallel)
        op.operands = [self.laid_out(start, layout, op) for start in op.operands]
        split = next((span.split for span in op.domain if span.index in op.spec.along and span.split), None)
        if split is None:
            return
        step = _combining_step(op)
        if step is None:
            op.spec = replace(op.spec, relay=True)
            return
        builder, (combine, term) = Builder.at(self.prologue.symbols, op), step
        start, point = op.operands[0], tuple(span.index for span in parallel)
        with builder.inside(Block()) as terms:
            last = core.terminator(op.body)
            yielded, last.operands = last.operands[0], [term]
            builder.yield_(Copier(builder, self.facts).copy(op.body)[0])
            last.operands = [yielded]
        prune(terms)
        spec = core.MapReduce(op.domain, (core.Output(point, combine),))
        total = builder.insert(core.ComputeOp(spec, types=[start.type], blocks=[terms])).result
        before = builder.insert(
            core.CombineOp(core.Combination(combine, split.grid, True), [total], [start.type])
        ).result
        with builder.inside(Block()) as resume:
            builder.yield_([builder.arith(combine, builder.read(start, point), builder.read(before, point))])
        spec = core.MapReduce(tuple(parallel), (core.Output(point),))
        op.operands = [builder.insert(core.ComputeOp(spec, types=[start.type], blocks=[resume])).result]


def _combining_step(op: core.FoldOp) -> tuple[str, SSAValue] | None:
    """For a scan whose step is `accumulator COMBINE term`, those two. Its ranks can work at the same time."""
    if not op.spec.scan or len(op.results) != 1 or op.body.args[0].type in (f16, bf16):
        return None
    step, (accumulator,) = core.yielded(op.body)[0].owner, op.body.args
    if not isinstance(step, Operation) or not accumulator.has_one_use() or accumulator not in step.operands:
        return None
    combine = step.name.removeprefix("arith.")
    if combine not in core.COMBINERS or (combine.endswith("i") and cost.element_bytes(accumulator.type) == 1):
        return None
    return combine, next(operand for operand in step.operands if operand is not accumulator)
