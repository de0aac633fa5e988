"""Constants, and ops whose every element follows from the operands' elements at the same place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from xdsl.dialects.builtin import AnyFloat, DenseIntOrFPElementsAttr, IntegerType, TensorType, i1, i64
from xdsl.ir import Attribute, SSAValue

from mpiopt.ir.dense import is_splat
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ZERO, Index
from mpiopt.transforms.frontend.importer import element_type
from mpiopt.transforms.frontend.stablehlo import formulas
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Operands, Results, Rules, result_kind, static_shape
from mpiopt.transforms.frontend.stablehlo.scalars import FUNCTIONS, Code
from mpiopt.transforms.frontend.stablehlo.tensors import (
    FALSE,
    MOST_LISTED,
    TRUE,
    Scalar,
    Tensor,
    conjuncts,
    width,
    wrapped,
)

RULES = Rules()

_ON_INTEGERS = {"and", "or", "xor", "not", "popcnt", "count_leading_zeros", "mulhi"}
_ON_INTEGERS |= {"shift_left", "shift_right_arithmetic", "shift_right_logical"}
_ON_ANY_TYPE = {"abs", "add", "clamp", "divide", "maximum", "minimum", "multiply", "negate", "power", "remainder"}
_ON_ANY_TYPE |= {"sign", "square", "subtract"}


def _formulas(*scalars: Scalar) -> list[Index]:
    """The elements as index expressions if they all are, and else nothing."""
    known = [scalar for scalar in scalars if isinstance(scalar, Index)]
    return known if len(known) == len(scalars) else []


def compute(c: Lowering, name: str, kind: Attribute, *operands: Scalar) -> Scalar:
    """The op of that name on elements."""
    if (known := _formulas(*operands)) and (formula := formulas.compute(c.importer, name, kind, known)):
        return formula
    return FUNCTIONS[name](Code(c.builder, kind), *(c.ssa(operand, kind) for operand in operands))


def convert(c: Lowering, x: Scalar, kind: Attribute, to: Attribute) -> Scalar:
    if isinstance(x, Index):
        if (formula := formulas.convert(c.importer, x, kind, to)) is not None:
            return formula
        if isinstance(to, AnyFloat) and kind != i1:
            if x.constant is not None and abs(x.offset) < 1 << 15:
                return c.builder.constant(x.offset, to)
            kind = kind if width(kind) == 64 else i64  # a size may be too large for the 32 bits that JAX gave it
    return Code(c.builder, kind).convert(c.ssa(x, kind), to)


def literal(c: Lowering, number: float, kind: Attribute) -> Scalar:
    if isinstance(kind, AnyFloat):
        return c.builder.constant(number, kind)
    return (TRUE if number else FALSE) if kind == i1 else Index.of(wrapped(int(number), kind))


def pointwise(c: Lowering, kind: Attribute, operands: Operands, element: Callable[..., Scalar]) -> Tensor:
    """An operand of no axes stands for every element."""
    shape = _common_shape(c, operands)
    return c.make(kind, shape, lambda at: element(*(c.read(x, at[: len(x.shape)]) for x in operands)))


def _common_shape(c: Lowering, operands: Operands) -> Point:
    """Of equal shapes that are spelt differently, that of an array: it says which layout suits the result."""
    shape = max(operands, key=lambda operand: (len(operand.shape), operand.is_stored)).shape
    for operand in operands:
        c.agree(shape, operand.shape or shape, "the shapes of the operands")
    return shape


def common_kind(operands: Operands) -> Attribute:
    if any(operand.kind != operands[0].kind for operand in operands):
        raise ValueError("its operands have different element types")
    return operands[0].kind


def function(c: Lowering, name: str, kind: Attribute, operands: Operands) -> Tensor:
    source = common_kind(operands)
    if name not in _ON_ANY_TYPE and isinstance(source, AnyFloat) == (name in _ON_INTEGERS):
        raise ValueError(f"it does not take elements of {source}")
    return pointwise(c, kind, operands, lambda *elements: compute(c, name, source, *elements))


@RULES.of(*FUNCTIONS, *(f"chlo.{name}" for name in FUNCTIONS))
def _function(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return function(c, op.mnemonic, i1 if op.mnemonic == "is_finite" else operands[0].kind, operands)


@RULES.of("constant")
def _constant(c: Lowering, op: TableOp, operands: Operands) -> Results:
    values, kind, shape = op.get("value", DenseIntOrFPElementsAttr), result_kind(op), static_shape(op)
    if values.type != op.results[0].type:
        raise ValueError("its value has another type than its result")
    numbers = (number for number in values.iter_values() if isinstance(number, int | float))
    if not len(values) or is_splat(values):
        return Tensor(kind, shape, literal(c, next(numbers, 0), kind))
    if isinstance(kind, IntegerType):
        entries = [literal(c, number, kind) for number in numbers] if len(values) <= MOST_LISTED else []
        if entries and all(isinstance(x, Index) and abs(x.offset) < formulas.LARGEST_FACTOR for x in entries):
            return Tensor(kind, shape, tuple(entries))
        values = DenseIntOrFPElementsAttr(TensorType(element_type(kind, op), values.get_shape()), values.data)
    return c.stored(kind, c.builder.table(values))


@RULES.of("iota", "dynamic_iota")
def _iota(c: Lowering, op: TableOp, operands: Operands) -> Results:
    kind, axis = result_kind(op), op.integer("iota_dimension")
    shape = c.extents(operands[0]) if operands else static_shape(op)
    return c.make(kind, shape, lambda at: convert(c, at[axis], i64, kind))


@RULES.of("convert")
def _convert(c: Lowering, op: TableOp, operands: Operands) -> Results:
    (x,), to = operands, result_kind(op)
    return x if x.kind == to else pointwise(c, to, operands, lambda element: convert(c, element, x.kind, to))


@RULES.of("compare")
def _compare(c: Lowering, op: TableOp, operands: Operands) -> Results:
    kind, direction = common_kind(operands), op.word("comparison_direction").lower()
    if direction not in ("eq", "ne", "lt", "le", "gt", "ge"):
        raise ValueError("it needs a valid 'comparison_direction'")

    def element(left: Scalar, right: Scalar) -> Scalar:
        if (known := _formulas(left, right)) and (slack := formulas.compare(c.importer, direction, kind, *known)):
            return slack
        total = op.word("compare_type") == "TOTALORDER"
        return Code(c.builder, kind).compare(direction, c.ssa(left, kind), c.ssa(right, kind), total)

    return pointwise(c, i1, operands, element)


@RULES.of("select")
def _select(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return select(c, operands)


def select(c: Lowering, operands: Operands) -> Tensor:
    """A mask that is a box or a half-space of the position becomes a guard, by which loops can be cut."""
    mask, *arms = operands
    kind, are_formulas = common_kind(arms), all(isinstance(arm.content, Index | tuple) for arm in arms)
    if isinstance(mask.content, Index) and mask.content.constant is not None:
        return arms[mask.content.offset < 0]

    def element(at: Point) -> Scalar:
        flag = c.read(mask, at[: len(mask.shape)])
        then, otherwise = (partial(c.read, arm, at) for arm in arms)
        if isinstance(flag, Index) and not are_formulas and any(flag.symbols & index.symbols for index in at):
            conditions = conjuncts(flag)
            if not any(atom.function for condition in conditions for atom in condition.slack.atoms()):
                return c.when(conditions, kind, then, otherwise)
        first, second = then(), otherwise()
        if (known := _formulas(flag, first, second)) and (formula := formulas.choose(c.importer, kind, *known)):
            return formula
        return c.builder.arith("select", c.ssa(flag, i1), c.ssa(first, kind), c.ssa(second, kind))

    return c.make(kind, _common_shape(c, operands), element)


@RULES.of("map")
def _map(c: Lowering, op: TableOp, operands: Operands) -> Results:
    return pointwise(c, result_kind(op), operands, lambda *elements: c.apply(op.blocks[0], elements)[0])


@RULES.of("reduce_precision")
def _reduce_precision(c: Lowering, op: TableOp, operands: Operands) -> Results:
    code, widths = Code(c.builder, operands[0].kind), (op.integer("exponent_bits"), op.integer("mantissa_bits"))
    return pointwise(c, code.kind, operands, lambda x: code.reduce_precision(x, *widths))


@RULES.of("bitcast_convert")
def _bitcast_convert(c: Lowering, op: TableOp, operands: Operands) -> Results:
    """Between widths, the last axis of the narrower side runs over the parts of a wide element, lowest first."""
    (x,), to = operands, result_kind(op)
    code, target = Code(c.builder, x.kind), IntegerType(width(to))

    def bits(at: Sequence[Index]) -> SSAValue:
        return code.to_bits(c.value(x, at))

    def part(at: Point) -> Scalar:
        distance = c.ssa(at[-1] * width(to), IntegerType(code.bits))
        return code.cast("bitcast", code.resize(code("shrui", bits(at[:-1]), distance), target), to)

    def whole(at: Point) -> Scalar:
        parts = (code.resize(bits((*at, ZERO + number)), target) for number in range(width(to) // code.bits))
        shifted = (code("shli", value, number * code.bits) for number, value in enumerate(parts))
        return code.cast("bitcast", reduce(lambda low, high: code("ori", low, high), shifted), to)

    if width(to) == code.bits:
        return c.make(to, x.shape, lambda at: code.cast("bitcast", c.value(x, at), to))
    if width(to) < code.bits:
        return c.make(to, (*x.shape, code.bits // width(to)), part)
    c.agree(x.shape[-1:], [width(to) // code.bits], "the last axis and the number of parts")
    return c.make(to, x.shape[:-1], whole)
