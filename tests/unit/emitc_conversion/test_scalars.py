"""Every arith and math op on every scalar type, at its edges and under UBSan, against exact arithmetic in Python.

Values are bit patterns. A reference gives None where the IR leaves the op undefined, so that it must not be run, and
ANY for poison, which must be harmless. Each op is also compiled with one case as constants, which C types differently.
"""

import itertools
import math
import operator
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import pytest
from support.conversion import COMPILERS, c_source, run_c

INTEGERS = {"i1": 1, "i8": 8, "i16": 16, "i24": 24, "i32": 32, "i64": 64}
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}  # Bits of exponent and of fraction.
BITS = INTEGERS | {"index": 64} | {name: 1 + sum(widths) for name, widths in FLOATS.items()}
C_TYPES = {"i1": "bool", "i24": "int32_t", "index": "int64_t", "f16": "_Float16", "f32": "float", "f64": "double"}
ANY = object()
CASES_FOR_EACH_OP = 200


def decode(bits: int, type: str) -> int | float:
    """An integer's signed value, or a float's."""
    if type not in FLOATS:
        return bits - (bits >> (BITS[type] - 1) << BITS[type])
    exponents, digits = FLOATS[type]
    exponent, fraction = bits >> digits & (2**exponents - 1), bits % 2**digits
    if exponent == 2**exponents - 1:
        size = math.nan if fraction else math.inf
    else:
        size = math.ldexp(
            fraction + (2**digits if exponent else 0), max(exponent, 1) - 2 ** (exponents - 1) + 1 - digits
        )
    return -size if bits >> (BITS[type] - 1) else size


def encode(value: int | float | Fraction, type: str) -> int:
    """Wrapped, or rounded once to nearest even."""
    if type not in FLOATS:
        return int(value) % 2 ** BITS[type]
    exponents, digits = FLOATS[type]
    infinity = (2**exponents - 1) << digits
    is_negative = math.copysign(1, value) < 0 if isinstance(value, float) else value < 0
    if isinstance(value, float) and not math.isfinite(value):
        size = infinity | math.isnan(value) << (digits - 1)
    elif size := abs(Fraction(value)):
        power, lowest = size.numerator.bit_length() - size.denominator.bit_length(), 2 - 2 ** (exponents - 1)
        power = max(power - (size < Fraction(2) ** power), lowest)
        size = min(round(size / Fraction(2) ** (power - digits)) + ((power - lowest) << digits), infinity)
    return is_negative << (BITS[type] - 1) | int(size)


@cache
def edges(type: str) -> list[int]:
    bits, rng = BITS[type], random.Random(type)
    if type in FLOATS:
        ties = [1 + 2.0**-digits + nudge for digits in (8, 11, 24) for nudge in (0, 2.0**-40)]
        sizes = [0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 127.5, 255.5, 65520.0, 2.0**31, 2.0**63, 2.0**64, math.inf, *ties]
        values = [encode(sign * size, type) for size in sizes for sign in (1, -1)]
        values += [1, encode(math.inf, type) - 1, encode(math.nan, type), 2**bits - 1]
    else:
        ties = [2**power + 2 ** (power - 8) + nudge for power in (29, 61) for nudge in (0, 1)]
        sizes = [0, 1, 2, 3, 7, bits - 1, bits, 2 ** (bits - 1) - 1, 2 ** (bits - 1), *ties]
        values = [encode(sign * size, type) for size in sizes for sign in (1, -1)]
    return list(dict.fromkeys([*values, *(rng.getrandbits(bits) for _ in range(3))]))


@dataclass(frozen=True)
class Op:
    text: str
    """The op on %a, %b and %c, whose result is %r."""
    operands: tuple[str, ...]
    result: str
    reference: Callable
    ulps: int = 0

    def expected(self, arguments: tuple[int, ...]):
        value = self.reference(*map(decode, arguments, self.operands))
        return value if value is None or value is ANY else encode(value, self.result)

    def accepts(self, got: int, want) -> bool:
        if want is ANY:
            return True
        if self.result in FLOATS and math.isnan(decode(want, self.result)):
            return math.isnan(decode(got, self.result))
        return abs(got - want) <= self.ulps


def quotient(a: int, b: int) -> int:
    return math.trunc(Fraction(a, b))


def integer_ops(type: str) -> Iterator[Op]:
    bits, pair = BITS[type], (type, type)

    def unsigned(function):
        return lambda *values: function(*(value % 2**bits for value in values))

    def dividing(function):
        return lambda a, b: None if b == 0 or (a, b) == (-(2 ** (bits - 1)), -1) else function(a, b)

    def shifting(function):
        return lambda a, b: function(a, b % 2**bits) if b % 2**bits < bits else ANY

    binary = {
        "addi": operator.add,
        "subi": operator.sub,
        "muli": operator.mul,
        "andi": operator.and_,
        "ori": operator.or_,
        "xori": operator.xor,
        "minsi": min,
        "maxsi": max,
        "minui": unsigned(min),
        "maxui": unsigned(max),
        "divsi": dividing(quotient),
        "remsi": lambda a, b: a - b * quotient(a, b) if b else None,
        "divui": unsigned(dividing(operator.floordiv)),
        "remui": unsigned(dividing(operator.mod)),
        "floordivsi": dividing(operator.floordiv),
        "ceildivsi": dividing(lambda a, b: -(-a // b)),
        "ceildivui": unsigned(dividing(lambda a, b: -(-a // b))),
        "shli": shifting(operator.lshift),
        "shrsi": shifting(operator.rshift),
        "shrui": unsigned(shifting(operator.rshift)),
    }
    for name, function in binary.items():
        yield Op(f"%r = arith.{name} %a, %b : {type}", pair, type, function)
    for name in ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"):
        test = getattr(operator, name[-2:])
        yield Op(f"%r = arith.cmpi {name}, %a, %b : {type}", pair, "i1", unsigned(test) if name[0] == "u" else test)
    yield Op(f"%r = arith.select %a, %b, %c : {type}", ("i1", *pair), type, lambda a, b, c: b if a else c)
    high = lambda a, b: a * b >> bits  # noqa: E731
    yield Op(f"%x, %r = arith.mulsi_extended %a, %b : {type}", pair, type, high)
    yield Op(f"%x, %r = arith.mului_extended %a, %b : {type}", pair, type, unsigned(high))
    yield Op(f"%r, %x = arith.mulsi_extended %a, %b : {type}", pair, type, operator.mul)
    yield Op(f"%x, %r = arith.addui_extended %a, %b : {type}, i1", pair, "i1", unsigned(lambda a, b: a + b >> bits))
    power = lambda a, b: pow(a, abs(b), 2**bits) if b >= 0 or abs(a) == 1 else 0 if a else None  # noqa: E731
    yield Op(f"%r = math.ipowi %a, %b : {type}", pair, type, power)
    unary = {
        "absi": abs,
        "ctpop": unsigned(int.bit_count),
        "ctlz": unsigned(lambda a: bits - a.bit_length()),
        "cttz": lambda a: (a & -a).bit_length() - 1 if a else bits,
    }
    for name, function in unary.items():
        yield Op(f"%r = math.{name} %a : {type}", (type,), type, function)


def exactly(function):
    """On fractions where that is all there is to it. Python's floats know about zeros, infinities and NaN."""

    def reference(*values: float):
        try:
            return function(*map(Fraction, values)) or function(*values) * 0.0
        except (OverflowError, ValueError):
            return function(*values)

    return reference


def fma(a: float, b: float, c: float):
    if math.isfinite(a) and math.isfinite(b) and not math.isfinite(c):
        return c
    return exactly(lambda a, b, c: a * b + c)(a, b, c)


def float_ops(type: str) -> Iterator[Op]:
    pair = (type, type)

    def extreme(choose, nan_wins: bool):
        def reference(a: float, b: float):
            if math.isnan(a) or math.isnan(b):
                return math.nan if nan_wins else b if math.isnan(a) else a
            return choose(a, b, key=lambda x: (x, math.copysign(1, x))) if nan_wins or a or b else ANY

        return reference

    binary = {
        "addf": exactly(operator.add),
        "subf": exactly(operator.sub),
        "mulf": exactly(operator.mul),
        "divf": lambda a, b: exactly(operator.truediv)(a, b) if b else a * math.copysign(math.inf, b),
        "remf": lambda a, b: math.fmod(a, b) if b and not math.isinf(a) else math.nan,
        "minimumf": extreme(min, True),
        "maximumf": extreme(max, True),
        "minnumf": extreme(min, False),
        "maxnumf": extreme(max, False),
    }
    for name, function in binary.items():
        yield Op(f"%r = arith.{name} %a, %b : {type}", pair, type, function)
    yield Op(f"%r = arith.negf %a : {type}", (type,), type, operator.neg)
    # What is rounded away in the sum must not come back.
    twice = lambda a, b: exactly(operator.sub)(decode(encode(binary["addf"](a, b), type), type), a)  # noqa: E731
    yield Op(f"%s = arith.addf %a, %b : {type}\n%r = arith.subf %s, %a : {type}", pair, type, twice)
    tests = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
    predicates = {kind + name: (kind == "u", test) for kind in "ou" for name, test in tests.items()}
    always, never = (lambda a, b: True), (lambda a, b: False)
    predicates |= {"ord": (False, always), "uno": (True, never), "true": (True, always), "false": (False, never)}
    for name, (for_nan, test) in predicates.items():
        compare = lambda a, b, for_nan=for_nan, test=test: for_nan if a != a or b != b else test(a, b)  # noqa: E731
        yield Op(f"%r = arith.cmpf {name}, %a, %b : {type}", pair, "i1", compare)
    yield from math_ops(type)


def math_ops(type: str) -> Iterator[Op]:
    def in_domain(function):
        def reference(*values):
            try:
                return function(*values)
            except (ValueError, OverflowError, ZeroDivisionError):
                return ANY

        return reference

    def whole(function):
        return lambda a: math.copysign(function(a), a) if math.isfinite(a) else a

    names = (
        "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 sin sinh tan tanh"
    )
    close = {name: getattr(math, name) for name in names.split()} | {"rsqrt": lambda a: 1 / math.sqrt(a)}
    exact = {"absf": abs, "sqrt": math.sqrt, "roundeven": whole(round)}
    exact |= {name: whole(getattr(math, name)) for name in ("ceil", "floor", "trunc")}
    exact["round"] = whole(lambda a: math.floor(abs(Fraction(a)) + Fraction(1, 2)))
    ulps = 1 if BITS[type] == 16 else 4
    for name, function in (close | exact).items():
        yield Op(f"%r = math.{name} %a : {type}", (type,), type, in_domain(function), ulps * (name in close))
    for name, function in {"atan2": math.atan2, "powf": math.pow, "copysign": math.copysign}.items():
        yield Op(f"%r = math.{name} %a, %b : {type}", (type, type), type, in_domain(function), ulps)
    yield Op(f"%r = math.fma %a, %b, %c : {type}", (type,) * 3, type, fma)
    power = in_domain(lambda a, n: math.copysign(abs(a) ** n, a if n % 2 else 1))
    yield Op(f"%r = math.fpowi %a, %b : {type}, i64", (type, "i64"), type, power, 1)
    smallest = decode(1 << FLOATS[type][1], type)
    classes = {name: getattr(math, name) for name in ("isnan", "isinf", "isfinite")}
    for name, function in (classes | {"isnormal": lambda a: smallest <= abs(a) < math.inf}).items():
        yield Op(f"%r = math.{name} %a : {type}", (type,), "i1", function)


def casts(source: str, target: str) -> Iterator[Op]:
    bits, grows = BITS[target], BITS[target] - BITS[source]
    same, unsigned = (lambda a: a), (lambda a: a % 2 ** BITS[source])

    def truncated(low: int):
        return lambda a: math.trunc(a) if math.isfinite(a) and low <= math.trunc(a) < low + 2**bits else ANY

    functions = {}
    if "index" in (source, target):
        functions = {"index_cast": same, "index_castui": unsigned} if {source, target} & INTEGERS.keys() else {}
    elif source in FLOATS and target in INTEGERS:
        functions = {"fptosi": truncated(-(2 ** (bits - 1))), "fptoui": truncated(0)}
    elif source in INTEGERS and target in FLOATS:
        functions = {"sitofp": same, "uitofp": unsigned}
    elif grows and source in FLOATS:
        functions = {"extf" if grows > 0 else "truncf": same}
    elif grows:
        functions = {"extsi": same, "extui": unsigned} if grows > 0 else {"trunci": same}
    if not grows and "index" not in (source, target):
        functions["bitcast"] = lambda a: ANY if a != a else decode(encode(a, source), target)
    for name, function in functions.items():
        yield Op(f"%r = arith.{name} %a : {source} to {target}", (source,), target, function)


@cache
def all_cases() -> list[tuple[Op, list]]:
    rng = random.Random(2)
    ops = [op for type in INTEGERS for op in integer_ops(type)] + [op for type in FLOATS for op in float_ops(type)]
    ops += [op for source in BITS for target in BITS for op in casts(source, target)]
    ops += [
        Op("%r = index.floordivs %a, %b", ("index",) * 2, "index", lambda a, b: a // b if b not in (0, -1) else None),
        Op("%r = index.cmp ult(%a, %b)", ("index",) * 2, "i1", lambda a, b: a % 2**64 < b % 2**64),
    ]
    cases = []
    for op in ops:
        arguments = list(itertools.product(*map(edges, op.operands)))
        count = 10 * CASES_FOR_EACH_OP if "fma" in op.text else CASES_FOR_EACH_OP if op.ulps else 3 * CASES_FOR_EACH_OP
        chosen = rng.sample(arguments, min(count, len(arguments)))
        cases.append((op, [(values, want) for values in chosen if (want := op.expected(values)) is not None]))
    return [(op, defined) for op, defined in cases if defined]


def constant(bits: int, type: str) -> str:
    if type == "i1":
        return str(bool(bits)).lower()
    return f"0x{bits:0{BITS[type] // 4}X} : {type}" if type in FLOATS else f"{decode(bits, type)} : {type}"


def c_type(type: str) -> str:
    return C_TYPES.get(type, "bf16" if type == "bf16" else f"int{BITS[type]}_t")


HARNESS = """
#include <stdio.h>
#include <string.h>
#define DEFINE(name, T) static T name(uint64_t bits) { T x; memcpy(&x, &bits, sizeof x); return x; }
#define CASE(k, T, call) case k: { T x = call; memcpy(&bits, &x, sizeof x); break; }
%s
int main(void) {
  unsigned long long k, a, b, c;
  while (scanf("%%llu %%llx %%llx %%llx", &k, &a, &b, &c) == 4) {
    unsigned long long bits = 0;
    switch (k) { %s }
    printf("%%llx\\n", bits);
  }
}
"""


@pytest.mark.parametrize("route", ["kernel", "whole"])
def test_every_op_on_every_type(route, tmp_path):
    functions, calls, runs = [], [], []

    def add(op: Op, fixed: dict[str, int], cases: list) -> None:
        types = dict(zip("abc", op.operands, strict=False))
        free = {name: type for name, type in types.items() if name not in fixed}
        number = len(functions)
        functions.append(
            f"func.func @op{number}({', '.join(f'%{name}: {type}' for name, type in free.items())}) -> {op.result} {{\n"
            + "".join(f"%{name} = arith.constant {constant(bits, types[name])}\n" for name, bits in fixed.items())
            + f"{op.text}\nreturn %r : {op.result}\n}}\n"
        )
        arguments = ", ".join(f"as_{type}({name})" for name, type in free.items())
        calls.append(f"CASE({number}, {c_type(op.result)}, op{number}({arguments}))\n")
        runs.extend((number, op, values, want) for values, want in cases)

    for op, cases in all_cases():
        add(op, {}, cases)
        if not op.ulps:
            name, last = "abc"[len(op.operands) - 1], cases[0][0][-1]
            add(op, {name: last}, [case for case in cases if case[0][-1] == last])

    def held(bits: int, type: str) -> int:
        return decode(bits, type) % 2**64 if type == "i24" else bits

    lines = [
        [number, *(f"{bits:x}" for bits in map(held, values, op.operands)), 0, 0] for number, op, values, _ in runs
    ]
    readers = "\n".join(f"DEFINE(as_{type}, {c_type(type)})" for type in BITS)
    source = c_source("".join(functions), route) + HARNESS % (readers, "".join(calls))
    output = run_c(source, COMPILERS[route], tmp_path, "".join("{} {} {} {}\n".format(*line) for line in lines))
    wrong = {
        op.text: f"{op.text} of {[hex(value) for value in values]} is {got}, not {want:x}"
        for (_, op, values, want), got in zip(runs, output.split(), strict=True)
        if not op.accepts(int(got, 16) % 2 ** BITS[op.result], want)
    }
    assert len(runs) > 50_000
    assert not wrong, "\n".join(wrong.values())
