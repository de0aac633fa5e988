"""Numbers, strings and comments as C text that reads back as the same thing."""

from __future__ import annotations

import math
import re
import struct

from mpiopt.targets.cpp.code import Code, Precedence, atom
from mpiopt.targets.cpp.conversions import INT, NUMBERS, Number, holds, wrapped

# For each float type: the significant digits that always identify a value, and the suffix of its literals.
_FLOAT_FORMATS = {"__bf16": (4, "bf16"), "_Float16": (5, "f16"), "float": (9, "f"), "double": (17, "")}
_STRING_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}

_STRING = r'"(?:[^"\\]|\\.)*"' + r"|'(?:[^'\\]|\\.)*'"
QUOTED = re.compile(_STRING)
_TOKEN = re.compile(rf"{_STRING}|[\w:.]+(?:(?<=\d[eEpP])[-+]\w+)?(?:\([^()]*\))?")
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)")
_REAL = re.compile(r"-?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?(f?)|-?(INFINITY|NAN)")


def _signed(magnitude: Code, is_negative: bool) -> Code:
    if not is_negative:
        return magnitude
    text = f"-{magnitude.text}"
    return Code(text, Precedence.UNARY, magnitude.type, magnitude.natural, True, "negative", (magnitude,))


def integer(value: int, type: str, readable: bool) -> Code:
    number = NUMBERS[type]
    if type == "bool":
        return atom("true" if value else "false", type)
    value = wrapped(value, number)
    if number.bits >= 32 and value == -(1 << (number.bits - 1)) and (readable or number.bits == 64):
        return atom(f"INT{number.bits}_MIN", type)  # As a literal it would be the negation of a number too large.
    if value >= 2**63 or (readable and value >= 2**31 and not number.signed):
        return Code(f"{value}u", Precedence.ATOM, type, Number(32 if value < 2**32 else 64, signed=False))
    natural = INT if abs(value) < 2**31 else Number(64)
    return _signed(Code(str(abs(value)), Precedence.ATOM, type, natural), value < 0)


def floating(value: float, type: str, readable: bool) -> Code:
    size = abs(value)
    digits, suffix = _FLOAT_FORMATS[type]
    if not math.isfinite(value):
        magnitude = Code("NAN" if math.isnan(value) else "INFINITY", Precedence.ATOM, type, NUMBERS["float"])
    elif not readable:
        magnitude = atom((f"{size:.{digits - 1}e}".replace("e", "0e") if size else "0.0e+00") + suffix, type)
    elif type in ("float", "double"):
        magnitude = atom(_shortest(size, type) + suffix, type)
    else:  # Few compilers know the suffixes of 16-bit floats.
        magnitude = atom(f"({type}){_shortest(size, type)}", type, Precedence.UNARY)
    return _signed(magnitude, math.copysign(1, value) < 0)


def _shortest(value: float, type: str) -> str:
    """The fewest digits that round to `value`."""
    layout = {"float": "f", "_Float16": "e"}.get(type)
    if layout is not None:
        bits = struct.pack(layout, value)
        for digits in range(_FLOAT_FORMATS[type][0]):
            candidate = float(f"{value:.{digits}e}")
            # A margin on both sides makes it irrelevant that the compiler rounds once where Python rounds twice.
            if all(_packed(layout, math.nextafter(candidate, side)) == bits for side in (0, math.inf)):
                value = candidate
                break
    return re.sub(r"e\+?(-?)0*", r"e\1", repr(value))


def _packed(layout: str, value: float) -> bytes | None:
    try:
        return struct.pack(layout, value)
    except OverflowError:
        return None


def opaque(text: str, type: str, trusted: bool) -> Code:
    """C text given as a value of `type`. Text that is `trusted` has that type unless it is plainly a number."""
    token = text.removeprefix("-")
    is_token = _TOKEN.fullmatch(token) is not None
    precedence = Precedence.UNKNOWN if not is_token else Precedence.ATOM if token == text else Precedence.UNARY
    wanted = NUMBERS.get(type)
    if wanted is None:
        return atom(text, type, precedence)
    if _DECIMAL.fullmatch(text):
        value = int(text)
        fits = abs(value) <= 2**8 if wanted.floating else wrapped(value, wanted) == value
        return Code(text, precedence, type, INT if abs(value) < 2**31 else Number(64), fits)
    if real := _REAL.fullmatch(text):
        natural = NUMBERS["float" if any(real.groups()) else "double"]
        return Code(text, precedence, type, natural, holds(wanted, natural))
    if trusted or (is_token and type in ("bool", "double")) or (type == "size_t" and text.startswith("sizeof")):
        return atom(text, type, precedence)
    is_integer_macro = text.isidentifier() and wanted in (INT, Number(64))
    return Code(text, precedence, type, INT if is_integer_macro else None, is_integer_macro)


def c_string(text: str) -> str:
    """A string literal in plain ASCII, with no trigraph."""
    characters = map(chr, text.encode(errors="surrogateescape"))
    escaped = "".join(_STRING_ESCAPES.get(c) or (c if " " <= c <= "~" else f"\\{ord(c):03o}") for c in characters)
    return '"' + re.sub(r"(?<=\?)\?", r"\\?", escaped) + '"'


def comment_text(text: str) -> str:
    """One line that is safe between `/* ` and ` */`: it ends no comment, splices no lines and reorders no text."""
    text = "".join(c if c.isprintable() else f"<U+{ord(c):04X}>" for c in " ".join(text.split()))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)
