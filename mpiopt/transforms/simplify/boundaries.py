"""Makes boundary conditions look like the rest of a stencil.

    when (i >= N - 1) { read %u[N - 2] }

becomes

    when (i >= N - 1) { read %u[i - 1] }

It is the same element, but only the owner of the last row now asks for it, as part of its halo.
"""

from collections.abc import Iterator

from mpiopt.analysis.accesses import Read, limit_of, reads_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir.dialects import core
from mpiopt.ir.index import Index, equal
from mpiopt.ir.notation import replace, symbols_in


def shift_pinned_reads(op: core.ComputeOp, facts: Facts) -> None:
    for read in reads_of(op):
        if read.guards and any(index.symbols.isdisjoint(read.variables) for index in read.at):
            for position, span, value in _pins(read, op.domain, facts.inside(op.domain).assuming(read.guards)):
                _shift(read, position, span, value)


def _pins(read: Read, domain: tuple[core.Span, ...], facts: Facts) -> Iterator[tuple[int, core.Span, Index]]:
    """The indices that the guards leave one value, each with its position in the domain and that value."""
    for limit in filter(None, (limit_of(guard, read.variables) for guard in read.guards)):
        value = limit.at if limit.lower else limit.at - 1
        for position, span in enumerate(domain):
            if span.name == limit.name and all(map(facts.proves, equal(span.index, value))):
                yield position, span, value


def _shift(read: Read, axis: int, span: core.Span, value: Index) -> None:
    at, shape = read.at, core.array_type(read.array).shape
    if axis >= len(at) or span.name in symbols_in(at):
        return
    if (at[axis] - value).constant is not None and (shape[axis] - span.extent).constant is not None:
        read.op.spec = replace(read.op.spec, at=(*at[:axis], at[axis] - value + span.index, *at[axis + 1 :]))
