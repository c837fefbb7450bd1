"""Bars, axes, keys and single large figures."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from warpsight.scenes.lettering import inside, width_of
from warpsight.scenes.motion import faded, part
from warpsight.scenes.shapes import (
    INK,
    NORMAL,
    PANEL,
    QUIET,
    RULE,
    SMALL,
    Area,
    Box,
    Label,
    Line,
    Point,
    Shape,
    between,
    during,
)

FIGURE = 40  # the size of a number that stands alone
SWATCH = 16


class Row(NamedTuple):
    name: str
    value: float
    text: str  # the value, as it is written after the bar
    colour: str


def shrinking(rows: Sequence[Row], area: Area, shown: float) -> list[Shape]:
    """The rows come in turn. Each bar starts as the one above it, and changes to its own length."""
    longest, shapes = max(row.value for row in rows) or 1, list[Shape]()
    for number, (row, cell) in enumerate(zip(rows, area.cells(len(rows), 1), strict=True)):
        come, before = part(shown, number, number + 1), rows[number - 1].value * bool(number)
        length = max(cell.width * between(before, row.value, come) / longest, 3)
        slid = (part(shown, number, number + 0.4) - 1) * cell.height * bool(number)
        words = [
            *inside(row.name, Area(cell.x, cell.y, cell.width - 130, 30), anchor="left"),
            Label(row.text, cell.right, cell.y + 15, anchor="right", style="bold"),
        ]
        shapes += [Box(Area(cell.x, cell.y + 34 + slid, length, 28), row.colour, radius=2)] * (
            come > 0
        )
        shapes += faded(words, during(come, 0.3, 0.6))
    return shapes


def racing(rows: Sequence[Row], area: Area, progress: float) -> list[Shape]:
    """Bars that grow at one speed, so that the shortest ends first. Each then gets its text."""
    longest = max(row.value for row in rows) or 1
    names = min(max(width_of(row.name, NORMAL) for row in rows), area.width * 0.4) + 1
    room = area.width - names - max(width_of(row.text, NORMAL, "bold") for row in rows) - 32
    shapes: list[Shape] = []
    for row, cell in zip(rows, area.cells(len(rows), 1), strict=True):
        reached, y = longest * min(progress / 0.85, 1), cell.centre[1]
        bar = Area(
            cell.x + names + 18, y - 18, max(room * min(row.value, reached) / longest, 2), 36
        )
        shapes += inside(row.name, cell._replace(width=names), anchor="right")
        shapes.append(Box(bar, row.colour, radius=3))
        shapes += [Label(row.text, bar.right + 12, y, style="bold")] * (reached >= row.value)
    return shapes


def figure(name: str, value: str, area: Area, colour: str = INK) -> list[Shape]:
    """A number with its name above it."""
    x, y = area.x, area.centre[1]
    return [
        *inside(name, Area(x, y - 42, area.width, 30), NORMAL, QUIET, "left"),
        *inside(value, Area(x, y - 12, area.width, 54), FIGURE, colour, "left", "bold"),
    ]


def key(meanings: Mapping[str, str], right: float, y: float) -> list[Shape]:
    """A row of colours, each with what it means, that ends at `right`."""
    shapes: list[Shape] = []
    for meaning, colour in reversed(list(meanings.items())):
        left = right - width_of(meaning, SMALL)
        swatch = Area(left - SWATCH - 7, y - SWATCH / 2, SWATCH, SWATCH)
        shapes += [Box(swatch, colour, radius=2), Label(meaning, left, y, SMALL, QUIET)]
        right = swatch.x - 20
    return shapes


def round_ticks(low: float, high: float, most: int) -> list[int]:
    """Whole multiples of 1, 2 or 5 times a power of ten."""
    power = 10 ** max(math.floor(math.log10(max((high - low) / most, 1))), 0)
    step = next(power * n for n in (1, 2, 5, 10) if (high - low) / (power * n) <= most)
    return list(range(math.ceil(low / step) * step, math.floor(high) + 1, step))


class Scale(NamedTuple):
    title: str
    low: float
    high: float
    logarithmic: bool = False

    def share(self, value: float) -> float:
        if self.logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ticks(self) -> list[int]:
        if not self.logarithmic:
            return round_ticks(self.low, self.high, 6)
        steps = (1,) if self.high / self.low > 300 else (1, 2, 5)
        values = (step * 10**power for power in range(8) for step in steps)
        return [value for value in values if self.low <= value <= self.high]


class Axes(NamedTuple):
    area: Area
    across: Scale
    up: Scale

    def at(self, x: float, y: float) -> Point:
        left, top, width, height = self.area
        return left + width * self.across.share(x), top + height * (1 - self.up.share(y))

    def shapes(self) -> list[Shape]:
        area = self.area
        shapes: list[Shape] = [
            Box(area, PANEL, radius=0),
            Label(self.across.title, area.centre[0], area.bottom + 46, SMALL, INK, "centre"),
            Label(self.up.title, area.x, area.y - 18, SMALL),
        ]
        for tick in self.across.ticks():
            x = self.at(tick, self.up.low)[0]
            shapes.append(Line(((x, area.y), (x, area.bottom)), RULE, 1))
            shapes.append(Label(f"{tick:,}", x, area.bottom + 20, SMALL, QUIET, "centre"))
        for tick in self.up.ticks():
            y = self.at(self.across.low, tick)[1]
            shapes.append(Line(((area.x, y), (area.right, y)), RULE, 1))
            shapes.append(
                Label(f"{tick:,}".replace("-", "−"), area.x - 10, y, SMALL, QUIET, "right")
            )
        return shapes
