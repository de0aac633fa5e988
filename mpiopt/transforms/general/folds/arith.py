"""Folds of `arith`. Each holds with wrapping, NaN and signed zeros: none relies on a fast-math flag."""

import math
from collections.abc import Callable
from typing import Any

from xdsl.ir import Operation
from xdsl.traits import Commutative

from mpiopt.ir.dialects import arith
from mpiopt.ir.integers import INTEGER_RULES, compare_integers, signed
from mpiopt.transforms.general.arithmetic import CAST_RULES, FLOAT_RULES, compare_floats
from mpiopt.transforms.general.constants import Number, elements, make_constant, scalar_type, splat_value, width
from mpiopt.transforms.general.folder import IN_PLACE, Fold, Folder, FoldTable, Outcome, constant_of, producer

# x op NEUTRAL = x
_NEUTRAL: dict[str, Number] = {
    **dict.fromkeys(("addi", "subi", "ori", "xori", "shli", "shrsi", "shrui", "maxui"), 0),
    **dict.fromkeys(("muli", "divsi", "divui", "floordivsi", "ceildivsi", "ceildivui"), 1),
    **dict.fromkeys(("andi", "minui"), -1),
    "addf": -0.0,
    "subf": 0.0,
    "mulf": 1.0,
    "divf": 1.0,
    "minimumf": math.inf,
    "maximumf": -math.inf,
}
# x op KEY = VALUE
_ABSORBING = {
    "muli": (0, 0),
    "andi": (0, 0),
    "minui": (0, 0),
    "ori": (-1, -1),
    "maxui": (-1, -1),
    "remsi": (1, 0),
    "remui": (1, 0),
}
# x op x = x
_IDEMPOTENT = ("andi", "ori", "minsi", "maxsi", "minui", "maxui", "minimumf", "maximumf", "minnumf", "maxnumf")
# (x op a) op b = x op (a op b)
_ASSOCIATIVE = ("addi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui")
# CAST(INNER(x)) = x, if INNER does not narrow
_UNDOES = {
    "trunci": ("arith.extsi", "arith.extui"),
    "truncf": ("arith.extf",),
    "bitcast": ("arith.bitcast",),
    "index_cast": ("arith.index_cast",),
    "index_castui": ("arith.index_castui",),
}


def _short(op: Operation) -> str:
    return op.name.removeprefix("arith.")


def _constant(op: Operation, *values: Number) -> Outcome:
    constant = make_constant(values, op.results[0].type)
    return None if constant is None else [constant]


def evaluate(op: Operation, rule: Callable[..., Any]) -> Outcome:
    """Apply `rule` to each element, if the operands are constants and every result is defined."""
    columns = [elements(operand) or () for operand in op.operands]
    if not all(columns):
        return None
    results = [rule(*(column[i % len(column)] for column in columns)) for i in range(max(map(len, columns)))]
    return None if None in results else _constant(op, *results)


def _evaluate_binary(op: arith.BinaryOperation, _: Folder) -> Outcome:
    name = _short(op)
    return evaluate(op, FLOAT_RULES.get(name) or (lambda a, b: INTEGER_RULES[name](a, b, width(op.lhs.type))))


def _constant_to_the_right(op: arith.BinaryOperation, _: Folder) -> Outcome:
    if not op.has_trait(Commutative) or constant_of(op.lhs) is None or constant_of(op.rhs) is not None:
        return None
    op.operands = (op.rhs, op.lhs)
    return IN_PLACE


def _is(value: Number, wanted: Number, bits: int) -> bool:
    if isinstance(wanted, int):
        return value == signed(wanted, bits)
    return value == wanted and math.copysign(1, value) == math.copysign(1, wanted)


def _special_right_operand(op: arith.BinaryOperation, _: Folder) -> Outcome:
    name, value, bits = _short(op), splat_value(op.rhs), width(op.rhs.type)
    if value is not None and name in _NEUTRAL and _is(value, _NEUTRAL[name], bits):
        return [op.lhs]
    if value is not None and name in _ABSORBING and _is(value, _ABSORBING[name][0], bits):
        return _constant(op, _ABSORBING[name][1])
    return None


def _equal_operands(op: arith.BinaryOperation, _: Folder) -> Outcome:
    if op.lhs is not op.rhs:
        return None
    return [op.lhs] if _short(op) in _IDEMPOTENT else _constant(op, 0) if _short(op) in ("subi", "xori") else None


def _reassociate(op: arith.BinaryOperation, folder: Folder) -> Outcome:
    """The new op has no overflow flags, which held only for the old grouping."""
    inner = producer(op.lhs, op.name)
    if inner is None or _short(op) not in _ASSOCIATIVE:
        return None
    a, b = splat_value(inner.operands[1]), splat_value(op.rhs)
    combined = None if a is None or b is None else INTEGER_RULES[_short(op)](int(a), int(b), width(op.rhs.type))
    if combined is None or (constant := make_constant([combined], op.rhs.type)) is None:
        return None
    return folder.insert(type(op)(inner.operands[0], folder.constant(constant))).results


def _cancel(op: arith.BinaryOperation, _: Folder) -> Outcome:
    """(a - b) + b = b + (a - b) = (a + b) - b = (b + a) - b = a"""
    if op.name == "arith.addi":
        for difference, b in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
            if (inner := producer(difference, "arith.subi")) and inner.operands[1] is b:
                return [inner.operands[0]]
    elif op.name == "arith.subi" and (inner := producer(op.lhs, "arith.addi")) and op.rhs in inner.operands:
        return [inner.operands[inner.operands[0] is op.rhs]]
    return None


def _negate(op: arith.NegfOp, _: Folder) -> Outcome:
    inner = producer(op.operand, op.name)
    return evaluate(op, lambda x: -x) if inner is None else list(inner.operands)


def _compare_integers(op: arith.CmpiOp, folder: Folder) -> Outcome:
    predicate, bits = op.mnemonic, width(op.lhs.type)
    if op.lhs is op.rhs:
        return _constant(op, compare_integers(predicate, 0, 0, 1))
    if constant_of(op.lhs) is not None and constant_of(op.rhs) is None:
        mirrored = predicate.translate(str.maketrans("lg", "gl"))
        return folder.insert(arith.CmpiOp(op.rhs, op.lhs, mirrored)).results
    return evaluate(op, lambda a, b: compare_integers(predicate, a, b, bits))


def _compare_floats(op: arith.CmpfOp, _: Folder) -> Outcome:
    return evaluate(op, lambda a, b: compare_floats(op.mnemonic, a, b))


def _select(op: arith.SelectOp, _: Folder) -> Outcome:
    if op.lhs is op.rhs:
        return [op.lhs]
    if (condition := splat_value(op.cond)) is not None:
        return [op.lhs if condition else op.rhs]
    if op.result.type == op.cond.type and (splat_value(op.lhs), splat_value(op.rhs)) == (-1, 0):
        return [op.cond]
    return evaluate(op, lambda condition, a, b: a if condition else b)


def _evaluate_cast(op: arith.CastOperation, _: Folder) -> Outcome:
    source, target = scalar_type(op.input.type), scalar_type(op.result.type)
    if source is None or target is None or (isinstance(op, arith.TruncFOp) and op.rounding != "to_nearest_even"):
        return None
    return evaluate(op, lambda x: CAST_RULES[_short(op)](x, source, target))


def _cast_of_cast(op: arith.CastOperation, folder: Folder) -> Outcome:
    name = _short(op)
    if inner := producer(op.input, *_UNDOES.get(name, ())):
        [original] = inner.operands
        if original.type == op.result.type and width(op.input.type) >= width(original.type):
            return [original]
    # After a zero extension the sign bit is clear, so either kind of extension continues it.
    if name in ("extsi", "extui") and isinstance(
        inner := producer(op.input, op.name, "arith.extui"), arith.CastOperation
    ):
        return folder.insert(type(inner)(inner.input, op.result.type)).results
    return None


_BINARY: tuple[Fold, ...] = (
    _evaluate_binary,
    _constant_to_the_right,
    _special_right_operand,
    _equal_operands,
    _reassociate,
    _cancel,
)

FOLDS: FoldTable = {
    **{f"arith.{name}": _BINARY for name in (*INTEGER_RULES, *FLOAT_RULES)},
    **{f"arith.{name}": (_evaluate_cast, _cast_of_cast) for name in CAST_RULES},
    "arith.negf": (_negate,),
    "arith.cmpi": (_compare_integers,),
    "arith.cmpf": (_compare_floats,),
    "arith.select": (_select,),
}
