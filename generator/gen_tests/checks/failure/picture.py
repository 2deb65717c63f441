"""The error by layer, as a multiple of its tolerance, drawn as SVG."""

import itertools
import math
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

from gen_tests.checks.failure.evidence import Culprit
from gen_tests.checks.judge import GRADIENT, Measured, Quantity
from gen_tests.checks.layers.lining_up import Fit
from gen_tests.checks.layers.search import harmless
from gen_tests.checks.layers.survey import Surveyed
from gen_tests.protocol import recorder, variables
from gen_tests.protocol.events import Drawn

_WIDTH, _HEIGHT = 860, 330
_LEFT, _PLOT_WIDTH, _TOP, _PLOT_HEIGHT = 70, 770, 56, 180
_LOWEST = -2  # power of ten
_LABEL_GAP, _LONGEST_LABEL = 16, 20
_RIGHT, _WRONG, _GREY = "#0072b2", "#d55e00", "#777"


class Dot(NamedTuple):
    section: str
    name: str
    ratio: float | None
    """None for a layer that was passed over."""
    is_first: bool


def dots(survey: Sequence[Surveyed], measured: Sequence[Mapping[Quantity, Measured]], culprit: Culprit) -> list[Dot]:
    """One for each run of points at one layer, and one for each parameter on its worst rank."""
    found: list[Dot] = []
    for (site, lined, _), is_harmless in zip(survey, harmless(survey), strict=True):
        is_first = site.point == culprit.place
        is_measured = is_first or lined.fit is Fit.RIGHT or (lined.fit is Fit.WRONG and not is_harmless)
        ratio = lined.error.over(lined.tolerance) if is_measured else None
        dot = Dot(site.point.phase, site.point.visit.layer, ratio, is_first)
        if found and found[-1][:2] == dot[:2]:
            dot = max(found.pop(), dot, key=lambda each: (each.is_first, -1 if each.ratio is None else each.ratio))
        found.append(dot)
    ratios: dict[Quantity, float] = {}
    for quantity, (error, tolerance) in (each for theirs in measured for each in theirs.items()):
        ratios[quantity] = max(ratios.get(quantity, 0), error.over(tolerance))
    kind = culprit.place.kind if isinstance(culprit.place, Quantity) and culprit.place.name else GRADIENT
    shown = [
        Dot(f"{kind}s", each.name, ratio, each == culprit.place) for each, ratio in ratios.items() if each.kind == kind
    ]
    return found + (shown[::-1] if kind == GRADIENT else shown)


def leave(title: str, shown: Sequence[Dot]) -> str:
    """Write the picture beside the test's logs, tell the report of it, and return its path."""
    svg = draw(title, shown)
    descriptor, path = tempfile.mkstemp(".svg", "layers-", os.environ.get(variables.FOLDER))
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(svg)
    os.chmod(path, 0o644)
    recorder.record(Drawn(recorder.current_case(), title, svg))
    return path


def draw(title: str, shown: Sequence[Dot]) -> str:
    finite = [each.ratio for each in shown if each.ratio and math.isfinite(each.ratio)]
    highest = min(8, max(1, math.ceil(math.log10(max(finite, default=1)))))

    def height_of(ratio: float) -> float:
        power = min(highest, math.log10(max(ratio, 10.0**_LOWEST)))
        return _TOP + _PLOT_HEIGHT * (highest - power) / (highest - _LOWEST)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(_LEFT, 20, title, 'font-size="14"'),
        _text(
            0,
            0,
            "error / tolerance",
            f'text-anchor="middle" transform="translate(16 {_TOP + _PLOT_HEIGHT / 2}) rotate(-90)"',
        ),
    ]
    for power in range(_LOWEST, highest + 1):
        stroke = 'stroke="#222" stroke-dasharray="6 4"' if power == 0 else 'stroke="#e4e4e4"'
        parts.append(f'<path d="M{_LEFT} {height_of(10.0**power):.1f}h{_PLOT_WIDTH}" {stroke}/>')
        parts.append(_text(_LEFT - 6, height_of(10.0**power) + 4, f"{10.0**power:g}", 'text-anchor="end"'))
    parts.append(_text(_LEFT + 4, height_of(1) - 4, "tolerance"))
    places = [_LEFT + _PLOT_WIDTH * (number + 0.5) / len(shown) for number in range(len(shown))]
    for x, dot in zip(places, shown, strict=True):
        if dot.ratio is None:
            parts.append(f'<path d="M{x:.1f} {_TOP + _PLOT_HEIGHT + 2}v5" stroke="{_GREY}"/>')
            continue
        centre = f'cx="{x:.1f}" cy="{height_of(dot.ratio):.1f}"'
        parts.append(f'<circle {centre} r="2" fill="{_WRONG if dot.ratio > 1 else _RIGHT}"/>')
        if dot.is_first:
            parts.append(f'<circle {centre} r="7" fill="none" stroke="{_WRONG}" stroke-width="2"/>')
    return "\n".join([*parts, *_labels(places, shown), "</svg>\n"])


def _labels(places: Sequence[float], shown: Sequence[Dot]) -> Iterator[str]:
    """Each section's title, and as many names as there is room for. The culprit's comes first."""
    for section, group in itertools.groupby(zip(places, shown, strict=True), lambda both: both[1].section):
        left = next(group)[0] - _PLOT_WIDTH / len(shown) / 2
        yield f'<path d="M{left:.1f} {_TOP - 18}v{_PLOT_HEIGHT + 18}" stroke="#bbb"/>'
        yield _text(left + 4, _TOP - 8, section, 'font-size="12"')
    taken: list[float] = []
    for x, dot in sorted(
        zip(places, shown, strict=True), key=lambda both: (not both[1].is_first, both[1].name.count("."))
    ):
        if dot.name and all(abs(x - other) >= _LABEL_GAP for other in taken):
            taken.append(x)
            name = dot.name if len(dot.name) <= _LONGEST_LABEL else f"…{dot.name[1 - _LONGEST_LABEL :]}"
            style = f'fill="{_WRONG}" font-weight="bold"' if dot.is_first else f'fill="{_GREY}"'
            turned = f'transform="translate({x + 3:.1f} {_TOP + _PLOT_HEIGHT + 14}) rotate(-45)"'
            yield _text(0, 0, name, f'text-anchor="end" font-size="10" {style} {turned}')


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>'
