"""The results of `make bench` as a table in Markdown, as JSON and as a chart."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contest import GENERATED, Contest, summary
from benchmarks.limits import MEMORY_LOOPS, Limit

_COLOURS = {GENERATED: "#0b5cad", "hand-written": "#8b949e", "JAX": "#e69f00", "Devito": "#009e73"}
_WIDTH, _LEFT, _RIGHT, _TOP, _BAR, _GAP = 820, 140, 120, 92, 13, 12
_COUNTED = (
    "A kernel's limit is the longer of the times that its bytes and its flops need at those rates. The bytes are those "
    "of one sweep through memory in each step, so a kernel that is tiled in time can pass 100%."
)


@dataclass(frozen=True)
class Report:
    machine: str
    rates: Mapping[str, float]
    contests: Sequence[Contest]
    limits: Mapping[str, Limit]

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, lines in (("bench.md", self._markdown()), ("bench.json", [self._json()]), ("bench.svg", self._svg())):
            (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")

    @property
    def _right(self) -> list[Contest]:
        return [contest for contest in self.contests if not contest.faults]

    @property
    def _rivals(self) -> list[str]:
        return [rival for rival in _COLOURS if any(rival in contest.best() for contest in self._right)]

    @property
    def peaks(self) -> str:
        memory, single, double = max(self.rates[n] for n in MEMORY_LOOPS), self.rates["fma_f32"], self.rates["fma_f64"]
        return f"{memory / 1e9:.0f} GB/s from memory, {single / 1e9:.0f} GFLOP/s in f32 and {double / 1e9:.0f} in f64"

    def _json(self) -> str:
        cases = {
            contest.name: contest.to_json() | {"limit": vars(self.limits[contest.name])} for contest in self.contests
        }
        return json.dumps({"machine": self.machine, "rates": self.rates, "cases": cases}, indent=1)

    def _markdown(self) -> Iterator[str]:
        def row(*cells: str) -> str:
            return f"| {' | '.join(cells)} |"

        yield f"{self.machine}. Measured limits: {self.peaks}.\n"
        yield "Each rival has its median time in its best mode, and in bold that time over ours, round by round.\n"
        rivals = self._rivals[1:]
        yield row("kernel", GENERATED, *rivals, "GB", "GFLOP", "our share of the limit")
        yield row("---", *["---:"] * (4 + len(rivals)))
        for contest in self._right:
            best, limit = contest.best(), self.limits[contest.name]
            times = {rival: f"{1e3 * entrant.median:.1f} ms" for rival, entrant in best.items()}
            cells = {
                r: f"{times[r]}{f' ({e.mode})' * bool(e.mode)} **{contest.ratio(e):.2f}x**" for r, e in best.items()
            }
            work = f"{limit.bytes / 1e9:.3g}", f"{limit.flops / 1e9:.3g}"
            share = f"{limit.seconds / best[GENERATED].median:.0%} of {limit.name}"
            yield row(contest.name, times[GENERATED], *(cells.get(rival, "") for rival in rivals), *work, share)
        yield f"\n{_COUNTED}\n"
        yield from (f"- {line}" for line in summary(self.contests))
        yield from (f"- {contest.name}: {reason}" for contest in self._right for reason in contest.skipped)
        yield from (f"- {contest.name} failed, and is left out" for contest in self.contests if contest.faults)

    def _svg(self) -> Iterator[str]:
        shares = {
            contest.name: {r: self.limits[contest.name].seconds / e.median for r, e in contest.best().items()}
            for contest in self._right
        }
        halves = max(2, math.ceil(2 * max((max(each.values()) for each in shares.values()), default=1)))
        scale = 2 * (_WIDTH - _LEFT - _RIGHT) / halves
        bottom = _TOP + sum(_BAR * len(each) + _GAP for each in shares.values())

        def text(x: float, y: float, words: str, style: str = "") -> str:
            return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{words}</text>'

        def box(x: float, y: float, width: float, height: float, colour: str) -> str:
            return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'

        size = f'width="{_WIDTH}" height="{bottom + 50}" viewBox="0 0 {_WIDTH} {bottom + 50}"'
        yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11" fill="#24292f">'
        yield box(0, 0, _WIDTH, bottom + 50, "white")
        yield text(16, 26, "Speed as a share of the machine's limit (longer is faster)", 'font-size="16"')
        yield text(16, 45, f"{self.machine}: {self.peaks}", 'fill="#57606a"')
        for number, rival in enumerate(self._rivals):
            yield box(_LEFT + 110 * number, 62, 11, 11, _COLOURS[rival]) + text(_LEFT + 110 * number + 16, 72, rival)
        for half in range(halves + 1):
            x = _LEFT + scale * half / 2
            yield box(x - 0.5, _TOP - 6, 1, bottom - _TOP + 4, "#8b949e" if half in (0, 2) else "#e6e9ed")
            yield text(x, bottom + 12, f"{half / 2:.0%}", 'text-anchor="middle"')
        y = _TOP
        for contest in self._right:
            yield text(_LEFT - 8, y + 10, contest.name, 'text-anchor="end" font-size="12" font-weight="bold"')
            yield text(_LEFT - 8, y + 23, f"{self.limits[contest.name].name} limit", 'text-anchor="end" fill="#57606a"')
            for rival, entrant in contest.best().items():
                share = shares[contest.name][rival]
                yield box(_LEFT, y, scale * share, _BAR - 2, _COLOURS[rival])
                yield text(_LEFT + scale * share + 5, y + 9.5, f"{share:.0%}, {1e3 * entrant.median:.1f} ms")
                y += _BAR
            y += _GAP
        note = "The memory limit counts one sweep through memory in each step. Tiling in time passes it."
        yield text(16, bottom + 36, note, 'fill="#57606a"')
        yield "</svg>"
