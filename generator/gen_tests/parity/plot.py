"""Draw a mismatch as SVG: the two curves, and below them their difference, which is often too small to see above."""

from collections.abc import Iterator, Mapping
from html import escape

import numpy as np

from gen_tests.parity.results import Numbers

_WIDTH, _HEIGHT = 860, 560
_LEFT, _PLOT_WIDTH = 100, 730
_UPPER_TOP, _LOWER_TOP, _PANEL_HEIGHT = 70, 320, 190
_PADDING = 10
_MOST_DOTS = 60
# Told apart by their dashes too, for readers who cannot tell the colours.
_SOLID = 'stroke="#0072b2" stroke-width="2"'
_DASHED = 'stroke="#d55e00" stroke-width="2" stroke-dasharray="6 4"'


def draw(
    title: str, candidate: Numbers, reference: Numbers, difference: Numbers, allowed: Numbers, marks: Mapping[str, int]
) -> str:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEFT}" y="26" font-size="16">{escape(title)}</text>',
        *_panel(_UPPER_TOP, {"candidate": candidate, "reference": reference}),
        *_panel(_LOWER_TOP, {"|difference|": difference, "allowed": allowed}),
        *_marks(marks, reference.size),
        _text(_LEFT + _PLOT_WIDTH / 2, _HEIGHT - 10, "index", "middle"),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _panel(top: int, curves: Mapping[str, Numbers]) -> Iterator[str]:
    low = min(float(curve.min()) for curve in curves.values())
    high = max(float(curve.max()) for curve in curves.values())
    half_span = high / 2 - low / 2  # Halved, so that a run that diverged to 1e308 does not overflow.

    def height_of(value: float) -> float:
        fraction = (value / 2 - low / 2) / half_span if half_span else 0.5
        return top + _PADDING + (1 - fraction) * (_PANEL_HEIGHT - 2 * _PADDING)

    ticks = [low * (1 - fraction) + high * fraction for fraction in (0, 0.25, 0.5, 0.75, 1)]
    digits = next((digits for digits in range(3, 9) if len({f"{tick:.{digits}g}" for tick in ticks}) == len(ticks)), 9)
    for tick in ticks:
        yield f'<path d="M{_LEFT} {height_of(tick):.1f}h{_PLOT_WIDTH}" stroke="#e4e4e4"/>'
        yield _text(_LEFT - 8, height_of(tick) + 4, f"{tick:.{digits}g}", "end")
    yield f'<rect x="{_LEFT}" y="{top}" width="{_PLOT_WIDTH}" height="{_PANEL_HEIGHT}" fill="none" stroke="#888"/>'

    count = next(iter(curves.values())).size
    for index in np.unique(np.linspace(0, count - 1, 6).round().astype(int)):
        yield _text(_across(index, count), top + _PANEL_HEIGHT + 17, str(index), "middle")
    for place, ((name, curve), stroke) in enumerate(zip(curves.items(), (_SOLID, _DASHED), strict=True)):
        yield f'<path d="M{_LEFT + 140 * place} {top - 14}h26" {stroke}/>'
        yield _text(_LEFT + 140 * place + 32, top - 10, name, "start")
        points = [(_across(index, count), height_of(float(curve[index]))) for index in _visible_indices(curve)]
        yield f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}" fill="none" {stroke}/>'
        if count <= _MOST_DOTS:
            yield from (f'<circle cx="{x:.1f}" cy="{y:.1f}" r="1.5" fill="none" {stroke}/>' for x, y in points)


def _marks(marks: Mapping[str, int], count: int) -> Iterator[str]:
    for row, (name, index) in enumerate(marks.items()):
        x = _across(index, count)
        for top in (_UPPER_TOP, _LOWER_TOP):
            yield f'<path d="M{x:.1f} {top}v{_PANEL_HEIGHT}" stroke="#444" stroke-dasharray="2 3"/>'
        shift, anchor = (6, "start") if index < count / 2 else (-6, "end")
        yield _text(x + shift, _LOWER_TOP + 26 + 17 * row, f"{name}: {index}", anchor)


def _visible_indices(curve: Numbers) -> list[int]:
    """The lowest and the highest value in each pixel column: the file stays small, and no spike is lost."""
    columns = np.array_split(np.arange(curve.size), min(curve.size, _PLOT_WIDTH))
    return sorted({int(column[pick(curve[column])]) for column in columns for pick in (np.argmin, np.argmax)})


def _across(index: int, count: int) -> float:
    return _LEFT + _PADDING + (index / (count - 1) if count > 1 else 0.5) * (_PLOT_WIDTH - 2 * _PADDING)


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'
