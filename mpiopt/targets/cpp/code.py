"""C expressions, built so that nesting them changes no value.

An EmitC op means `T result = a op b;` on variables of its operands' types. Text that replaces such a variable may
have another type in C: `1` is an `int`, and so is the sum of two `uint8_t`. Each piece of `Code` therefore knows both
types, and gets a cast exactly where the difference would show.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from mpiopt.targets.cpp import conversions
from mpiopt.targets.cpp.conversions import BOOL, NUMBERS, Number, common, holds, promoted

Precedence = IntEnum(
    "Precedence",
    "UNKNOWN CONDITIONAL OR AND BIT_OR BIT_XOR BIT_AND EQUALITY RELATION THREE_WAY SHIFT SUM PRODUCT UNARY CALL ATOM",
)

BINARY_PRECEDENCE = {
    symbol: precedence
    for symbols, precedence in {
        "||": Precedence.OR,
        "&&": Precedence.AND,
        "|": Precedence.BIT_OR,
        "^": Precedence.BIT_XOR,
        "&": Precedence.BIT_AND,
        "== !=": Precedence.EQUALITY,
        "< <= > >=": Precedence.RELATION,
        "<=>": Precedence.THREE_WAY,
        "<< >>": Precedence.SHIFT,
        "+ -": Precedence.SUM,
        "* / %": Precedence.PRODUCT,
    }.items()
    for symbol in symbols.split()
}
_BITWISE = (Precedence.BIT_OR, Precedence.BIT_XOR, Precedence.BIT_AND)
_COMPARISONS = (Precedence.EQUALITY, Precedence.RELATION)
_LOGICAL = (Precedence.OR, Precedence.AND)


class Code(NamedTuple):
    text: str
    precedence: Precedence
    type: str
    """The C type that the IR gives the value."""
    natural: Number | None
    """The type that C gives the text, if that is a known scalar."""
    exact: bool = True
    """Whether the text has the right value even before it is converted to `type`."""
    operator: str = ""
    operands: tuple[Code, ...] = ()

    @property
    def number(self) -> Number | None:
        return NUMBERS.get(self.type)

    def at_least(self, precedence: int) -> str:
        """The text, in brackets if it binds less tightly than `precedence`."""
        return self.text if self.precedence >= precedence else f"({self.text})"


def atom(text: str, type: str, precedence: Precedence = Precedence.ATOM) -> Code:
    """Text whose type in C is `type` itself, such as a variable or a call."""
    return Code(text, precedence, type, NUMBERS.get(type))


def _computed(text: str, precedence: Precedence, type: str, natural: Number | None, symbol: str, *parts: Code) -> Code:
    wanted = NUMBERS.get(type)
    if wanted is None or natural is None:
        exact = wanted == natural
    else:
        exact = holds(wanted, natural) and not conversions.has_excess_precision(natural)
    return Code(text, precedence, type, natural, exact, symbol, parts)


@dataclass(frozen=True)
class Notation:
    """Builds expressions. Upstream brackets every operand that binds no tighter than its operator."""

    readable: bool

    def exactly(self, code: Code) -> Code:
        """The right value, perhaps in another type."""
        return code if code.exact else self._converted(code, code.type)

    def typed(self, code: Code) -> Code:
        """The right value in the right type."""
        return code if code.exact and code.natural == code.number else self._converted(code, code.type)

    def cast(self, code: Code, type: str) -> Code:
        if self.readable and type == code.type:
            return code
        return self._converted(self.typed(code) if type.endswith("*") else self.exactly(code), type)

    def _converted(self, code: Code, type: str) -> Code:
        if not self.readable:
            return atom(f"({type}) {code.at_least(Precedence.ATOM)}", type, Precedence.UNARY)
        if type == "bool" and code.natural is not None:
            return atom(f"{self._operand(code, Precedence.EQUALITY, True)} != 0", type, Precedence.EQUALITY)
        return atom(f"({type}){code.at_least(Precedence.UNARY)}", type, Precedence.UNARY)

    def _truth(self, code: Code) -> Code:
        """An operand of `!`, `&&` or `||`, where compilers suspect a bare product or shift."""
        code = self.exactly(code)
        return self.cast(code, "bool") if self.readable and code.number is not None else code

    def prefix(self, symbol: str, operand: Code, type: str) -> Code:
        """`*`, `&` or `!`: an operator that does no arithmetic."""
        return atom(symbol + self._after(symbol, operand), type, Precedence.UNARY)._replace(
            operator=symbol, operands=(operand,)
        )

    def _after(self, symbol: str, operand: Code) -> str:
        if operand.text.startswith(symbol) and symbol in "+-&":
            return f"({operand.text})"
        is_cast = operand.text.startswith("(")
        return operand.at_least(Precedence.UNARY if self.readable or is_cast else Precedence.CALL)

    def negation(self, condition: Code) -> Code:
        if self.readable and condition.operator == "!" and condition.operands[0].type == "bool":
            return condition.operands[0]
        return self.prefix("!", self._truth(condition), "bool")

    def unary(self, symbol: str, operand: Code, type: str) -> Code:
        if symbol == "!":
            return self.negation(operand)
        operand = self._promotable(operand)
        natural = operand.number and promoted(operand.number)
        return _computed(symbol + self._after(symbol, operand), Precedence.UNARY, type, natural, symbol, operand)

    def _promotable(self, code: Code) -> Code:
        """An operand whose promoted type alone decides the type of the operation."""
        code = self.exactly(code)
        return code if common(code.natural, code.natural) == common(code.number, code.number) else self.typed(code)

    def binary(self, symbol: str, left: Code, right: Code, type: str) -> Code:
        if self.readable and symbol in ("&", "|") and left.type == right.type == type == "bool":
            symbol *= 2
        precedence = BINARY_PRECEDENCE[symbol]
        if precedence in _LOGICAL:
            left, right, natural = self._truth(left), self._truth(right), NUMBERS.get(type)
        elif precedence == Precedence.SHIFT:
            left, right, natural = self._promotable(left), self.exactly(right), common(left.number, left.number)
        else:
            left, right = self._balanced(symbol, self.exactly(left), self.exactly(right))
            natural = common(left.number, right.number)
            if precedence in _COMPARISONS:
                natural = BOOL if type in NUMBERS else None
        if self.readable and symbol == "+" and right.operator == "negative":
            symbol, (right,) = "-", right.operands
        text = f"{self._operand(left, precedence, True)} {symbol} {self._operand(right, precedence, False)}"
        code = _computed(text, precedence, type, natural, symbol, left, right)
        stays_in_range = precedence in _BITWISE and left.type == right.type == type
        return code._replace(exact=True) if stays_in_range else code

    def _balanced(self, symbol: str, left: Code, right: Code) -> tuple[Code, Code]:
        """The operands, with the fewest casts that make C compute in the type that the IR implies."""
        if symbol == "*" and left.number == right.number == NUMBERS["uint16_t"]:
            return self._converted(left, "uint32_t"), right  # As an int, the product could overflow.
        wanted = common(left.number, right.number)
        if wanted is None or common(left.natural, right.natural) == wanted:
            return left, right
        if common(left.number, right.natural) == wanted:
            return self.typed(left), right
        return left if common(left.natural, right.number) == wanted else self.typed(left), self.typed(right)

    def _operand(self, code: Code, outer: Precedence, is_left: bool) -> str:
        if not self.readable:
            return code.at_least(outer + 1)
        inner = code.precedence
        draws_warning = (
            (outer == Precedence.OR and inner == Precedence.AND)
            or (outer in _BITWISE and inner != outer and inner <= Precedence.SUM)
            or (outer == Precedence.SHIFT and inner == Precedence.SUM)
            or (outer in _COMPARISONS and inner in _COMPARISONS)
            or (outer in _COMPARISONS + _BITWISE and is_left and code.operator == "!")
        )
        return f"({code.text})" if draws_warning else code.at_least(outer if is_left else outer + 1)

    def conditional(self, condition: Code, chosen: Code, other: Code) -> Code:
        condition, chosen, other = map(self.exactly, (condition, chosen, other))
        if chosen.natural != other.natural and common(chosen.natural, other.natural) != common(*[chosen.number] * 2):
            chosen, other = self.typed(chosen), self.typed(other)
        is_suspect = self.readable and condition.precedence in _BITWISE
        test = condition.at_least(Precedence.ATOM if is_suspect else Precedence.OR)
        rest = other.at_least(Precedence.CONDITIONAL if self.readable else Precedence.OR)
        text = f"{test} ? {chosen.at_least(Precedence.OR)} : {rest}"
        return Code(text, Precedence.CONDITIONAL, chosen.type, common(chosen.natural, other.natural))
