"""A loop over the runs into which edges, known only at run time and in any order, cut a range."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from xdsl.ir import Block, Region

from mpiopt.ir.dialects import scf
from mpiopt.ir.index import Index, below, minimum, select
from mpiopt.ir.layout import Range
from mpiopt.transforms.loops.code import INDEX, Code


@contextmanager
def runs_between(code: Code, name: str, whole: Range, edges: Sequence[Index]) -> Iterator[Range]:
    with code.inside(Block(arg_types=[INDEX])) as test:
        start = code.name(f"{name}_from", test.args[0])
        code.insert(scf.ConditionOp(code.holds([below(start, whole.hi)]), test.args[0]))
    with code.inside(Block(arg_types=[INDEX])) as run:
        code.name(f"{name}_from", run.args[0])
        end = code.name(f"{name}_to", code.index(minimum(whole.hi, *_edges_ahead(start, edges, whole.hi))))
        yield Range(start, end)
        code.insert(scf.YieldOp(code.index(end)))
    code.insert(scf.WhileOp([code.index(whole.lo)], [INDEX], Region(test), Region(run)))


def _edges_ahead(start: Index, edges: Sequence[Index], otherwise: Index) -> Iterator[Index]:
    """Where a wide stencil puts edges side by side, the runs go through them one index at a time."""
    offsets = defaultdict(list)
    for edge in edges:
        offsets[edge - edge.offset].append(edge.offset)
    for base, near in offsets.items():
        first, last = base + min(near), base + max(near)
        if len(near) > 2 and len(near) >= max(near) - min(near):
            yield select(first - start - 1, first, select(last - start - 1, start + 1, otherwise))
        else:
            yield from (select(base + offset - start - 1, base + offset, otherwise) for offset in near)
