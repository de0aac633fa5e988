"""Index expressions that differ from lane to lane, such as the distance `i - j` or the colour `(i + j) % 2`."""

from functools import reduce

from xdsl.ir import SSAValue

from mpiopt.ir.dialects import emitc
from mpiopt.ir.index import Atom, Index
from mpiopt.transforms.loops.vector_ops import VectorOps


def has_lanes(index: Index, name: str) -> bool:
    """Whether it can be worked out for a vector of `name`. Of the divisions, only those by a power of two can."""
    moving = (atom for atom in index.atoms() if name in atom.symbols and atom.function)
    return all(
        all(has_lanes(argument, name) for argument in atom.arguments)
        and (atom.function not in ("//", "%") or _is_a_power_of_two(atom.arguments[1].constant or 0))
        for atom in moving
    )


def _is_a_power_of_two(number: int) -> bool:
    return number > 0 and number.bit_count() == 1


def lanes_of(index: Index, name: str, ops: VectorOps) -> SSAValue:
    def splat(value: Index | int) -> SSAValue:
        return ops.splat(ops.code.index(value))

    def of_atom(atom: Atom) -> SSAValue:
        if not atom.function or name not in atom.symbols:
            return lanes_of(Index({(atom,): 1}), name, ops)
        first, *others = atom.arguments
        vector, divisor = lanes_of(first, name, ops), others[0].offset
        if atom.function == "%":
            return ops.apply("andi", [vector, splat(divisor - 1)])
        if atom.function == "//":
            return ops.code.insert(emitc.BitwiseRightShiftOp(vector, splat(divisor.bit_length() - 1))).results[0]
        rest = [lanes_of(other, name, ops) for other in others]
        if atom.function == "select":
            return ops.select(ops.compare("sge", vector, splat(0)), *rest)
        return reduce(lambda a, b: ops.apply(f"{atom.function}si", [a, b]), rest, vector)

    if name not in index.symbols:
        return splat(index)
    if (index.linear_in(name) or (0,))[0] == 1:
        return ops.helper("vi64", "iota", ops.code.index(index))
    moving = {atoms: factor for atoms, factor in index.terms.items() if any(name in atom.symbols for atom in atoms)}
    fixed = index - Index(moving)
    terms = [
        reduce(
            lambda a, b: ops.apply("muli", [a, b]), [*map(of_atom, atoms), *([splat(factor)] if factor != 1 else [])]
        )
        for atoms, factor in moving.items()
    ]
    return reduce(lambda a, b: ops.apply("addi", [a, b]), [*terms, *([splat(fixed)] if fixed != 0 else [])])
