"""Reaction time by leak rate, as an SVG whose colours suit both light and dark pages."""

import math
from collections.abc import Iterator
from statistics import median

from .measure import duration

WIDTH, HEIGHT = 800, 420
LEFT, RIGHT, TOP, BOTTOM = 64, 784, 92, 372
INK = "#768390"
COLOURS = ["#2f81f7", "#1f9e89", "#c98514", "#d1567c"]
SERIES_SPACING = 43

# Milliseconds, by guard and then by leak rate.
Times = dict[str, dict[str, list[float]]]


def draw(times: Times) -> str:
    title = "From crossing the memory line until the leaking process is gone"
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" role="img"'
        f' font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">',
        f"<title>{title}</title>",
        _text(16, 24, title, 'font-size="16" font-weight="bold"'),
        _text(16, 44, "Median and range, on a logarithmic scale. Lower is better."),
        *_legend(list(times)),
        *_plot(times),
        "</svg>\n",
    ])


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{words}</text>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" fill="{colour}"/>'


def _legend(guards: list[str]) -> Iterator[str]:
    x = 22.0
    for guard, colour in zip(guards, COLOURS):
        yield _dot(x, 66, colour)
        yield _text(x + 11, 70.5, guard)
        x += 40 + 6.5 * len(guard)


def _plot(times: Times) -> Iterator[str]:
    everything = [time for by_rate in times.values() for runs in by_rate.values() for time in runs]
    lowest = math.floor(math.log10(min(everything)))
    highest = math.floor(math.log10(max(everything))) + 1

    def height(milliseconds: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (math.log10(milliseconds) - lowest) / (highest - lowest)

    for power in range(lowest, highest + 1):
        y = height(10**power)
        label = f"{10**power:g} ms" if power < 3 else f"{10 ** (power - 3)} s"
        yield f'<path d="M{LEFT} {y:.1f}H{RIGHT}" stroke="{INK}" stroke-opacity="0.3"/>'
        yield _text(LEFT - 8, y + 4, label, 'text-anchor="end"')

    rates = list(dict.fromkeys(rate for by_rate in times.values() for rate in by_rate))
    for position, rate in enumerate(rates):
        centre = LEFT + (RIGHT - LEFT) * (position + 0.5) / len(rates)
        if position > 0:
            edge = LEFT + (RIGHT - LEFT) * position / len(rates)
            yield f'<path d="M{edge:.1f} {TOP}V{BOTTOM}" stroke="{INK}" stroke-opacity="0.3"/>'
        yield _text(centre, BOTTOM + 20, rate, 'text-anchor="middle"')
        for index, (by_rate, colour) in enumerate(zip(times.values(), COLOURS)):
            if runs := by_rate.get(rate):
                x = centre + SERIES_SPACING * (index - (len(times) - 1) / 2)
                top, bottom = height(max(runs)), height(min(runs))
                yield f'<path d="M{x:.1f} {top:.1f}V{bottom:.1f}" stroke="{colour}" stroke-width="2"/>'
                yield _dot(x, height(median(runs)), colour)
                style = f'text-anchor="middle" font-size="10" fill="{colour}"'
                yield _text(x, top - 9, duration(median(runs)), style)
    yield _text((LEFT + RIGHT) / 2, BOTTOM + 40, "Leak rate", 'text-anchor="middle"')
