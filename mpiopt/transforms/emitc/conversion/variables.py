"""C variables for the values that control flow carries: as few as can be, with as few copies."""

from collections import Counter
from collections.abc import Iterable, Sequence

from xdsl.ir import Block, Operation, OpResult, SSAValue

from mpiopt.transforms.emitc.conversion.driver import Conversion, Home
from mpiopt.transforms.emitc.conversion.types import part_names


def new_home(c: Conversion, *olds: SSAValue) -> Home:
    """Variables for values of one type, named after the first that has a name."""
    type = olds[0].type
    name = next((old.name_hint for old in olds if old.name_hint), None)
    names = part_names(name, type) if name else [None] * len(c.c_types(type))
    return Home([c.variable(part, name) for part, name in zip(c.c_types(type), names, strict=True)])


def result_homes(c: Conversion, op: Operation) -> list[Home]:
    """Homes for the results of a branching op: those that they are bound for, if the op is the last to read them."""
    homes = []
    for result in op.results:
        bound_for = c.destinations.get(result)
        homes.append(bound_for if bound_for and c.order.is_dead_after(bound_for.occupant, op) else new_home(c, result))
    return homes


def carried_homes(c: Conversion, loop: Operation, inits: Sequence[SSAValue], carried: Sequence[SSAValue]) -> list[Home]:
    """Homes that hold `inits`, for a loop to update. A loop takes over the home of a value that dies as it starts."""
    homes: list[Home] = []
    for init, argument in zip(inits, carried, strict=True):
        home = c.homes.get(init)
        is_free = home is not None and home not in homes and c.order.is_last_use(init, loop)
        homes.append(home if home and is_free else new_home(c, argument, init))
        if not is_free:
            move(c, [homes[-1]], [init])  # No other home has changed yet.
    return homes


def move(c: Conversion, homes: Sequence[Home], olds: Iterable[SSAValue]) -> None:
    """Put `olds` into `homes` as if all at once. Only a cycle needs a temporary."""
    sources: dict[SSAValue, SSAValue] = {}
    in_variables: set[SSAValue] = set()
    for home, old in zip(homes, olds, strict=True):
        if (current := c.homes.get(old)) is not home:
            sources.update(zip(home.variables, current.variables if current else c.parts(old), strict=True))
            in_variables.update(current.variables if current else ())
    readers = Counter(sources.values())
    saved: dict[SSAValue, SSAValue] = {}
    while sources:
        target = next((target for target in sources if not readers[target] or target in saved), None)
        if target is None:
            target = next(iter(sources))
            saved[target] = c.load(target)
            saved[target].name_hint = f"old_{target.name_hint or 'value'}"
        source = sources.pop(target)
        readers[source] -= 1
        c.assign(target, saved.get(source) or (c.load(source) if source in in_variables else source))


def inline_into(c: Conversion, block: Block, homes: Sequence[Home]) -> None:
    """Convert a block whose terminator yields new values for `homes`."""
    assert block.last_op is not None
    for value, home in zip(block.last_op.operands, homes, strict=True):
        if isinstance(value, OpResult) and value.op.parent is block:
            c.destinations.setdefault(value, home)
    move(c, homes, c.inline(block).operands)
