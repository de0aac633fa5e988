"""Convert the `arith` and `index` dialects to EmitC.

    %s = arith.addi %a, %b : i32        (int32_t)((uint32_t)a + (uint32_t)b)
    %m = arith.maximumf %x, %y : f32    mpiopt_maximumf(x, y)

Whatever the IR defines is defined in C. So is a shift or a cast whose result is poison, as a `select` may discard it.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, bf16, i1, i64
from xdsl.ir import Operation, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import arith, emitc, index
from mpiopt.ir.floats import float_to_bits
from mpiopt.ir.passes import Pass
from mpiopt.transforms.emitc.conversion.driver import Conversion, Rule, property_of, refuse
from mpiopt.transforms.emitc.conversion.prelude import convert
from mpiopt.transforms.emitc.conversion.retype import c_initializer
from mpiopt.transforms.emitc.conversion.scalars import INT_BITS, libm_name, real, rounded, signed, unsigned, wrapped
from mpiopt.transforms.emitc.conversion.types import BF16, SIGNED, UNSIGNED, c_type, storage_width, width

Operator = type[emitc.BinaryOp]
Reading = Callable[..., SSAValue]
"""`signed` or `unsigned`."""


@dataclass(frozen=True)
class ConvertArithToEmitC(Pass):
    """Convert the arith and index dialects to EmitC."""

    name = "convert-arith-to-emitc"

    def run(self, root: Operation) -> None:
        convert(root, RULES)


def _constant(c: Conversion, op: Operation) -> SSAValue:
    value, type = op.properties["value"], c_type(op.results[0].type)
    if isinstance(value, IntegerAttr):
        return c.integer(value.value.data, type)
    if isinstance(value, FloatAttr) and math.isnan(value.value.data) and type != BF16:
        bits = float_to_bits(value.value.data, value.type)
        if bits != float_to_bits(math.nan, value.type):  # C can spell only one NaN.
            return c.call(f"{type}_from_bits", [c.integer(bits, UNSIGNED[width(type)])], type)
    return c.pure(emitc.ConstantOp(c_initializer(value), type))


def _poison(c: Conversion, op: Operation) -> list[SSAValue]:
    types = c.types(op.result_types)
    return [c.pure(emitc.ConstantOp("NULL" if isinstance(type, emitc.PointerType) else "0", type)) for type in types]


def _select(c: Conversion, op: Operation) -> list[SSAValue]:
    condition, chosen, other = op.operands
    width(condition.type)  # Refuses a tensor of conditions.
    pairs = zip(c.parts(chosen), c.parts(other), strict=True)
    return [c.pure(emitc.ConditionalOp(c.value(condition), *pair)) for pair in pairs]


# Integers


def _is_plain_index(c: Conversion, op: Operation) -> bool:
    """The kernel pipeline promises that its index arithmetic does not overflow."""
    return c.helpers and isinstance(op.results[0].type, IndexType)


def _wrapping(kind: Operator, stem: str, c: Conversion, op: Operation) -> SSAValue:
    type, bits = op.results[0].type, width(op.results[0].type)
    if _is_plain_index(c, op) or (bits in SIGNED and "nsw" in str(op.properties.get("overflowFlags", ""))):
        return c.operator(kind, *c.values(op.operands))
    if c.helpers and bits in (32, 64):
        return wrapped(c, c.call(f"mpiopt_{stem}{bits}", c.values(op.operands), SIGNED[bits]), type)
    return _operator(kind, signed if 1 < bits <= 16 else unsigned, c, op)  # An int holds any 16-bit product.


def _operator(kind: Operator, read: Reading, c: Conversion, op: Operation) -> SSAValue:
    lhs, rhs = (read(c, operand, INT_BITS) for operand in op.operands)
    return wrapped(c, c.operator(kind, lhs, rhs), op.results[0].type)


def helper_rule(name: str, read: Reading, c: Conversion, op: Operation) -> SSAValue:
    """Call a helper that works on 64 bits."""
    result = c.call(name, [read(c, operand) for operand in op.operands], i64 if read is signed else UNSIGNED[64])
    return wrapped(c, result, op.results[0].type)


def _remainder(c: Conversion, op: Operation) -> SSAValue:
    if _is_plain_index(c, op) or c.integers.get(c.value(op.operands[1]), -1) != -1:
        return _operator(emitc.RemOp, signed, c, op)
    return helper_rule("mpiopt_remainder", signed, c, op)


def _floor_division(c: Conversion, op: Operation) -> SSAValue:
    is_positive = width(op.results[0].type) > 1 and c.integers.get(c.value(op.operands[1]), 0) > 0
    return helper_rule("mpiopt_floordiv" if is_positive else "mpiopt_divide_down", signed, c, op)


def _bitwise(kind: Operator, logical: Operator | None, c: Conversion, op: Operation) -> SSAValue:
    lhs, rhs = c.values(op.operands)
    if width(op.results[0].type) > 1:
        return c.operator(kind, lhs, rhs)
    if logical is not None:
        return c.operator(logical, lhs, rhs)
    return c.negation(lhs) if c.integers.get(rhs) else c.compare("ne", lhs, rhs)


def _shift(kind: Operator, read: Reading, c: Conversion, op: Operation) -> SSAValue:
    value = read(c, op.operands[0], INT_BITS)
    distance, longest = c.cast(c.value(op.operands[1]), value.type), width(value.type) - 1
    if not 0 <= c.integers.get(distance, -1) <= longest:
        distance = c.operator(emitc.BitwiseAndOp, distance, longest)
    return wrapped(c, c.operator(kind, value, distance), op.results[0].type)


def _add_with_carry(c: Conversion, op: Operation) -> list[SSAValue]:
    bits = width(op.results[0].type)
    lhs, rhs = (unsigned(c, operand, INT_BITS) for operand in op.operands)
    total = c.operator(emitc.AddOp, lhs, rhs)
    carry = c.compare("lt", total, lhs) if bits == width(total.type) else c.compare("ge", total, 1 << bits)
    return [wrapped(c, total, op.results[0].type), carry]


def _full_product(helper: str, read: Reading, c: Conversion, op: Operation) -> list[SSAValue]:
    type = op.results[0].type
    lhs, rhs = (read(c, operand) for operand in op.operands)
    high = c.call(helper, [lhs, rhs, width(type)], i64 if read is signed else UNSIGNED[64])
    return [_wrapping(emitc.MulOp, "mul", c, op), wrapped(c, high, type)]


def _compare_integers(c: Conversion, op: Operation) -> SSAValue:
    assert isinstance(op, arith.CmpiOp | index.CmpOp)
    predicate = op.pred.data if isinstance(op, index.CmpOp) else op.mnemonic
    read: Reading = {"s": signed, "u": unsigned}.get(predicate[0], Conversion.value)
    bits, test = width(op.operands[0].type), predicate[-2:]
    lhs, rhs = (read(c, operand) for operand in op.operands)
    # C compilers warn of a comparison that the type alone decides.
    if op.operands[0] is op.operands[1]:
        return c.integer(getattr(operator, test)(0, 0), i1)
    if read is not Conversion.value and (lhs in c.integers or rhs in c.integers):
        lowest = -(1 << (bits - 1)) if read is signed else 0
        ends = (lowest, lowest + (1 << bits) - 1)
        outcomes = {getattr(operator, test)(c.integers.get(lhs, end), c.integers.get(rhs, end)) for end in ends}
        if len(outcomes) == 1:
            return c.integer(outcomes.pop(), i1)
    return c.compare(test, lhs, rhs)


# Floats


def _float_operator(kind: Callable[..., Operation], c: Conversion, op: Operation) -> SSAValue:
    return rounded(c, c.pure(kind(*(real(c, operand) for operand in op.operands))), op.results[0].type)


def _float_function(name: str, c: Conversion, op: Operation) -> SSAValue:
    operands = [real(c, operand) for operand in op.operands]
    return rounded(c, c.call(libm_name(name, operands[0].type), operands, operands[0].type), op.results[0].type)


_FLOAT_PREDICATES = (  # In the order of their numbers. C's comparisons are false for a NaN, except !=.
    *("false", "eq", "gt", "ge", "lt", "le", "islessgreater", "!isunordered"),
    *("!islessgreater", "!le", "!lt", "!ge", "!gt", "ne", "isunordered", "true"),
)


def _compare_floats(c: Conversion, op: Operation) -> SSAValue:
    predicate = _FLOAT_PREDICATES[property_of(op, "predicate", IntegerAttr).value.data]
    lhs, rhs = (real(c, operand) for operand in op.operands)
    if predicate in ("false", "true"):
        return c.integer(predicate == "true", i1)
    test = predicate.removeprefix("!")
    holds = c.compare(test, lhs, rhs) if test in emitc.PREDICATES else c.call(test, [lhs, rhs], i1)
    return holds if test == predicate else c.negation(holds)


# Casts


def _resize(read: Reading, c: Conversion, op: Operation) -> SSAValue:
    return wrapped(c, read(c, op.operands[0]), op.results[0].type)


def _to_float(read: Reading, c: Conversion, op: Operation) -> SSAValue:
    mode = op.properties.get("roundingmode")
    if mode is not None and not (isinstance(mode, IntegerAttr) and mode.value.data == 0):
        raise CompileError("a C cast rounds to nearest even only", op, hint="drop the rounding mode")
    return rounded(c, read(c, op.operands[0]), op.results[0].type)


def _to_integer(is_signed: bool, c: Conversion, op: Operation) -> SSAValue:
    type = op.results[0].type
    name, wide = (
        ("mpiopt_truncate", i64) if is_signed or width(type) < 64 else ("mpiopt_truncate_unsigned", UNSIGNED[64])
    )
    return wrapped(c, c.call(name, [real(c, op.operands[0])], wide), type)


def _bitcast(c: Conversion, op: Operation) -> SSAValue:
    source, target = op.operands[0].type, op.results[0].type
    value, bits = c.value(op.operands[0]), UNSIGNED[storage_width(source)]
    if source == target:
        return value
    if source.name.startswith("f"):
        value = c.call(f"{source}_to_bits", [value], bits)
    if target.name.startswith("f"):
        return c.call(f"{target}_from_bits", [c.cast(value, bits)], c_type(target))
    return c.cast(value, BF16) if target == bf16 else wrapped(c, value, target)


_INTEGER_RULES: Sequence[tuple[str, str, Rule]] = (  # An op's name in arith, and in index.
    ("constant", "constant", _constant),
    ("addi", "add", partial(_wrapping, emitc.AddOp, "add")),
    ("subi", "sub", partial(_wrapping, emitc.SubOp, "sub")),
    ("muli", "mul", partial(_wrapping, emitc.MulOp, "mul")),
    ("divsi", "divs", partial(_operator, emitc.DivOp, signed)),
    ("divui", "divu", partial(_operator, emitc.DivOp, unsigned)),
    ("remsi", "rems", _remainder),
    ("remui", "remu", partial(_operator, emitc.RemOp, unsigned)),
    ("floordivsi", "floordivs", _floor_division),
    ("ceildivsi", "ceildivs", partial(helper_rule, "mpiopt_divide_up", signed)),
    ("ceildivui", "ceildivu", partial(helper_rule, "mpiopt_divide_up_unsigned", unsigned)),
    ("minsi", "mins", partial(helper_rule, "mpiopt_min", signed)),
    ("maxsi", "maxs", partial(helper_rule, "mpiopt_max", signed)),
    ("minui", "minu", partial(helper_rule, "mpiopt_minu", unsigned)),
    ("maxui", "maxu", partial(helper_rule, "mpiopt_maxu", unsigned)),
    ("andi", "and", partial(_bitwise, emitc.BitwiseAndOp, emitc.LogicalAndOp)),
    ("ori", "or", partial(_bitwise, emitc.BitwiseOrOp, emitc.LogicalOrOp)),
    ("xori", "xor", partial(_bitwise, emitc.BitwiseXorOp, None)),
    ("shli", "shl", partial(_shift, emitc.BitwiseLeftShiftOp, unsigned)),
    ("shrsi", "shrs", partial(_shift, emitc.BitwiseRightShiftOp, signed)),
    ("shrui", "shru", partial(_shift, emitc.BitwiseRightShiftOp, unsigned)),
    ("cmpi", "cmp", _compare_integers),
    ("index_cast", "casts", partial(_resize, signed)),
    ("index_castui", "castu", partial(_resize, unsigned)),
)

RULES: dict[str, Rule] = {
    "arith": refuse,
    "index": refuse,
    **{f"arith.{name}": rule for name, _, rule in _INTEGER_RULES},
    **{f"index.{name}": rule for _, name, rule in _INTEGER_RULES},
    "index.bool.constant": _constant,
    "index.sizeof": lambda c, op: c.integer(64),
    "ub.poison": _poison,
    "arith.select": _select,
    "arith.addui_extended": _add_with_carry,
    "arith.mulsi_extended": partial(_full_product, "mpiopt_high_product", signed),
    "arith.mului_extended": partial(_full_product, "mpiopt_high_product_unsigned", unsigned),
    "arith.addf": partial(_float_operator, emitc.AddOp),
    "arith.subf": partial(_float_operator, emitc.SubOp),
    "arith.mulf": partial(_float_operator, emitc.MulOp),
    "arith.divf": partial(_float_operator, emitc.DivOp),
    "arith.negf": partial(_float_operator, emitc.UnaryMinusOp),
    "arith.remf": partial(_float_function, "fmod"),
    "arith.minimumf": partial(_float_function, "mpiopt_minimum"),
    "arith.maximumf": partial(_float_function, "mpiopt_maximum"),
    "arith.minnumf": partial(_float_function, "mpiopt_minnum"),
    "arith.maxnumf": partial(_float_function, "mpiopt_maxnum"),
    "arith.cmpf": _compare_floats,
    "arith.extsi": partial(_resize, signed),
    "arith.extui": partial(_resize, unsigned),
    "arith.trunci": partial(_resize, signed),
    "arith.extf": partial(_to_float, real),
    "arith.truncf": partial(_to_float, real),
    "arith.sitofp": partial(_to_float, signed),
    "arith.uitofp": partial(_to_float, unsigned),
    "arith.fptosi": partial(_to_integer, True),
    "arith.fptoui": partial(_to_integer, False),
    "arith.bitcast": _bitcast,
}
