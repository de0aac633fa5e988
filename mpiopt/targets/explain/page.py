"""The report as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import groupby
from pathlib import Path

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.layout import describe_layout
from mpiopt.ir.source import read_source
from mpiopt.targets.explain import pictures, wording
from mpiopt.targets.explain.facts import Explained, MemoryBlock, SourceLine

_MEMORY_EXTENT = 4096
_LEVEL_PIXELS = 48
_LINE_CHARACTERS = 300


class _Quotes:
    """Lines of the input and of the Python files that it came from. A location cannot pull in any other file."""

    def __init__(self, input_path: str) -> None:
        self.input_path = input_path
        self.files: dict[str, list[str]] = {}

    def line(self, source: SourceLine | None) -> str:
        if source is None or not (source.file == self.input_path or source.file.endswith(".py")):
            return ""
        if source.file not in self.files:
            try:
                self.files[source.file] = (
                    read_source(source.file).text.split("\n") if Path(source.file).is_file() else []
                )
            except (CompileError, OSError):
                self.files[source.file] = []
        return "".join(self.files[source.file][source.line - 1 : source.line]).strip()[:_LINE_CHARACTERS]


def _tag(name: str, *content: str, **attributes: object) -> str:
    """An element around markup. Text goes through `_text`."""
    spelt = "".join(f' {key.rstrip("_")}="{escape(str(value))}"' for key, value in attributes.items())
    return f"<{name}{spelt}>{''.join(content)}</{name}>"


def _text(name: str, text: object, **attributes: object) -> str:
    return _tag(name, escape(str(text)), **attributes)


def as_html(kernels: Sequence[Explained], input_path: str) -> str:
    quotes = _Quotes(input_path)
    head = [
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">',
        _text("title", ", ".join(kernel.contract.symbol for kernel in kernels)),
        _tag("style", "\n", Path(__file__).with_name("page.css").read_text(encoding="utf-8")),
    ]
    body = (f"\n{part}" for kernel in kernels for part in _kernel(kernel, quotes))
    return f"<!DOCTYPE html>\n{_tag('html', _tag('head', *head), _tag('body', *body), lang='en')}\n"


def _kernel(kernel: Explained, quotes: _Quotes) -> Iterator[str]:
    yield _tag("h1", escape(kernel.contract.symbol), " ", _text("span", wording.grid(kernel)))
    yield from _arrays(kernel)
    if kernel.found is None:
        yield _text("p", wording.PER_RANK)
        return
    yield from _communication(kernel, quotes)
    yield from _memory(kernel)
    if terms := [_tag("dt", _text("code", name)) + _text("dd", meaning) for name, meaning in wording.glossary(kernel)]:
        yield _text("h2", "Symbols") + _tag("dl", *terms)


def _example(kernel: Explained) -> str:
    return f"{' x '.join(map(str, pictures.example_grid(kernel)))} ranks"


def _arrays(kernel: Explained) -> Iterator[str]:
    yield _text("h2", "Arrays")
    if kernel.found:
        yield _text("p", f"Drawn for {_example(kernel)}. The numbers are the ranks that hold a tile.", class_="note")
    figures = []
    for array in kernel.facts.arrays:
        details = _text("span", describe_layout(array.shape, array.layout))
        caption = _tag("figcaption", _text("b", array.name), escape(f" {array.dtype}, {array.role}"), details)
        figures.append(_tag("figure", pictures.tiles(kernel, array) if kernel.found else "", caption))
    yield _tag("div", *figures, class_="arrays")


def _communication(kernel: Explained, quotes: _Quotes) -> Iterator[str]:
    yield _text("h2", "Communication")
    if not kernel.facts.communications:
        yield _text("p", wording.SILENT.capitalize() + ".", class_="note")
        return
    key = f"{_tag('i', class_='key')} holds and {_tag('i', class_='key in')} receives"
    drawn = f" Pictures show what one rank {key}." * any(each.cargo for each in kernel.facts.communications)
    yield _tag("p", f"In program order, with the bytes that reach one rank.{drawn}", class_="note")
    rows = []
    for number, each in enumerate(kernel.facts.communications, 1):
        quoted = quotes.line(each.source)
        source = _text("span", wording.where(each.source), class_="where") + (quoted and _text("pre", quoted))
        facts = (wording.call(each, kernel), wording.amount(each), wording.frequency(each, kernel))
        what = "<br>".join([_text("b", wording.cause(each)), *(_text("code", fact) for fact in facts)])
        drawings = "".join(pictures.exchange(kernel, cargo, each.loops) for cargo in each.cargo)
        rows.append(_tag("tr", *(_tag("td", cell) for cell in (str(number), source, what, drawings))))
    yield _tag("table", *rows, class_="messages")


def _memory(kernel: Explained) -> Iterator[str]:
    facts = kernel.facts
    yield _text("h2", "Memory over time")
    yield _tag("p", _text("code", f"workspace_bytes = {kernel.contract.workspace_bytes}"), class_="note")
    if not facts.memory:
        return
    titles = [_tag("th", escape(phase.title), "<br>", _line_number(phase.source)) for phase in facts.phases]
    rows = [
        _tag(
            "tr",
            _tag("th", block.place, "<br>", _text("code", wording.plain(block.bytes))),
            *_lives(block, len(facts.phases)),
        )
        for block in facts.memory
    ]
    loops = [loop for block in facts.memory for loop in block.loops]
    rank = pictures.ExampleRank(kernel, pictures.middle_rank(kernel), _MEMORY_EXTENT, loops)
    levels = [sum(rank(b.bytes) for b in facts.memory if _tenants(b, phase)) for phase in range(len(facts.phases))]
    bars = (
        _tag("td", _size(level), _tag("div", class_="level", style=f"height:{_LEVEL_PIXELS * level // peak}px"))
        for peak in [max([1, *levels])]
        for level in levels
    )
    total = _tag("tr", _text("th", f"in use, if all sizes are {_MEMORY_EXTENT}, on {_example(kernel)}"), *bars)
    parts = _tag("thead", _tag("tr", _tag("th"), *titles)), _tag("tbody", *rows), _tag("tfoot", total)
    yield _tag("div", _tag("table", *parts, class_="memory"), class_="scroll")


def _line_number(source: SourceLine | None) -> str:
    return f"line {source.line}" if source else ""


def _tenants(block: MemoryBlock, phase: int) -> str:
    return ", ".join(tenant.array for tenant in block.tenants if tenant.first <= phase <= tenant.last)


def _lives(block: MemoryBlock, phases: int) -> Iterable[str]:
    for names, run in groupby(range(phases), lambda phase: _tenants(block, phase)):
        yield _tag("td", names and _text("div", names, class_=f"life {block.place}"), colspan=len(list(run)))


def _size(count: int) -> str:
    unit, scale = next((unit, scale) for unit, scale in _UNITS if count >= scale or scale == 1)
    return f"{count / scale:.3g}&nbsp;{unit}"


_UNITS = (("GB", 10**9), ("MB", 10**6), ("kB", 10**3), ("B", 1))
