"""A strong-scaling plot, as SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

_WIDTH, _HEIGHT = 560, 400
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 530, 48, 344
_MEASURED, _IDEAL = 'stroke="#1f66b3" stroke-width="2"', 'stroke="#888" stroke-dasharray="5 4"'


def _line(points: Sequence[tuple[float, float]], style: str) -> str:
    return f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}" fill="none" {style}/>'


def _text(x: float, y: float, text: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(text)}</text>'


def scaling_plot(title: str, speedups: Sequence[tuple[int, float]]) -> str:
    """Speed-up against ranks, on logarithmic axes, beside the ideal through the first point."""
    measured = sorted(speedups)
    ideal = [(ranks, ranks / speedups[0][0]) for ranks, _ in measured]
    heights = [math.log2(speedup) for _, speedup in (*measured, *ideal)]
    low, high = math.floor(min(heights)), max(math.ceil(max(heights)), 1)
    first, last = math.log2(measured[0][0]), math.log2(measured[-1][0])

    def x(ranks: int) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (math.log2(ranks) - first) / (last - first or 1)

    def y(speedup: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (math.log2(speedup) - low) / (high - low)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" style="font: 13px sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(_WIDTH / 2, 24, title, style='font-weight="bold"'),
        _text((_LEFT + _RIGHT) / 2, _BOTTOM + 42, "ranks"),
        _text(-(_TOP + _BOTTOM) / 2, 20, "speed-up", style='transform="rotate(-90)"'),
    ]
    for tick in (2.0**power for power in range(low, high + 1)):
        parts.append(_line([(_LEFT, y(tick)), (_RIGHT, y(tick))], 'stroke="#e4e4e4"'))
        parts.append(_text(_LEFT - 8, y(tick) + 4, f"{tick:.4g}", "end"))
    for row, (label, points, style) in enumerate([("measured", measured, _MEASURED), ("ideal", ideal, _IDEAL)], 1):
        parts.append(_line([(x(ranks), y(speedup)) for ranks, speedup in points], style))
        parts.append(_line([(_LEFT + 10, _TOP + 18 * row), (_LEFT + 38, _TOP + 18 * row)], style))
        parts.append(_text(_LEFT + 44, _TOP + 18 * row + 4, label, "start"))
    for ranks, speedup in measured:
        parts.append(f'<circle cx="{x(ranks):.1f}" cy="{y(speedup):.1f}" r="3" fill="white" {_MEASURED}/>')
        parts.append(_text(x(ranks), _BOTTOM + 20, str(ranks)))
    return "\n".join([*parts, "</svg>\n"])
