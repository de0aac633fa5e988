"""Keeps memory busy while the processor computes, and the cache free of what will not be read again.

In a loop over blocks of rows, the nest with the most arithmetic prefetches the next block of an input that an earlier
nest would otherwise wait for. A reduction or a stencil that has no such help prefetches a page ahead in its input,
where the hardware would stop. A nest that writes a result which the kernel never reads stores past the cache, if at run
time it is large.
"""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.ir import SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import Read, reads_of
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.dialects.core.builder import names_bound_by
from mpiopt.ir.index import Index, product
from mpiopt.transforms.kernel_pass import KernelPass, statements

PAGE_BYTES = 4096
MANY_STREAMS = 12
"""The rows that a stencil in a wavefront must read for a prefetch to gain more than it costs."""
LIGHT = 16
"""The most arithmetic of a nest that memory, and not the processor, holds up."""


@dataclass(frozen=True)
class StreamMemory(KernelPass):
    """Prefetch the next block of rows, and store large results past the cache."""

    name = "stream-memory"

    def rewrite(self, kernel: core.KernelOp) -> None:
        in_blocks: set[str] = set()
        for op in statements(kernel.body):
            if isinstance(op, scf.ForOp):
                _prefetch_next_block(op)
                in_blocks |= names_bound_by(op.body.block.ops)
            elif isinstance(op, tile.NestOp) and op.domain:
                if _waits_for_memory(op, in_blocks) or _confuses_the_hardware(op, in_blocks):
                    _prefetch_next_page(op)
                if _is_final(op.operands[0]) and not op.spec.outputs[0].combine:
                    op.spec = notation.replace(op.spec, streams=True)


def _confuses_the_hardware(nest: tile.NestOp, in_blocks: set[str]) -> bool:
    """Whether it is a stencil, of whose rows only one comes from memory.

    A wavefront finds most of its rows in the cache, and gains only if it has more than the hardware can follow.
    """
    inner = nest.domain[-1].name
    rows = {(read.array, read.at[:-1]) for read in reads_of(nest) if inner in notation.symbols_in(read.at[-1:])}
    fewest = MANY_STREAMS if notation.symbols_in(nest.box) & in_blocks else len({array for array, _ in rows}) + 2
    return len(rows) >= fewest and not nest.spec.slight


def _is_final(buffer: SSAValue) -> bool:
    return isinstance(buffer.owner, tile.OutputOp) and all(
        isinstance(use.operation, tile.NestOp) for use in buffer.uses
    )


def _prefetch_next_page(nest: tile.NestOp) -> None:
    indices = {span.index for span in nest.domain}
    leading: dict[SSAValue, Read] = {}
    for read in sorted(reads_of(nest), key=lambda read: [index.offset for index in read.at]):
        if read.op.parent is nest.body and {index - index.offset for index in read.at} == indices:
            leading[read.array] = read
    for array, read in leading.items():
        page = Index.of(PAGE_BYTES // cost.element_bytes(read.op.result.type))
        nest.body.insert_op_before(tile.PrefetchOp(tile.Lookahead(read.at, page), [array]), read.op)


def _waits_for_memory(nest: tile.NestOp, in_blocks: set[str]) -> bool:
    """Whether it is a light reduction over whole arrays, rather than over a block that is in the cache already."""
    reduces = any(output.combine for output in nest.spec.outputs) and not nest.spec.slight
    return reduces and bool(nest.domain) and cost.work(nest) <= LIGHT and not notation.symbols_in(nest.box) & in_blocks


def _prefetch_next_block(loop: scf.ForOp) -> None:
    ops = list(loop.body.block.ops)
    varying = names_bound_by(ops)
    nests = [op for op in ops if isinstance(op, tile.NestOp)]
    written = {buffer for op in ops for buffer in op.operands}
    readers: dict[SSAValue, dict[tile.NestOp, Read]] = defaultdict(dict)
    for nest in nests:
        rows = {span.index for span in nest.domain if span.part and span.part.lo.name in varying}
        for read in reads_of(nest):
            is_input = read.array not in written and not array_type(read.array).geometry.fetched
            if is_input and len(read.at) > 1 and read.at[0] in rows and read.op.parent is nest.body:
                readers[read.array][nest] = read
    for array, reads in readers.items():
        if len(reads) > 1:
            nest = max(list(reads)[1:], key=cost.work)
            read, rows_of = reads[nest], {span.index: part for span, part in zip(nest.domain, nest.box, strict=True)}
            block = rows_of[read.at[0]].length * product(held.length for held in array_type(array).held[1:])
            nest.body.insert_op_before(tile.PrefetchOp(tile.Lookahead(read.at, block), [array]), read.op)
