"""Simulated against measured time, beside what a roofline predicts, as one SVG."""

import math
from collections.abc import Callable, Iterator

from results import Row

SIDE, DECADES = 300, 3.5  # of a panel, whose axes run from 1 µs
COLOURS = {True: "#2f7d32", False: "#00838f"}  # by whether the kernel has MMAs


def _text(x: float, y: float, words: str, anchor: str = "middle", fill: str = "#444") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{fill}">{words}</text>'


def _panel(
    left: int, title: str, rows: list[Row], time_of: Callable[[Row], float]
) -> Iterator[str]:
    def along(time_us: float) -> float:
        return SIDE * min(max(math.log10(max(time_us, 1)), 0) / DECADES, 1)

    bottom = 40 + SIDE
    yield _text(left, 26, title, "start")
    for time_us in (1, 10, 100, 1000):
        x, y = left + along(time_us), bottom - along(time_us)
        yield f'<path d="M{x:.0f} 40V{bottom}M{left} {y:.0f}h{SIDE}" stroke="#ddd"/>'
        yield _text(x, bottom + 18, f"{time_us:,}")
        yield _text(left - 6, y + 4, f"{time_us:,}", "end")
    yield f'<path d="M{left} {bottom}l{SIDE} -{SIDE}" stroke="#888"/>'
    yield _text(left + SIDE / 2, bottom + 40, "Measured on an H100, µs")
    for row in rows:
        place = f'cx="{left + along(row.known_us):.1f}" cy="{bottom - along(time_of(row)):.1f}"'
        paint = "none" if not row.has_mmas else COLOURS[True]
        yield f'<circle {place} r="2.5" stroke="{COLOURS[row.has_mmas]}" fill="{paint}"/>'


def plot(rows: list[Row]) -> str:
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 395" width="740" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="740" height="395" fill="white"/>',
        *_panel(55, "Simulated by Warpsight, µs", rows, lambda row: row.time_us),
        *_panel(425, "By a roofline, µs (drawn at 1 if less)", rows, lambda row: row.roofline_us),
        _text(62, 58, "● with MMAs", "start", COLOURS[True]),
        _text(62, 76, "○ without", "start", COLOURS[False]),
    ]
    return "\n".join([*parts, "</svg>\n"])
