"""Attributes, aliases and locations, where xDSL's parser is wrong or falls short of upstream's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from xdsl.context import Context
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    FileLineColLoc,
    FloatAttr,
    FusedLoc,
    IndexType,
    IntAttr,
    IntegerAttr,
    IntegerType,
    LocationAttr,
    NoneAttr,
    StringAttr,
)
from xdsl.ir import Attribute, TypeAttribute
from xdsl.ir.affine import AffineMap
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind

from mpiopt.ir import limits
from mpiopt.ir.dense import parse_dense
from mpiopt.ir.dialects._affine_syntax import parse_map
from mpiopt.ir.floats import float_attr_from_bits
from mpiopt.ir.lexer import Lexer
from mpiopt.ir.xdsl_private import ParserHooks

_SIMPLE_TYPE = re.compile(r"(?:tensor|memref|vector)<[\w?*]+>|(?:index|[su]?i\d+|b?f\d+)(?![\w$.])")
_ALIAS_USE = re.compile(r"[#!][\w$-]+")
_LOCATION_ALIAS = re.compile(r"(#[\w$-]++)\s*+=\s*+(?=loc\s*\()")


class AttributeParser(ParserHooks):
    def __init__(self, context: Context, text: str, filename: str) -> None:
        self.text = text
        self.scanner = Lexer(Input(text, filename))
        super().__init__(context, self.scanner)
        self._depth = 0
        self._simple_types: dict[str, TypeAttribute] = {}
        self._constant_bytes = 0
        self._alias_extent: dict[str, tuple[int, int]] = {}
        self._read_ahead: dict[str, LocationAttr] = {}

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > limits.NESTING:
            self.raise_error(f"this is nested more than {limits.NESTING} deep")
        try:
            yield
        finally:
            self._depth -= 1

    def parse_optional_attribute(self) -> Attribute | None:
        with self.nested():
            return super().parse_optional_attribute()

    def parse_optional_type(self) -> TypeAttribute | None:
        """Files repeat a few types many times, and building one costs far more than finding it again."""
        start = self.token
        simple = _SIMPLE_TYPE.match(self.text, start.span.start)
        if simple and (known := self._simple_types.get(simple[0])) is not None:
            self.resume_at(simple.end())
            return known
        with self.nested():
            type = super().parse_optional_type()
        if simple and type is not None and self.scanner.previous_end == simple.end():
            self._simple_types[simple[0]] = type
        if isinstance(type, IntegerType) and type.bitwidth > limits.INTEGER_BITS:
            self.raise_error(f"an integer type may have at most {limits.INTEGER_BITS} bits", start.span)
        return type

    def parse_alias_definition(self) -> None:
        name = self.take()
        if name.text in self.attribute_aliases:
            self.raise_error(f"the alias '{name.text}' is defined twice", name.span)
        if "." in name.text:
            self.raise_error("the name of an alias cannot have a dot, which marks a dialect's names", name.span)
        self.parse_punctuation("=", " after the name of an alias")
        start = self.pos
        self.attribute_aliases[name.text] = self.parse_type() if name.text[0] == "!" else self.parse_attribute()
        self._measure_alias(name.text, start)

    def _measure_alias(self, name: str, start: int) -> None:
        """Aliases of aliases can nest without bound, and double in size with each line."""
        body = self.text[start : self.scanner.previous_end]
        inner = [self._alias_extent[use] for use in _ALIAS_USE.findall(body) if use in self._alias_extent]
        size = len(body) + sum(size for size, _ in inner)
        depth = 1 + max((depth for _, depth in inner), default=0)
        if size > limits.ALIAS_CHARACTERS:
            self.raise_error(f"written out, '{name}' is longer than {limits.ALIAS_CHARACTERS // limits.MIB} MiB", start)
        if depth > limits.NESTING:
            self.raise_error(f"written out, '{name}' is nested more than {limits.NESTING} deep", start)
        self._alias_extent[name] = size, depth

    def parse_affine_map(self) -> AffineMap:
        return parse_map(self)

    def parse_optional_builtin_int_or_float_attr(self) -> IntegerAttr | FloatAttr | None:
        start, first = self.pos, self.token.text
        number = super().parse_optional_builtin_int_or_float_attr()
        if isinstance(number, FloatAttr) and first.startswith("0x"):
            return float_attr_from_bits(int(first, 16), number.type)
        if isinstance(number, FloatAttr) and first == "-" and self.text[start + 1 : self.pos].lstrip().startswith("0x"):
            self.raise_error("a hexadecimal float gives the bits, sign included, and takes no minus", start)
        if (
            isinstance(number, IntegerAttr)
            and isinstance(number.type, IndexType)
            and number.value.data >> 63 not in (0, -1)
        ):
            self.raise_error("this integer does not fit in index, which has 64 bits and a sign", start)
        return number

    def parse_dense_int_or_fp_elements_attr(self, type: Attribute | None) -> DenseIntOrFPElementsAttr:
        start = self.pos

        def reserve(size: int) -> None:
            self._constant_bytes += size
            if self._constant_bytes > limits.CONSTANT_BYTES:
                self.raise_error(
                    f"the constants take more than {limits.CONSTANT_BYTES // limits.MIB} MiB; "
                    "pass a large array as an argument, or fill it from a scalar",
                    start,
                )

        return parse_dense(self, type, reserve)

    def parse_bare_location(self) -> LocationAttr:
        token = self.token
        with self.nested():
            if token.kind is MLIRTokenKind.HASH_IDENT and token.text not in self.attribute_aliases:
                return self._parse_later_alias()
            if self.parse_optional_keyword("fused"):
                return self._parse_fused_location()
            if token.kind is MLIRTokenKind.STRING_LIT:
                filename = self.parse_str_literal()
                if self.parse_optional_punctuation(":"):
                    return self._parse_line_and_column(filename)
                self.resume_at(token.span.start)
            return super().parse_bare_location()

    def _parse_line_and_column(self, filename: str) -> FileLineColLoc:
        """Read `3`, `3:5`, `3:5 to :9` or `3:5 to 4:9`. Of a range, only the start is kept."""
        line = self.parse_integer(allow_boolean=False, allow_negative=False)
        column = self.parse_integer(allow_boolean=False) if self.parse_optional_punctuation(":") else 0
        if self.parse_optional_keyword("to"):
            self.parse_optional_integer()
            self.parse_punctuation(":")
            self.parse_integer()
        return FileLineColLoc(StringAttr(filename), IntAttr(line), IntAttr(column))

    def _parse_fused_location(self) -> FusedLoc:
        metadata: Attribute = NoneAttr()
        if self.parse_optional_punctuation("<"):
            metadata = self.parse_attribute()
            self.parse_punctuation(">")
        parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self.parse_bare_location)
        return FusedLoc(ArrayAttr(parts), metadata)

    @cached_property
    def _location_aliases(self) -> dict[str, int]:
        return {match[1]: match.end() for match in _LOCATION_ALIAS.finditer(self.text)}

    def _parse_later_alias(self) -> LocationAttr:
        """Printers put the aliases of locations at the end of the file, so go there, read one, and come back."""
        use = self.token
        if use.text not in self._read_ahead:
            if (start := self._location_aliases.pop(use.text, None)) is None:
                self.raise_error(f"the location '{use.text}' is not defined, or only through itself", use.span)
            self.resume_at(start)
            self._read_ahead[use.text] = self.expect(self.parse_optional_location, "expected a location")
            self._measure_alias(use.text, start)
        self.resume_at(use.span.end)
        return self._read_ahead[use.text]
