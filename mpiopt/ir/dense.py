"""Reading and printing `dense<...>` constants, bit for bit."""

import math
from collections.abc import Callable, Iterator, Sequence

from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    ComplexType,
    ContainerType,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerType,
    MemRefType,
    ShapedType,
    TensorType,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import Attribute
from xdsl.printer import Printer
from xdsl.utils.hints import isa
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from mpiopt.ir.floats import float_from_bits, float_to_bits
from mpiopt.ir.xdsl_private import ParserHooks, with_shaped_type

Scalar = IntegerType | IndexType | AnyFloat
Element = Scalar | ComplexType
Shaped = TensorType[Element] | VectorType[Element] | MemRefType[Element]

_LONGEST_LIST = 100
"""Longer constants print in hexadecimal, as upstream's do."""


def is_splat(constant: DenseIntOrFPElementsAttr) -> bool:
    """Whether all elements have the same bits. xDSL's test says yes to 0.0 and -0.0, and no to two NaNs."""
    data, size = constant.data.data, constant.get_element_type().compile_time_size
    return bool(data) and data[:size] * len(constant) == data


def parse_dense(
    parser: ParserHooks, type: Attribute | None, reserve: Callable[[int], None]
) -> DenseIntOrFPElementsAttr:
    """Read from after the word `dense`. The type follows unless it is given; `reserve` may refuse a size in bytes."""
    start = parser.pos
    numbers: list[_Number] = []
    with parser.in_angle_brackets():
        digits = parser.parse_optional_str_literal()
        shape = None if digits is not None or parser.token.text == ">" else _parse_nest(parser, numbers)
    if type is None:
        parser.parse_punctuation(":", " and a type after a dense constant")
        type = parser.parse_type()
    written = type
    if isinstance(type, ShapedType) and isinstance(type, ContainerType) and "." in type.name:
        type = TensorType(type.get_element_type(), type.get_shape())
    if not isa(type, Shaped) or not type.has_static_shape():
        parser.raise_error(f"a dense constant needs a static shape and numbers as elements, but has type {type}", start)
    element, count = type.element_type, math.prod(type.get_shape())
    size = element.compile_time_size
    reserve(count * size)

    if digits is not None:
        data = _from_hexadecimal(parser, digits, element, count, start)
    elif shape and shape != type.get_shape():
        parser.raise_error(f"this constant has shape {list(shape)}, but its type is {type}", start)
    else:
        scalar = element.element_type if isinstance(element, ComplexType) else element
        data = b"".join(_encode(parser, *number, scalar) for number in numbers)
    if not shape and len(data) == size:
        data *= count
    if len(data) != count * size:
        parser.raise_error(f"this constant does not have the {count} elements of {type}", start)
    constant = DenseIntOrFPElementsAttr(type, BytesAttr(data))
    return constant if written is type else with_shaped_type(constant, written)


_Number = tuple[bool, MLIRTokenKind, Span]
"""A literal whose type is not known yet: whether a minus precedes it, and its token."""


def _parse_nest(parser: ParserHooks, numbers: list[_Number]) -> tuple[int, ...]:
    """Append the numbers of a nested list to `numbers`, and return its shape."""
    start = parser.token
    if start.kind is MLIRTokenKind.L_SQUARE:
        rows = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: _parse_nest(parser, numbers))
        if len(set(rows)) > 1:
            parser.raise_error("the rows of this constant differ in shape", start.span)
        return (len(rows), *(rows[0] if rows else ()))
    if start.kind is MLIRTokenKind.L_PAREN:
        with parser.in_parens():
            numbers.append(_parse_number(parser))
            parser.parse_punctuation(",")
            numbers.append(_parse_number(parser))
    else:
        numbers.append(_parse_number(parser))
    return ()


def _parse_number(parser: ParserHooks) -> _Number:
    negative = parser.token.kind is MLIRTokenKind.MINUS and bool(parser.take())
    token = parser.token
    if token.kind not in (MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.FLOAT_LIT) and token.text not in ("true", "false"):
        parser.raise_error("expected a number")
    parser.take()
    return negative, token.kind, token.span


def _encode(parser: ParserHooks, negative: bool, kind: MLIRTokenKind, span: Span, type: Scalar) -> bytes:
    text, sign = span.text, -1 if negative else 1
    if kind is MLIRTokenKind.BARE_IDENT:
        if negative or not isinstance(type, IntegerType) or type.bitwidth != 1:
            parser.raise_error(f"'{text}' is not a value of type {type}", span)
        return type.pack((type.get_normalized_value(text == "true"),))
    if isinstance(type, IntegerType | IndexType):
        storage = type if isinstance(type, IntegerType) else i64
        if kind is MLIRTokenKind.FLOAT_LIT:
            parser.raise_error(f"expected an integer, since the elements have type {type}", span)
        if (value := storage.normalized_value(sign * kind.get_int_value(span))) is None:
            parser.raise_error(f"this integer does not fit in {type}", span)
        return storage.pack((value,))
    bits = int(text, 16) if text.startswith("0x") else float_to_bits(math.copysign(float(text), sign), type)
    if text.startswith("0x") and (negative or bits >> type.bitwidth):
        parser.raise_error(f"a hexadecimal float gives the {type.bitwidth} bits of its {type}, sign included", span)
    return bits.to_bytes(type.compile_time_size, "little")


def _from_hexadecimal(parser: ParserHooks, digits: str, element: Element, count: int, start: int) -> bytes:
    try:
        data = bytes.fromhex(digits[2:]) if digits.startswith("0x") else None
    except ValueError:
        data = None
    if data is None:
        parser.raise_error('a dense string must be "0x" and then pairs of hexadecimal digits', start)
    if element != i1:
        return data
    # LLVM 22 packs eight booleans in a byte; later versions give each its own.
    if len(data) == (count + 7) // 8:
        return bytes(0xFF * (data[i // 8] >> i % 8 & 1) for i in range(count))
    return bytes(0xFF * bool(byte) for byte in data)


def print_dense(printer: Printer, constant: DenseIntOrFPElementsAttr) -> None:
    """Print `dense<...>`, without the type."""
    element, data = constant.get_element_type(), constant.data.data
    size = element.compile_time_size
    elements = (data[start : start + size] for start in range(0, len(data), size))
    with printer.delimited("dense<", ">"):
        if is_splat(constant):
            _print_nest(printer, elements, (), element)
        elif len(constant) > _LONGEST_LIST and (not isinstance(element, IntegerType) or element.bitwidth == 8 * size):
            printer.print_string(f'"0x{data.hex().upper()}"')
        elif data:
            _print_nest(printer, elements, constant.get_shape(), element)


def _print_nest(printer: Printer, elements: Iterator[bytes], shape: Sequence[int], type: Element) -> None:
    if shape:
        with printer.in_square_brackets():
            printer.print_list(range(shape[0]), lambda _: _print_nest(printer, elements, shape[1:], type))
    elif isinstance(type, ComplexType):
        pair, half = next(elements), type.element_type.compile_time_size
        with printer.in_parens():
            printer.print_list(
                (pair[:half], pair[half:]), lambda part: _print_nest(printer, iter([part]), (), type.element_type), ","
            )
    elif isinstance(type, IntegerType | IndexType):
        printer.print_int(type.unpack(next(elements), 1)[0], type)
    else:
        printer.print_float(float_from_bits(int.from_bytes(next(elements), "little"), type), type)
