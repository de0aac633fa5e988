"""Computes several rows of a stencil at once, so that the rows that they share are loaded once.

    nest %b [i, j] { read %a[i - 1, j] + read %a[i + 1, j] + ... }

runs as

    for i step 2, for j: load rows i - 1 to i + 2 of %a, store rows i and i + 1 of %b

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


@dataclass(frozen=True)
class BlockRegisters(KernelPass):
    """Compute several rows of a stencil in one loop, sharing their loads."""

    name = "block-registers"

    register_rows: int = 2

    def rewrite(self, kernel: core.KernelOp) -> None:
        for nest in statements(kernel.body):
            if isinstance(nest, tile.NestOp) and len(nest.domain) > 1 and _is_plain_map(nest):
                self._choose(nest)

    def _choose(self, nest: tile.NestOp) -> None:
        inner = innermost_span(nest)
        span = next(span for span in nest.domain if span is not inner)
        accesses = {(read.array, read.at[:-1]) for read in reads_of(nest)}
        for rows in range(self.register_rows, 1, -1):
            shifts = ({span.name: span.index + row} for row in range(rows))
            loaded = {(array, notation.substitute(at, shift)) for shift in shifts for array, at in accesses}
            fits = len(loaded) + rows * len(nest.operands) <= MOST_ROW_POINTERS and rows * cost.work(nest) <= 128
            if fits and len(loaded) <= 0.9 * rows * len(accesses) and cost.nominal_extent(span.extent) >= 4 * rows:
                nest.spec = notation.replace(nest.spec, steps=tuple(rows if s is span else 1 for s in nest.domain))
                return


def _is_plain_map(nest: tile.NestOp) -> bool:
    guarded = any(isinstance(op, core.WhenOp | core.LetOp) for op in nest.body.ops)
    return not (guarded or nest.spec.ordered or nest.spec.streams) and not any(
        output.combine for output in nest.spec.outputs
    )


def jammed(nest: tile.NestOp, symbols: Symbols, facts: Facts) -> tile.NestOp:
    """A detached nest whose body does as many rows as the nest's step."""
    span, rows = next((span, step) for span, step in zip(nest.domain, nest.spec.steps, strict=True) if step > 1)
    shifts = [{span.name: span.index + row} for row in range(rows)]
    builder = Builder(symbols, Block())
    copier = Copier(builder, facts)
    builder.yield_([value for shift in shifts for value in copier.copy(nest.body, shift)[0]])
    outputs = tuple(notation.substitute(output, shift) for shift in shifts for output in nest.spec.outputs)
    return tile.NestOp(notation.replace(nest.spec, outputs=outputs), [*nest.operands] * rows, blocks=[builder.block])
