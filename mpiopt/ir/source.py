"""Reading an input file however it was saved, or saying why it is not MLIR text."""

import codecs
import sys
from dataclasses import dataclass
from pathlib import Path

from mpiopt.ir import limits
from mpiopt.ir.diagnostics import CompileError, Position

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Without a mark, a wide encoding shows in which of the first four bytes are zero.
_ZERO_BYTES = {"x000": "utf-32-le", "000x": "utf-32-be", "x0x0": "utf-16-le", "0x0x": "utf-16-be"}
_NOT_TEXT = {
    b"ML\xefR": ("MLIR bytecode", "convert it with 'mlir-opt FILE -o text.mlir'; in JAX, save export.mlir_module()"),
    b"\x1f\x8b": ("compressed with gzip", "unpack it first, or pipe it in: zcat FILE | mpiopt -"),
    b"PK\x03\x04": ("a zip archive or a word processor's document", "save the program as plain text"),
    b"{\\rtf": ("rich text", "save the program as plain text"),
}


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    """With `\\n` at the ends of lines, and no byte-order mark."""


def read_source(path: str | Path) -> Source:
    """Read a file, or standard input for `-`."""
    name = "<stdin>" if path == "-" else _printable(str(path))
    try:
        if path == "-":
            data = sys.stdin.buffer.read(limits.FILE_BYTES + 1) if sys.stdin else b""
        else:
            with open(path, "rb") as file:
                data = file.read(limits.FILE_BYTES + 1)
    except IsADirectoryError:
        raise CompileError(f"'{name}' is a folder", hint="name an .mlir file in it") from None
    except OSError as error:
        raise CompileError(f"cannot read '{name}': {error.strerror}") from None
    return decode_source(data, name)


def decode_source(data: bytes, name: str) -> Source:
    start = Position(name, 1, 1)
    if len(data) > limits.FILE_BYTES:
        raise CompileError(f"the input is larger than {limits.FILE_BYTES // limits.MIB} MiB", start)
    for magic, (what, hint) in _NOT_TEXT.items():
        if data.startswith(magic):
            raise CompileError(f"the input is {what}, not MLIR text", start, hint=hint)
    text = _decode(data)
    if text is None or "\0" in text:
        raise CompileError("the input is binary data, not MLIR text", start)
    # Ctrl-Z ends a file that came through `copy` on Windows; a CR is doubled by converting CRLF twice.
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise CompileError("the input is empty", start)
    return Source(name, text)


def _decode(data: bytes) -> str | None:
    zeros = "".join("x" if byte else "0" for byte in data[:4])
    wide = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), _ZERO_BYTES.get(zeros))
    for encoding in [wide] if wide else ["utf-8", "cp1252", "latin-1"]:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None


def _printable(path: str) -> str:
    """A path may hold bytes that are not UTF-8, which no output could carry."""
    return path.encode(errors="surrogateescape").decode(errors="replace")
