"""Each scalar op on the helpers' vector types.

Floats and integers of fewer than 32 bits are held in 32, and rounded or wrapped after every op. An `i1` is a mask. In a
loop with 64-bit lanes, a 32-bit value sits in the low half of its vector.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import bf16, f16, f32, f64, i1, i8, i16, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.ir.dialects import emitc
from mpiopt.transforms.loops.code import INDEX, Code

VECTORS: dict[Attribute, str] = {
    f32: "vf32",
    f16: "vf32",
    bf16: "vf32",
    f64: "vf64",
    i8: "vi32",
    i16: "vi32",
    i32: "vi32",
    i64: "vi64",
    INDEX: "vi64",
}
HALVES = (f16, bf16)
WIDENED: dict[Attribute, str] = {f16: "f16", bf16: "bf16", i8: "i8", i16: "i16"}

Binary = Callable[[SSAValue, SSAValue], Operation]

_OPERATORS: dict[str, Binary] = {"addf": emitc.AddOp, "subf": emitc.SubOp, "mulf": emitc.MulOp, "divf": emitc.DivOp}
_OPERATORS |= {"andi": emitc.BitwiseAndOp, "ori": emitc.BitwiseOrOp, "xori": emitc.BitwiseXorOp}
_WRAPPING: dict[str, Binary] = {"addi": emitc.AddOp, "subi": emitc.SubOp, "muli": emitc.MulOp}
FUNCTIONS = {"maximumf": "maximum", "minimumf": "minimum", "maxnumf": "maxnum", "minnumf": "minnum", "absf": "abs"}
FUNCTIONS |= {"maxsi": "maxs", "minsi": "mins"}
FUNCTIONS |= {name: name for name in ("exp", "expm1", "tanh", "log", "log1p", "erf", "sqrt", "copysign", "fma")}
FUNCTIONS |= {name: name for name in ("sin", "cos", "floor", "ceil", "trunc", "round", "roundeven")}
ACROSS_LANES = {"addf": "add", "addi": "add", "mulf": "mul", "muli": "mul"}
ACROSS_LANES |= {name: function for name, function in FUNCTIONS.items() if name.startswith(("max", "min"))}
_CASTS = {"extf", "truncf", "sitofp", "fptosi", "index_cast", "extsi", "trunci"}
_COMPARISONS = {"oeq": "eq", "une": "ne", "olt": "lt", "ole": "le", "ogt": "gt", "oge": "ge"}
_COMPARISONS |= {"eq": "eq", "ne": "ne", "slt": "lt", "sle": "le", "sgt": "gt", "sge": "ge"}
_NEGATED = {"ult": "ge", "ule": "gt", "ugt": "le", "uge": "lt"}
"""Of floats. On integers these names compare without sign."""
_JOINED = {"one": ("olt", "ori", "ogt"), "ueq": ("ule", "andi", "uge")}
_SHIFTS: dict[str, Binary] = {"shli": emitc.BitwiseLeftShiftOp, "shrui": emitc.BitwiseRightShiftOp}
_CLASSES = ("isnan", "isinf", "isfinite")
_LANE_BY_LANE = {name: name for name in ("tan", "asin", "acos", "atan", "sinh", "cosh", "atan2")}
_LANE_BY_LANE |= {name: name for name in ("exp2", "log2", "log10", "cbrt", "erfc")} | {"powf": "pow"}
"""These call libm for each lane, which lets the rest of their loop run on vectors."""


def _mnemonic(op: Operation) -> str:
    return op.name.partition(".")[2]


def has_vector_form(op: Operation) -> bool:
    name, types = _mnemonic(op), [value.type for value in (*op.operands, *op.results)]
    if not all(kind in VECTORS or kind == i1 for kind in types):
        return False
    if name in ("cmpf", "cmpi"):
        return types[0] != i1 and getattr(op, "mnemonic", "") not in ("true", "false")
    if name in ("bitcast", "shrsi", *_SHIFTS):
        return not any(kind in WIDENED or kind == i1 for kind in types)
    if name in _CLASSES:
        return True
    if name == "select" or name in ("andi", "ori", "xori"):
        return True
    if name in ("extui", "uitofp"):
        return types[0] == i1 or (types[0] in (i8, i16) and types[-1] not in HALVES)
    if name in _CASTS:  # through f32, anything but an f32 would be rounded twice
        return i1 not in types and (types[-1] not in HALVES or types[0] == f32)
    return i1 not in types and name in {*_OPERATORS, *_WRAPPING, *FUNCTIONS, *_LANE_BY_LANE, "negf", "rsqrt"}


def kind_of(vector: SSAValue) -> str:
    assert isinstance(vector.type, emitc.OpaqueType)
    return vector.type.value.data


class VectorOps:
    def __init__(self, code: Code, wide: bool) -> None:
        self.code, self.wide = code, wide

    def helper(self, vector: str, function: str, *arguments: SSAValue, to: str = "") -> SSAValue:
        return self.code.value(f"{vector}_{function}", emitc.OpaqueType(to or vector), *arguments)

    def splat(self, scalar: SSAValue) -> SSAValue:
        code = self.code
        if scalar.type == i1:
            return self.splat(code.arith("extsi", scalar, to=i64 if self.wide else i32))
        return self.helper(
            VECTORS[scalar.type], "splat", code.arith("extf", scalar, to=f32) if scalar.type in HALVES else scalar
        )

    def mask_for(self, mask: SSAValue, like: SSAValue) -> SSAValue:
        wanted = f"vi{kind_of(like)[2:]}"
        return mask if kind_of(mask) == wanted else self.helper(wanted, f"mask_from_{kind_of(mask)}", mask)

    def select(self, mask: SSAValue, then: SSAValue, otherwise: SSAValue) -> SSAValue:
        return self.helper(kind_of(then), "select", self.mask_for(mask, then), then, otherwise)

    def apply(self, name: str, operands: Sequence[SSAValue]) -> SSAValue:
        """An op whose operands and result have one type."""
        code, vector = self.code, kind_of(operands[0])
        if name in FUNCTIONS:
            return self.helper(vector, FUNCTIONS[name], *operands)
        if name in _OPERATORS:
            return code.insert(_OPERATORS[name](*operands)).results[0]
        if name in _LANE_BY_LANE:
            function = _LANE_BY_LANE[name] + "f" * (vector == "vf32")
            return code.value(
                f"{vector}_{'each' if len(operands) == 1 else 'each_pair'}", operands[0].type, function, *operands
            )
        if name == "shrsi":
            return code.insert(emitc.BitwiseRightShiftOp(operands[0], self._count(operands[1]))).results[0]
        if name in _SHIFTS:
            shifted = _SHIFTS[name](self._unsigned(operands[0]), self._unsigned(self._count(operands[1])))
            return code.converted(code.insert(shifted).results[0], operands[0].type)
        if name in _WRAPPING:
            wrapped = code.insert(_WRAPPING[name](*map(self._unsigned, operands)))
            return code.converted(wrapped.results[0], operands[0].type)
        if name == "negf":
            return code.insert(emitc.UnaryMinusOp(operands[0])).result
        one = self.splat(code.constant(1, f32 if vector == "vf32" else f64))
        return self.apply("divf", [one, self.apply("sqrt", operands)])

    def _unsigned(self, vector: SSAValue) -> SSAValue:
        return self.code.converted(vector, emitc.OpaqueType(kind_of(vector).replace("i", "u")))

    def _count(self, bits: SSAValue) -> SSAValue:
        """A shift by the width or more has no value in the IR, but may not be done in C."""
        element = i32 if kind_of(bits) == "vi32" else i64
        return self.apply("andi", [bits, self.splat(self.code.constant(element.bitwidth - 1, element))])

    def op(self, op: Operation, operands: list[SSAValue], rounds: bool) -> SSAValue:
        """`rounds` is False where the only user is a store, which rounds or wraps by itself."""
        name, element = _mnemonic(op), op.results[0].type
        if name in ("cmpf", "cmpi"):
            return self.compare(getattr(op, "mnemonic", ""), *operands)
        if name in _CLASSES:
            infinity = self.splat(self.code.constant(float("inf"), f64 if kind_of(operands[0]) == "vf64" else f32))
            test = {"isnan": "uno", "isinf": "oeq", "isfinite": "olt"}[name]
            return self.compare(test, self.apply("absf", operands), infinity)
        if name == "bitcast":
            return self.code.converted(operands[0], emitc.OpaqueType(VECTORS[element]))
        if element == i1:
            operands = [self.mask_for(mask, operands[-1]) for mask in operands]
        if name == "select":
            return self.select(*operands)
        if name in ("extui", "uitofp") and op.operands[0].type != i1:
            ones = self.code.constant(0xFF if op.operands[0].type == i8 else 0xFFFF, i32)
            name, operands = "extsi", [self.apply("andi", [*operands, self.splat(ones)])]
        if name in ("extui", "uitofp"):
            return self.select(*operands, *(self.splat(self.code.constant(bit, element)) for bit in (1, 0)))
        if name in _CASTS:
            (result,) = operands
            if kind_of(result) != VECTORS[element]:
                result = self.helper(VECTORS[element], f"from_{kind_of(result)}", result)
        else:
            result = self.apply(name, operands)
        is_exact = not rounds or element not in WIDENED
        return result if is_exact else self.helper(VECTORS[element], f"round_{WIDENED[element]}", result)

    def compare(self, predicate: str, left: SSAValue, right: SSAValue) -> SSAValue:
        if predicate == "uno":
            nans = [self.compare("une", side, side) for side in dict.fromkeys((left, right))]
            return self.apply("ori", nans) if len(nans) > 1 else nans[0]
        if predicate == "ord":
            return self.code.insert(emitc.BitwiseNotOp(self.compare("uno", left, right))).result
        if predicate in _JOINED:
            first, join, second = _JOINED[predicate]
            return self.apply(join, [self.compare(test, left, right) for test in (first, second)])
        mask = emitc.OpaqueType(f"vi{kind_of(left)[2:]}")
        if predicate in _NEGATED and left.type == mask:  # extending the sign keeps the order without sign too
            predicate, left, right = f"s{predicate[1:]}", self._unsigned(left), self._unsigned(right)
        verdict = emitc.CmpOp(
            (_COMPARISONS | _NEGATED)[predicate],
            left,
            right,
            emitc.OpaqueType(f"__typeof__(({kind_of(left)}){{0}} < 0)"),
        )
        compared = self.code.converted(self.code.insert(verdict).result, mask)
        return self.code.insert(emitc.BitwiseNotOp(compared)).result if predicate in _NEGATED else compared
