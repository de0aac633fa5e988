"""Affine expressions as upstream reads and prints them: also with products, quotients and remainders of symbols."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.ir.affine import AffineBinaryOpExpr, AffineConstantExpr, AffineDimExpr, AffineExpr, AffineMap, AffineSymExpr
from xdsl.ir.affine import AffineBinaryOpKind as Kind
from xdsl.parser import AttrParser

_PRODUCTS = {"*": Kind.Mul, "floordiv": Kind.FloorDiv, "ceildiv": Kind.CeilDiv, "mod": Kind.Mod}
_SPELLINGS = {kind: text for text, kind in _PRODUCTS.items()}


def parse_expression(parser: AttrParser, leaf: Callable[[], AffineExpr]) -> AffineExpr:
    """`leaf` reads a dimension or a symbol."""

    def factor() -> AffineExpr:
        if parser.parse_optional_punctuation("-"):
            return -factor()
        if parser.parse_optional_punctuation("("):
            inner = parse_expression(parser, leaf)
            parser.parse_punctuation(")")
            return inner
        number = parser.parse_optional_integer(allow_boolean=False, allow_negative=False)
        return leaf() if number is None else AffineExpr.constant(number)

    def term() -> AffineExpr:
        left = factor()
        while kind := next((kind for text, kind in _PRODUCTS.items() if parser.parse_optional_characters(text)), None):
            start, right = parser.pos, factor()
            if right.used_dims() and (kind is not Kind.Mul or left.used_dims()):
                parser.raise_error("this is not affine: a factor or divisor must be a constant or a symbol", start)
            if isinstance(right, AffineConstantExpr) and kind is not Kind.Mul and right.value < 1:
                parser.raise_error("a divisor must be positive", start)
            folds = isinstance(right, AffineConstantExpr) or (kind is Kind.Mul and isinstance(left, AffineConstantExpr))
            left = AffineExpr.binary(kind, left, right) if folds else AffineBinaryOpExpr(kind, left, right)
        return left

    total = term()
    while sign := parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-"):
        total = total + term() if sign == "+" else total - term()
    return total


def parse_map(parser: AttrParser) -> AffineMap:
    """`(dimensions)[symbols] -> (expressions)`."""
    dimensions = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_identifier)
    symbols = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_identifier) or []
    names = {name: AffineExpr.dimension(position) for position, name in enumerate(dimensions)}
    names |= {name: AffineExpr.symbol(position) for position, name in enumerate(symbols)}
    if len(names) != len(dimensions) + len(symbols):
        parser.raise_error("the map declares a name twice")

    def leaf() -> AffineExpr:
        start = parser.pos
        if (name := parser.parse_optional_identifier()) is None or name not in names:
            parser.raise_error("expected a number, or a dimension or symbol of the map", start)
        return names[name]

    parser.parse_punctuation("->")
    results = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_expression(parser, leaf))
    return AffineMap(len(dimensions), len(symbols), tuple(results))


def show_expression(expression: AffineExpr, dimensions: Sequence[str], symbols: Sequence[str]) -> str:
    def operand(node: AffineExpr) -> str:
        return f"({show(node)})" if isinstance(node, AffineBinaryOpExpr) else show(node)

    def show(node: AffineExpr) -> str:
        match node:
            case AffineDimExpr():
                return dimensions[node.position]
            case AffineSymExpr():
                return symbols[node.position]
            case AffineBinaryOpExpr(Kind.Add, left, AffineConstantExpr(value)) if value < 0:
                return f"{show(left)} - {-value}"
            case AffineBinaryOpExpr(Kind.Add, left, AffineBinaryOpExpr(Kind.Mul, right, AffineConstantExpr(-1))):
                return f"{show(left)} - {operand(right)}"
            case AffineBinaryOpExpr(Kind.Add, left, right):
                return f"{show(left)} + {show(right)}"
            case AffineBinaryOpExpr(kind, left, right):
                return f"{operand(left)} {_SPELLINGS[kind]} {operand(right)}"
        return str(node)

    return show(expression)
