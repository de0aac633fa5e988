"""Computes several rows of a stencil or a matrix-vector product at once, so that what they share is loaded once.

    nest %b [i, j] { read %a[i - 1, j] + read %a[i + 1, j] + ... }

runs as

    for i step 3, for j: load rows i - 1 to i + 3 of %a, store rows i to i + 2 of %b

and then the rows that are left over, one at a time. The pass chooses the index; the nest's function holds both loops.
"""

from dataclasses import dataclass

from xdsl.ir import Block

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core.builder import Builder, Symbols
from mpiopt.transforms.kernel_pass import KernelPass, statements
from mpiopt.transforms.loops.schedule import innermost_span
from mpiopt.transforms.simplify.bodies import Copier

MOST_ROW_POINTERS = 24
"""Beyond this they no longer fit in registers, or their rows in the ways of the first-level cache."""
MOST_WORK = 128


@dataclass(frozen=True)
class BlockRegisters(KernelPass):
    """Compute several rows in one loop, sharing their loads."""

    name = "block-registers"

    register_rows: int = 3

    def rewrite(self, kernel: core.KernelOp) -> None:
        for nest in statements(kernel.body):
            if isinstance(nest, tile.NestOp) and len(nest.domain) > 1 and _is_plain(nest):
                self._choose(nest)

    def _choose(self, nest: tile.NestOp) -> None:
        inner = innermost_span(nest)
        streamed = {(read.array, read.at[:-1]) for read in reads_of(nest) if inner.name in notation.symbols_in(read.at)}

        def loaded(span: core.Span, rows: int) -> int:
            shifts = ({span.name: span.index + row} for row in range(rows))
            return len({(array, notation.substitute(at, shift)) for shift in shifts for array, at in streamed})

        def moves_a_stream(span: core.Span) -> bool:
            moved = [span.name in notation.symbols_in(at) for _, at in streamed]
            # A stencil that feeds a sum was measured to gain nothing; a vector that every row meets does.
            return any(moved) and not (all(moved) and any(output.combine for output in nest.spec.outputs))

        for rows in range(self.register_rows, 1, -1):
            spans = [
                s for s in nest.domain if s is not inner and moves_a_stream(s) and cost.nominal_extent(s.extent) >= 16
            ]
            span = min(spans, key=lambda span: loaded(span, rows), default=None)
            if span is None or rows * cost.work(nest) > MOST_WORK:
                continue
            if loaded(span, rows) <= min(0.9 * rows * len(streamed), MOST_ROW_POINTERS - rows * len(nest.operands)):
                nest.spec = notation.replace(nest.spec, steps=tuple(rows if s is span else 1 for s in nest.domain))
                return


def _is_plain(nest: tile.NestOp) -> bool:
    indices = {span.index for span in nest.domain}
    guarded = any(isinstance(op, core.WhenOp | core.LetOp) for op in nest.body.ops)
    scatters = not all(indices.issuperset(output.at) for output in nest.spec.outputs)
    return not (guarded or scatters or nest.spec.ordered or nest.spec.streams or nest.spec.slight)


def jammed(nest: tile.NestOp, symbols: Symbols, facts: Facts) -> tile.NestOp:
    """A detached nest whose body does as many rows as the nest's step."""
    span, rows = next((span, step) for span, step in zip(nest.domain, nest.spec.steps, strict=True) if step > 1)
    shifts = [{span.name: span.index + row} for row in range(rows)]
    builder = Builder(symbols, Block())
    copier = Copier(builder, facts)
    builder.yield_([value for shift in shifts for value in copier.copy(nest.body, shift)[0]])
    outputs = tuple(notation.substitute(output, shift) for shift in shifts for output in nest.spec.outputs)
    return tile.NestOp(notation.replace(nest.spec, outputs=outputs), [*nest.operands] * rows, blocks=[builder.block])
