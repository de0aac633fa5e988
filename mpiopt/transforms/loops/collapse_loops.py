"""Runs the last axes of dense arrays as one long row.

    nest [c < C, h < H, w < W] { read %x[c, h, w] * read %scale[c] }

becomes

    nest [c < C, w < H * W] { read %x[c, 0, w] * read %scale[c] }

where the last index runs on into the rows that follow. Short rows would spend their time on ragged ends.
"""

from dataclasses import dataclass

from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import maximum, product
from mpiopt.ir.layout import Range
from mpiopt.transforms.kernel_pass import KernelPass, rewrite_records, statements
from mpiopt.transforms.loops.schedule import Touch, looked_up_axes, touches_of
from mpiopt.transforms.prologue import Prologue, symbols_of


@dataclass(frozen=True)
class CollapseLoops(KernelPass):
    """Merge the inner loops of a nest where every array is contiguous across them."""

    name = "collapse-loops"

    def rewrite(self, kernel: core.KernelOp) -> None:
        facts = Prologue(kernel).facts()
        for nest in statements(kernel.body):
            if isinstance(nest, tile.NestOp) and not nest.spec.ordered and not nest.spec.steps:
                longest = max((touch.at for touch in touches_of(nest)), key=len)
                spans = {span.index: span for span in nest.domain}
                suffixes = (longest[start:] for start in range(len(longest) - 1))
                rows = ([spans[i] for i in suffix] for suffix in suffixes if len(spans.keys() & suffix) == len(suffix))
                if row := next((row for row in rows if _is_one_row(nest, row)), None):
                    _collapse(nest, row, facts)


def _is_one_row(nest: tile.NestOp, row: list[core.Span]) -> bool:
    names = {span.name for span in row}
    others = (op for op in nest.body.walk() if not isinstance(op, core.ReadOp | tile.PrefetchOp))

    def is_dense(touch: Touch) -> bool:
        kind, start = array_type(touch.array), len(touch.at) - len(row)
        if start < looked_up_axes(kind) or touch.at[start:] != tuple(span.index for span in row):
            return False
        whole = kind.held[start + 1 :] == tuple(span.part for span in row[1:])
        return whole and not notation.symbols_in(touch.at[:start]) & names and kind.shape[-1] == row[-1].extent

    moved = (touch for touch in touches_of(nest) if notation.symbols_in(touch.at) & names)
    return all(map(is_dense, moved)) and not any(symbols_of(op) & names for op in others)


def _collapse(nest: tile.NestOp, row: list[core.Span], facts: Facts) -> None:
    parts = dict(zip(nest.domain, nest.box, strict=True))
    *outer, last = row
    length = product(facts.simplify(maximum(parts[span].length, 0)) for span in row)
    long_row = notation.replace(last, part=Range(parts[last].lo, parts[last].lo + length))
    nest.spec = notation.replace(nest.spec, domain=(*(span for span in nest.domain if span not in row), long_row))
    rewrite_records(nest, lambda record: notation.substitute(record, {span.name: parts[span].lo for span in outer}))
