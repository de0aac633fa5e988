"""MLIR's tokens, by one regular expression.

xDSL's lexer takes exponential time on an unclosed string, and calls any string with an escaped accent bytes.
"""

import re
from typing import NoReturn

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import KIND_BY_PUNCTUATION_SPELLING, MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

from mpiopt.ir import limits

_OPEN_STRING = r'"(?:[^"\\\n]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+'
_STRING = f'{_OPEN_STRING}"'
_BARE = r"[A-Za-z_][A-Za-z0-9_$.]*"
_SUFFIX = r"(?:[0-9]+|[A-Za-z$._-][A-Za-z0-9$._-]*)"
_SPELLINGS = {
    "punctuation": r"->|\.\.\.|\{-\#|\#-\}|[-:,=<>{}()\[\]+?/*|]",
    "BARE_IDENT": _BARE,
    "PERCENT_IDENT": f"%{_SUFFIX}",
    "FLOAT_LIT": r"[0-9]+\.[0-9]*(?:[eE][+-]?[0-9]+)?",
    "INTEGER_LIT": r"0x[0-9A-Fa-f]+|[0-9]+",
    "STRING_LIT": _STRING,
    "HASH_IDENT": f"#{_SUFFIX}",
    "EXCLAMATION_IDENT": f"!{_SUFFIX}",
    "CARET_IDENT": rf"\^{_SUFFIX}",
    "AT_IDENT": f"@(?:{_BARE}|{_STRING})",
    "EOF": r"\Z",
    "stray": r".",
}
# Any Unicode space counts: text from a web page has no-break spaces, and joined files have byte-order marks.
_TOKEN = re.compile(
    r"(?:[\s\ufeff\u200b]++|//[^\n]*+)*+(?:" + "|".join(f"(?P<{k}>{v})" for k, v in _SPELLINGS.items()) + ")"
)
_KINDS = {kind.name: kind for kind in MLIRTokenKind}
_BAD_STRING = re.compile(rf"{_OPEN_STRING}(\\.)?")


class Lexer(MLIRLexer):
    previous_end = 0
    """Where the token before the latest one ended."""

    def lex(self) -> MLIRToken:
        self.previous_end = self.pos
        match = _TOKEN.match(self.input.content, self.pos)
        assert match is not None and match.lastgroup is not None, "the last two spellings match anything"
        group = match.lastgroup
        start, self.pos = match.span(group)
        if group == "punctuation":
            return Token(KIND_BY_PUNCTUATION_SPELLING[match[group]], Span(start, self.pos, self.input))
        if group == "STRING_LIT":
            return _string_token(StringLiteral(start, self.pos, self.input))
        if group == "INTEGER_LIT" and self.pos - start > limits.INTEGER_BITS:
            raise ParseError(Span(start, self.pos, self.input), "this integer has too many digits")
        if group == "stray":
            self._refuse(Span(start, self.pos, self.input))
        return Token(_KINDS[group], Span(start, self.pos, self.input))

    def _refuse(self, span: Span) -> NoReturn:
        if string := _BAD_STRING.match(self.input.content, span.start):
            message = f"unknown escape '{string[1]}' in a string" if string[1] else "this string has no closing quote"
        elif span.text in "%#!^@":
            message = f"expected a name after '{span.text}'"
        elif span.text == "\x1b":
            message = "unexpected escape character: the file holds a terminal's colour codes"
        elif span.text in "\u201c\u201d":
            message = 'a string takes straight quotes ("), not curly ones'
        else:
            message = f"unexpected character {span.text!r}" + f" (U+{ord(span.text):04X})" * (not span.text.isascii())
        raise ParseError(span, message)


def _string_token(literal: StringLiteral) -> MLIRToken:
    try:
        literal.bytes_contents.decode()
    except UnicodeDecodeError:
        return Token(MLIRTokenKind.BYTES_LIT, literal)
    return Token(MLIRTokenKind.STRING_LIT, literal)
