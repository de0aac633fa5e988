"""Diagnostics as people read them: position, message, source line, caret, notes."""

import unicodedata
from pathlib import Path

from mpiopt.ir import limits
from mpiopt.ir.diagnostics import Diagnostic, Position
from mpiopt.ir.source import Source

_WIDEST_EXCERPT = 160
_LONGEST_MESSAGE = 1000


def render(diagnostic: Diagnostic, source: Source | None = None, program: str = "mpiopt") -> str:
    """The lines to print. An excerpt comes from `source` if the position is in it, and else from the file named."""
    position = diagnostic.position
    origin = f"{position}: " if position else "" if diagnostic.severity == "note" else f"{program}: "
    message = diagnostic.message
    if len(message) > _LONGEST_MESSAGE:
        message = message[:_LONGEST_MESSAGE] + "..."
    lines = [
        *f"{origin}{diagnostic.severity}: {message}".split("\n"),
        *(_excerpt(position, source) if position else ()),
    ]
    text = "".join(_without_controls(line) + "\n" for line in lines)
    return text + "".join(render(note, source, program) for note in diagnostic.notes)


def _excerpt(position: Position, source: Source | None) -> list[str]:
    text = source.text if source is not None and source.name == position.file else _read(Path(position.file))
    lines = text.split("\n")
    if not 1 <= position.line <= len(lines) or not (line := lines[position.line - 1]).strip():
        return []
    column = max(position.column - 1, 0)
    if len(line) > _WIDEST_EXCERPT:
        start = max(column - _WIDEST_EXCERPT // 2, 0)
        head, tail = "..." * (start > 0), "..." * (start + _WIDEST_EXCERPT < len(line))
        line, column = head + line[start : start + _WIDEST_EXCERPT] + tail, column - start + len(head)
    return [line, "".join(map(_blank, line[:column])) + "^"]


def _read(path: Path) -> str:
    try:
        readable = path.is_file() and path.stat().st_size <= limits.FILE_BYTES
        return path.read_text(encoding="utf-8-sig", errors="replace") if readable else ""
    except (OSError, ValueError):
        return ""


def _blank(character: str) -> str:
    """White space as wide as `character` on a terminal."""
    if character == "\t":
        return character
    return "" if unicodedata.combining(character) else "  " if unicodedata.east_asian_width(character) in "WF" else " "


def _without_controls(line: str) -> str:
    return "".join("?" if unicodedata.category(c) == "Cc" and c != "\t" else c for c in line)
