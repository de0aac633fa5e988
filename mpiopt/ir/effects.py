"""What ops do to memory and to the world. An op that does not say may do anything."""

from xdsl.ir import Operation
from xdsl.traits import IsTerminator, MemoryEffectKind, get_effects

from mpiopt.ir.symbols import symbol_name


def effect_kinds(op: Operation) -> frozenset[MemoryEffectKind]:
    """The kinds of effect that `op` may have, those of the ops inside it included."""
    effects = get_effects(op)
    return frozenset(MemoryEffectKind if effects is None else (effect.kind for effect in effects))


def is_dead(op: Operation) -> bool:
    """Whether removing `op` changes nothing: no result is used, and it at most reads or allocates."""
    if any(result.first_use is not None for result in op.results):
        return False
    if op.has_trait(IsTerminator) or symbol_name(op) is not None:
        return False
    return effect_kinds(op) <= {MemoryEffectKind.READ, MemoryEffectKind.ALLOC}
