"""However expressions are nested and printed, each has the value that its ops have one by one."""

import functools
import itertools
import math
import operator
import random
from typing import NamedTuple

import numpy as np
import pytest
from support.emitted import STYLES, output_of, source_in
from xdsl.dialects.builtin import IntegerType, ModuleOp, Signedness, f16, f32, f64, i1, i32
from xdsl.ir import SSAValue

from mpiopt.ir.dialects import emitc

SIGNED = [IntegerType(bits) for bits in (8, 16, 32, 64)]
UNSIGNED = [IntegerType(bits, Signedness.UNSIGNED) for bits in (8, 16, 32, 64)]
FLOATS = {f16: np.float16, f32: np.float32, f64: np.float64}
TYPES = [i1, *SIGNED, *UNSIGNED, *FLOATS]


class Undefined(Exception):
    """C gives this op no value on these operands."""


def limits(type) -> tuple[int, int]:
    bits = type.bitwidth
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if type in SIGNED else (0, 2**bits - 1)


def converted(number, type):
    if type == i1:
        return int(number != 0)
    if type in FLOATS:
        with np.errstate(over="ignore"):
            return float(FLOATS[type](np.longdouble(number) if isinstance(number, int) else number))
    low, high = limits(type)
    if isinstance(number, float) and not low <= number <= high:
        raise Undefined
    return (int(number) - low) % (high - low + 1) + low


def quotient(a, b):
    if b == 0 or (b == -1 and a in (-(2**31), -(2**63))):
        raise Undefined
    return a / b if isinstance(a, float) else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


ARITHMETIC = {emitc.AddOp: operator.add, emitc.SubOp: operator.sub, emitc.MulOp: operator.mul, emitc.DivOp: quotient}
INTEGRAL = {
    emitc.RemOp: lambda a, b: a - quotient(a, b) * b,
    emitc.BitwiseAndOp: operator.and_,
    emitc.BitwiseOrOp: operator.or_,
    emitc.BitwiseXorOp: operator.xor,
    emitc.BitwiseLeftShiftOp: operator.lshift,
    emitc.BitwiseRightShiftOp: operator.rshift,
}
LOGICAL = {emitc.LogicalAndOp: lambda a, b: bool(a and b), emitc.LogicalOrOp: lambda a, b: bool(a or b)}
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
UNARY = {
    emitc.UnaryMinusOp: operator.neg,
    emitc.UnaryPlusOp: operator.pos,
    emitc.BitwiseNotOp: operator.invert,
    emitc.LogicalNotOp: operator.not_,
}
BINARY = ARITHMETIC | INTEGRAL | LOGICAL | COMPARISONS
OPERATORS = [*BINARY, *UNARY, emitc.ConditionalOp]


class Term(NamedTuple):
    type: object
    number: int | float
    operator: object = None
    operands: tuple = ()
    is_variable: bool = False


def cast(term: Term, type) -> Term:
    return Term(type, converted(term.number, type), emitc.CastOp, (term,))


def apply(kind, a: Term, b: Term, c: Term) -> Term:
    """The op on as many operands as it takes. A comparison's result is an i1, and any other has the type of `a`."""
    if kind is emitc.ConditionalOp:
        c = c if c.type == b.type else cast(c, b.type)
        return Term(b.type, (b if a.number else c).number, kind, (a if a.type == i1 else cast(a, i1), b, c))
    if a.type in FLOATS and (kind in INTEGRAL or kind is emitc.BitwiseNotOp):
        raise Undefined
    operands = (a,) if kind in UNARY else (a, b if b.type == a.type else cast(b, a.type))
    if kind in (emitc.BitwiseLeftShiftOp, emitc.BitwiseRightShiftOp):
        shifts_sign = kind is emitc.BitwiseLeftShiftOp and a.number < 0
        if shifts_sign or not 0 <= operands[1].number < a.type.bitwidth:
            raise Undefined
    number = (UNARY | BINARY)[kind](*(operand.number for operand in operands))
    type = i1 if isinstance(number, bool) else a.type
    if type in SIGNED[2:] and converted(number, type) != number:
        raise Undefined
    return Term(type, converted(number, type), kind, operands)


def edges(type) -> list:
    if type in FLOATS:
        info = np.finfo(FLOATS[type])
        special = [0.0, -0.0, math.inf, -math.inf, math.nan, info.max, -info.tiny, info.smallest_subnormal]
        return [converted(float(number), type) for number in (*special, 1 + info.eps, 0.1, -2.75, 1e-8, 255.9, 1e4)]
    low, high = limits(type)
    return sorted({converted(number, type) for number in (low, low + 1, -1, 0, 1, high // 2 + 1, high, 2**31, 2**32)})


def leaf(rng: random.Random, type) -> Term:
    small = rng.uniform(-9, 9) if type in FLOATS else rng.choice([rng.randint(-9, 40), rng.getrandbits(64)])
    return Term(
        type, rng.choice(edges(type)) if rng.random() < 0.25 else converted(small, type), None, (), rng.random() < 0.6
    )


def defined(make):
    """The first term that `make` gives without undefined behaviour."""
    while True:
        try:
            return make()
        except Undefined:
            pass


def random_term(rng: random.Random, type, depth: int) -> Term:
    if depth == 0:
        return leaf(rng, type)

    def make() -> Term:
        inner = type if rng.random() < 0.75 else rng.choice(TYPES)
        term = apply(rng.choice(OPERATORS), *(random_term(rng, inner, rng.randrange(depth)) for _ in range(3)))
        return term if term.type == type else cast(term, type)

    return defined(make)


def operator_pair(rng: random.Random, outer, inner, side: int) -> Term:
    def make() -> Term:
        small = [Term(i32, rng.randint(-3, 9), is_variable=True) for _ in range(6)]
        operands = small[:3]
        operands[side] = apply(inner, *small[3:])
        return apply(outer, *operands)

    return defined(make)


def edge_casts():
    for source, target in itertools.product(TYPES, TYPES):
        for number in edges(source)[:: 1 if source == target else 3]:
            try:
                yield cast(Term(source, number), target)
            except Undefined:
                continue


@functools.cache
def terms() -> list[Term]:
    rng = random.Random(22)
    sides = {kind: 1 if kind in UNARY else 2 if kind in BINARY else 3 for kind in OPERATORS}
    pairs = [(outer, inner, side) for outer in OPERATORS for inner in OPERATORS for side in range(sides[outer])]
    ui16, i64 = UNSIGNED[1], SIGNED[3]
    known_faults = [
        apply(emitc.MulOp, *[Term(ui16, 65535, is_variable=True)] * 3),
        apply(emitc.BitwiseLeftShiftOp, Term(i64, 1), Term(i64, 40), None),
        apply(emitc.MulOp, *[Term(i64, 100000)] * 3),
    ]
    return [
        *known_faults,
        *edge_casts(),
        *(operator_pair(rng, *pair) for pair in pairs),
        *(random_term(rng, type, 3) for type in TYPES for _ in range(40)),
    ]


@functools.cache
def program() -> ModuleOp:
    """Functions that print each term. Variables are arguments, so that they are not folded as constants are."""
    main = emitc.FuncOp("main", ([], [i32]))
    functions = []
    for start in range(0, len(terms()), 25):
        function = emitc.FuncOp(f"part{start}", ([], []))
        block, arguments = function.body.block, []

        def build(term: Term, block=block, arguments=arguments) -> SSAValue:
            if term.is_variable:
                arguments.append(emitc.ConstantOp(term.number, term.type))
                return block.insert_arg(term.type, len(block.args))
            operands = [build(operand) for operand in term.operands]
            if term.operator is None:
                op = emitc.ConstantOp(term.number, term.type)
            elif term.operator is emitc.CastOp:
                op = emitc.CastOp(*operands, term.type)
            else:
                op = emitc.CmpOp(term.operator, *operands) if term.operator in COMPARISONS else term.operator(*operands)
            block.add_op(op)
            return op.results[0]

        for term in terms()[start : start + 25]:
            is_float = term.type in FLOATS
            shown = emitc.CastOp(build(term), f64 if is_float else UNSIGNED[3])
            block.add_ops([shown, emitc.CallOpaqueOp("show_float" if is_float else "show_integer", [shown])])
        block.add_op(emitc.ReturnOp())
        functions.append(emitc.FuncOp(f"part{start}", (block.arg_types, []), function.detach_region(function.body)))
        main.body.block.add_ops([*arguments, emitc.CallOp(f"part{start}", arguments)])
    main.body.block.add_ops([zero := emitc.ConstantOp(0, i32), emitc.ReturnOp(zero)])
    return ModuleOp([*functions, main])


SHOW = """
static void show_float(double x) { printf("%a\\n", x); }
static void show_integer(uint64_t x) { printf("%llu\\n", (unsigned long long)x); }
"""


@pytest.mark.parametrize(
    ("style", "compiler"),
    [("upstream-expressions", "clang"), ("readable-c", "gcc"), ("readable-c++-expressions", "clang")],
)
def test_every_expression_keeps_its_value(style, compiler, tmp_path):
    warnings = ["-Werror=parentheses", "-Werror=logical-not-parentheses"] if "readable" in style else []
    source = SHOW + source_in(style, program())
    lines = output_of(source, STYLES[style][2], tmp_path, *warnings, compiler=compiler)
    got = [float.fromhex(line).hex() if not line.isdigit() else int(line) for line in lines]
    want = [term.number.hex() if term.type in FLOATS else term.number % 2**64 for term in terms()]
    wrong = [(index, terms()[index], value) for index, value in enumerate(got) if value != want[index]]
    assert len(got) == len(want)
    assert not wrong, f"{len(wrong)} wrong, such as {wrong[0]}"
