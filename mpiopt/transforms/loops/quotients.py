"""Takes a division out of a nest's inner loop, by looping over the quotient.

    for j: read %mean[j // C] + read %x[j % C]

becomes

    for g: for j in [g * C, (g + 1) * C): read %mean[g] + read %x[j - g * C]

Reshapes, groups of channels and block-cyclic positions all divide like this. A divisor of 2 or 3, as where arrays are
interleaved, leaves an inner loop of fixed length, which the C compiler unrolls and turns into shuffles.
"""

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import variables_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.index import FUNCTIONS, Atom, Index, ceil_div, maximum, minimum
from mpiopt.ir.layout import Range
from mpiopt.ir.record_ops import RecordOp
from mpiopt.transforms.kernel_pass import rewrite_records

SHORTEST_RUN = 8
GROUP = Index.symbol("group'")


def loop_over_quotient(nest: tile.NestOp, facts: Facts) -> None:
    """Afterwards the last index's part depends on the new index before it, so nothing but lowering may follow."""
    *outer, span = nest.domain
    records = [nest.spec.outputs, *(op.spec for op in nest.body.walk() if isinstance(op, RecordOp))]
    atoms = (atom for index in notation.indices_in(records) for atom in index.atoms())
    divisors = {a.arguments[1] for a in atoms if a.function in ("//", "%") and a.arguments[0] == span.index}
    if len(divisors) != 1 or nest.spec.ordered or nest.spec.steps or span.part is None:
        return
    (divisor,) = divisors
    is_whole = divisor.constant in (2, 3) and span.part.lo % divisor == 0 and span.part.hi % divisor == 0
    if divisor.symbols & variables_of(nest).keys() or (cost.nominal_extent(divisor) < SHORTEST_RUN and not is_whole):
        return
    known = {span.index // divisor: GROUP, span.index % divisor: span.index - GROUP * divisor}

    def rewritten(atom: Atom) -> Index:
        itself = Index({(atom,): 1})
        if itself in known or not atom.function:
            return known.get(itself, itself)
        return FUNCTIONS[atom.function](*(argument.map_atoms(rewritten) for argument in atom.arguments))

    rewrite_records(nest, lambda record: notation.map_indices(record, lambda index: index.map_atoms(rewritten)))
    size = facts.simplify(maximum(divisor, 1))  # a guard may have kept the division from a divisor of 0
    groups = Range(span.part.lo // size, ceil_div(span.part.hi, size))
    run = Range(maximum(span.part.lo, GROUP * size), minimum(span.part.hi, (GROUP + 1) * size))
    run = Range(GROUP * size, (GROUP + 1) * size) if is_whole else run
    domain = (*outer, core.Span(GROUP, ceil_div(span.extent, divisor), part=groups), notation.replace(span, part=run))
    nest.spec = notation.replace(nest.spec, domain=domain)
