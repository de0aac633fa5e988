"""Reductions and contractions. A region becomes one of the core's combiners where it is one, and else a fold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Attribute, Block

from mpiopt.ir.dialects._common import element_of
from mpiopt.ir.dialects._hlo import FieldsAttr, TableOp
from mpiopt.ir.dialects.core.builder import Point, identity, is_identity
from mpiopt.ir.index import Condition, Index
from mpiopt.transforms.frontend.importer import element_type
from mpiopt.transforms.frontend.stablehlo.elementwise import compute, convert, literal, pointwise
from mpiopt.transforms.frontend.stablehlo.idioms import searched_extreme
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Operands, Results, Rules, result_kind
from mpiopt.transforms.frontend.stablehlo.movement import distinct
from mpiopt.transforms.frontend.stablehlo.scalars import Code, combiner, working_kind
from mpiopt.transforms.frontend.stablehlo.tensors import Scalar, Tensor, constant_of, width

RULES = Rules()

Term = Callable[[Point], Scalar]


def combiners_of(region: Block) -> list[str] | None:
    """For a region that combines each accumulator with its own element by one plain op: the core's combiners."""
    assert region.last_op is not None
    found, count = [], len(region.last_op.operands)
    for number, result in enumerate(region.last_op.operands):
        op, pair = result.owner, {region.args[number], region.args[count + number]}
        if (
            not isinstance(op, TableOp)
            or set(op.operands) != pair
            or not (name := combiner(op.mnemonic, result_kind(op)))
        ):
            return None
        found.append(name)
    return found


def neutral(c: Lowering, combine: str, kind: Attribute) -> Scalar:
    return literal(c, identity(combine, element_type(kind, None)), kind)


def is_neutral(c: Lowering, start: Tensor, combine: str) -> bool:
    if isinstance(start.content, Index):
        return start.content == neutral(c, combine, start.kind)
    return is_identity(constant_of(start.content), combine, element_type(start.kind, None))


def starting_from(c: Lowering, start: Tensor, combine: str, combined: Tensor) -> Tensor:
    """A reduction's result with its initial value counted in."""
    if is_neutral(c, start, combine):
        return combined
    kind = combined.kind
    return pointwise(c, kind, [start, combined], lambda a, b: c.builder.arith(combine, c.ssa(a, kind), c.ssa(b, kind)))


def accumulate(
    c: Lowering,
    region: Block,
    initial: Operands,
    extents: Point,
    kept: Sequence[int],
    terms: Sequence[Term],
    guard: Callable[[Point], Sequence[Condition]] = lambda _: (),
) -> list[Tensor]:
    """Reduce the terms at those points of a box where the guard holds. The results have the box's axes `kept`."""

    def plain(start: Tensor, combine: str, term: Term) -> Tensor:
        def guarded(at: Point) -> Scalar:
            return c.when(guard(at), start.kind, lambda: term(at), lambda: neutral(c, combine, start.kind))

        return starting_from(c, start, combine, c.reduce(start.kind, extents, kept, combine, guarded))

    def step(at: Point, old: Sequence[Scalar]) -> Sequence[Scalar]:
        def new(number: int) -> Scalar:
            return c.apply(region, [*old, *(term(at) for term in terms)])[number]

        if not (conditions := guard(at)):
            return c.apply(region, [*old, *(term(at) for term in terms)])
        return [c.when(conditions, s.kind, partial(new, n), partial(old.__getitem__, n)) for n, s in enumerate(initial)]

    if combiners := combiners_of(region):
        return [plain(*each) for each in zip(initial, combiners, terms, strict=True)]
    return c.fold(extents, [axis for axis in range(len(extents)) if axis not in kept], initial, step)


def promoted(c: Lowering, region: Block, operands: Operands) -> list[Tensor]:
    """The inputs and the initial values of a reduction in the types of its region, which may be wider."""

    def promote(x: Tensor, to: Attribute) -> Tensor:
        return x if x.kind == to else pointwise(c, to, [x], lambda element: convert(c, element, x.kind, to))

    return [promote(x, element_of(type)) for x, type in zip(operands, region.arg_types, strict=True)]


def _search(c: Lowering, region: Block, extreme: str, operands: Operands, kept: Sequence[int]) -> list[Tensor]:
    """Two plain reductions: the extreme, and the lowest position that has it."""
    keys, positions, *initial = operands
    code = Code(c.builder, keys.kind)
    lowest, combine = combiner("minimum", positions.kind), combiner(extreme, keys.kind)
    assert lowest is not None and combine is not None
    best = c.reduce(keys.kind, keys.shape, kept, combine, partial(c.read, keys))

    def candidate(at: Point) -> Scalar:
        key = c.value(keys, at)
        wins = code.compare("eq", key, c.value(best, [at[axis] for axis in kept]))
        wins = code("ori", wins, code("uno", key, key)) if code.floats else wins
        return code("select", wins, c.value(positions, at), c.ssa(neutral(c, lowest, positions.kind), positions.kind))

    found = [best, c.reduce(positions.kind, keys.shape, kept, lowest, candidate)]
    return [
        pointwise(c, start.kind, [*initial, *found], lambda *four, number=number: c.apply(region, four)[number])
        for number, start in enumerate(initial)
    ]


@RULES.of("reduce")
def _reduce(c: Lowering, op: TableOp, operands: Operands) -> Results:
    (region,) = op.blocks
    operands = promoted(c, region, operands)
    inputs, initial, shape = operands[: len(op.results)], operands[len(op.results) :], operands[0].shape
    for x in inputs:
        c.agree(x.shape, shape, "the shapes of a reduction's inputs")
    along = distinct(op.integers("dimensions"), len(shape))
    kept = [axis for axis in range(len(shape)) if axis not in along]
    if len(inputs) == 2 and (extreme := searched_extreme(region)):
        return _search(c, region, extreme, operands, kept)
    if not inputs[0].is_stored and len(inputs) == 1 and all(shape[axis] == 1 for axis in along):

        def element(at: Point) -> Scalar:  # as in the bounds check of an index, which then stays a formula
            place = dict(zip(kept, at, strict=True))
            only = c.read(inputs[0], [place.get(axis, 0) for axis in range(len(shape))])
            return c.apply(region, [c.read(initial[0]), only])[0]

        return c.make(initial[0].kind, [shape[axis] for axis in kept], element)
    return accumulate(c, region, initial, shape, kept, [partial(c.read, x) for x in inputs])


def contract(
    c: Lowering, kind: Attribute, operands: Operands, extents: Point, rank: int, factors: Sequence[Term]
) -> Tensor:
    """The sum of the products of two factors over all but the first `rank` axes of a box, rounded once to `kind`."""
    floats = [x.kind for x in operands if isinstance(x.kind, AnyFloat) and isinstance(kind, AnyFloat)]
    wide = working_kind(max([kind, *floats], key=width))

    def term(at: Point) -> Scalar:
        values = (convert(c, factor(at), x.kind, wide) for x, factor in zip(operands, factors, strict=True))
        return compute(c, "multiply", wide, *values)

    if len(extents) == rank:
        total = c.make(wide, extents, term)
    else:
        total = c.reduce(wide, extents, range(rank), combiner("add", wide) or "", term)
    return total if wide == kind else pointwise(c, kind, [total], lambda element: convert(c, element, wide, kind))


@RULES.of("dot_general", "dot")
def _dot_general(c: Lowering, op: TableOp, operands: Operands) -> Results:
    batch: list[tuple[int, ...]] = [(), ()]
    inner: list[tuple[int, ...]] = [(len(operands[0].shape) - 1,), (0,)]
    if op.mnemonic == "dot_general":
        numbers = op.get("dot_dimension_numbers", FieldsAttr)
        batch, inner = (
            [numbers.axes(f"{side}_{role}_dimensions") for side in ("lhs", "rhs")]
            for role in ("batching", "contracting")
        )
    bound = [distinct([*batch[side], *inner[side]], len(x.shape)) for side, x in enumerate(operands)]
    left, right = ([x.shape[axis] for axis in axes] for x, axes in zip(operands, bound, strict=True))
    c.agree(left, right, "the shared axes of a product")
    # Each index of the box, as the axis that it runs over in each operand that has it.
    loops = [dict(enumerate(pair)) for pair in zip(*batch, strict=True)]
    loops += [{side: a} for side, x in enumerate(operands) for a in range(len(x.shape)) if a not in bound[side]]
    rank = len(loops)
    loops += [dict(enumerate(pair)) for pair in zip(*inner, strict=True)]

    def factor(side: int, at: Point) -> Scalar:
        indices = {loop[side]: index for loop, index in zip(loops, at, strict=True) if side in loop}
        return c.read(operands[side], [indices[axis] for axis in sorted(indices)])

    extents = tuple(operands[min(loop)].shape[loop[min(loop)]] for loop in loops)
    return contract(c, result_kind(op), operands, extents, rank, [partial(factor, 0), partial(factor, 1)])
