"""Data-dependent reads along a split axis, answered by the owner instead of by gathering the array.

Every rank looks up all the keys, finds those that it owns, and contributes zero bits for the others. An `ori` across
the ranks then gives each element exactly, whatever its type.
"""

from __future__ import annotations

from xdsl.dialects.builtin import AnyFloat, IntegerType
from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import Read, reads_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import ArrayType, array_type
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import within
from mpiopt.ir.layout import grid_dimensions
from mpiopt.ir.notation import replace
from mpiopt.ir.record_ops import RecordOp
from mpiopt.transforms.kernel_pass import erase
from mpiopt.transforms.partition.graph import scattered_axis
from mpiopt.transforms.prologue import Prologue
from mpiopt.transforms.simplify.bodies import Copier, prune


def split_off_lookup(op: core.ComputeOp, prologue: Prologue, facts: Facts) -> core.ComputeOp | None:
    """Moves one lookup of `op` into an op of its own in front of it, which is returned."""
    keys = {str(inner.spec.symbol): inner for inner in op.body.ops if isinstance(inner, core.LetOp)}
    for read in reads_of(op):
        array = array_type(read.array)
        axes = [axis for axis, split in enumerate(array.layout) if split and read.at[axis].symbols & keys.keys()]
        blocks = not any(split and split.width for split in array.layout)
        if axes and blocks and read.op.parent is op.body and not read.op.spec.owned:
            sources = _sources(read.op, keys)
            names = {name for source in sources for name in _symbols_of(source)}
            domain = [span for span in op.domain if span.name in names]
            is_cheaper = cost.nominal_volume(span.extent for span in domain) <= cost.nominal_volume(array.shape)
            if is_cheaper or (axes == [0] and _is_an_embedding(array, domain)):
                return _split_off(op, read, axes, sources, domain, prologue, facts)
    return None


def _is_an_embedding(table: ArrayType, domain: list[core.Span]) -> bool:
    """Rows of a table that may be too large to gather, for keys on the same ranks: what `route-lookups` takes."""
    held, wanted = table.layout[0], domain[0].split
    has_rows = len(table.shape) > 1 and table.shape[0].constant is None
    return has_rows and held is not None and wanted is not None and held.grid == wanted.grid


def _symbols_of(op: Operation) -> frozenset[str]:
    return notation.symbols_in([inner.spec for inner in op.walk() if isinstance(inner, RecordOp)])


def _sources(read: core.ReadOp, keys: dict[str, core.LetOp]) -> set[Operation]:
    """The ops of the body that the read depends on, and itself."""
    found: set[Operation] = set()
    pending: list[Operation] = [read]
    while pending:
        op = pending.pop()
        if op not in found and op.parent is read.parent:
            found.add(op)
            pending += [v.owner for inner in op.walk() for v in inner.operands if isinstance(v.owner, Operation)]
            pending += [keys[name] for name in _symbols_of(op) & keys.keys()]
    return found


def _split_off(
    op: core.ComputeOp,
    read: Read,
    axes: list[int],
    sources: set[Operation],
    spans: list[core.Span],
    prologue: Prologue,
    facts: Facts,
) -> core.ComputeOp:
    builder, array = Builder.at(prologue.symbols, op), array_type(read.array)
    summed = tuple(sorted(grid_dimensions(tuple(array.layout[axis] for axis in axes))))
    bits = IntegerType(array.element.bitwidth) if isinstance(array.element, AnyFloat) else array.element
    domain = tuple(replace(s, split=None) if s.split and set(s.split.grid) & set(summed) else s for s in spans)
    point = tuple(s.index for s in spans)
    partial, wanted = tuple(s.split for s in domain), tuple(s.split for s in spans)

    with builder.inside(Block()) as draft:
        values: dict[SSAValue, SSAValue] = {}
        for source in op.body.ops:
            if source in sources and source is not read.op:
                builder.insert(source.clone(values))
        builder.yield_([])
    with builder.inside(Block()) as body:
        _, symbols = Copier(builder, facts).copy(draft)
        at = notation.substitute(read.at, symbols)

        def found() -> SSAValue:
            value = builder.insert(core.ReadOp(core.Access(at, tuple(axes)), [read.array], [array.element])).result
            return value if bits == array.element else builder.arith("bitcast", value, to=bits)

        ranges = {axis: prologue.owned(array.layout[axis], array.shape[axis]) for axis in axes}
        mine = [condition for axis, owned in ranges.items() for condition in within(at[axis], owned.lo, owned.hi)]
        builder.yield_([builder.when(mine, found, lambda: builder.constant(0, bits))])
    draft.erase()

    kind = ArrayType.of(bits, [span.extent for span in spans]).having(layout=partial)
    lookup = builder.insert(core.ComputeOp(core.MapReduce(domain, (core.Output(point),)), types=[kind], blocks=[body]))
    layout = partial if scattered_axis(partial, summed, wanted) is None else wanted
    answer = builder.insert(
        core.CombineOp(core.Combination("ori", summed), [lookup.result], [kind.having(layout=layout)])
    )
    lookup.result.name_hint = answer.result.name_hint = "looked_up"
    inner = Builder.at(prologue.symbols, read.op)
    value = inner.read(answer.result, point)
    read.op.result.replace_all_uses_with(
        value if bits == array.element else inner.arith("bitcast", value, to=array.element)
    )
    erase(read.op)
    prune(op.body)
    return lookup
