"""Runs the rows of a stencil as one long row, straight through the border between them.

    nest %b [i, j, 4 <= k < Z - 4] { read %a[i, j - 4, k] + read %a[i, j, k + 4] + ... }

runs as

    for i: for k = 4 to rows * Z - 4: load %a[i, j - 4, k], %a[i, j, k + 4], ...; store %b[i, j, k] unless in a border

The rows that run together are a sheet. A sheet has two ragged ends in place of two for each row, and is long enough to
take several vectors abreast. What is loaded for a border lies between two elements that the nest reads, so it exists.
The mark takes effect once interleave-vectors has run too.
"""

from dataclasses import dataclass

from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import Index
from mpiopt.transforms.kernel_pass import KernelPass, statements
from mpiopt.transforms.loops.interleave_vectors import gains_abreast
from mpiopt.transforms.loops.schedule import Touch, looked_up_axes, touches_of
from mpiopt.transforms.prologue import Prologue, symbols_of

WIDEST_GAP = 32


@dataclass(frozen=True)
class JoinRows(KernelPass):
    """Run the rows of a stencil as one, and leave out only the stores between them."""

    name = "join-rows"

    def rewrite(self, kernel: core.KernelOp) -> None:
        facts = Prologue(kernel).facts()
        for nest in statements(kernel.body):
            if isinstance(nest, tile.NestOp) and gains_abreast(nest) and _has_narrow_gaps(nest, facts):
                nest.spec = notation.replace(nest.spec, joined=True)


def _has_narrow_gaps(nest: tile.NestOp, facts: Facts) -> bool:
    pitch = pitch_of(nest)
    gap = None if pitch is None else facts.simplify(pitch - nest.box[-1].length).constant
    return gap is not None and gap <= WIDEST_GAP


def moving_touches(nest: tile.NestOp) -> list[Touch]:
    """Those that the last two indices move."""
    names = {span.name for span in nest.domain[-2:]}
    return [touch for touch in touches_of(nest) if notation.symbols_in(touch.at) & names]


def pitch_of(nest: tile.NestOp) -> Index | None:
    """How far apart the rows of every array lie, if a step past the end of a row is the same as one to the next row."""
    if len(nest.domain) < 2 or set(nest.spec.steps[-2:]) - {1}:
        return None
    point, names = [span.index for span in nest.domain[-2:]], {span.name for span in nest.domain[-2:]}

    def is_shifted(touch: Touch) -> bool:
        has_whole_rows = looked_up_axes(array_type(touch.array)) < len(touch.at)
        is_plain = [index - index.offset for index in touch.at[-2:]] == point
        return has_whole_rows and is_plain and not notation.symbols_in(touch.at[:-2]) & names

    others = (op for op in nest.body.walk() if not isinstance(op, core.ReadOp | tile.PrefetchOp))
    if any(symbols_of(op) & names for op in others) or notation.symbols_in(nest.box) & {s.name for s in nest.domain}:
        return None
    touches = moving_touches(nest)
    if not all(map(is_shifted, touches)):
        return None
    pitches = {array_type(touch.array).held[-1].length for touch in touches}
    return pitches.pop() if len(pitches) == 1 else None
