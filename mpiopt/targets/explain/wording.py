"""The sentences that the text and the page share."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath

from mpiopt.ir import notation
from mpiopt.ir.index import ZERO, Atom, Index
from mpiopt.targets.explain.facts import Communication, Explained, SourceLine

PER_RANK = "This is per-rank code: it communicates and allocates as it is written."
SILENT = "none: each rank works on what it owns"

_CAUSES = {
    "halo": "halo of {arrays}",
    "deep halo": "halo of {arrays}, deep enough for several steps",
    "shift": "shifted part of {arrays}",
    "window": "part of {arrays} that other ranks own",
    "reshard": "new layout for {arrays}",
    "allgather": "allgather of {arrays}",
    "all-to-all": "{arrays} split along another axis",
    "allreduce": "{combine} over the ranks of {arrays}",
    "reduce-scatter": "{combine} over the ranks of {arrays}, of which each keeps its part",
    "ring": "the tiles of {arrays} passed round a ring, while each is worked on",
    "ring of sums": "partial sums of {arrays} passed round a ring, to their owners",
    "scan": "{combine} over the earlier ranks of {arrays}",
    "relay": "{arrays} handed from rank to rank, for a fold in strict order",
    "broadcast": "the last rank's {arrays}, which ends a fold",
    "agreement": "a decision that must be the same on all ranks",
    "global sizes": "the GLOBAL value of {arrays}",
}
_COMBINERS = {
    "add": "sum",
    "mul": "product",
    "max": "maximum",
    "min": "minimum",
    "and": "bitwise and",
    "ori": "bitwise or",
    "xor": "xor",
}


def where(source: SourceLine | None) -> str:
    return f"{PurePath(source.file).name}:{source.line}" if source else "(no line)"


def cause(each: Communication) -> str:
    template = _CAUSES.get(each.cause, each.cause + " of {arrays}")
    names = [f"'{name}'" for name in dict.fromkeys(each.arrays)]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    return template.format(arrays=listed, combine=_COMBINERS.get(each.combine[:3]))


def call(each: Communication, kernel: Explained) -> str:
    if len(each.grid) == len(kernel.contract.grid):
        return each.call
    return f"{each.call} along {' and '.join(str(kernel.facts.grid[dimension].ranks) for dimension in each.grid)}"


def amount(each: Communication) -> str:
    return f"{'' if each.exact else 'at most '}{plain(each.bytes)} bytes"


def frequency(each: Communication, kernel: Explained) -> str:
    if each.times is not None and not _varies(each, kernel):
        return "once" if each.times == 1 else f"{plain(each.times)} times"
    return ", ".join(
        f"for {loop.variable} from {loop.start} below {loop.stop}" + f" by {loop.step}" * (loop.step != 1)
        for loop in each.loops
    )


def plain(formula: Index) -> str:
    """Without its factors' `max(..., 0)`: readers know that a count is not negative."""

    def unclamped(atom: Atom) -> Index:
        return atom.arguments[0] if atom.function == "max" and atom.arguments[1:] == (ZERO,) else Index({(atom,): 1})

    if len(formula.terms) != 1:
        return str(formula.map_atoms(unclamped))
    ((atoms, coefficient),) = formula.terms.items()
    factors = [Index.of(coefficient)] * (coefficient != 1 or not atoms) + list(map(unclamped, atoms))
    bare = len(factors) == 1
    return " * ".join(str(f) if bare or f.constant is not None or _is_tight(f) else f"({f})" for f in factors)


def _is_tight(factor: Index) -> bool:
    return factor.atom is not None and factor.atom.function not in ("//", "%")


def _varies(each: Communication, kernel: Explained) -> bool:
    names = _mentioned(each.bytes, kernel)
    return any(str(loop.variable) in names for loop in each.loops)


def _mentioned(shown: object, kernel: Explained) -> set[str]:
    """The symbols in some formulas, and in the definitions that are shown for those."""
    names = set(notation.symbols_in(shown))
    for definition in reversed(kernel.facts.definitions):
        if str(definition.symbol) in names and not definition.meaning:
            names |= notation.symbols_in(definition.value)
    return names


def grid(kernel: Explained) -> str:
    names = [str(axis.ranks) for axis in kernel.facts.grid] or ["?"] * len(kernel.contract.grid)
    sizes = (name if size is None else str(size) for name, size in zip(names, kernel.contract.grid, strict=True))
    return f"on {' x '.join(sizes)} ranks"


def glossary(kernel: Explained) -> Iterator[tuple[str, str]]:
    """The symbols in the formulas that are shown, other than the kernel's own arguments."""
    facts = kernel.facts
    sent = [
        (each.bytes, each.loops if each.times is None or _varies(each, kernel) else each.times)
        for each in facts.communications
    ]
    layouts = [(array.shape, array.layout) for array in facts.arrays]
    wanted = _mentioned([sent, layouts, [b.bytes for b in facts.memory], kernel.contract.workspace_bytes], kernel)
    for dimension, axis in enumerate(facts.grid):
        if str(axis.coordinate) in wanted:
            yield str(axis.coordinate), f"this rank's coordinate along grid dimension {dimension}"
    for definition in facts.definitions:
        if str(definition.symbol) in wanted:
            value = f"the least over all ranks of {definition.value}" if definition.agreed else str(definition.value)
            yield str(definition.symbol), definition.meaning or value
