"""Runs a chain of ops a few rows at a time, across its collectives, so that the rows stay in the cache.

    %top = compute [i < M, j]; combine %top; %e, %sum = compute [i < M, j]; combine %sum; %y = compute [i < M, j]

becomes

    %y = blocks (rows lo to hi of M) { the same five ops for lo <= i < hi; yield %y }

The input is read from memory once, and what only the chain uses shrinks to one block.
Blocks nest, so a chain over batch, head and query is cut along each in turn.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of, statement_of
from mpiopt.analysis.control import stripes_around
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import Builder, bound_by
from mpiopt.ir.index import ONE, Index, maximum, minimum, product, total
from mpiopt.ir.layout import Range
from mpiopt.ir.notation import replace
from mpiopt.ir.record_ops import Nothing
from mpiopt.ir.xdsl_private import set_type
from mpiopt.transforms.kernel_pass import Form, KernelPass, blocks
from mpiopt.transforms.mpi.ring_gathers import suits_a_ring
from mpiopt.transforms.prologue import Prologue

Member = TypeVar("Member", bound=Operation)

LONGEST_CHAIN = 64
"""In statements looked at."""
FEWEST_PRODUCT_ROWS = 192
"""A product repacks its other operand for each block, which takes so many rows to pay for."""
PACKED_BYTES_A_ROW = 8192
"""An operand that is too large to stay cached takes more: a row for every so many of its bytes."""
LARGEST_PRODUCT_BLOCK = 32 << 20
"""What the temporaries of such a block may take up."""


@dataclass(frozen=True)
class BlockRows(KernelPass):
    """Run chains of row-wise ops and their collectives by blocks of rows that stay in the cache."""

    name = "block-rows"
    earliest, latest = Form.PARTITIONED, Form.BOUND

    block_bytes: int = 640 << 10
    """What the rows of one block may take up."""

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        for block in list(blocks(kernel.body)):
            self._block_chains(block, prologue)

    def _block_chains(self, block: Block, prologue: Prologue) -> None:
        op = block.first_op
        while op is not None:
            chain = _Chain.starting_at(op)
            if chain and chain.pays(self.block_bytes):
                op = chain.wrap(chain.rows_that_fit(self.block_bytes, prologue), prologue)
                self._block_chains(op.body, prologue)
            op = op.next_op


@dataclass(frozen=True)
class _Touch:
    """One access of a member. `within_row` are the other axes that it runs along, in full, for one row."""

    op: Operation
    array: SSAValue
    row_axis: int | None
    within_row: list[int]
    striped: dict[int, Index]
    """Those of them on which it stays within a loop's stripe, with its size."""


@dataclass
class _Chain:
    span: core.Span
    indices: dict[Operation, Index | None] = field(default_factory=dict)
    """The members, each with its row index; a combine has none."""
    axes: dict[SSAValue, int] = field(default_factory=dict)
    """The row axis of every array that the members make."""
    totals: list[SSAValue] = field(default_factory=list)
    """Reductions over the rows. They build up from block to block, so no member can use them."""
    bystanders: list[Operation] = field(default_factory=list)

    @staticmethod
    def starting_at(first: Operation) -> _Chain | None:
        if not isinstance(first, core.ComputeOp):
            return None
        spans = {span.index: span for span in first.domain if span.part is None and span.extent != 1}
        span = next((spans[index] for index in first.spec.outputs[0].at if index in spans), None)
        if span is None or (span.split and span.split.width):
            return None
        chain, waiting = _Chain(span), list[Operation]()
        if not chain._join(first, span.index):
            return None
        op = first.next_op
        while op and op.next_op and len(chain.indices) + len(waiting) < LONGEST_CHAIN and not bound_by(op):
            operands = {value for inner in op.walk() for value in inner.operands}
            if operands.isdisjoint([*chain.axes, *chain.totals]):
                waiting.append(op)
            elif operands.isdisjoint(chain.totals) and chain._extend(op):
                chain.bystanders = list(waiting)
            else:
                break
            op = op.next_op
        return chain

    def _extend(self, op: Operation) -> bool:
        if isinstance(op, core.CombineOp):
            across = self.span.split and set(self.span.split.grid) & set(op.spec.grid)
            if op.spec.exclusive or across or op.result.type != op.operands[0].type:
                return False
            self.indices[op], self.axes[op.result] = None, self.axes[op.operands[0]]
            return True
        if not isinstance(op, core.ComputeOp):
            return False
        rows = {read.at[self.axes[read.array]] for read in reads_of(op) if read.array in self.axes}
        return len(rows) == 1 and self._join(op, *rows)

    def _join(self, op: core.ComputeOp, index: Index) -> bool:
        if replace(self.span, index=index) not in op.domain or suits_a_ring(op, index):
            return False
        axes, totals = dict[SSAValue, int](), []
        for result, output in zip(op.results, op.spec.outputs, strict=True):
            rows = [axis for axis, at in enumerate(output.at) if index.symbols & at.symbols]
            if not rows and output.combine:
                totals.append(result)
            elif [(output.at[axis], array_type(result).shape[axis]) for axis in rows] == [(index, self.span.extent)]:
                axes[result] = rows[0]
            else:
                return False
        self.indices[op] = index
        self.totals += totals
        self.axes |= axes
        return True

    def _touches(self) -> Iterator[_Touch]:
        for op, row in self.indices.items():
            if isinstance(op, core.ComputeOp):
                stripes = stripes_around(op)
                sizes = {span.index: stripes[span.part] for span in op.domain if span.part in stripes}
                cut = {span.index for span in op.domain if span.part or span.extent == 1} - sizes.keys()
                written = ((result, output.at) for result, output in zip(op.results, op.spec.outputs, strict=True))
                for array, at in (*written, *((read.array, read.at) for read in reads_of(op))):
                    axes = [axis for axis, index in enumerate(at) if index not in cut and index.constant is None]
                    row_axis = at.index(row) if row in at else None
                    striped = {axis: sizes[index] for axis, index in enumerate(at) if index in sizes}
                    yield _Touch(op, array, row_axis, [axis for axis in axes if axis != row_axis], striped)

    def pays(self, block_bytes: int) -> bool:
        """Whether more than a block of long, contiguous rows is gone through twice."""
        sweeps = defaultdict(list)
        for touch in self._touches():
            if touch.row_axis is not None and touch.within_row and touch.row_axis < touch.within_row[-1]:
                sweeps[touch.array].append(touch)
        reused = [touches[0] for touches in sweeps.values() if len({touch.op for touch in touches}) > 1]
        lengths = [cost.nominal_volume(array_type(t.array).shape[axis] for axis in t.within_row) for t in reused]
        row = sum(n * cost.element_bytes(array_type(t.array).element) for n, t in zip(lengths, reused, strict=True))
        return row > 0 and 2 * row * cost.nominal_extent(self.span.extent) > block_bytes

    def _stays_inside(self, array: SSAValue) -> bool:
        return array in self.axes and all(statement_of(use.operation) in self.indices for use in array.uses)

    def _is_a_batch(self) -> bool:
        """Whether each row has matrix products of its own and sends nothing, so that rows gain nothing together."""
        products = [op for op in self.indices if cost.is_contraction(op)]
        sends = any(isinstance(op, core.CombineOp) for op in self.indices)
        shared = any(touch.op in products and touch.row_axis is None for touch in self._touches())
        return bool(products) and not sends and not shared

    def rows_that_fit(self, block_bytes: int, prologue: Prologue) -> Index:
        if self._is_a_batch():
            return ONE
        in_row: dict[SSAValue, Index] = {}
        packed = []
        for touch in self._touches():
            kind = array_type(touch.array)
            lengths = (
                touch.striped.get(axis) or prologue.owned(kind.layout[axis], kind.shape[axis]).length
                for axis in touch.within_row
            )
            size = product(lengths) * cost.element_bytes(kind.element)
            if touch.row_axis is not None:
                in_row[touch.array] = size
            elif cost.is_contraction(touch.op):
                packed.append(size)
        row = maximum(total(in_row.values()), 1)
        rows = maximum(Index.of(block_bytes) // row, 1)
        if packed:
            fewest = min(FEWEST_PRODUCT_ROWS, max(block_bytes // 2048, 1))  # a small `block_bytes` scales it down
            stored = maximum(total(size for array, size in in_row.items() if self._stays_inside(array)), 1)
            more = minimum(maximum(*packed) // PACKED_BYTES_A_ROW, Index.of(LARGEST_PRODUCT_BLOCK) // stored)
            rows = maximum(rows, fewest, more)
        count = prologue.owned(self.span.split, self.span.extent).length
        return prologue.facts().simplify(minimum(rows, maximum(count, 1)))

    def wrap(self, rows: Index, prologue: Prologue) -> core.BlocksOp:
        members = list(self.indices)
        builder = Builder.at(prologue.symbols, members[0])
        for op in self.bystanders:
            builder.insert(builder.block.detach_op(op))
        size = prologue.define("block_rows", rows)
        if any(isinstance(op, core.CombineOp) for op in members) and size.constant is None:
            outermost = members[0]  # every rank must agree, also one that has no rows in the blocks around
            while isinstance(parent := outermost.parent_op(), core.BlocksOp):
                outermost = parent
            ahead = Builder.at(prologue.symbols, outermost)
            agreed = ahead.insert(core.AgreeOp(Nothing(), [ahead.index(size)], [IndexType()])).result
            size = ahead.let(agreed, Range(ONE, size + 1), prologue.symbols.fresh("common_rows"))
        stripe = core.Stripe(
            self.span,
            size,
            prologue.symbols.fresh("batch" if size == 1 else "row_lo"),
            prologue.symbols.fresh("row_hi"),
        )
        escaping = [*(array for array in self.axes if not self._stays_inside(array)), *self.totals]
        wrapper = builder.insert(
            core.BlocksOp(core.Striping((stripe,)), types=[a.type for a in escaping], blocks=[Block()])
        )
        for op in members:
            wrapper.body.add_op(builder.block.detach_op(op))
        for array, result in zip(escaping, wrapper.results, strict=True):
            array.replace_uses_with_if(result, lambda use: not wrapper.is_ancestor(use.operation))
        with builder.inside(wrapper.body):
            builder.yield_([_computed_in_place(array, builder, self) for array in escaping])
        restrict(self.indices, self.axes, Range(stripe.lo, stripe.lo + 1 if size == 1 else stripe.hi))
        return wrapper


def restrict(indices: Mapping[Member, Index | None], axes: Mapping[SSAValue, int], part: Range) -> None:
    """Makes ops compute one part of an index each, and their arrays hold one part of an axis."""
    for op, index in indices.items():
        if isinstance(op, core.ComputeOp):
            op.spec = replace(
                op.spec, domain=tuple(replace(s, part=part) if s.index == index else s for s in op.domain)
            )
    for array, axis in axes.items():
        kind = array_type(array)
        parts = kind.geometry.part or (None,) * len(kind.shape)
        set_type(array, kind.having(part=(*parts[:axis], part, *parts[axis + 1 :])))


def _computed_in_place(array: SSAValue, builder: Builder, chain: _Chain) -> SSAValue:
    """A yielded piece is written straight into the whole array. A collective cannot do that, so it is copied."""
    kind = array_type(array)
    if isinstance(array.owner, core.ComputeOp) and not any(isinstance(u.operation, core.CombineOp) for u in array.uses):
        return array
    point = builder.symbols.indices(len(kind.shape))
    domain = tuple(map(core.Span, point, kind.shape, kind.layout, kind.geometry.part or (None,) * len(point)))
    with builder.inside(Block()) as body:
        builder.yield_([builder.read(array, point)])
    copy = builder.insert(core.ComputeOp(core.MapReduce(domain, (core.Output(point),)), types=[kind], blocks=[body]))
    copy.result.name_hint = array.name_hint
    copy.location = array.owner.location if isinstance(array.owner, Operation) else copy.location
    chain.indices[copy], chain.axes[copy.result] = point[chain.axes[array]], chain.axes[array]
    return copy.result
