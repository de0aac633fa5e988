"""`--verify-diagnostics`: compare diagnostics with comments such as `// expected-error @+1 {{part of the message}}`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mpiopt.ir.diagnostics import CompileError, Diagnostic, Position
from mpiopt.ir.source import Source

_COMMENT = re.compile(
    r"expected-(?P<severity>error|warning|note|remark)(?P<regex>-re)? *"
    r"(?:@ *(?P<place>[+-]\d+|above|below|unknown))? *\{\{(?P<text>.*)\}\}"
)


@dataclass(frozen=True)
class _Expectation:
    severity: str
    line: int | None
    pattern: re.Pattern[str]
    text: str
    written_at: Position


def mismatches(source: Source, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """An error for each diagnostic that no comment expects, and for each comment that none meets.

    Notes may be expected but need not be; one with no position of its own is on the line of its diagnostic.
    """
    try:
        unmet = list(_expectations(source))
    except CompileError as error:
        return [error.diagnostic]
    errors = []
    for diagnostic in diagnostics:
        for part in (diagnostic, *diagnostic.notes):
            position = part.position or diagnostic.position
            line = position.line if position and position.file == source.name else None
            met = [e for e in unmet if (e.severity, e.line) == (part.severity, line) and e.pattern.search(part.message)]
            if met:
                unmet.remove(met[0])
            elif part is diagnostic:
                errors.append(Diagnostic("error", f"unexpected {part.severity}: {part.message}", position, part.notes))
    return errors + [
        Diagnostic("error", f'expected {e.severity} "{e.text}" was not produced', e.written_at) for e in unmet
    ]


def _expectations(source: Source) -> Iterator[_Expectation]:
    lines = enumerate(source.text.split("\n"), start=1)
    comments = {number: match for number, line in lines if (match := _COMMENT.search(line))}
    for number, match in comments.items():
        place = match["place"] or "+0"
        line: int | None = None
        if place in ("above", "below"):
            line = number
            while line in comments:
                line += 1 if place == "below" else -1
        elif place != "unknown":
            line = number + int(place)
        position = Position(source.name, number, match.start() + 1)
        # In the `-re` form, what lies between inner double braces is a regular expression.
        parts = re.split(r"\{\{(.*?)\}\}", match["text"]) if match["regex"] else [match["text"]]
        try:
            pattern = re.compile("".join(f"(?:{p})" if odd % 2 else re.escape(p) for odd, p in enumerate(parts)))
        except re.error as error:
            raise CompileError(f"bad regular expression: {error.msg}", position) from None
        yield _Expectation(match["severity"], line, pattern, match["text"], position)
